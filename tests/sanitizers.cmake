# A sanitizer's build compiles only the tests that it runs.

# add_sanitized_test(NAME DEVICE SETTINGS variable=value... ARGUMENTS word...)
function(add_sanitized_test name device)
  cmake_parse_arguments(PARSE_ARGV 2 test "" "" "SETTINGS;ARGUMENTS")
  add_test(NAME ${name} COMMAND ingot-tests ${test_ARGUMENTS})
  set_tests_properties(${name} PROPERTIES LABELS sanitized SKIP_RETURN_CODE 77
                                          ENVIRONMENT "INGOT_DEVICE=${device};INGOT_SIM_NVRTC=0;${test_SETTINGS}")
endfunction()

if(INGOT_SANITIZE STREQUAL "address")
  # Those of lifetimes, of input from outside, and of the planner and schedules at large.
  list(FILTER test_sources INCLUDE REGEX "/tests/(runtime|tensor|traps|program|programs|operations)/[^/]*$|(behaviour|files)_test")
  list(FILTER test_sources EXCLUDE REGEX "/(cpu|shaders|devices|limits|numpy|vectors)_test")
  set(options ASAN_OPTIONS=allocator_may_return_null=1 UBSAN_OPTIONS=print_stacktrace=1)
  # These need a plug-in that is not built, or repeat one path so often that each would take a minute.
  set(left_out "ROCM_PATH says*" "*000 steps*" "*000 training steps*" "a chain of*" "a loop that uploads*"
               "every operation gives*" "a file with any digit*" "random programs reach*")
  list(JOIN left_out , left_out)
  # The host is the oracle of the run on sim, which leaves only the suites that no other device runs.
  add_sanitized_test(asan-host host SETTINGS ${options} ARGUMENTS --test-suite=host* --test-case-exclude=${left_out})
  add_sanitized_test(asan-sim sim SETTINGS ${options} INGOT_TEST_PROGRAMS=4 INGOT_TEST_ELEMENTS=2000
                     ARGUMENTS --test-case-exclude=${left_out})
elseif(INGOT_SANITIZE STREQUAL "thread")
  set(test_sources runtime/threads_test.cpp runtime/sharing_test.cpp runtime/profiler_test.cpp)
  foreach(device host cpu)
    add_sanitized_test(tsan-${device} ${device} SETTINGS TSAN_OPTIONS=halt_on_error=1)
  endforeach()
endif()
