// The names here are frozen.
#include "runtime/jit/saving/formats.hpp"

#include <algorithm>
#include <limits>
#include <map>
#include <nlohmann/json.hpp>
#include <utility>

#include "ir/json.hpp"
#include "ir/target_json.hpp"
#include "ir/verify.hpp"
#include "runtime/jit/saving/digest.hpp"

namespace ingot::runtime {
namespace {

using fusion::Optimization;
using fusion::Storage;
using ir::Json;
using ir::JsonField;
using ir::NodeId;

constexpr int version = 1;
constexpr const char *optimization_format = "ingot-optimization", *tuning_format = "ingot-tuning";
constexpr const char *plan_format = "ingot-plan", *state_format = "ingot-state";
constexpr int max_int = std::numeric_limits<int>::max();

Json begin(const char* format) { return {{"format", format}, {"version", version}}; }

int read_int(const JsonField& field, std::int64_t lowest, std::int64_t highest) {
  return static_cast<int>(field.integer(lowest, highest));
}

/// Each is below `end`.
std::vector<int> read_ints(const JsonField& field, int lowest, std::int64_t end) {
  std::vector<int> values;
  for (const JsonField& item : field.items()) values.push_back(read_int(item, lowest, end - 1));
  return values;
}

std::vector<int> read_for_each_node(const JsonField& field, const ir::Graph& graph, int lowest, std::int64_t end) {
  std::vector<int> values = read_ints(field, lowest, end);
  if (values.size() != graph.nodes.size()) field.refuse("it must have an item for each node");
  return values;
}

Json choice_json(Choice choice) {
  Json json = begin(tuning_format);
  json["exact_sizes"] = choice.sizes != codegen::Sizes::Generic;
  if (choice.sizes == codegen::Sizes::Sliding) json["sliding"] = true;
  json["unfused"] = choice.variant == unfused_variant;
  if (choice.variant != unfused_variant) json["variant"] = choice.variant;
  return json;
}

Choice read_choice(const JsonField& field) {
  field.check_version(tuning_format, version);
  const codegen::Sizes exact = field.flag("sliding") ? codegen::Sizes::Sliding : codegen::Sizes::Exact;
  return {field.flag("exact_sizes") ? exact : codegen::Sizes::Generic,
          field.flag("unfused") ? unfused_variant : read_int(field["variant"], 0, max_int)};
}

fusion::Domain read_domain(const JsonField& field) {
  const Shape extents = field["extents"].shape();
  if (ir::element_count(extents) < 2) field.refuse("it must have at least two elements");
  ir::Bits reduced = 0;
  for (std::size_t axis = field.flag("outermost_reduced") ? 0 : 1; axis < extents.size(); axis += 2)
    reduced |= ir::Bits{1} << axis;
  return {extents, reduced};
}

Json optimization_json(const Optimization& optimization, Choice choice) {
  const auto& [graph, domain, anchor, sources, slots] = optimization;
  Json json = begin(optimization_format);
  if (domain) {
    json["domain"] = {{"extents", ir::shape_json(domain->extents())}, {"outermost_reduced", domain->is_reduced(0)}};
  }
  if (anchor != ir::no_node) json["anchor"] = anchor;
  json["tuning"] = choice_json(choice);
  json["graph"] = ir::to_json(graph);
  return json;
}

/// An optimization, short of its place in a plan, with its tuning.
struct OptimizationState {
  Optimization optimization;
  Choice choice;
};

OptimizationState read_optimization(const JsonField& field) {
  field.check_version(optimization_format, version);
  field.allow_only({"format", "version", "domain", "anchor", "tuning", "graph"});
  Optimization optimization;
  optimization.graph = ir::graph_from_json(field["graph"]);
  if (field.has("domain")) optimization.domain = read_domain(field["domain"]);
  if (field.has("anchor")) {
    optimization.anchor = read_int(field["anchor"], 0, optimization.graph.size() - 1);
    if (!ir::is_anchor(optimization.graph[optimization.anchor].op)) field["anchor"].refuse("that node is no anchor");
  }
  return {std::move(optimization), read_choice(field["tuning"])};
}

Json storage_json(const Storage& storage) {
  Json slots = Json::array();
  for (const auto& [bytes, input] : storage.slots) slots.push_back({{"bytes", bytes}, {"input", input}});
  return {{"slots", std::move(slots)},
          {"slot_of", storage.slot_of},
          {"results", storage.results},
          {"overwrites_inputs", storage.overwrites_inputs}};
}

Storage read_storage(const JsonField& field, const ir::Graph& graph) {
  Storage storage;
  for (const JsonField& slot : field["slots"].items()) {
    storage.add_slot({slot["bytes"].integer(0, std::numeric_limits<std::int64_t>::max()),
                      read_int(slot["input"], ir::no_node, graph.size() - 1)});
  }
  storage.slot_of = read_for_each_node(field["slot_of"], graph, Storage::no_slot, std::ssize(storage.slots));
  storage.results = read_ints(field["results"], 0, graph.size());
  storage.overwrites_inputs = field.flag("overwrites_inputs");
  return storage;
}

/// Where its slices start, which it leaves at 0.
std::vector<std::int64_t> take_starts(ir::Graph& graph) {
  std::vector<std::int64_t> starts;
  for (ir::Node& node : graph.nodes) {
    if (node.op == ir::Op::Slice) starts.push_back(std::exchange(node.start, 0));
  }
  return starts;
}

void read_starts(const JsonField& field, ir::Graph& graph) {
  const std::vector<JsonField> starts = field.items();
  if (std::ssize(starts) != std::ranges::count(graph.nodes, ir::Op::Slice, &ir::Node::op)) {
    field.refuse("it must have an item for each slice");
  }
  auto start = starts.begin();
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (graph[id].op != ir::Op::Slice) continue;
    graph.nodes[id].start = start->integer(0, ir::max_elements);
    if (const char* rule = ir::broken_rule(graph, id)) start->refuse(rule);
    ++start;
  }
}

// A model repeats its layers, and a loop its steps, so each distinct optimization is written once.
void add_steps(Json& json, const Blueprint& blueprint) {
  Json distinct = Json::array(), steps = Json::array();
  std::map<std::pair<GraphKey, Choice>, std::size_t> numbers;
  for (std::size_t step = 0; const Optimization& each : blueprint.plan.optimizations) {
    const Choice choice = blueprint.choices[step++];
    ir::Graph anywhere = each.graph;
    const std::vector<std::int64_t> starts = take_starts(anywhere);
    const auto [found, is_new] = numbers.try_emplace({GraphKey::of(anywhere), choice}, numbers.size());
    if (is_new) distinct.push_back(optimization_json(each, choice));
    steps.push_back({{"optimization", found->second}, {"sources", each.sources}, {"slots", each.slots}});
    if (!is_new && !starts.empty()) steps.back()["starts"] = starts;
  }
  json["optimizations"] = std::move(distinct);
  json["steps"] = std::move(steps);
}

void read_steps(const JsonField& field, Blueprint& blueprint) {
  std::vector<OptimizationState> distinct;
  for (const JsonField& item : field["optimizations"].items()) distinct.push_back(read_optimization(item));
  const std::int64_t slots = std::ssize(blueprint.plan.storage.slots);
  for (const JsonField& step : field["steps"].items()) {
    auto [optimization, choice] = distinct[read_int(step["optimization"], 0, std::ssize(distinct) - 1)];
    if (step.has("starts")) read_starts(step["starts"], optimization.graph);
    optimization.sources = read_for_each_node(step["sources"], optimization.graph, 0, blueprint.graph->size());
    optimization.slots = read_for_each_node(step["slots"], optimization.graph, Storage::no_slot, slots);
    blueprint.plan.optimizations.push_back(std::move(optimization));
    blueprint.choices.push_back(choice);
  }
}

Blueprint read_request(const JsonField& field, std::shared_ptr<const ir::Graph> graph) {
  field.check_version(plan_format, version);
  if (graph == nullptr) graph = std::make_shared<ir::Graph>(ir::graph_from_json(field["graph"]));
  return {.graph = std::move(graph), .fuse = field.flag("fuse"), .is_deterministic = field.flag("deterministic")};
}

Json hashes_json(std::span<const ir::Hash> hashes) {
  Json json = Json::array();
  for (const ir::Hash& hash : hashes) json.push_back(to_hex(hash));
  return json;
}

std::vector<ir::Hash> read_hashes(const JsonField& field) {
  std::vector<ir::Hash> hashes;
  for (const JsonField& item : field.items()) {
    const std::optional<ir::Hash> hash = from_hex(item.text());
    if (!hash) item.refuse("it must be 32 hexadecimal digits, in lower case");
    hashes.push_back(*hash);
  }
  return hashes;
}

}  // namespace

