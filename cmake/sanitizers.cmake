# The builds of `make asan` and `make tsan`. Compiling them takes longer than running their tests, so they hardly optimize.

# ingot_compile_with(OPTIONS PATTERN...) adds options to those of the library's sources that match.
function(ingot_compile_with options)
  file(GLOB_RECURSE sources ${ARGN})
  set_property(SOURCE ${sources} APPEND PROPERTY COMPILE_OPTIONS ${options})
endfunction()

function(ingot_adjust_for_address_sanitizer)
  # The interpreters' loops are where the tests spend their time.
  ingot_compile_with(-O1 runtime/host/*.cpp ir/scalar.cpp)
  # Only the readers, and the planner behind them, steer the fuzzers.
  ingot_compile_with(-fsanitize=fuzzer-no-link ir/*json.cpp ir/constant_text.cpp ir/verify.cpp fusion/*.cpp program/*.cpp
                     tensor/files/*.cpp runtime/jit/saving/*.cpp)
  if(TARGET ingot_remote_session)
    target_compile_options(ingot_remote_session PRIVATE -fsanitize=fuzzer-no-link)
  endif()
  if(TARGET ingot_simulator)
    target_compile_options(ingot_simulator PRIVATE -O1)
  endif()
endfunction()

# Pure functions cannot race, so they compile as they always do, and come out of ccache.
function(ingot_adjust_for_thread_sanitizer)
  set(options -fsanitize=thread -O0 -g1)
  ingot_compile_with("${options}" runtime/host/*.cpp)
  foreach(target ingot_stateful ingot_test_support ingot-tests ingot-cpu)
    if(TARGET ${target})
      target_compile_options(${target} PRIVATE ${options})
    endif()
  endforeach()
endfunction()

if(INGOT_SANITIZE STREQUAL "address")
  if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
    message(FATAL_ERROR "INGOT_SANITIZE=address needs Clang, for libFuzzer: use `make asan`")
  endif()
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -O0 -gline-tables-only)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=address,undefined -fuse-ld=lld)
elseif(INGOT_SANITIZE STREQUAL "thread")
  add_link_options(-fsanitize=thread)
elseif(INGOT_SANITIZE)
  message(FATAL_ERROR "INGOT_SANITIZE is \"${INGOT_SANITIZE}\", but must be address, thread or empty")
endif()
if(INGOT_SANITIZE)
  cmake_language(DEFER CALL ingot_adjust_for_${INGOT_SANITIZE}_sanitizer)
endif()
