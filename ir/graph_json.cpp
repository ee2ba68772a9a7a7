// Graphs to and from JSON. The names here are frozen: docs/programs.md specifies them.
#include <algorithm>
#include <limits>
#include <nlohmann/json.hpp>
#include <optional>

#include "ir/constant_text.hpp"
#include "ir/fail.hpp"
#include "ir/json.hpp"
#include "ir/origin.hpp"
#include "ir/verify.hpp"

namespace ingot::ir {
namespace {

constexpr std::int64_t last_axis = Dims::capacity - 1;

bool has_axes(Op op) { return op == Op::Permute || is_reduction(op); }
bool has_step(Op op) { return op == Op::Slice || op == Op::Unfold; }
bool has_axis(Op op) {
  return has_step(op) || (info(op).op_class >= OpClass::Move && info(op).op_class <= OpClass::Sort);
}
/// What a file calls Primitive::start.
const char* start_key(Op op) { return op == Op::Slice ? "start" : "dilation"; }

Json node_json(const Node& node, NodeId id) {
  Json json{{"id", id}, {"op", info(node.op).name}};
  if (node.arity() > 0) json["operands"] = std::vector(node.operands().begin(), node.operands().end());
  json["dtype"] = name(node.dtype);
  json["shape"] = shape_json(node.shape);
  if (is_constant(node.op)) json["value"] = constant_text(node.bits, node.dtype);
  if (has_axes(node.op)) json["axes"] = shape_json(node.op == Op::Permute ? node.permutation() : node.reduced_axes());
  if (has_axis(node.op)) json["axis"] = node.axis;
  if (has_step(node.op)) {
    json[start_key(node.op)] = node.start;
    json["step"] = node.step;
  }
  if (node.approximate) json["approximate"] = true;
  if (node.held) json["held"] = true;
  if (node.disposable) json["disposable"] = true;
  if (node.is_apart) json["apart"] = true;
  if (*node.origin.operation != '\0') json["call"] = node.origin.operation;
  if (const std::string place = place_of(node.origin); !place.empty()) json["line"] = place;
  return json;
}

std::vector<std::string_view> keys_of(Op op) {
  std::vector<std::string_view> keys{"id", "op", "operands", "dtype", "shape", "approximate", "held", "call", "line"};
  keys.emplace_back(op == Op::Input ? "disposable" : "apart");
  if (is_constant(op)) keys.emplace_back("value");
  if (has_axes(op)) keys.emplace_back("axes");
  if (has_axis(op)) keys.emplace_back("axis");
  if (has_step(op)) keys.insert(keys.end(), {start_key(op), "step"});
  return keys;
}

Op read_op(const JsonField& field) {
  const auto* found = std::ranges::find(op_table, field.text(), &OpInfo::name);
  if (found == op_table.end() || found->op_class == OpClass::Call) {
    field.refuse(fmt::format("there is no operation {}", in_quotes(field.text())));
  }
  return static_cast<Op>(found - op_table.begin());
}

void read_operands(const JsonField& field, NodeId id, Node& node) {
  const std::vector<JsonField> operands = field.has("operands") ? field["operands"].items() : std::vector<JsonField>();
  if (std::ssize(operands) != node.arity()) {
    field.refuse(fmt::format("{} takes {} operands, but has {}", info(node.op).name, node.arity(), operands.size()));
  }
  for (std::size_t i = 0; i < operands.size(); ++i) {
    node.operand_ids[i] = static_cast<NodeId>(operands[i].integer(0, max_json_nodes - 1));
    if (node.operand_ids[i] < id) continue;
    operands[i].refuse(
        fmt::format("node {} cannot read node {}: an operand must have a lower id, so that there is no cycle", id,
                    node.operand_ids[i]));
  }
}

Bits read_value(const JsonField& field, DType dtype) {
  const std::optional<Bits> bits = parse_constant(field.text(), dtype);
  if (!bits) field.refuse(fmt::format("{} is no value of type {}", in_quotes(field.text()), name(dtype)));
  return *bits;
}

Bits read_axes(const JsonField& field, const Node& node) {
  Dims axes;
  Bits mask = 0;
  for (const JsonField& item : field.items(Dims::capacity)) {
    axes.push_back(item.integer(0, last_axis));
    if ((mask >> axes[-1] & 1) != 0) item.refuse("it names an axis twice");
    mask |= Bits{1} << axes[-1];
  }
  if (node.op != Op::Permute) return mask;
  if (axes.size() != node.shape.size()) field.refuse("it must name every axis");
  return permutation_bits(axes);
}

/// Messages and dumps show it, so it may not steer a terminal or start a line.
std::string_view read_label(const JsonField& node, const char* key) {
  if (!node.has(key)) return "";
  const std::string_view text = node[key].text();
  const auto is_control = [](unsigned char c) { return c < ' ' || c == '\x7f'; };
  if (std::ranges::any_of(text, is_control)) node[key].refuse("it holds a control character");
  return text;
}

void read_attributes(const JsonField& field, Node& node) {
  using Limits = std::numeric_limits<std::int64_t>;
  if (is_constant(node.op)) node.bits = read_value(field["value"], node.dtype);
  if (has_axes(node.op)) node.bits = read_axes(field["axes"], node);
  if (has_axis(node.op)) node.axis = static_cast<std::uint8_t>(field["axis"].integer(0, last_axis));
  if (has_step(node.op)) {
    node.start = field[start_key(node.op)].integer(0, Limits::max());
    node.step = field["step"].integer(Limits::min(), Limits::max());
  }
  node.approximate = field.flag("approximate");
  node.held = field.flag("held");
  node.disposable = field.flag("disposable");
  node.is_apart = field.flag("apart");
}

Node read_node(const JsonField& field, NodeId id) {
  Node node{{.op = read_op(field["op"]), .dtype = field["dtype"].dtype(), .shape = field["shape"].shape()}};
  field.allow_only(keys_of(node.op));
  read_operands(field, id, node);
  read_attributes(field, node);
  node.origin = loaded_origin(read_label(field, "call"), read_label(field, "line"));
  return node;
}

/// A file may list its nodes in any order.
std::vector<JsonField> in_order_of_ids(const std::vector<JsonField>& listed) {
  std::vector<JsonField> ordered = listed;
  std::vector<bool> is_taken(listed.size());
  for (const JsonField& field : listed) {
    const auto id = static_cast<std::size_t>(field["id"].integer(0, std::ssize(listed) - 1));
    if (is_taken[id]) field["id"].refuse(fmt::format("two nodes have the id {}", id));
    is_taken[id] = true;
    ordered[id] = field;
  }
  return ordered;
}

std::vector<NodeId> read_outputs(const JsonField& field, NodeId nodes) {
  std::vector<NodeId> outputs;
  for (const JsonField& item : field.items(nodes)) outputs.push_back(static_cast<NodeId>(item.integer(0, nodes - 1)));
  std::ranges::sort(outputs);
  if (std::ranges::adjacent_find(outputs) != outputs.end()) field.refuse("it names a node twice");
  return outputs;
}

}  // namespace

Json nodes_json(const Graph& graph) {
  Json nodes = Json::array();
  for (NodeId id = 0; id < graph.size(); ++id) nodes.push_back(node_json(graph[id], id));
  return nodes;
}

Graph graph_from_nodes(const JsonField& nodes) {
  Graph graph;
  for (const JsonField& listed : in_order_of_ids(nodes.items(max_json_nodes))) {
    const NodeId id = graph.add(read_node(listed, graph.size()));
    if (const char* rule = broken_rule(graph, id)) {
      listed.refuse(fmt::format("{} {} is malformed: {}", info(graph[id].op).name,
                                to_string(graph[id].dtype, graph[id].shape), rule));
    }
  }
  return graph;
}

Json to_json(const Graph& graph) { return {{"outputs", graph.outputs}, {"nodes", nodes_json(graph)}}; }

Graph graph_from_json(const JsonField& field) {
  field.allow_only({"outputs", "nodes"});
  Graph graph = graph_from_nodes(field["nodes"]);
  graph.outputs = read_outputs(field["outputs"], graph.size());
  return graph;
}

}  // namespace ingot::ir
