// How planning time grows with a graph, and how the process's memory grows with steps whose shapes keep changing.
#include <fmt/core.h>
#include <sys/resource.h>

#include <CLI/CLI.hpp>
#include <ctime>
#include <ingot/ingot.hpp>

namespace {

using namespace ingot;

/// A training step of a stack of blocks, each with a norm, attention and a hidden layer.
Program training_step(int blocks) {
  constexpr std::int64_t length = 16, width = 32;
  Recording recording;
  Tensor x = recording.input("x", {length, width});
  NamedTensors weights;
  for (int block = 0; block < blocks; ++block) {
    const std::string name = std::to_string(block);
    const Tensor weight = weights[name] = require_grad(recording.input(name, {width, width}));
    const Tensor h = matmul(x * rsqrt(mean(x * x, {-1}, keepdims) + 1e-6), weight);
    x = x + attention(h, h, h, {.causal = true});
    x = x + gelu(matmul(x, transpose(weight)));
  }
  return recording.finish(grad(sum(x), weights));
}

void time_planning() {
  training_step(4).prepare(default_device());  // so that the kernels are compiled already
  for (const int blocks : {10, 100, 1000}) {
    const Program program = training_step(blocks);
    const std::clock_t start = std::clock();
    program.prepare(default_device());
    const double milliseconds = 1e3 * static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
    fmt::print("{:>5} blocks: {:8.1f} ms of CPU time, {:.2f} for each\n", blocks, milliseconds, milliseconds / blocks);
  }
}

/// No two of the first million steps have the same shapes.
void watch_memory(std::int64_t steps) {
  constexpr std::int64_t extents = 100;
  const Tensor data = contiguous(rand({extents + 1, extents + 1}));
  for (std::int64_t step = 1; step <= steps; ++step) {
    const Tensor x = slice(data, {{0, 2 + step % extents}, {0, 2 + step / extents % extents}});
    const Tensor rows = arange(2 + step / (extents * extents) % extents) % 2;
    eval(softmax(take(x, rows)) * static_cast<double>(step));
    if (step % std::max<std::int64_t>(steps / 10, 1) != 0) continue;
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    const Stats stats = default_device().stats();
    fmt::print("{:>8} steps: {} MiB at most, {} KiB in the pool, {} plans, {} kernels\n", step, usage.ru_maxrss >> 10,
               stats.bytes_reserved >> 10, stats.plans, stats.compiles);
  }
}

}  // namespace

int main(int argc, char** argv) try {
  std::int64_t steps = 1'000'000;
  CLI::App app("Shows how ingot's own time and memory grow, on the default device.", "ingot-scaling");
  app.require_subcommand(1);
  app.add_subcommand("planning", "Plans ever larger training steps")->callback(time_planning);
  CLI::App* memory = app.add_subcommand("memory", "Runs steps whose shapes keep changing");
  memory->add_option("STEPS", steps)->capture_default_str();
  memory->callback([&] { watch_memory(steps); });
  setenv("INGOT_CACHE", "off", 1);
  CLI11_PARSE(app, argc, argv);
} catch (const std::exception& error) {
  fmt::print(stderr, "ingot-scaling: {}\n", error.what());
  return EXIT_FAILURE;
}
