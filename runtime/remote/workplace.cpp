#include "runtime/remote/workplace.hpp"

#include <algorithm>

#include "ir/fail.hpp"

namespace ingot::runtime::remote {
namespace {

using ir::NodeId;

// An interpreted product, sort or reduction works on its operands widened to 64 bits, beside as many positions.
constexpr std::int64_t working_bytes_per_element = 16;

void require_within(std::int64_t limit, const ir::Node& node) {
  if (node.bytes() <= limit) return;
  fail(Error::Kind::OutOfMemory, "the server is out of memory: {} needs {} bytes, and a client's limit is {}",
       ir::to_string(node.dtype, node.shape), node.bytes(), limit);
}

/// The most that it takes to compute each node in turn, and keep it until its last use.
std::int64_t interpreted_bytes(const ir::Graph& graph, std::int64_t limit) {
  std::vector<bool> is_live(graph.nodes.size());
  std::int64_t live = 0, most = 0;
  const auto keep = [&](NodeId id) {
    require_within(limit, graph[id]);
    if (!is_live[id]) live += graph[id].bytes();
    is_live[id] = true;
  };
  for (const NodeId output : graph.outputs) keep(output);
  for (NodeId id = graph.size() - 1; id >= 0; --id) {
    if (!is_live[id]) continue;
    std::int64_t working = 0;
    for (const NodeId operand : graph[id].operands()) {
      keep(operand);
      if (ir::needs_schedule(graph[id].op)) working += working_bytes_per_element * graph[operand].size();
    }
    most = std::max(most, live + working);
    live -= graph[id].bytes();
  }
  return most;
}

}  // namespace

Prepared Workplace::prepare(const std::shared_ptr<const ir::Graph>& graph, Preparation preparation) {
  preparation.spare_bytes = holdings_.limit() - holdings_.used_bytes();
  Prepared prepared;
  holdings_.hardware().submit([&] { prepared.executable = device_.backend->prepare(graph, preparation, counters_); });
  if (prepared.executable != nullptr && device_.hides_temporaries(*prepared.executable)) {
    prepared.hidden_bytes = interpreted_bytes(*graph, holdings_.limit());
  }
  return prepared;
}

void Workplace::add_scratch(const Prepared& prepared, std::span<void*> memory, std::int64_t other_bytes) {
  std::vector<std::int64_t> sizes;
  for (std::size_t slot = 0; slot < memory.size(); ++slot) {
    if (memory[slot] == nullptr) sizes.push_back(prepared.executable->storage.slots[slot].bytes);
  }
  const std::vector<void*> scratch = holdings_.take_scratch(sizes, prepared.hidden_bytes + other_bytes);
  for (auto next = scratch.begin(); void*& place : memory) {
    if (place == nullptr) place = *next++;
  }
  allocations_ += std::ssize(scratch);
}

void Workplace::launch(const Prepared& prepared, const Frame& frame) {
  holdings_.hardware().submit([&] { prepared.executable->run(frame); });
  counters_.launches += prepared.executable->launches;
}

void Workplace::report(wire::Counts& counts) const {
  counts.set_compiles(counters_.compiles);
  counts.set_cache_loads(counters_.cache_loads);
  counts.set_fallbacks(counters_.fallbacks);
  counts.set_tunings(counters_.tunings);
  counts.set_launches(counters_.launches);
  counts.set_allocations(allocations_);
  counts.set_most_scratch_bytes(holdings_.most_scratch_bytes());
}

}  // namespace ingot::runtime::remote
