# HIP's double has the real library's name, and a folder of its own so that nothing finds it by chance.
add_library(ingot_hip_double SHARED code_object.cpp hip_double.cpp)
target_link_libraries(ingot_hip_double PUBLIC ingot_headers PRIVATE ingot_simulator)
target_link_options(ingot_hip_double PRIVATE LINKER:--exclude-libs,ALL)
target_compile_options(ingot_hip_double PRIVATE -O0)
set_target_properties(ingot_hip_double PROPERTIES OUTPUT_NAME amdhip64 SOVERSION 7
                                                  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/hip-double)

ingot_add_plug_in(simrocm SOURCES driver.cpp)
target_link_libraries(ingot-simrocm PRIVATE ingot_hip_double)
add_dependencies(ingot-simrocm ingot-rocm)

# A program apart from ingot-tests, since any process that has the double believes that it has AMD GPUs.
find_program(INGOT_OBJDUMP NAMES llvm-objdump-22 llvm-objdump DOC "LLVM's objdump, to read AMD code in the tests")
add_executable(ingot-rocm-tests compiling.cpp running.cpp)
target_link_libraries(ingot-rocm-tests PRIVATE ingot_test_support ingot_hip_double)
target_compile_definitions(ingot-rocm-tests PRIVATE INGOT_OBJDUMP="$<$<BOOL:${INGOT_OBJDUMP}>:${INGOT_OBJDUMP}>")
add_dependencies(ingot-rocm-tests ingot-simrocm)

add_test(NAME rocm COMMAND ingot-rocm-tests)
set_tests_properties(rocm PROPERTIES ENVIRONMENT INGOT_DEVICE=simrocm SKIP_RETURN_CODE 77)

# The interpreter alone is quick enough for every edge of every schedule, at the wavefronts that no other test has.
add_test(NAME sim-wavefronts-of-64 COMMAND ingot-tests "--test-suite=kernels: schedules,programs")
set_tests_properties(sim-wavefronts-of-64 PROPERTIES ENVIRONMENT "INGOT_DEVICE=sim:2;INGOT_TEST_SEED=5000")
