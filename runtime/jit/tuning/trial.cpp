#include "runtime/jit/tuning/trial.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <random>

#include "ir/fail.hpp"

namespace ingot::runtime {
namespace {

using ir::NodeId;
using Kind = codegen::Argument::Kind;

// Long enough to hide the clock's steps and the start of a replay.
constexpr double batch_seconds = 3e-4;
constexpr double max_repeats = 100;
// Data repeats after this many elements. It is prime, so that rows differ.
constexpr std::int64_t period = 4093;
constexpr std::int64_t periods_uploaded = 64;  // which keeps a device's copies of them aligned
constexpr std::int64_t largest_integer = 100;

std::vector<NodeId> stored_nodes(const ir::Graph& graph) {
  std::vector<NodeId> nodes = graph.outputs;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (graph[id].op == ir::Op::Input) nodes.push_back(id);
  }
  return nodes;
}

std::vector<std::int64_t> shared_scratch(std::span<const Compiled* const> candidates) {
  std::vector<std::int64_t> most;
  for (const Compiled* candidate : candidates) {
    const std::vector<std::int64_t>& own = candidate->schedule.scratch_bytes;
    most.resize(std::max(most.size(), own.size()));
    for (std::size_t i = 0; i < own.size(); ++i) most[i] = std::max(most[i], own[i]);
  }
  return most;
}

/// Integers below this are in range for every gather and update.
std::int64_t index_limit(const ir::Graph& graph) {
  std::optional<std::int64_t> limit;
  for (const ir::Node& node : graph.nodes) {
    if (!ir::checks_indices(node.op)) continue;
    const std::int64_t extent = graph[node.operand_ids[0]].shape[node.axis];
    limit = std::min(limit.value_or(extent), extent);
  }
  return limit.value_or(largest_integer);
}

/// Keeps a product's sums near 1, as a model's are. Larger ones make activations underflow, which slows some CPUs.
double float_scale(const ir::Graph& graph) {
  std::int64_t depth = 1;
  for (const ir::Node& node : graph.nodes) {
    if (node.op == ir::Op::Matmul) depth = std::max(depth, graph[node.operand_ids[0]].shape[-1]);
  }
  return std::pow(static_cast<double>(depth), -0.25);
}

struct Limits {
  std::int64_t integers;
  double floats;
};

// Floats are never zero, with which a processor draws less power and so runs faster.
ir::Bits random_element(DType dtype, Limits limits, std::mt19937_64& random) {
  if (dtype == DType::Bool) return random() & 1;
  if (ir::is_integer(dtype))
    return ir::from_integer(std::uniform_int_distribution<std::int64_t>(0, limits.integers - 1)(random), dtype);
  const double magnitude =
      std::uniform_real_distribution(0x1p-6, 1.0)(random) * (ir::size_of(dtype) > 1 ? limits.floats : 1);
  return ir::from_double((random() & 1) != 0 ? magnitude : -magnitude, dtype);
}

std::vector<std::byte> random_data(DType dtype, std::int64_t count, Limits limits, std::mt19937_64& random) {
  const auto size = static_cast<std::size_t>(ir::size_of(dtype));
  std::vector<std::byte> data(static_cast<std::size_t>(count) * size);
  std::size_t filled = 0;
  for (; filled < std::min(data.size(), period * size); filled += size) {
    const ir::Bits bits = random_element(dtype, limits, random);
    std::memcpy(&data[filled], &bits, size);
  }
  for (; filled < data.size(); filled *= 2)
    std::memcpy(&data[filled], data.data(), std::min(filled, data.size() - filled));
  return data;
}

// A gigabyte that the host wrote and uploaded would take much of the tuner's time, and a gigabyte of its own.
void fill(Driver& driver, void* memory, const ir::Node& input, Limits limits, std::mt19937_64& random) {
  const bool is_host = driver.addresses() == Hardware::Addresses::Host;
  const bool copies =
      is_host || driver.addresses() == Hardware::Addresses::Cuda || driver.addresses() == Hardware::Addresses::Hip;
  const std::int64_t count = copies ? std::min(input.size(), periods_uploaded * period) : input.size();
  const std::vector<std::byte> data = random_data(input.dtype, count, limits, random);
  driver.upload(memory, data);
  const auto bytes = static_cast<std::size_t>(input.bytes());
  for (std::size_t filled = data.size(); filled < bytes; filled *= 2) {
    std::byte* const rest = static_cast<std::byte*>(memory) + filled;
    const std::size_t more = std::min(filled, bytes - filled);
    if (is_host) {
      driver.upload(rest, {static_cast<const std::byte*>(memory), more});
    } else {
      ensure(driver.copy_from(driver, rest, memory, more), "a GPU cannot copy its own memory");
    }
  }
}

}  // namespace

