#include "runtime/remote/served_plan.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "ir/fail.hpp"
#include "ir/json.hpp"
#include "runtime/remote/protocol.hpp"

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

ir::Bits as_element(std::uint64_t word, DType dtype) {
  return dtype == DType::Bool ? ir::Bits{word != 0} : word & (~ir::Bits{0} >> (64 - 8 * ir::size_of(dtype)));
}

}  // namespace

ir::Graph read_graph(std::string_view json) {
  const ir::JsonDocument document("the graph", json);
  // The process would keep these for ever, and write them into kernels' source.
  for (const ir::JsonField& node : document.root()["nodes"].items(ir::max_json_nodes)) {
    if (node.has("call") || node.has("line")) node.refuse(R"(a server takes no "call" or "line")");
  }
  ir::Graph graph = ir::graph_from_json(document.root());
  if (graph.outputs.empty()) fail(Error::Kind::Argument, "the graph has no outputs");
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (!graph[id].is_apart || std::ranges::binary_search(graph.outputs, id)) continue;
    fail(Error::Kind::Argument, "node {} is kept apart, but is no output", id);
  }
  return graph;
}

ServedPlan::ServedPlan(const ServedDevice& device, std::shared_ptr<const ir::Graph> graph, Preparation preparation,
                       std::int64_t limit, Counters& counters)
    : graph_(std::move(graph)), variables_(variable_nodes(*graph_)) {
  for (const NodeId output : graph_->outputs) require_within(limit, (*graph_)[output]);
  device.backend->hardware().submit([&] { executable_ = device.backend->prepare(graph_, preparation, counters); });
  if (executable_ == nullptr) return;
  slots_ = executable_->storage.slots;
  if (device.hides_temporaries(*executable_)) slots_.push_back({interpreted_bytes(*graph_, limit)});
  bindings_.resize(slots_.size() + variables_.size());
  for (const ir::Node& node : graph_->nodes) words_.push_back(node.op == ir::Op::Literal ? node.bits : 0);
}

void ServedPlan::bind(std::uint32_t place, std::uint64_t value) {
  if (place >= bindings_.size())
    fail(Error::Kind::Argument, "a plan of {} bindings has none at {}", bindings_.size(), place);
  bindings_[place] = value;
}

void ServedPlan::run(Holdings& holdings, std::int64_t number) {
  find_buffers(holdings, number);
  find_words(holdings);
  const std::shared_ptr<const Error> failure = try_launch(holdings);
  for (std::size_t slot = 0; slot < slots_.size(); ++slot) {
    if (writes(slots_[slot])) buffers_[slot]->failure = failure;
  }
}

bool ServedPlan::writes(const fusion::Storage::Slot& slot) const {
  return slot.input == ir::no_node || (executable_->storage.overwrites_inputs && (*graph_)[slot.input].disposable);
}

// Kernels trust the offsets that they leave for each other in scratch, so no other slot may reach what is written.
void ServedPlan::find_buffers(Holdings& holdings, std::int64_t number) {
  buffers_.clear();
  for (const fusion::Storage::Slot& slot : slots_) {
    const std::uint64_t id = bindings_[buffers_.size()];
    ClientBuffer& buffer = holdings.buffer(id, static_cast<std::uint64_t>(slot.bytes));
    if (std::exchange(buffer.last_run, number) == number && (buffer.is_written_by_last_run || writes(slot))) {
      fail(Error::Kind::Argument, "a run writes buffer {}, which is bound twice", id);
    }
    buffer.is_written_by_last_run = writes(slot);
    buffers_.push_back(&buffer);
  }
}

void ServedPlan::find_words(Holdings& holdings) {
  for (std::size_t place = slots_.size(); const NodeId id : variables_) {
    const ir::Node& node = (*graph_)[id];
    const std::uint64_t value = bindings_[place++];
    words_[id] = node.op == ir::Op::Number ? as_element(value, node.dtype)
                                           : std::bit_cast<std::uintptr_t>(holdings.lend_flag(value));
  }
}

std::shared_ptr<const Error> ServedPlan::try_launch(Holdings& holdings) try {
  const std::size_t own_slots = executable_->storage.slots.size();
  if (slots_.size() > own_slots) holdings.drop_memory(*buffers_.back());
  memory_.clear();
  for (std::size_t slot = 0; slot < own_slots; ++slot) {
    if (slots_[slot].input != ir::no_node && buffers_[slot]->failure) return buffers_[slot]->failure;
    memory_.push_back(holdings.memory_of(*buffers_[slot]));
  }
  holdings.hardware().submit([&] { executable_->run({words_, memory_}); });
  return nullptr;
} catch (const Error& error) {
  return std::make_shared<Error>(error);
}

}  // namespace ingot::runtime::remote
