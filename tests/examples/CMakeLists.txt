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

foreach(device cpu cuda)
  if(INGOT_TORCH_PYTHON AND TARGET ingot-${device} AND (device STREQUAL cpu OR EXISTS /dev/nvidiactl))
    add_test(NAME resnet-${device}
             COMMAND ${INGOT_TORCH_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/resnet_test.py $<TARGET_FILE:ingot-resnet>)
  else()
    add_test(NAME resnet-${device} COMMAND ${CMAKE_COMMAND} -E echo "Skipped: this needs PyTorch and the device")
  endif()
  set_tests_properties(resnet-${device} PROPERTIES ENVIRONMENT INGOT_DEVICE=${device} SKIP_REGULAR_EXPRESSION Skipped:)
endforeach()
