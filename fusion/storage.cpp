#include "fusion/storage.hpp"

#include <algorithm>
#include <iterator>
#include <limits>
#include <map>
#include <ranges>

#include "fusion/attention.hpp"
#include "fusion/rewritten.hpp"
#include "fusion/row_scans.hpp"

namespace ingot::fusion {
namespace {

using ir::NodeId;
using ir::Op;

// For each of an optimization's nodes: whether it is an input that is read only at the element being computed.
std::vector<bool> find_read_in_place(const Optimization& optimization) {
  const ir::Graph& graph = optimization.graph;
  std::vector<bool> in_place;
  in_place.reserve(graph.nodes.size());
  for (const ir::Node& node : graph.nodes) in_place.push_back(node.op == Op::Input && node.size() > 1);
  ir::Indices indices;
  const bool scans_backwards = scans_in_rows(optimization) && !backward_scans(optimization).empty();
  if (has_norm_in_front(optimization) || scans_backwards || !attentions_in(optimization).empty())
    return std::vector<bool>(in_place.size());
  const auto is_turned = [&](NodeId output) { return graph[output].op == Op::Permute; };
  for (const ir::Node& node : graph.nodes) {
    if (node.op == Op::ArgSort || (node.op == Op::Matmul && std::ranges::any_of(graph.outputs, is_turned))) {
      return std::vector<bool>(in_place.size());
    }
    if (node.op != Op::Matmul && !ir::is_update(node.op)) continue;
    for (const NodeId operand : node.operands().subspan(ir::is_update(node.op) ? 1 : 0)) {
      const ir::Index at = indices.variable(graph[operand].size());
      for (const Access& late : accesses(graph, indices, std::array{operand}, at)) in_place[late.input] = false;
    }
  }
  for (const std::int64_t extent : root_sizes(graph)) {
    const ir::Index at = indices.variable(extent);
    const bool is_shared_by_threads = optimization.domain && extent == optimization.domain->rows();
    for (const auto& [input, index] : accesses(graph, indices, roots_of_size(graph, extent), at)) {
      if (index != at || graph[input].size() != extent || is_shared_by_threads) in_place[input] = false;
    }
  }
  return in_place;
}

std::vector<bool> find_behind(const ir::Graph& graph, NodeId output) {
  std::vector<bool> is_behind(graph.nodes.size());
  is_behind[output] = true;
  for (NodeId id = output; id >= 0; --id) {
    if (!is_behind[id]) continue;
    for (const NodeId operand : graph[id].operands()) is_behind[operand] = true;
  }
  return is_behind;
}

class Assigner {
 public:
  Assigner(const Rewritten& rewritten, std::span<const NodeId> holder, std::span<const Optimization> optimizations)
      : rewritten_(rewritten),
        graph_(rewritten.graph),
        holder_(holder),
        optimizations_(optimizations),
        last_use_(graph_.nodes.size(), unused) {
    storage_.slot_of.assign(graph_.nodes.size(), Storage::no_slot);
  }

  Storage assign() {
    find_lifetimes();
    for (NodeId id = 0; id < graph_.size(); ++id) {
      if (graph_[id].op != Op::Input || last_use_[id] == unused) continue;
      storage_.slot_of[id] = storage_.add_slot({graph_[id].bytes(), id});
      if (!graph_[id].disposable) last_use_[id] = forever;
    }
    for (int step = 0; step < std::ssize(optimizations_); ++step) assign_step(step);
    for (const NodeId result : storage_.results) storage_.slot_of[result] = storage_.slot_of[holder_[result]];
    return std::move(storage_);
  }

 private:
  static constexpr int unused = -1, forever = std::numeric_limits<int>::max();

  void find_lifetimes() {
    std::vector<bool> is_written(graph_.nodes.size());
    for (int step = 0; const auto& [graph, domain, anchor, sources, slots] : optimizations_) {
      for (NodeId id = 0; id < graph.size(); ++id) {
        if (graph[id].op == Op::Input) last_use_[sources[id]] = step;
      }
      for (const NodeId output : graph.outputs) is_written[sources[output]] = true;
      ++step;
    }
    // A held value is kept if it is written anyway; if not, so are the nearest written values that it is made from.
    std::vector<bool> is_needed(graph_.nodes.size());
    for (NodeId id = graph_.size() - 1; id >= 0; --id) {
      const bool is_output = graph_.is_output(id);
      if (!is_output && !graph_[id].held && !is_needed[id]) continue;
      if (is_output || (is_written[holder_[id]] && rewritten_.is_old(id))) {
        storage_.results.push_back(id);
        last_use_[holder_[id]] = forever;
      } else {
        for (const NodeId operand : graph_[id].operands()) is_needed[operand] = true;
      }
    }
  }

