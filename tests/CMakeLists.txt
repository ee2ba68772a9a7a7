# One program holds every test. It tests the default device, so CTest runs it once for each.
find_package(doctest REQUIRED)
find_package(Threads REQUIRED)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(ingot_test_support OBJECT main.cpp codegen/coverage.cpp ${support_sources})
target_link_libraries(ingot_test_support PUBLIC ingot_internal doctest::doctest Threads::Threads)
# The time goes into the library and into compiling the tests, hardly into running their own code.
target_compile_options(ingot_test_support PUBLIC -O0)
target_compile_definitions(ingot_test_support PUBLIC DOCTEST_CONFIG_SUPER_FAST_ASSERTS DOCTEST_CONFIG_USE_STD_HEADERS)

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS *_test.cpp autodiff/*.cpp operations/*.cpp programs/*.cpp)
include(sanitizers.cmake)
add_executable(ingot-tests ${test_sources})
target_link_libraries(ingot-tests PRIVATE ingot_test_support)
if(NOT INGOT_SANITIZE)  # whose builds name the few that they need
  add_dependencies(ingot-tests ingot-plugins)
endif()
set_source_files_properties(operations/table_test.cpp program/format_test.cpp runtime/states_test.cpp
                            support/python.cpp PROPERTIES COMPILE_DEFINITIONS
                            "INGOT_SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\";INGOT_PYTHON=\"${INGOT_PYTHON}\"")
find_program(INGOT_TORCH_PYTHON python PATHS ${PROJECT_SOURCE_DIR}/.venv/torch/bin NO_DEFAULT_PATH
             DOC "A Python with PyTorch and safetensors, for the check against PyTorch")
set_property(SOURCE support/python.cpp APPEND PROPERTY COMPILE_DEFINITIONS
             "INGOT_TORCH_PYTHON=\"$<$<BOOL:${INGOT_TORCH_PYTHON}>:${INGOT_TORCH_PYTHON}>\"")

foreach(device host cpu sim)
  add_test(NAME ${device} COMMAND ingot-tests)
  set_tests_properties(${device} PROPERTIES ENVIRONMENT INGOT_DEVICE=${device} SKIP_RETURN_CODE 77)
endforeach()

# A GPU waits for NVRTC most of the time, so every core gets a process.
add_test(NAME cuda COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/in_parallel.sh $<TARGET_FILE:ingot-tests>)
set_tests_properties(cuda PROPERTIES ENVIRONMENT INGOT_DEVICE=cuda SKIP_RETURN_CODE 77)

# The entry `remote` uses these again. The folder starts empty, since tests count compilations.
set(INGOT_CPU_KERNELS ${PROJECT_BINARY_DIR}/cpu-kernels CACHE INTERNAL "")
add_test(NAME cpu-kernels COMMAND ${CMAKE_COMMAND} -E rm -rf ${INGOT_CPU_KERNELS})
set_tests_properties(cpu-kernels PROPERTIES FIXTURES_SETUP cpu-kernels)
set_property(TEST cpu APPEND PROPERTY ENVIRONMENT INGOT_TEST_KERNELS=${INGOT_CPU_KERNELS})
set_property(TEST cpu APPEND PROPERTY FIXTURES_REQUIRED cpu-kernels)

# Without NVRTC the simulator is quick, so its run as a GPU without clusters takes many more random programs.
add_test(NAME sim-without-clusters COMMAND ingot-tests --test-suite=kernels*,programs)
set_tests_properties(sim-without-clusters PROPERTIES ENVIRONMENT
                     "INGOT_DEVICE=sim:1;INGOT_SIM_NVRTC=0;INGOT_TEST_SEED=1000;INGOT_TEST_PROGRAMS=200")

add_test(NAME sim-product-variants COMMAND ingot-tests --test-suite=kernels* "--test-case=every variant*")
set_tests_properties(sim-product-variants PROPERTIES ENVIRONMENT "INGOT_DEVICE=sim;INGOT_SIM_NVRTC=0")

# Compiled CPU kernels check no bounds, and how they share out work depends on the machine's threads.
add_test(NAME sim-cpu-schedules COMMAND ingot-tests "--test-suite=kernels: schedules,programs")
set_tests_properties(sim-cpu-schedules PROPERTIES ENVIRONMENT "INGOT_DEVICE=sim:3;INGOT_TEST_SEED=7000")

include(shaders.cmake)

if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/sim/CMakeLists.txt)
  add_subdirectory(sim)
endif()
add_subdirectory(rocm)
add_subdirectory(torch)
add_subdirectory(distributed)

if(INGOT_PYTHON)
  add_test(NAME docs COMMAND ${INGOT_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/docs/docs_test.py ${CMAKE_CXX_COMPILER})
endif()
