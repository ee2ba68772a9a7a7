#include "fusion/product_reductions.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "fusion/column_sums.hpp"
#include "fusion/passes.hpp"
#include "fusion/row_scans.hpp"
#include "ir/unpacking.hpp"

namespace ingot::fusion {
namespace {

using ir::NodeId;
using ir::Op;

// Smaller products have schedules that leave no whole tile in one place: they stream, or split their depth.
constexpr std::int64_t min_side = 32, min_depth = 16, min_results_per_processor = std::int64_t{128} * 128;
// The height of every tile divides this.
constexpr std::int64_t tallest_tile = 256;

bool runs_in_tiles(const Optimization& step, const ir::Target& target) {
  const ir::Node& product = step.graph[step.anchor];
  const ir::Node &left = step.graph[product.operand_ids[0]], &right = step.graph[product.operand_ids[1]];
  const bool takes_f32 = product.approximate || target.matrix.takes_f64;  // as TF32, or widened
  const std::int64_t rows = product.size() / right.size() * right.shape[-2];
  return (ir::is_half(left.dtype) || (left.dtype == DType::F32 && takes_f32)) && left.shape[-1] >= min_depth &&
         std::min(rows, product.shape[-1]) >= min_side &&
         product.size() >= min_results_per_processor * target.processors &&
         std::ranges::count(ir::find_unpacking_steps(step.graph), true) == 0;
}

bool suits_tiles(const Domain& domain, const Optimization& step) {
  const ir::Node& product = step.graph[step.anchor];
  const std::int64_t columns = product.shape[-1], reduced = domain.extents()[domain.outer_axis()];
  if (domain.has_contiguous_rows()) return reduced % columns == 0;
  if (ir::stride_of(domain.extents(), domain.outer_axis()) != columns) return false;
  const ir::Node& right = step.graph[product.operand_ids[1]];
  const std::int64_t height = right.size() > right.shape[-2] * columns ? product.shape[-2] : product.size() / columns;
  return reduced % height == 0 || std::gcd(reduced, height) % tallest_tile == 0;
}

/// What becomes of a node of the step that reduces.
struct Standing {
  bool is_blocked = false;  ///< it needs a later pass, or a value that needs the product
  bool streams = false;     ///< it reads what the product's kernel writes, and not only through reductions
  bool is_reduced = false;  ///< it needs the first pass
  bool is_moved = false;    ///< the product's kernel writes it
  bool is_left = false;     ///< the rest of the step computes or reads it
  bool is_taken = false;    ///< the product's kernel does
};

/// Parts a step that reduces between the product's kernel, which is its *taker*, and what is left. Of a batch norm, the
/// taker computes both sums and writes the mean and the reciprocal root, and what is left scales the elements.
class Parting {
 public:
  /// `standings` says which inputs are blocked, and which stream.
  Parting(const Optimization& step, std::vector<Standing> standings) : step_(step), standings_(std::move(standings)) {}

  /// None if the first pass cannot move, or would gain nothing by it.
  std::optional<std::vector<Standing>> part(const ir::Target& target) {
    follow_inputs();
    const auto moves = [&](NodeId id) { return can_compute(graph_[id].operand_ids[0]); };
    const auto streams = [&](NodeId id) { return standings_[graph_[id].operand_ids[0]].streams; };
    const auto has_centre = [&](const CentredSum& sum) { return can_move(graph_[sum.difference].operand_ids[1]); };
    if (!std::ranges::all_of(first_.reductions, moves) || std::ranges::none_of(first_.reductions, streams) ||
        !std::ranges::all_of(first_.centred, has_centre))
      return std::nullopt;
    follow_outputs();
    // A kernel that holds rows in its registers reads them once anyway.
    const bool holds_rows = domain_.has_contiguous_rows() && domain_.rows() >= target.processors;
    for (NodeId id = 0; id < graph_.size(); ++id) {
      const Standing& standing = standings_[id];
      if (standing.is_left && !standing.is_moved && standing.is_reduced && graph_[id].size() == domain_.size() &&
          holds_rows)
        return std::nullopt;
      if (standing.is_moved && !can_compute(id)) return std::nullopt;
    }
    return std::move(standings_);
  }

