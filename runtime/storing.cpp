#include "runtime/storing.hpp"

#include <algorithm>
#include <vector>

#include "ir/calls.hpp"

namespace ingot::runtime {
namespace {

using ir::NodeId;
using ir::Op;

// Computing an element of a mask or a range this dear is still cheaper than loading it.
constexpr int max_free_cost = 16;
// A backward pass that waits for memory hides about this many instructions of recomputation.
constexpr int max_saved_cost = 40;
constexpr int max_recipe_depth = 256;

struct Facts {
  int cost = 0;              // of one element, from iota and constants alone; anything else is past max_free_cost
  bool exposed = false;      // held, itself or through views
  bool consumed = false;     // by work that runs
  bool wanted = false;       // as a result that nothing consumes, or as a recipe that new work reads
  bool read_by_new = false;  // by work that runs and is no recipe, directly or through views
  bool on_tape = false;      // a backward pass will need it, or what is computed from it
  bool stored = false;

  // What the value would be like as a recipe.
  int depth = 0;
  int recipe_cost = 0;
  std::int64_t pinned_bytes = 0;  // the largest buffer that only it would keep alive
  bool extends_recipe = false;    // it would carry an earlier recipe on, as a loop's running total does
  bool reads_borrowed = false;
  bool survives = false;  // it is a recipe, or an operand of one

  bool is_free() const { return cost <= max_free_cost; }
  bool runs() const { return stored || consumed; }
};

class Chooser {
 public:
  Chooser(ir::Graph& graph, std::span<const Standing> standings)
      : graph_(graph), standings_(standings), facts_(standings.size()) {}

  void choose() {
    for (NodeId id = 0; id < graph_.size(); ++id) measure_cost(id);
    for (NodeId id = graph_.size() - 1; id >= 0; --id) store_if_wanted(id);
    for (NodeId id = 0; id < graph_.size(); ++id) store_if_bad_recipe(id);
    for (NodeId id = graph_.size() - 1; id >= 0; --id) mark(id);
    std::ranges::reverse(graph_.outputs);
  }

 private:
  void measure_cost(NodeId id) {
    const ir::Node& node = graph_[id];
    int cost = node.op == Op::Input || ir::needs_schedule(node.op) ? max_free_cost + 1 : ir::info(node.op).cost;
    for (const NodeId operand : node.operands()) cost += facts_[operand].cost;
    facts_[id].cost = std::min(cost, max_free_cost + 1);
  }

  void store_if_wanted(NodeId id) {
    const ir::Node& node = graph_[id];
    const Standing standing = standings_[id];
    Facts& facts = facts_[id];
    if (!ir::has_elements(node.op)) return pass_on_call(id);
    facts.exposed |= standing.held;
    facts.wanted |= standing.is_recipe ? facts.exposed && facts.read_by_new : standing.held && !facts.consumed;
    const bool is_view = ir::is_view(node.op);
    facts.stored = standing.asked || (facts.wanted && !is_view && !facts.is_free() && node.op != Op::Input);
    facts.on_tape |= standing.is_saved;
    facts.stored |= facts.on_tape && facts.consumed && ir::needs_schedule(node.op);

    for (const NodeId operand_id : node.operands()) {
      Facts& operand = facts_[operand_id];
      operand.consumed |= facts.runs();
      operand.read_by_new |= is_view ? facts.read_by_new : facts.runs() && !standing.is_recipe;
      operand.exposed |= is_view && facts.exposed && !facts.stored;
      operand.on_tape |= facts.on_tape && !facts.stored;
      operand.wanted |= is_view && facts.wanted && !facts.stored;
    }
  }

  // A call and its list of arguments are never stored. The stream holds an effect only until it has run.
  void pass_on_call(NodeId id) {
    const ir::Node& node = graph_[id];
    Facts& facts = facts_[id];
    facts.consumed |= ir::is_effect(node);
    facts.survives = standings_[id].held && !ir::is_effect(node);
    for (const NodeId operand : node.operands()) {
      facts_[operand].consumed |= facts.consumed;
      facts_[operand].read_by_new |= facts.consumed;
    }
  }

  void store_if_bad_recipe(NodeId id) {
    const ir::Node& node = graph_[id];
    Facts& facts = facts_[id];
    if (!ir::has_elements(node.op)) return;
    facts.reads_borrowed = standings_[id].is_borrowed;
    if (node.op == Op::Input) facts.pinned_bytes = facts.exposed ? 0 : node.bytes();
    const bool computes = node.arity() > 0 && !ir::is_view(node.op);
    facts.extends_recipe = standings_[id].is_recipe && computes;
    for (const NodeId operand_id : node.operands()) {
      const Facts& operand = facts_[operand_id];
      if (operand.stored) continue;
      facts.depth = std::max(facts.depth, operand.depth + 1);
      facts.recipe_cost = std::max(facts.recipe_cost, operand.recipe_cost);
      facts.reads_borrowed |= operand.reads_borrowed;
      if (operand.exposed) continue;
      facts.pinned_bytes = std::max(facts.pinned_bytes, operand.pinned_bytes);
      facts.extends_recipe |= operand.extends_recipe;
    }
    facts.recipe_cost += ir::info(node.op).cost;
    if (standings_[id].held && facts.depth > max_recipe_depth) facts.stored = true;
    if (!facts.exposed || !computes || !facts.consumed) return;
    facts.stored |= facts.reads_borrowed || (standings_[id].is_saved_for_speed && facts.recipe_cost > max_saved_cost);
    facts.stored |= facts.pinned_bytes >= node.bytes() || (facts.extends_recipe && !standings_[id].is_recipe);
  }

  void mark(NodeId id) {
    ir::Node& node = graph_.nodes[id];
    Facts& facts = facts_[id];
    node.held = facts.exposed;
    // So that no call runs twice.
    facts.stored |= node.op == Op::Result && (facts.survives || facts.exposed) && facts_[node.operand_ids[0]].consumed;
    facts.survives = (facts.survives || facts.exposed) && !facts.stored;
    node.disposable = node.op == Op::Input && standings_[id].owns_buffer && !facts.survives;
    if (facts.stored) graph_.outputs.push_back(id);
    for (const NodeId operand : node.operands()) facts_[operand].survives |= facts.survives;
  }

  ir::Graph& graph_;
  std::span<const Standing> standings_;
  std::vector<Facts> facts_;
};

}  // namespace

void choose_stores(ir::Graph& graph, std::span<const Standing> standings) { Chooser(graph, standings).choose(); }

}  // namespace ingot::runtime
