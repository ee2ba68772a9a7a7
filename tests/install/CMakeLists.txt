# The library as other people's builds and programs meet it.

# Never built: it only tells the linters and editors how the file compiles.
add_library(ingot_consumer OBJECT EXCLUDE_FROM_ALL consumer/main.cpp)
target_link_libraries(ingot_consumer PRIVATE ingot::ingot)

add_library(ingot_guest MODULE guest.cpp)
target_link_libraries(ingot_guest PRIVATE ingot::ingot)

set(here ${CMAKE_CURRENT_SOURCE_DIR})
set(device $<IF:$<TARGET_EXISTS:ingot-cpu>,cpu,host>)

# add_install_test(NAME NEEDS variable... COMMAND word...) is skipped if a variable is not set, except in CI.
function(add_install_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test "" "" "NEEDS;COMMAND")
  foreach(variable IN LISTS test_NEEDS)
    if(NOT ${variable})
      set(test_COMMAND sh -c "[ \"$CI\" != true ] && echo Skipped: it needs ${variable}")
    endif()
  endforeach()
  add_test(NAME ${name} COMMAND ${test_COMMAND})
  set_tests_properties(${name} PROPERTIES SKIP_REGULAR_EXPRESSION Skipped: ENVIRONMENT
                       "CMAKE=${CMAKE_COMMAND};CPACK=${CMAKE_CPACK_COMMAND};CXX=${CMAKE_CXX_COMPILER}")
endfunction()

add_install_test(install-packages NEEDS INGOT_BUILD_PROGRAMS
                 COMMAND ${here}/packages.sh ${PROJECT_BINARY_DIR} ${CMAKE_INSTALL_LIBDIR} ${PROJECT_VERSION} ${device})

add_install_test(install-sources
                 COMMAND ${here}/sources.sh ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR} ${device}
                         -DCMAKE_BUILD_TYPE=${CMAKE_BUILD_TYPE} -DINGOT_WERROR=${INGOT_WERROR}
                         -DCMAKE_CXX_FLAGS=${CMAKE_CXX_FLAGS})

find_program(INGOT_CLANG NAMES clang++-22 clang++ DOC "Clang, to list what the public headers declare")
add_install_test(install-exports NEEDS INGOT_PYTHON INGOT_CLANG
                 COMMAND ${INGOT_PYTHON} ${here}/exports_test.py ${INGOT_CLANG} $<TARGET_FILE:ingot>)

find_library(INGOT_SHARED_LLVM LLVM-22 DOC "A shared LLVM, to run beside the one inside the cpu device")
foreach(order first last)
  add_install_test(install-dlopen-${order} NEEDS INGOT_TORCH_PYTHON INGOT_SHARED_LLVM
                   COMMAND ${INGOT_TORCH_PYTHON} ${here}/dlopen_test.py $<TARGET_FILE:ingot_guest> ${INGOT_SHARED_LLVM} ${order})
endforeach()
