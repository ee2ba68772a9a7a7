if(NOT TARGET ingot-remote OR NOT TARGET ingot-cpu)
  # In CI a missing device is a failure.
  add_test(NAME remote COMMAND sh -c "echo 'This needs the remote and cpu plug-ins'; [ \"$CI\" = true ] || exit 77; false")
  set_tests_properties(remote PROPERTIES SKIP_RETURN_CODE 77)
  return()
endif()

function(add_remote_test name served)
  add_test(NAME ${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/with_server.sh $<TARGET_FILE:ingot-command> ${served}
                                $<TARGET_FILE:ingot-tests> ${ARGN})
endfunction()

# Most of the suite's time goes into compiling kernels that the cpu's own run checks. So the table of operations goes to
# an interpreter, and the schedules are left out.
set(table */operations/table_test.cpp)
add_remote_test(remote cpu --source-file-exclude=${table} "--test-suite-exclude=kernels: schedules,codegen")
add_remote_test(remote-operations host --source-file=${table})

# A program apart from ingot-tests, which links no gRPC.
add_executable(ingot-remote-tests clients.cpp failures.cpp protocol.cpp servers.cpp
                                  ${PROJECT_SOURCE_DIR}/examples/gpt2/model.cpp)
target_link_libraries(ingot-remote-tests PRIVATE ingot_test_support ingot_remote_session ingot_remote_connection)
add_dependencies(ingot-remote-tests ingot-command)

add_test(NAME remote-servers COMMAND ingot-remote-tests)
set_tests_properties(remote-servers PROPERTIES ENVIRONMENT INGOT_DEVICE=host)