  void assign_step(int step) {
    const ir::Graph& graph = optimizations_[step].graph;
    const std::vector<NodeId>& sources = optimizations_[step].sources;
    std::vector<NodeId> dying;
    for (NodeId id = 0; id < graph.size(); ++id) {
      if (graph[id].op == Op::Input && last_use_[sources[id]] == step) dying.push_back(id);
    }
    const std::map<NodeId, NodeId> donors = take_donors(optimizations_[step], dying);

    for (const NodeId output : graph.outputs) {
      const std::int64_t bytes = graph[output].bytes();
      int& slot = storage_.slot_of[sources[output]];
      if (const auto donor = donors.find(output); donor != donors.end()) {
        slot = storage_.slot_of[sources[donor->second]];
      } else {
        slot = graph_[sources[output]].is_apart ? storage_.add_slot({bytes}) : free_or_new_slot(bytes);
      }
      storage_.overwrites_inputs |= storage_.slots[slot].input != ir::no_node;
    }
    for (const NodeId input : dying) {
      const int slot = storage_.slot_of[sources[input]];
      free_.add(slot, storage_.slots[slot].bytes);
    }
  }

  /// Pairs outputs with the inputs whose buffers they get, and takes those out of `dying`.
  ///
  /// An output gets only an input that it is made from. Any other may still be loading when the store comes, which
  /// halves a GPU's speed. The outputs with the least choice go first.
  std::map<NodeId, NodeId> take_donors(const Optimization& optimization, std::vector<NodeId>& dying) const {
    if (dying.empty()) return {};
    const ir::Graph& graph = optimization.graph;
    const std::vector<bool> in_place = find_read_in_place(optimization);
    std::multimap<std::size_t, std::pair<NodeId, std::vector<NodeId>>> by_choice;
    for (const NodeId output : graph.outputs) {
      const ir::Node& node = graph[output];
      const std::vector<bool> is_behind = find_behind(graph, output);
      const auto fits = [&](NodeId input) {
        if (graph_[optimization.sources[output]].is_apart)
          return ir::is_update(node.op) && input == node.operand_ids[0];
        return is_behind[input] && in_place[input] && graph[input].size() == node.size() &&
               graph[input].bytes() == node.bytes();
      };
      std::vector<NodeId> choices;
      std::ranges::copy_if(dying, std::back_inserter(choices), fits);
      by_choice.insert({choices.size(), {output, choices}});
    }
    std::map<NodeId, NodeId> donors;
    for (const auto& [output, choices] : std::views::values(by_choice)) {
      const auto donor = std::ranges::find_first_of(dying, choices);
      if (donor == dying.end()) continue;
      donors[output] = *donor;
      dying.erase(donor);
    }
    return donors;
  }

  int free_or_new_slot(std::int64_t bytes) {
    const std::optional<int> slot = free_.take(bytes);
    return slot ? *slot : storage_.add_slot({bytes});
  }

  const Rewritten& rewritten_;
  const ir::Graph& graph_;
  std::span<const NodeId> holder_;
  std::span<const Optimization> optimizations_;
  std::vector<int> last_use_;  // the step that last reads each node
  FreeSlots free_;
  Storage storage_;
};

}  // namespace

std::optional<int> FreeSlots::take(std::int64_t bytes) {
  const auto found = by_bytes_.lower_bound(bytes);
  if (found == by_bytes_.end() || found->first > bytes + bytes / 2) return {};
  return by_bytes_.extract(found).mapped();
}

Storage assign_storage(const Rewritten& rewritten, std::span<const NodeId> holder,
                       std::span<const Optimization> optimizations) {
  return Assigner(rewritten, holder, optimizations).assign();
}

}  // namespace ingot::fusion
