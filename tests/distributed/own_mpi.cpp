// A program that starts MPI itself, for one thread, uses it beside ingot, and ends it.
#include <mpi.h>

#include <ingot/distributed.hpp>
#include <ingot/ingot.hpp>

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  const ingot::Communicator world;
  const ingot::Tensor weight = world.require_grad(1.0);
  const ingot::Tensor gradient = backward(weight * (2 * world.rank()))[weight];
  int highest_rank = world.rank();
  MPI_Allreduce(MPI_IN_PLACE, &highest_rank, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
  MPI_Finalize();

  try {
    world.all_reduce(1);
  } catch (const ingot::Error& error) {
    const bool is_explained = std::string_view(error.what()).find("MPI has been finalized") != std::string_view::npos;
    if (is_explained && highest_rank == 1 && gradient.item<int>() == 1) return 0;
  }
  return 1;
}
