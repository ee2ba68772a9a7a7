if(NOT TARGET ingot-remote OR NOT TARGET ingot-cpu)
  # In CI a missing device is a failure.
  add_test(NAME remote COMMAND sh -c "echo 'This needs the remote and cpu plug-ins'; [ \"$CI\" = true ] || exit 77; false")
  set_tests_properties(remote PROPERTIES SKIP_RETURN_CODE 77)
  return()
endif()

# Most of the suite's time goes into compiling, so the server loads the kernels that the entry `cpu` has left. With
# another budget for tuning it finds none of that entry's hot plans, which would not turn hot again.
add_test(NAME remote COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/with_server.sh $<TARGET_FILE:ingot-command> cpu
                             $<TARGET_FILE:ingot-tests>)
set_tests_properties(remote PROPERTIES DEPENDS cpu ENVIRONMENT "INGOT_CACHE=${INGOT_CPU_KERNELS};INGOT_TUNING_SECONDS=0")

# A program apart from ingot-tests, which links no gRPC.
add_executable(ingot-remote-tests clients.cpp failures.cpp protocol.cpp servers.cpp
                                  ${PROJECT_SOURCE_DIR}/examples/gpt2/model.cpp)
target_link_libraries(ingot-remote-tests PRIVATE ingot_test_support ingot_remote_session ingot_remote_connection)
add_dependencies(ingot-remote-tests ingot-command)

add_test(NAME remote-servers COMMAND ingot-remote-tests)
set_tests_properties(remote-servers PROPERTIES ENVIRONMENT INGOT_DEVICE=host)