 private:
  void follow_inputs() {
    for (NodeId id = 0; id < graph_.size(); ++id) {
      Standing& standing = standings_[id];
      for (const NodeId operand : graph_[id].operands()) {
        standing.is_blocked |= standings_[operand].is_blocked;
        standing.streams |= standings_[operand].streams;
        standing.is_reduced |= standings_[operand].is_reduced;
      }
      if (!ir::is_reduction(graph_[id].op)) continue;
      const bool is_first =
          std::ranges::count(first_.reductions, id) + std::ranges::count(first_.centred, id, &CentredSum::sum) > 0;
      standing = {.is_blocked = standing.is_blocked || !is_first, .is_reduced = true};
    }
  }

  // What is left reads the last values of rows, so that it need not work them out for each element.
  void follow_outputs() {
    for (const NodeId id : graph_.outputs) {
      const Standing& standing = standings_[id];
      const bool is_epilogue = graph_[id].size() == domain_.size() && standing.streams && !standing.is_reduced;
      standings_[id].is_moved = can_move(id) || (is_epilogue && can_compute(id));
      standings_[id].is_left = !standing.is_moved;
    }
    for (NodeId id = graph_.size() - 1; id >= 0; --id) {
      Standing& standing = standings_[id];
      standing.is_moved |= standing.is_left && can_move(id);
      standing.is_taken |= standing.is_moved;
      for (const NodeId operand : graph_[id].operands()) {
        standings_[operand].is_left |= standing.is_left && !standing.is_moved;
        standings_[operand].is_taken |= standing.is_taken;
      }
    }
  }

  bool can_move(NodeId id) const {
    const Standing& standing = standings_[id];
    return graph_[id].size() == domain_.rows() && standing.is_reduced && !standing.is_blocked && !standing.streams;
  }

  // The taker has each of its own values only at that element, and each reduction only at that row.
  bool can_compute(NodeId id) const {
    ir::Indices indices;
    const ir::Index at = indices.variable(graph_[id].size());
    const auto is_in_step = [&](const Access& read) {
      const Standing& standing = standings_[read.input];
      return (read.index == at && graph_[read.input].size() == graph_[id].size()) ||
             !(standing.streams || standing.is_reduced);
    };
    return !standings_[id].is_blocked && std::ranges::all_of(reads(graph_, indices, std::array{id}, at), is_in_step);
  }

  const Optimization& step_;
  const ir::Graph& graph_ = step_.graph;
  const Domain& domain_ = *step_.domain;
  const Pass first_ = order_passes(step_, true).passes.front();
  std::vector<Standing> standings_;
};

class Mover {
 public:
  Mover(const ir::Graph& graph, const ir::Target& target, std::span<const Optimization> steps, Grouping& grouping)
      : graph_(graph), target_(target), steps_(steps), groups_(grouping.groups), causes_(grouping.causes) {
    for (std::size_t group = 0; group < steps.size(); ++group) {
      order_.push_back(group);
      reads_.emplace_back();
      for (NodeId id = 0; id < steps[group].graph.size(); ++id) {
        if (steps[group].graph[id].op == Op::Input) reads_.back().insert(steps[group].sources[id]);
      }
      for (const NodeId output : groups_[group].outputs) writers_[output] = group;
    }
  }

  bool run() {
    bool has_moved = false;
    for (std::size_t group = 0; group < steps_.size(); ++group) {
      if (const std::optional<std::size_t> taker = find_taker(group)) has_moved |= try_move(group, *taker);
    }
    if (has_moved) tidy();
    return has_moved;
  }

 private:
  // The last product whose results it reads.
  std::optional<std::size_t> find_taker(std::size_t group) const {
    const Optimization& step = steps_[group];
    if (!step.domain || step.anchor != ir::no_node || groups_[group].is_alone) return std::nullopt;
    if (scans_in_rows(step) || !side_reductions(step).empty()) return std::nullopt;
    std::optional<std::size_t> found;
    for (const NodeId value : reads_[group]) {
      const auto writer = writers_.find(value);
      if (writer != writers_.end() && groups_[writer->second].products > 0 &&
          graph_[value].size() == step.domain->size())
        found = std::max(found.value_or(0), writer->second);
    }
    if (!found) return std::nullopt;
    const Group& taker = groups_[*found];
    const bool is_free = !taker.domain && !taker.attends && !taker.is_alone && !taker.is_turned;
    const bool has_room = taker.era == groups_[group].era && Groups(target_).has_room(taker.load + groups_[group].load);
    const bool suits = runs_in_tiles(steps_[*found], target_) && suits_tiles(*step.domain, steps_[*found]);
    return is_free && has_room && suits ? found : std::nullopt;
  }

