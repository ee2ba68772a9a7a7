# Every device's suite has these tests with one rank. Here mpirun starts more, on this machine alone.
if(NOT TARGET ingot-mpi)
  add_test(NAME distributed COMMAND sh -c "echo 'Skipped: this needs MPI'; test \"$CI\" = true && exit 1 || exit 77")
  set_tests_properties(distributed PROPERTIES SKIP_RETURN_CODE 77)
  return()
endif()
find_package(MPI REQUIRED COMPONENTS C)

set(on_one_machine
    OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 # as in a container
    OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
    OMPI_MCA_hwloc_base_binding_policy=none OMPI_MCA_plm_rsh_agent=false OMPI_MCA_oob_tcp_if_include=lo
    OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_btl_vader_single_copy_mechanism=none)

# The arguments after the device are the command.
function(add_ranks_test name ranks device)
  add_test(NAME distributed-${name} COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} ${ranks} ${ARGN})
  set_tests_properties(distributed-${name} PROPERTIES ENVIRONMENT "INGOT_DEVICE=${device};${on_one_machine}"
                                                      SKIP_RETURN_CODE 77 TIMEOUT 200)
endfunction()

set(tests $<TARGET_FILE:ingot-tests>)
add_ranks_test(2-cpu 2 cpu ${tests} --test-suite=distributed)
add_ranks_test(4-host 4 host ${tests} --test-suite=distributed)
add_ranks_test(4-cpu 4 cpu ${tests} --test-suite=distributed --test-case=training*)
# Its memory is not the host's, so transfers are staged.
add_ranks_test(2-sim 2 sim ${tests} --test-suite=distributed --test-case=training*,collectives*)
set_property(TEST distributed-2-sim APPEND PROPERTY ENVIRONMENT INGOT_SIM_NVRTC=0)

add_ranks_test(rank-ends 3 host ${tests} --no-skip "--test-case=a rank ends early")
# Rank 0 passes and ends, and then mpirun ends the one that stalls, and fails.
add_ranks_test(rank-stalls 2 host ${tests} --no-skip --no-colors "--test-case=a rank stalls")
set_tests_properties(distributed-rank-stalls PROPERTIES PASS_REGULAR_EXPRESSION " 1 passed \\| 0 failed")

add_executable(ingot-own-mpi own_mpi.cpp)
target_link_libraries(ingot-own-mpi PRIVATE ingot::ingot MPI::MPI_C)
target_compile_definitions(ingot-own-mpi PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
add_ranks_test(own-mpi 2 host $<TARGET_FILE:ingot-own-mpi>)

if(TARGET ingot-parallel AND TARGET ingot-cpu)
  add_ranks_test(example 2 cpu $<TARGET_FILE:ingot-parallel>)
  set_tests_properties(distributed-example PROPERTIES PASS_REGULAR_EXPRESSION "Ranks: 2.*step 300  loss 0\\.00")
endif()
