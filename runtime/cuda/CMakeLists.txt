# Only the toolkit's headers are needed: the driver and NVRTC are opened at run time.
find_path(INGOT_CUDA_INCLUDE_DIR nvrtc.h HINTS ${CUDAToolkit_ROOT} ENV CUDA_HOME ENV CUDA_PATH
          PATHS /usr/local/cuda /opt/cuda PATH_SUFFIXES include DOC "The folder with cuda.h and nvrtc.h")
if(NOT EXISTS ${INGOT_CUDA_INCLUDE_DIR}/cuda.h)
  message(STATUS "The cuda device is left out: cuda.h and nvrtc.h were not found. Set CUDA_HOME to build it")
  return()
endif()
cmake_path(GET INGOT_CUDA_INCLUDE_DIR PARENT_PATH toolkit)

# Apart from the plug-in, so that tests can compile kernels where there is no GPU.
add_library(ingot_cuda_compiler STATIC compiler.cpp)
target_include_directories(ingot_cuda_compiler SYSTEM PUBLIC ${INGOT_CUDA_INCLUDE_DIR})
target_compile_definitions(ingot_cuda_compiler PRIVATE INGOT_CUDA_TOOLKIT="${toolkit}")
target_link_libraries(ingot_cuda_compiler PUBLIC ingot_stateless)
set_target_properties(ingot_cuda_compiler PROPERTIES CXX_VISIBILITY_PRESET hidden)

ingot_add_plug_in(cuda SUMMARY "the cuda device, for NVIDIA GPUs"
                  SOURCES api.cpp driver.cpp event.cpp gpu.cpp graph.cpp kernel.cpp nccl.cpp ranges.cpp)
target_link_libraries(ingot-cuda PRIVATE ingot_cuda_compiler)