  bool is_written_by(NodeId value, const std::set<std::size_t>& groups) const {
    const auto writer = writers_.find(value);
    return writer != writers_.end() && groups.contains(writer->second);
  }

  bool try_move(std::size_t group, std::size_t taker) {
    const std::ranges::subrange between(std::ranges::find(order_, taker), std::ranges::find(order_, group));
    std::set<std::size_t> late{taker};  // it, and the groups between that need it
    for (const std::size_t other : between) {
      if (std::ranges::any_of(reads_[other], [&](NodeId value) { return is_written_by(value, late); }))
        late.insert(other);
    }
    const Optimization& step = steps_[group];
    std::vector<Standing> inputs(step.sources.size());
    for (NodeId id = 0; id < step.graph.size(); ++id) {
      if (step.graph[id].op != Op::Input || !is_written_by(step.sources[id], late)) continue;
      (writers_.at(step.sources[id]) == taker ? inputs[id].streams : inputs[id].is_blocked) = true;
    }
    const std::optional<std::vector<Standing>> standings = Parting(step, std::move(inputs)).part(target_);
    if (!standings) return false;
    // Odd rows are stored in small pieces, which leaves an epilogue no time to spare.
    const Optimization& product = steps_[taker];
    const auto is_read_again = [](const Standing& standing) { return standing.streams && standing.is_left; };
    if (product.graph[product.anchor].shape[-1] % 2 != 0 && std::ranges::any_of(*standings, is_read_again))
      return false;
    move(group, taker, *standings);
    const std::set<std::size_t> passed(between.begin(), between.end());
    if (std::ranges::any_of(reads_[taker], [&](NodeId value) { return is_written_by(value, passed); }))
      std::ranges::stable_partition(between, [&](std::size_t other) { return !late.contains(other); });
    return true;
  }

  void move(std::size_t group, std::size_t taker, const std::vector<Standing>& standings) {
    const Optimization& step = steps_[group];
    reads_[group].clear();
    for (NodeId id = 0; id < step.graph.size(); ++id) {
      const Standing& standing = standings[id];
      const NodeId value = step.sources[id];
      const bool is_input = step.graph[id].op == Op::Input;
      if (standing.is_left && (is_input || standing.is_moved)) reads_[group].insert(value);
      if (standing.is_taken && is_input && !standing.streams) reads_[taker].insert(value);
      if (!standing.is_moved) continue;
      if (std::erase(groups_[group].outputs, value) == 0) causes_[value] = Cause::Reduction;
      groups_[taker].outputs.push_back(value);
      writers_[value] = taker;
    }
    groups_[taker].domain = step.domain;
  }

  // Drops the values that only the reductions read, and the groups that have nothing left.
  void tidy() {
    std::set<NodeId> needed(graph_.outputs.begin(), graph_.outputs.end());
    for (const std::set<NodeId>& values : reads_) needed.insert(values.begin(), values.end());
    std::vector<Group> kept;
    for (const std::size_t group : order_) {
      std::erase_if(groups_[group].outputs, [&](NodeId value) { return !needed.contains(value); });
      if (!groups_[group].outputs.empty()) kept.push_back(std::move(groups_[group]));
    }
    groups_ = std::move(kept);
  }

  const ir::Graph& graph_;
  const ir::Target& target_;
  std::span<const Optimization> steps_;
  std::vector<Group>& groups_;
  std::vector<Cause>& causes_;
  std::vector<std::size_t> order_;
  std::vector<std::set<NodeId>> reads_;  // by group
  std::map<NodeId, std::size_t> writers_;
};

}  // namespace

bool move_reductions_into_products(const ir::Graph& graph, const ir::Target& target,
                                   std::span<const Optimization> steps, Grouping& grouping) {
  // Those are NVIDIA's from sm_80, where each such product has a schedule in tiles of a matrix unit.
  if (!target.has_async_copies) return false;
  const auto multiplies = [](const Group& group) { return group.products > 0; };
  return std::ranges::any_of(grouping.groups, multiplies) && Mover(graph, target, steps, grouping).run();
}

}  // namespace ingot::fusion
