set(INGOT_TORCH_PREFIX ${venv}/torch CACHE PATH "A LibTorch: the folder with its include and lib")
find_path(INGOT_TORCH_INCLUDE_DIR torch/headeronly/version.h HINTS ${INGOT_TORCH_PREFIX}/include)
foreach(name torch torch_cpu c10)
  find_library(INGOT_LIBRARY_${name} ${name} HINTS ${INGOT_TORCH_PREFIX}/lib)
  list(APPEND libraries ${INGOT_LIBRARY_${name}})
endforeach()
if(NOT INGOT_TORCH_INCLUDE_DIR OR libraries MATCHES NOTFOUND)
  message(STATUS "The torch device is left out: LibTorch 2.10 or later was not found. Set INGOT_TORCH_PREFIX to build it")
  return()
endif()

# LibTorch's own CMake package would ask for a CUDA toolkit. Its headers come last, since they bring another fmt.
add_library(ingot_libtorch INTERFACE)
target_compile_options(ingot_libtorch INTERFACE "SHELL:-idirafter \"${INGOT_TORCH_INCLUDE_DIR}\"")
# Nothing calls libtorch.so, but loading it registers the CUDA kernels of a build that has them.
target_link_libraries(ingot_libtorch INTERFACE -Wl,--push-state,--no-as-needed ${libraries} -Wl,--pop-state)

# It suits only the LibTorch that it was built with, so it is installed, but has no package.
ingot_add_plug_in(torch PART_OF torch SOURCES backend.cpp primitives.cpp scalar.cpp)
target_link_libraries(ingot-torch PRIVATE ingot_libtorch)
set_target_properties(ingot-torch PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
