# The programs, run as a user would.

if(TARGET ingot-cpu)
  add_test(NAME demo COMMAND ingot-demo)
  set_tests_properties(demo PROPERTIES ENVIRONMENT INGOT_DEVICE=cpu)
  # The benchmark fails unless its results agree with the host's.
  add_test(NAME bench COMMAND ingot-bench --device cpu --no-unfused small_chain record record_threads_4)
endif()

# The CUDA example is compiled wherever there is nvcc, and run where there is a GPU too.
find_program(INGOT_NVCC nvcc HINTS ${INGOT_CUDA_INCLUDE_DIR}/../bin DOC "nvcc, for the example that has kernels of its own")
if(INGOT_NVCC AND TARGET ingot-cuda AND NOT INGOT_SANITIZE)
  add_test(NAME own-stream-compiles
           COMMAND ${INGOT_NVCC} -std=c++20 -I${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/examples/own_stream.cu
                   -L$<TARGET_FILE_DIR:ingot> -lingot -Xlinker -rpath=$<TARGET_FILE_DIR:ingot> -o own_stream)
  set_tests_properties(own-stream-compiles PROPERTIES FIXTURES_SETUP own_stream)
endif()
if(TEST own-stream-compiles AND EXISTS /dev/nvidiactl)
  add_test(NAME own-stream COMMAND ${CMAKE_CURRENT_BINARY_DIR}/own_stream)
  set_tests_properties(own-stream PROPERTIES FIXTURES_REQUIRED own_stream)
else()
  add_test(NAME own-stream COMMAND ${CMAKE_COMMAND} -E echo "Skipped: this needs nvcc and an NVIDIA GPU")
  set_tests_properties(own-stream PROPERTIES SKIP_REGULAR_EXPRESSION Skipped:)
endif()

if(INGOT_PYTHON)
  add_test(NAME nearest COMMAND ${INGOT_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/nearest_test.py $<TARGET_FILE:ingot-nearest>)
else()
  add_test(NAME nearest COMMAND ${CMAKE_COMMAND} -E echo "Skipped: set INGOT_PYTHON to a Python that has NumPy")
  set_tests_properties(nearest PROPERTIES SKIP_REGULAR_EXPRESSION Skipped)
endif()

# The arguments after the device go to the script.
function(add_torch_test name example device)
  if(INGOT_TORCH_PYTHON AND TARGET ingot-${device} AND (device STREQUAL cpu OR EXISTS /dev/nvidiactl))
    add_test(NAME ${name} COMMAND ${INGOT_TORCH_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/${example}_test.py
                                  $<TARGET_FILE:ingot-${example}> ${ARGN})
  else()
    add_test(NAME ${name} COMMAND ${CMAKE_COMMAND} -E echo "Skipped: this needs PyTorch and the device")
  endif()
  set_tests_properties(${name} PROPERTIES ENVIRONMENT INGOT_DEVICE=${device} SKIP_REGULAR_EXPRESSION Skipped:)
endfunction()

foreach(device cpu cuda)
  add_torch_test(resnet-${device} resnet ${device})
  add_torch_test(gpt2-${device} gpt2 ${device} MadeUpWeights)
endforeach()
add_torch_test(gpt2-real-weights gpt2 cpu RealWeights)
