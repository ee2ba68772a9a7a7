#include "runtime/remote/detour.hpp"

#include <algorithm>
#include <numeric>

#include "ir/fail.hpp"

namespace ingot::runtime::remote {
namespace {

using ir::NodeId;
using Nodes = std::vector<NodeId>;

// Each result that is tried alone repeats the work that it shares with the others.
constexpr std::size_t most_tried_alone = 8;

/// One for each slot that is to be written, in ascending order. Any other in that slot has the same bytes.
Nodes written_results(const Order& order) {
  std::vector<bool> is_taken(order.storage.slots.size());
  Nodes results;
  for (const NodeId result : order.storage.results) {
    const int slot = order.storage.slot_of[result];
    if (order.writes(slot) && !is_taken[slot]) results.push_back(result);
    is_taken[slot] = true;
  }
  return results;
}

/// By node.
std::vector<Failure> inherited_failures(const Detour::Run& run) {
  const ir::Graph& graph = *run.order.graph;
  std::vector<Failure> failures(graph.nodes.size());
  for (std::size_t slot = 0; slot < run.buffers.size(); ++slot) {
    const NodeId input = run.order.storage.slots[slot].input;
    if (input != ir::no_node) failures[input] = run.buffers[slot]->failure;
  }
  for (NodeId id = 0; id < graph.size(); ++id) {
    for (const NodeId operand : graph[id].operands()) {
      if (failures[operand]) failures[id] = failures[operand];
    }
  }
  return failures;
}

/// A few results each by itself, and many in groups that share no work.
std::map<NodeId, Nodes> parts_of(const ir::Graph& graph, const Nodes& results) {
  Nodes leaders(graph.nodes.size());
  std::iota(leaders.begin(), leaders.end(), 0);
  const auto leader_of = [&](NodeId id) {
    for (; leaders[id] != id; id = leaders[id]) leaders[id] = leaders[leaders[id]];
    return id;
  };
  for (NodeId id = 0; results.size() > most_tried_alone && id < graph.size(); ++id) {
    for (const NodeId operand : graph[id].operands()) {
      if (graph[operand].arity() > 0) leaders[leader_of(operand)] = leader_of(id);
    }
  }
  std::map<NodeId, Nodes> parts;
  for (const NodeId result : results) parts[leader_of(result)].push_back(result);
  return parts;
}

/// It stores these and nothing else, and leaves its inputs alone.
ir::Graph graph_for(ir::Graph graph, const Nodes& results) {
  for (ir::Node& node : graph.nodes) node.held = node.disposable = node.is_apart = false;
  graph.outputs = results;
  return graph;
}

void* memory_of_input(const Detour::Run& run, NodeId input) {
  const int slot = run.order.storage.slot_of[input];
  if (slot == fusion::Storage::no_slot) fail(Error::Kind::Argument, "no slot brings the plan's input {}", input);
  return run.workplace.holdings().memory_of(*run.buffers[slot]);
}

}  // namespace

// No buffer is written before all is computed, since a result may take an input's.
void Detour::run(const Run& run) {
  const Nodes written = written_results(run.order);
  std::vector<Failure> failures = inherited_failures(run);
  Contents contents;
  const auto try_computing = [&](const Nodes& results) {
    Failure failure;
    try {
      compute(run, results, contents);
    } catch (const Error& error) {
      failure = std::make_shared<Error>(error);
    }
    for (const NodeId result : results) failures[result] = failure;
    return failure == nullptr;
  };

  Nodes sound = written;
  std::erase_if(sound, [&](NodeId result) { return failures[result] != nullptr; });
  if (!sound.empty() && !try_computing(sound)) {
    for (const auto& [leader, part] : parts_of(*run.order.graph, sound)) {
      if (part != sound) try_computing(part);
    }
  }
  for (const NodeId result : written) {
    ClientBuffer& buffer = *run.buffers[run.order.storage.slot_of[result]];
    buffer.failure = failures[result];
    if (buffer.failure == nullptr) run.workplace.holdings().write(buffer, contents[result]);
  }
}

void Detour::compute(const Run& run, const Nodes& results, Contents& contents) {
  if (graph_ == nullptr || graph_->outputs != results) {
    auto graph = std::make_shared<const ir::Graph>(graph_for(*run.order.graph, results));
    prepared_ = run.workplace.prepare(graph, run.order.preparation);
    graph_ = std::move(graph);
  }
  const fusion::Storage& storage = prepared_.executable->storage;
  std::vector<void*> memory;
  memory.reserve(storage.slots.size());
  for (const auto& [bytes, input] : storage.slots) {
    memory.push_back(input == ir::no_node ? nullptr : memory_of_input(run, input));
  }
  std::int64_t bytes_on_host = 0;
  for (const auto& [result, data] : contents) bytes_on_host += std::ssize(data);
  for (const NodeId result : results) bytes_on_host += (*graph_)[result].bytes();
  run.workplace.add_scratch(prepared_, memory, bytes_on_host);
  run.workplace.launch(prepared_, {run.words, memory});

  Contents computed;
  for (const NodeId result : results) {
    std::string& data = computed[result];
    data.resize(static_cast<std::size_t>((*graph_)[result].bytes()));
    run.workplace.holdings().hardware().download(std::as_writable_bytes(std::span(data)),
                                                 memory[storage.slot_of[result]]);
  }
  contents.merge(computed);
}

}  // namespace ingot::runtime::remote
