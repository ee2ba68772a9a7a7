// Trains a small network on many processes: mpirun -n 4 ingot-parallel
// Each rank takes a share of every batch, so the losses are the same, within rounding, however many there are.
#include <cstdlib>
#include <ingot/ingot.hpp>
#include <iomanip>
#include <iostream>

namespace {

using namespace ingot;

constexpr std::int64_t batch_size = 240, hidden_size = 64;
constexpr int steps = 300, steps_per_report = 50;

/// NCCL needs a GPU for each rank.
Device device_of_this_rank() {
  const Device usual = default_device();
  return usual.name() == "cuda:0" ? Device("cuda:" + std::to_string(Communicator::local_rank())) : usual;
}

NamedTensors random_parameters() {
  return {{"hidden.weight", randn({2, hidden_size})},
          {"hidden.bias", randn({hidden_size})},
          {"output.weight", randn({hidden_size, 1}) / hidden_size}};
}

/// The network is to learn sin(x) cos(y).
Tensor loss_at(const Tensor& points, const NamedTensors& parameters) {
  const Tensor hidden = tanh(matmul(points, parameters.at("hidden.weight")) + parameters.at("hidden.bias"));
  const Tensor wanted = sin(slice(points, 1, {0, 1})) * cos(slice(points, 1, {1, 2}));
  const Tensor error = matmul(hidden, parameters.at("output.weight")) - wanted;
  return mean(error * error);
}

void train(const Communicator& world) {
  if (batch_size % world.size() != 0) throw std::runtime_error("the number of ranks must divide 240");
  const DeviceScope scope(world.device());
  world.device().seed(1);  // so that all ranks draw the same batches
  NamedTensors parameters = world.distribute(random_parameters());
  AdamW optimizer({.learning_rate = 0.01});
  for (int step = 0; step <= steps; ++step) {
    const Tensor share = split(randn({batch_size, 2}), world.size())[world.rank()];
    const Tensor loss = loss_at(share, parameters);
    NamedTensors gradients = grad(loss, parameters);  // averaged over the ranks
    parameters = optimizer.step(std::move(parameters), std::move(gradients));

    if (step % steps_per_report != 0) continue;
    const Tensor mean_loss = world.all_reduce(detach(loss), ReduceOp::Mean);
    if (world.rank() == 0) std::cout << "step " << std::setw(3) << step << "  loss " << mean_loss.item<float>() << '\n';
  }
}

}  // namespace

int main() try {
  const Communicator world({.device = device_of_this_rank()});
  if (world.rank() == 0) std::cout << "Ranks: " << world.size() << ", on " << world.device().description() << '\n';
  train(world);
} catch (const std::exception& error) {
  std::cerr << "ingot-parallel: " << error.what() << '\n';
  return EXIT_FAILURE;
}
