find_package(MPI QUIET COMPONENTS C)
if(NOT MPI_C_FOUND)
  message(STATUS "Work on several processes is left out: MPI was not found. Set MPI_HOME to build it")
  return()
endif()

ingot_add_plug_in(mpi SUMMARY "collectives between the processes that mpirun starts" SOURCES network.cpp)
target_link_libraries(ingot-mpi PRIVATE MPI::MPI_C)
target_compile_definitions(ingot-mpi PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
