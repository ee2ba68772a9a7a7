# The shader devices run on lavapipe, a software renderer, under Vulkan's validation layers, which must stay silent.
# Most of their time is lavapipe's compiler, whose results Mesa keeps in ~/.cache.
set(share ${INGOT_SHADER_PREFIX}/share/vulkan)
set(lavapipe VK_DRIVER_FILES=${share}/icd.d/lvp_icd.${CMAKE_SYSTEM_PROCESSOR}.json)
# The layer needs the newer C++ runtime that comes with it.
set(validation
    VK_INSTANCE_LAYERS=VK_LAYER_KHRONOS_validation VK_LAYER_PATH=${share}/explicit_layer.d
    LD_LIBRARY_PATH=${INGOT_SHADER_PREFIX}/lib VK_KHRONOS_VALIDATION_VALIDATE_SYNC=true
    VK_KHRONOS_VALIDATION_REPORT_FLAGS=error,warn VK_LOADER_DEBUG=error)

function(add_shader_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test "" "" "ENVIRONMENT;ARGUMENTS")
  add_test(NAME ${name} COMMAND ingot-tests ${test_ARGUMENTS})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${lavapipe};${test_ENVIRONMENT}" SKIP_RETURN_CODE 77
                                          FAIL_REGULAR_EXPRESSION "Validation (Error|Warning);VUID-;ERROR \\| LAYER")
endfunction()

add_shader_test(vulkan ENVIRONMENT INGOT_DEVICE=vulkan ${validation})
add_shader_test(wgpu ENVIRONMENT INGOT_DEVICE=wgpu)
# A subgroup of lavapipe is one vector of 32-bit lanes. At 16 it crashes on some 64-bit code of the operation table.
foreach(size 4 16)
  math(EXPR bits "32 * ${size}")
  add_shader_test(vulkan-subgroups-of-${size} ENVIRONMENT INGOT_DEVICE=vulkan LP_NATIVE_VECTOR_WIDTH=${bits}
                  ARGUMENTS --source-file=*/schedules_test.cpp
                            "--test-case=*reductions*,many short rows*,rows too wide*,a NaN wins*")
endforeach()