std::int64_t Trial::bytes_for(const ir::Graph& graph, std::span<const Compiled* const> candidates) {
  std::int64_t total = 0;
  for (const NodeId id : stored_nodes(graph)) total += graph[id].bytes();
  for (const std::int64_t bytes : shared_scratch(candidates)) total += bytes;
  return total;
}

Trial::Trial(Driver& driver, const ir::Graph& graph, std::span<const Compiled* const> candidates, std::uint32_t* flag)
    : driver_(driver), graph_(graph), flag_(flag) {
  for (const NodeId id : stored_nodes(graph)) buffers_.emplace(id, allocate(graph[id].bytes()));
  for (const std::int64_t bytes : shared_scratch(candidates)) scratch_.push_back(allocate(bytes));
  std::mt19937_64 random;  // NOLINT(bugprone-random-generator-seed): the same data makes timings repeat
  for (const auto& [id, memory] : buffers_) {
    const ir::Node& node = graph[static_cast<NodeId>(id)];
    if (node.op == ir::Op::Input) fill(driver_, memory.get(), node, {index_limit(graph), float_scale(graph)}, random);
  }
  for (const Compiled* candidate : candidates) add_batch(*candidate);
}

Trial::Memory Trial::allocate(std::int64_t bytes) {
  Memory memory(driver_.allocate(static_cast<std::size_t>(ir::round_up(bytes, buffer_granule))), {&driver_});
  if (memory == nullptr) fail(Error::Kind::OutOfMemory, "the device lacks {} bytes to tune with", bytes);
  return memory;
}

std::uint64_t Trial::resolve(codegen::Argument argument) const {
  switch (argument.kind) {
    case Kind::Buffer: return std::bit_cast<std::uintptr_t>(buffers_.at(argument.value).get());
    case Kind::Scratch: return std::bit_cast<std::uintptr_t>(scratch_[argument.value].get());
    case Kind::Number: return graph_[static_cast<NodeId>(argument.value)].bits;
    case Kind::Flag: return std::bit_cast<std::uintptr_t>(flag_);
    case Kind::Size: break;
  }
  return static_cast<std::uint64_t>(argument.value);
}

void Trial::add_batch(const Compiled& candidate) {
  Batch& batch = batches_.emplace_back();
  for (std::size_t i = 0; const codegen::Launch& launch : candidate.schedule.launches) {
    std::vector<std::uint64_t>& arguments = batch.arguments.emplace_back();
    for (const codegen::Argument argument : launch.arguments) arguments.push_back(resolve(argument));
    batch.dispatches.push_back({candidate.kernels[i++].loaded.get(), launch.workgroups, arguments});
  }
}

void Trial::Batch::run() const {
  if (replay != nullptr) return replay->run();
  for (const Dispatch& dispatch : dispatches) dispatch.launch();
}

// Short kernels are timed as a replay, as a hot plan runs them: launching them would time the host.
void Trial::warm_up(Batch& batch) {
  const auto time_once = [&] { return driver_.time([&] { batch.run(); }); };
  const double first = time_once();
  const double seconds = first > max_repeats * batch_seconds ? first : time_once();
  batch.repeats = static_cast<int>(std::clamp(batch_seconds / seconds + 1, 1.0, max_repeats));
  if (batch.repeats == 1) return;
  const std::vector<Dispatch> once = batch.dispatches;
  for (int i = 1; i < batch.repeats; ++i) batch.dispatches.insert(batch.dispatches.end(), once.begin(), once.end());
  batch.replay = driver_.record(batch.dispatches);
  if (batch.replay != nullptr) batch.run();
}

double Trial::time(std::size_t candidate) {
  Batch& batch = batches_[candidate];
  if (batch.repeats == 0) warm_up(batch);
  return driver_.time([&] { batch.run(); }) / batch.repeats;
}

}  // namespace ingot::runtime
