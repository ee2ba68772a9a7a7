#include "runtime/remote/order.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>
#include <utility>

#include "fusion/plan.hpp"
#include "ir/fail.hpp"
#include "ir/json.hpp"
#include "runtime/host/node_by_node.hpp"

namespace ingot::runtime::remote {
namespace {

using fusion::Storage;
using ir::NodeId;

/// Has the storage of any backend that runs each primitive by itself.
class AnyInterpreter final : public NodeByNode {
 public:
  explicit AnyInterpreter(std::shared_ptr<const ir::Graph> graph) : NodeByNode(std::move(graph)) {}

 private:
  void run_nodes(const Frame& /*frame*/, KernelTimer* /*timer*/) const override {}
};

std::string anonymous_json(ir::Graph graph) {
  for (ir::Node& node : graph.nodes) node.origin = {};
  return ir::to_json(graph).dump();
}

void write_storage(const Storage& storage, wire::Storage& message) {
  for (const auto& [bytes, input] : storage.slots) {
    message.add_slot_bytes(bytes);
    message.add_slot_inputs(input);
  }
  for (const NodeId result : storage.results) {
    message.add_results(result);
    message.add_result_slots(storage.slot_of[result]);
  }
  message.set_overwrites_inputs(storage.overwrites_inputs);
}

ir::Graph read_graph(std::string_view json) {
  const ir::JsonDocument document("the graph", json);
  // The process would keep these for ever, and write them into kernels' source.
  for (const ir::JsonField& node : document.root()["nodes"].items(ir::max_json_nodes)) {
    if (node.has("call") || node.has("line")) node.refuse(R"(a server takes no "call" or "line")");
  }
  ir::Graph graph = ir::graph_from_json(document.root());
  if (graph.outputs.empty()) fail(Error::Kind::Argument, "the graph has no outputs");
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (!graph[id].is_apart || graph.is_output(id)) continue;
    fail(Error::Kind::Argument, "node {} is kept apart, but is no output", id);
  }
  return graph;
}

void require(bool holds, const char* fault) {
  if (!holds) fail(Error::Kind::Argument, "a plan's storage is malformed: {}", fault);
}

Storage read_storage(const wire::Storage& message, const ir::Graph& graph) {
  require(
      message.slot_bytes_size() == message.slot_inputs_size() && message.results_size() == message.result_slots_size(),
      "its lists differ in length");
  Storage storage{{}, std::vector(graph.nodes.size(), Storage::no_slot), {}, message.overwrites_inputs()};
  const auto put = [&](std::int64_t node, std::int64_t slot) {
    require(node >= 0 && node < graph.size() && slot < std::ssize(storage.slots), "there is no such node or slot");
    require(graph.nodes[node].bytes() <= storage.slots[slot].bytes, "a slot is too small for its value");
    require(storage.slot_of[node] == Storage::no_slot || storage.slot_of[node] == slot, "a node has two slots");
    storage.slot_of[node] = static_cast<int>(slot);
  };
  for (int slot = 0; slot < message.slot_bytes_size(); ++slot) {
    require(std::in_range<std::int64_t>(message.slot_bytes(slot)), "a slot is too large");
    const NodeId input = message.slot_inputs(slot);
    storage.add_slot({static_cast<std::int64_t>(message.slot_bytes(slot)), input});
    if (input == ir::no_node) continue;
    put(input, slot);
    require(graph[input].op == ir::Op::Input, "a slot brings what is no input");
  }
  for (int i = 0; i < message.results_size(); ++i) {
    put(message.results(i), message.result_slots(i));
    storage.results.push_back(static_cast<NodeId>(message.results(i)));
  }
  std::ranges::sort(storage.results);
  require(std::ranges::includes(storage.results, graph.outputs), "an output has no slot");
  return storage;
}

Preparation read_preparation(const wire::Prepare& request) {
  if (request.specialization() > static_cast<std::uint32_t>(Specialization::Never)) {
    fail(Error::Kind::Argument, "there is no specialization {}", request.specialization());
  }
  return {.fuse = request.fuse(),
          .specialization = static_cast<Specialization>(request.specialization()),
          .is_deterministic = request.is_deterministic(),
          .forced_variant = request.forced_variant()};
}

}  // namespace

bool Order::writes(std::size_t slot) const {
  const NodeId input = storage.slots[slot].input;
  return input == ir::no_node || (storage.overwrites_inputs && (*graph)[input].disposable);
}

bool Order::is_met_by(const Storage& other) const {
  if (other.slots.size() < storage.slots.size() || (other.overwrites_inputs && !storage.overwrites_inputs))
    return false;
  for (std::size_t slot = 0; slot < other.slots.size(); ++slot) {
    const Storage::Slot given = slot < storage.slots.size() ? storage.slots[slot] : Storage::Slot{INT64_MAX};
    if (other.slots[slot].input != given.input || other.slots[slot].bytes > given.bytes) return false;
  }
  const std::set<NodeId> stored(other.results.begin(), other.results.end());
  return std::ranges::all_of(storage.results, [&](NodeId result) {
    return stored.contains(result) && other.slot_of[result] == storage.slot_of[result];
  });
}

Order draw_up_order(std::shared_ptr<const ir::Graph> graph, const ir::Target* target, Preparation preparation) {
  Storage storage = target == nullptr
                        ? AnyInterpreter(graph).storage
                        : fusion::plan(*graph, *target, std::vector(graph->nodes.size(), !preparation.fuse)).storage;
  return {std::move(graph), std::move(storage), preparation};
}

wire::Request prepare_request(std::uint64_t plan, const Order& order) {
  wire::Request request;
  wire::Prepare& prepare = *request.mutable_prepare();
  prepare.set_plan(plan);
  prepare.set_json(anonymous_json(*order.graph));
  write_storage(order.storage, *prepare.mutable_storage());
  prepare.set_fuse(order.preparation.fuse);
  prepare.set_is_deterministic(order.preparation.is_deterministic);
  prepare.set_specialization(static_cast<std::uint32_t>(order.preparation.specialization));
  prepare.set_forced_variant(order.preparation.forced_variant);
  return request;
}

Order read_order(const wire::Prepare& request) {
  auto graph = std::make_shared<const ir::Graph>(read_graph(request.json()));
  Storage storage = read_storage(request.storage(), *graph);
  return {std::move(graph), std::move(storage), read_preparation(request)};
}

}  // namespace ingot::runtime::remote