std::string target_text(const ir::Target& target) { return ir::to_text(ir::to_json(target)); }

std::string tuning_text(Choice choice) { return ir::to_text(choice_json(choice)); }

Choice read_tuning(const std::string& name, std::string_view text) {
  return read_choice(ir::JsonDocument(name, text).root());
}

std::string plan_text(const Blueprint& blueprint, WithGraph with_graph) {
  Json json = begin(plan_format);
  json["fuse"] = blueprint.fuse;
  json["deterministic"] = blueprint.is_deterministic;
  if (with_graph == WithGraph::Yes) json["graph"] = ir::to_json(*blueprint.graph);
  json["target"] = ir::to_json(blueprint.target);
  json["storage"] = storage_json(blueprint.plan.storage);
  add_steps(json, blueprint);
  return ir::to_text(json);
}

Blueprint read_request(const std::string& name, std::string_view text) {
  return read_request(ir::JsonDocument(name, text).root(), nullptr);
}

Blueprint read_plan(const std::string& name, std::string_view text, std::shared_ptr<const ir::Graph> graph) {
  const ir::JsonDocument document(name, text);
  const JsonField root = document.root();
  Blueprint blueprint = read_request(root, std::move(graph));
  blueprint.target = ir::target_from_json(root["target"]);
  blueprint.plan.storage = read_storage(root["storage"], *blueprint.graph);
  read_steps(root, blueprint);
  return blueprint;
}

std::string manifest_text(const Manifest& manifest) {
  Json json = begin(state_format);
  json["sources"] = manifest.sources;
  json["binary_kind"] = manifest.binary_kind;
  json["plans"] = hashes_json(manifest.plans);
  json["kernels"] = hashes_json(manifest.kernels);
  return ir::to_text(json);
}

Manifest read_manifest(const std::string& name, std::string_view text) {
  const ir::JsonDocument document(name, text);
  const JsonField root = document.root();
  root.check_version(state_format, version);
  root.allow_only({"format", "version", "sources", "binary_kind", "plans", "kernels"});
  return {root["sources"].text(), root["binary_kind"].text(ir::max_architecture_bytes), read_hashes(root["plans"]),
          read_hashes(root["kernels"])};
}

}  // namespace ingot::runtime
