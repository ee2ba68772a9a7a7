add_test(NAME torch COMMAND ingot-tests)
# conda-forge's LibTorch needs the newer C++ runtime that comes with it.
set(environment LD_LIBRARY_PATH=${INGOT_TORCH_PREFIX}/lib OMP_NUM_THREADS=1)
set_tests_properties(torch PROPERTIES ENVIRONMENT "INGOT_DEVICE=torch;${environment}" SKIP_RETURN_CODE 77)
if(NOT TARGET ingot-torch)
  return()
endif()

add_executable(ingot-torch-tests exchange.cpp)
target_link_libraries(ingot-torch-tests PRIVATE ingot_test_support ingot_libtorch)
target_link_options(ingot-torch-tests PRIVATE LINKER:--allow-shlib-undefined)
foreach(device torch cpu)
  add_test(NAME libtorch-exchange-${device} COMMAND ingot-torch-tests)
  set_tests_properties(libtorch-exchange-${device} PROPERTIES ENVIRONMENT "INGOT_DEVICE=${device};${environment}"
                                                              SKIP_RETURN_CODE 77)
endforeach()
