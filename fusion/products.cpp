#include "fusion/products.hpp"

#include <algorithm>
#include <utility>

#include "fusion/optimization.hpp"
#include "ir/access.hpp"

namespace ingot::fusion {
namespace {

using ir::NodeId;
using ir::Op;

// A tile of the result spans about this many rows or columns, for which each operand is read once.
constexpr std::int64_t gpu_tile_side = 128, cpu_tile_side = 512;
// An operand that meets so few rows or columns streams through once, and storing it would triple that. Against fewer
// still, no matrix unit runs.
constexpr std::int64_t max_streaming_uses = 16, max_vector_uses = 4;
constexpr double latency_per_depth = 1e-8;  // seconds
// A pick from a product gets a launch of its own if that may save this much memory, and if it is a small part.
constexpr std::int64_t min_saving_by_a_pick = 64 << 20, picks_apart = 16;
constexpr double gather_instructions = 64;  // what fetching an element of a window on its own is worth
// Where a batch is the innermost axis, tiles of matrices this large use little of each cache line that they touch. From
// this many elements on, a kernel that turns them pays for its launch.
constexpr std::int64_t min_tiled_side = 16, min_interleaved = 1 << 18;

// Whether neighbours on a node's last axis are apart in memory, short of any windows.
bool scatters_last_axis(const ir::Graph& graph, NodeId id) {
  if (graph[id].op == Op::Concat)
    return graph[id].axis == graph[id].rank() - 1 && graph[graph[id].operand_ids[0]].shape[-1] % 4 != 0;
  if (graph[id].op != Op::Permute || graph[id].shape[-1] == 1) return false;
  ir::Indices indices;
  const std::int64_t last = graph[id].shape[-1];
  const ir::Index row = indices.variable(graph[id].size() / last);
  ir::Index at = indices.multiply_add(row, last, indices.variable(last, ir::Lanes::Consecutive));
  for (; ir::is_view(graph[id].op); id = graph[id].operand_ids[0]) {
    if (graph[id].op == Op::Unfold) return false;
    at = ir::operand_index(indices, graph, graph[id], 0, at);
  }
  return indices.lanes(at) == ir::Lanes::Arbitrary;
}

// How far apart a node's first element and element `other` are behind its Permutes and Reshapes.
std::int64_t distance_behind_turns(const ir::Graph& graph, NodeId id, std::int64_t other) {
  ir::Indices indices;
  ir::Index at = indices.constant(other);
  for (const NodeId base = behind_turns(graph, id); id != base; id = graph[id].operand_ids[0])
    at = ir::operand_index(indices, graph, graph[id], 0, at);
  return indices.lowest(at);
}

// A CPU stores a turned vector element by element. If those fall into few sets of its cache, tiles turn them sooner.
bool crowds_cache_sets(const ir::Graph& graph, NodeId id) {
  constexpr std::int64_t min_size = 1 << 16, crowding_bytes = 512;
  if (graph[id].size() < min_size) return false;
  ir::Indices indices;
  const std::int64_t stride = indices.lowest(turned_index(graph, indices, id, indices.constant(1)));
  return stride * ir::size_of(graph[id].dtype) % crowding_bytes == 0;
}

bool has_large_matrices(const ir::Node& node) {
  return node.rank() > 2 && std::min(node.shape[-1], node.shape[-2]) >= min_tiled_side &&
         node.size() >= min_interleaved;
}

}  // namespace

std::vector<bool> find_product_followers(const ir::Graph& graph) {
  std::vector<bool> follows;
  for (const ir::Node& node : graph.nodes) {
    const auto carries = [&](NodeId operand) { return follows[operand] && graph[operand].size() == node.size(); };
    follows.push_back(node.op == Op::Matmul || (keeps_elements(node) && std::ranges::any_of(node.operands(), carries)));
  }
  return follows;
}

Products::Products(const ir::Graph& graph, const ir::Target& target)
    : graph_(graph), target_(target), facts_(graph.nodes.size()) {
  find_last_uses();
  find_permuted_views();
  for (NodeId id = 0; id < graph.size(); ++id) follow(id);
}

void Products::find_last_uses() {
  for (const NodeId output : graph_.outputs) facts_[output].last_use = graph_.size();
  for (NodeId id = graph_.size() - 1; id >= 0; --id) {
    if (facts_[id].last_use == ir::no_node) continue;
    for (const NodeId operand : graph_[id].operands())
      facts_[operand].last_use = std::max(facts_[operand].last_use, id);
  }
}

void Products::find_permuted_views() {
  for (NodeId id = graph_.size() - 1; id >= 0; --id) {
    const ir::Node& node = graph_[id];
    if (node.op == Op::Unfold || (node.op != Op::Permute && !facts_[id].is_permuted_again)) continue;
    if (ir::is_view(node.op) && ir::is_view(graph_[node.operand_ids[0]].op))
      facts_[node.operand_ids[0]].is_permuted_again = true;
  }
}

void Products::follow(NodeId id) {
  const ir::Node& node = graph_[id];
  Facts& facts = facts_[id];
  NodeId product = ir::no_node, scheduled_aside = ir::no_node;
  for (const NodeId operand : node.operands()) {
    const Facts& its = facts_[operand];
    facts.scheduled = std::max(facts.scheduled, its.scheduled);
    if (its.product == ir::no_node || graph_[operand].size() != node.size()) {
      scheduled_aside = std::max(scheduled_aside, its.scheduled);
    } else if (its.product >= product) {
      if (its.product > std::exchange(product, its.product)) facts.last_use_behind = ir::no_node;
      facts.last_use_behind = std::max({facts.last_use_behind, its.last_use, its.last_use_behind});
    }
  }
  if (ir::needs_schedule(node.op)) facts.scheduled = id;
  // Another operand that comes from the product or from later work, as a softmax's maximum does, ends the epilogue.
  if (keeps_elements(node) && scheduled_aside < product) facts.product = product;
  if (node.op == Op::Matmul) facts = {.product = id, .scheduled = id, .last_use = facts.last_use};
}

bool Products::can_stand_in(NodeId id) const {
  const Facts& facts = facts_[id];
  return facts.product != ir::no_node && ir::is_scalar(graph_[id].op) && facts.last_use_behind <= id &&
         graph_[id].bytes() <= graph_[facts.product].bytes();
}

bool Products::is_turned(NodeId id) const {
  const NodeId product = graph_[id].op == Op::Permute ? behind(behind_turns(graph_, id)) : ir::no_node;
  if (product == ir::no_node) return false;
  const ir::Node& node = graph_[product];
  if (target_.kind == ir::Target::Kind::Cpu && crowds_cache_sets(graph_, id)) return false;
  return !has_large_matrices(node) || distance_behind_turns(graph_, id, 1) < node.shape[-2] * node.shape[-1];
}

// As a loss picks its targets' logits. Put off until the loss is summed, that would keep their gradient from being
// written over them.
bool Products::is_large_pick(NodeId id) const {
  if (graph_[id].op != Op::Gather) return false;
  const NodeId product = behind(graph_[id].operand_ids[0]);
  return product != ir::no_node &&
         graph_[product].bytes() >= std::max(min_saving_by_a_pick, picks_apart * graph_[id].bytes());
}

bool Products::are_siblings(NodeId a, NodeId b) const {
  const ir::Node &one = graph_[a], &other = graph_[b];
  return one.operand_ids[0] == other.operand_ids[0] && one.dtype == other.dtype &&
         one.approximate == other.approximate && graph_[one.operand_ids[1]].shape == graph_[other.operand_ids[1]].shape;
}

std::int64_t Products::uses(NodeId product, int operand) const {
  const ir::Node& factor = graph_[graph_[product].operand_ids[operand]];
  return graph_[product].size() / (factor.size() / factor.shape[operand == 0 ? -1 : -2]);
}

double Products::passes(NodeId product, int operand) const {
  const std::int64_t tile_side = target_.kind == ir::Target::Kind::Cpu ? cpu_tile_side : gpu_tile_side;
  return static_cast<double>(ir::ceil_div(uses(product, operand), tile_side));
}

bool Products::is_better_stored(NodeId id, NodeId product, int operand) const {
  const ir::Node& node = graph_[id];
  if (node.op == Op::Concat) return false;  // its parts can be copied
  // The kernel of an earlier product, or of a norm, runs anyway and can write it.
  if (behind(id) != ir::no_node) return true;
  const NodeId scheduled = facts_[id].scheduled;
  const bool follows_reduction = scheduled != ir::no_node && ir::is_reduction(graph_[scheduled].op);
  if (follows_reduction && graph_[graph_[scheduled].operand_ids[0]].size() == node.size()) return true;

  if (uses(product, operand) <= max_streaming_uses || uses(product, 1 - operand) <= max_vector_uses) return false;
  return storing_seconds(id) < delay_through_registers(product);
}

bool Products::is_better_laid_out(NodeId id, NodeId product, int operand) const {
  const std::int64_t repeats = graph_[graph_[product].operand_ids[operand]].size() / graph_[id].size();
  // Windows see the last of several permutations, which may well undo the others.
  return repeats > 1 && !facts_[id].is_permuted_again &&
         costs_more_to_gather(id, static_cast<double>(repeats) * passes(product, operand));
}

bool Products::interleaves_matrices(NodeId id) const {
  const ir::Node& node = graph_[id];
  if (node.op != Op::Permute || !has_large_matrices(node) || facts_[id].is_permuted_again) return false;
  if (graph_[behind_turns(graph_, id)].op == Op::Unfold) return false;
  return std::min(distance_behind_turns(graph_, id, 1), distance_behind_turns(graph_, id, node.shape[-1])) >=
         min_tiled_side;
}

bool Products::is_gathered_often(NodeId id, NodeId product, int operand) const {
  constexpr double min_passes = 8;
  constexpr std::int64_t min_large_size = 1 << 20;
  return passes(product, operand) >= (graph_[id].size() < min_large_size ? min_passes : 2) &&
         costs_more_to_gather(id, passes(product, operand));
}

bool Products::costs_more_to_gather(NodeId id, double times) const {
  const double gathering = times * static_cast<double>(graph_[id].size()) * gather_instructions;
  return scatters_last_axis(graph_, id) && storing_seconds(id) < gathering / target_.instructions_per_second;
}

double Products::storing_seconds(NodeId id) const {
  return 2 * static_cast<double>(graph_[id].bytes()) / target_.bytes_per_second + target_.launch_seconds;
}

// A matrix unit's kernel takes about twice as long if an operand cannot be copied, and waits for memory at every step.
double Products::delay_through_registers(NodeId product) const {
  const ir::Node& node = graph_[product];
  const ir::Node &left = graph_[node.operand_ids[0]], &right = graph_[node.operand_ids[1]];
  const bool takes_bytes = left.dtype == DType::I8 ? target_.matrix.takes_i8 : ir::is_fp8(left.dtype);
  if (target_.matrix.operations_per_second == 0 || !(ir::is_half(left.dtype) || node.approximate || takes_bytes))
    return 0;
  const auto depth = static_cast<double>(left.shape[-1]);
  return std::max({2 * static_cast<double>(node.size()) * depth / target_.matrix.operations_per_second,
                   static_cast<double>(node.bytes() + left.bytes() + right.bytes()) / target_.bytes_per_second,
                   depth * latency_per_depth});
}

}  // namespace ingot::fusion
