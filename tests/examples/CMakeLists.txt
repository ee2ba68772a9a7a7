# The programs, run as a user would.

if(TARGET ingot-cpu)
  add_test(NAME demo COMMAND ingot-demo)
  set_tests_properties(demo PROPERTIES ENVIRONMENT INGOT_DEVICE=cpu)
  # The benchmark fails unless its results agree with the host's.
  add_test(NAME bench COMMAND ingot-bench --device cpu --no-unfused small_chain record)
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
