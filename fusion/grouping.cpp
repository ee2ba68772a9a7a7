#include "fusion/grouping.hpp"

#include <algorithm>
#include <functional>
#include <tuple>

#include "fusion/attention_placer.hpp"
#include "fusion/chains.hpp"
#include "fusion/column_sums.hpp"
#include "fusion/costs.hpp"
#include "fusion/optimization.hpp"
#include "fusion/products.hpp"
#include "fusion/row_scans.hpp"
#include "fusion/turning.hpp"
#include "ir/access.hpp"
#include "ir/unpacking.hpp"

namespace ingot::fusion {
namespace {

using ir::NodeId;
using ir::Op;

// What is the same all along a row is computed once by each thread, which has about this many elements.
constexpr double elements_per_thread = 16;
// Attention's threads have too few neighbouring scores to share the words of random bits that come together.
constexpr double words_in_a_draw = 4;

class Grouper {
 public:
  Grouper(const ir::Graph& graph, const ir::Target& target, const std::vector<bool>& alone, Claims& claims)
      : graph_(graph),
        alone_(alone),
        target_(target),
        claims_(claims),
        groups_(target),
        costs_(graph, target),
        products_(graph, target),
        needs_(graph, groups_, claims),
        attention_(graph, target, groups_, claims, needs_),
        causes_(graph.nodes.size()),
        unpacks_(ir::find_unpacking_steps(graph)),
        row_partners_(find_row_partners(graph, target)) {
    for (NodeId id = 0; id < graph.size(); ++id) {
      reduction_behind_.push_back(find_reduction_behind(id));
      if (graph[id].op == Op::Barrier) barriers_.push_back(id);
    }
  }

  void place_all() {
    for (NodeId id = graph_.size() - 1; id >= 0; --id) place(id);
  }

  Grouping finish() {
    groups_.merge_side_by_side();
    std::vector<Group> ordered;
    for (const GroupId id : groups_.in_order()) ordered.push_back(std::move(groups_[id]));
    return {std::move(ordered), std::move(causes_)};
  }

 private:
  // The reduction of which a node is an epilogue, if any.
  NodeId find_reduction_behind(NodeId id) const {
    const ir::Node& node = graph_[id];
    if (ir::is_reduction(node.op)) return id;
    if (!keeps_elements(node)) return ir::no_node;
    for (const NodeId operand : node.operands()) {
      if (graph_[operand].size() == node.size() && reduction_behind_[operand] != ir::no_node) {
        return reduction_behind_[operand];
      }
    }
    return ir::no_node;
  }

  int era_of(NodeId id) const { return static_cast<int>(std::ranges::upper_bound(barriers_, id) - barriers_.begin()); }

  void place(NodeId id) {
    const ir::Node& node = graph_[id];
    const bool is_output = graph_.is_output(id);
    Sites sites = needs_.take(id);
    if (sites.empty() && !is_output) return;
    if (node.size() > 1 || ir::is_reduction(node.op)) merge_at_equal_sites(sites);
    needs_.normalize(sites);
    if (node.op == Op::Input) return;

    if (attention_.place(id, sites, is_output)) {
      causes_[id] = is_output ? Cause::Asked : Cause::Reduction;
    } else if (is_column_sum_on_the_side(id, sites)) {
      causes_[id] = Cause::ColumnSum;
      const GroupId home = add_group(id, sites, Domain(graph_, graph_[row_partners_[id]]));
      groups_[home].sums_columns = true;
      store(id, sites, home);
    } else if (is_end_of_epilogue(id, sites)) {
      causes_[id] = Cause::Product;
      end_kernel_at(id, sites);
    } else if (!alone_[id] && products_.is_large_pick(id)) {
      causes_[id] = Cause::Pick;
      end_kernel_at(id, sites);
    } else if (is_turned_first(id, sites)) {
      causes_[id] = is_output ? Cause::Asked : Cause::Cheaper;
      end_kernel_at(id, sites);
    } else if (is_output || must_store(id, sites) || is_worth_storing(id, sites)) {
      causes_[id] = cause_of(id, sites, is_output);
      GroupId home = join_a_consumer(id, sites);
      if (home == no_group) home = add_group(id, sites, own_domain(id));
      give_domain(id, home);
      store(id, sites, home);
    } else {
      give_domain(id, sites.front().group);
      needs_.compute_at(id, sites);
    }
  }

  std::optional<Domain> own_domain(NodeId id) const {
    return ir::is_reduction(graph_[id].op) ? Domain(graph_, graph_[id]) : rows_of_scan(graph_[id], target_);
  }

  void give_domain(NodeId id, GroupId group) {
    if (const std::optional<Domain> domain = own_domain(id)) groups_[group].domain = domain;
  }

  // What no consumer can compute along with the product is written by the product's kernel, in the product's place.
  bool is_end_of_epilogue(NodeId id, const Sites& sites) {
    if (!products_.can_stand_in(id) || alone_[id] || alone_[products_.behind(id)]) return false;
    if (claims_.part(products_.behind(id)) == Claims::Part::Inner) return false;
    return std::ranges::none_of(groups_of(sites), [&](GroupId group) {
      return is_own_element(id, sites_in(sites, group)) && takes_product(groups_[group], products_.behind(id));
    });
  }

  bool is_turned_first(NodeId id, const Sites& sites) {
    return !alone_[id] && sites.size() == 1 &&
           is_better_turned_first(graph_, target_, id, sites[0], groups_[sites[0].group], needs_);
  }

  bool takes_product(const Group& group, NodeId product) const {
    if (group.products == 0) return group.is_elementwise();
    if (group.attends || claims_.part(product) == Claims::Part::Product) return false;
    return group.products < max_siblings && !group.is_alone && products_.are_siblings(group.product, product);
  }

  void merge_at_equal_sites(Sites& sites) {
    constexpr std::ptrdiff_t max_partners = 4;
    std::ranges::sort(sites, {}, [](const Site& site) { return std::tie(site.extent, site.index, site.group); });
    for (auto site = sites.begin(); site != sites.end(); ++site) {
      for (auto other = site - std::min(site - sites.begin(), max_partners); other != site; ++other) {
        if (other->extent == site->extent && other->index == site->index) merge(other->group, site->group);
      }
    }
  }

  void merge(GroupId a, GroupId b) {
    if (groups_.find(a) != groups_.find(b)) groups_.try_merge(groups_.find(a), groups_.find(b));
  }

  bool must_store(NodeId id, Sites& sites) {
    const ir::Node& node = graph_[id];
    if (node.arity() == 0) return false;
    if (alone_[id] && !ir::is_view(node.op)) return true;
    if (ir::is_reduction(node.op)) return !gather_row_users(id, sites);
    if (ir::needs_schedule(node.op)) return sites.size() > 1 || !is_at_hand(id, sites[0].group, sites);
    return needs_.lacks_room(node, sites);
  }

  // Names the rule that `must_store` or `is_worth_storing` went by.
  Cause cause_of(NodeId id, const Sites& sites, bool is_output) {
    const ir::Node& node = graph_[id];
    const auto any_site = [&](const auto& test) { return std::ranges::any_of(sites, test); };
    if (alone_[id] || any_site([&](const Site& site) { return groups_[site.group].is_alone; })) return Cause::Unfused;
    if (ir::is_update(node.op)) return Cause::Update;
    if (ir::needs_schedule(node.op)) {
      if (any_site([&](const Site& site) { return groups_[site.group].era != era_of(id); })) return Cause::Barrier;
      if (node.op == Op::Matmul) return Cause::Product;
      return ir::is_reduction(node.op) ? Cause::Reduction : Cause::Line;
    }
    if (needs_.lacks_room(node, sites)) return Cause::NoRoom;
    if (is_output) return Cause::Asked;
    return any_site(std::mem_fn(&Site::is_operand)) ? Cause::Factor : Cause::Cheaper;
  }

  // Merges the groups that need only their own rows of a reduction. Tells whether that leaves no other.
  bool gather_row_users(NodeId id, Sites& sites) {
    GroupId first = no_group;
    const Domain domain(graph_, graph_[id]);
    for (const GroupId group : groups_of(sites)) {
      if (!is_at_hand(id, group, sites_in(sites, group))) continue;
      groups_[group].domain = domain;
      if (first == no_group) first = group;
      merge(first, group);
    }
    needs_.normalize(sites);
    return sites.front().group == sites.back().group && is_at_hand(id, sites.front().group, sites);
  }

  bool is_own_row(const Site& site, const Domain& domain) {
    if (site.factor != no_factor) return false;
    if (site.extent == domain.rows()) return site.index == needs_.counter(site.extent);
    return site.extent == domain.size() && site.index == domain.row_of(needs_.indices(), needs_.counter(site.extent));
  }

  // The domain under which a group would have a node as one of its rows, if there is one.
  std::optional<Domain> row_domain(NodeId id, const Group& group) const {
    if (reduction_behind_[id] != ir::no_node && (!group.domain || ir::is_reduction(graph_[id].op))) {
      const Domain domain(graph_, graph_[reduction_behind_[id]]);
      return group.accepts(domain) ? std::optional(domain) : std::nullopt;
    }
    return group.domain && group.domain->rows() == graph_[id].size() ? group.domain : std::nullopt;
  }

  bool is_own_element(NodeId id, std::span<const Site> sites) {
    const std::int64_t size = graph_[id].size();
    return !ir::is_reduction(graph_[id].op) && sites.size() == 1 && sites[0].extent == size &&
           sites[0].index == needs_.counter(size) && sites[0].factor == no_factor;
  }

  bool is_mirrored(std::span<const Site> sites, const Domain& rows) {
    return sites.size() == 1 && sites[0].extent == rows.size() && sites[0].factor == no_factor &&
           sites[0].index == mirrored(rows, needs_.indices(), needs_.counter(rows.size()));
  }

  // Whether a group computes each element of a node just where it would write it.
  bool is_at_hand(NodeId id, GroupId group, std::span<const Site> sites) {
    const ir::Node& node = graph_[id];
    if (alone_[id] || !groups_[group].takes_more_outputs() || !needs_.has_room(group, node, sites.size(), 1))
      return false;
    // Put off past a barrier, it would keep its inputs alive through the recomputation that is meant to replace them.
    if (ir::needs_schedule(node.op) && era_of(id) != groups_[group].era) return false;
    if (node.op == Op::Matmul) return takes_product(groups_[group], id) && is_own_element(id, sites);
    if (const std::optional<Domain> rows = rows_of_scan(node, target_)) {
      return groups_[group].accepts(*rows) && !groups_[group].sums_columns &&
             (is_own_element(id, sites) || is_mirrored(sites, *rows));
    }
    if (is_anchor(node.op)) {
      return !ir::is_update(node.op) && groups_[group].is_elementwise() && !groups_[group].is_turned &&
             is_own_element(id, sites);
    }
    if (is_own_element(id, sites)) return true;
    const std::optional<Domain> domain = row_domain(id, groups_[group]);
    return domain && std::ranges::all_of(sites, [&](const Site& site) { return is_own_row(site, *domain); });
  }

  bool is_worth_storing(NodeId id, const Sites& sites) {
    const ir::Node& node = graph_[id];
    if (unpacks_[id]) return false;  // whatever the cost: a quantized tensor is one for the sake of its size
    const auto wants_layout = [&](const Site& site) {
      return site.is_operand() &&
             (products_.is_better_laid_out(id, site.product, site.factor) || makes_a_matrix(id, site));
    };
    if (!alone_[id] && std::ranges::any_of(sites, wants_layout)) return true;
    if (node.arity() == 0 || ir::is_view(node.op) || ir::needs_schedule(node.op)) return false;
    if (costs_.stands_for_bool(id) && std::ranges::none_of(sites, &Site::is_operand)) return false;
    const auto wants_padding = [&](const Site& site) {
      return site.factor == no_factor && groups_[site.group].domain &&
             costs_.is_cheaper_to_store_padded(id, site.extent);
    };
    if (node.op == Op::Concat && std::ranges::any_of(sites, wants_padding)) return true;
    if (is_own_element(id, sites) || ir::padded_operand(graph_, node)) return false;
    if (narrows_stored_reduction(id, sites)) return true;
    Reuse reuse;
    for (const GroupId group : groups_of(sites)) {
      const std::span<const Site> there = sites_in(sites, group);
      const bool at_hand = is_at_hand(id, group, there);
      if (at_hand && there.size() == sites.size()) return false;
      ++reuse.kernels;
      reuse.has_own_launch &= !at_hand;
      for (const Site& site : there) {
        if (site.is_operand() && node.size() > 1 && products_.is_better_stored(id, site.product, site.factor))
          return true;
        reuse.evaluations += evaluations(id, site, at_hand);
      }
    }
    return costs_.is_cheaper_to_store(id, reuse);
  }

  // A large reduction that no reader has at hand is stored, and had better be so in the type that they read.
  bool narrows_stored_reduction(NodeId id, const Sites& sites) {
    constexpr std::int64_t min_size = 1 << 18;
    const NodeId reduction = reduction_behind_[id];
    if (graph_[id].op != Op::Cast || reduction == ir::no_node || graph_[id].size() < min_size) return false;
    return graph_[id].bytes() < graph_[reduction].bytes() && !alone_[reduction] &&
           std::ranges::none_of(
               groups_of(sites), [&](GroupId group) { return is_at_hand(id, group, sites_in(sites, group)); });
  }

  // Tile loads take only matrices. Heads that are permuted back into rows are one if their kernel writes them so. The
  // weights of a convolution that learns get a launch for it.
  bool makes_a_matrix(NodeId id, const Site& site) {
    const ir::Node& node = graph_[id];
    if (node.op != Op::Permute || site.extent != node.size()) return false;
    if (site.index == needs_.counter(site.extent) && products_.interleaves_matrices(id)) return true;
    if (claims_.part(site.product) != Claims::Part::None) return false;
    const Op source = graph_[behind_turns(graph_, id)].op;
    const bool is_free = target_.has_warpgroups && ir::is_half(node.dtype) &&
                         (ir::is_scalar(source) || source == Op::Concat || source == Op::Matmul);
    if (!is_free && !products_.is_gathered_often(id, site.product, site.factor)) return false;
    const Shape& factor = graph_[graph_[site.product].operand_ids[site.factor]].shape;
    ir::Indices& indices = needs_.indices();
    const auto is_matrix = [&](ir::Index at) {
      return ir::is_strided(indices, at, needs_.counter(site.extent), factor);
    };
    return products_.passes(site.product, site.factor) > 1 && is_matrix(site.index) &&
           !is_matrix(ir::operand_index(indices, graph_, node, 0, site.index));
  }

  double evaluations(NodeId id, const Site& site, bool at_hand) {
    const ir::Node& node = graph_[id];
    const NodeId product = groups_[site.group].product;
    const auto extent = static_cast<double>(site.extent);
    if (site.factor == weights && costs_.draws(id)) return extent * words_in_a_draw;
    // A mask that is stored can no longer rule out blocks, so only values of whole rows or keys may be.
    const bool is_vector = node.rank() < 2 || node.shape[-1] == 1 || node.shape[-2] == 1;
    if (site.factor == weights && (!is_vector || !ir::is_float(node.dtype))) return 0;
    if (site.is_operand() && node.size() > 1) return extent * products_.passes(site.product, site.factor);
    const bool is_per_column = product != ir::no_node && node.size() == graph_[product].shape[-1];
    const bool is_hoisted = (at_hand || is_per_column || node.size() == 1) && site.extent > node.size();
    return extent / (is_hoisted ? elements_per_thread : 1);
  }

  // Not if it flows back over its elements, which takes a kernel that holds columns.
  bool is_column_sum_on_the_side(NodeId id, const Sites& sites) const {
    return row_partners_[id] != ir::no_node && !alone_[id] &&
           std::ranges::all_of(sites, [&](const Site& site) { return site.extent <= graph_[id].size(); });
  }

  GroupId add_group(NodeId id, const Sites& sites, const std::optional<Domain>& domain) {
    Group group;
    group.extent = graph_[id].size();
    group.domain = domain;
    group.is_alone = alone_[id];
    group.is_turned = !alone_[id] && products_.is_turned(id);
    group.product = products_.behind(behind_turns(graph_, id));
    group.era = era_of(id);
    group.load.buffers = 1;
    const GroupId added = groups_.add(std::move(group));
    groups_.try_order(added, groups_of(sites));
    return added;
  }

  void end_kernel_at(NodeId id, const Sites& sites) { store(id, sites, add_group(id, sites, own_domain(id))); }

  void store(NodeId id, const Sites& sites, GroupId home) {
    const ir::Node& node = graph_[id];
    groups_[home].outputs.push_back(id);
    ++groups_[home].load.buffers;

    const std::span<const Site> there = sites_in(sites, home);
    Sites own(there.begin(), there.end());
    const bool is_turned = there.empty() && groups_[home].is_turned;
    own.push_back({home, node.size(),
                   is_turned ? turned_index(graph_, needs_.indices(), id, needs_.counter(node.size()))
                             : needs_.counter(node.size())});
    needs_.normalize(own);
    needs_.compute_at(id, own);
  }

  // Only the consumer that runs first could write a value for the others, so the few earliest are tried.
  GroupId join_a_consumer(NodeId id, const Sites& sites) {
    constexpr std::size_t max_candidates = 4;
    std::vector<GroupId> consumers = groups_of(sites);
    std::ranges::stable_sort(consumers, std::greater(), [&](GroupId group) { return groups_[group].level; });
    for (std::size_t i = 0; i < std::min(consumers.size(), max_candidates); ++i) {
      std::swap(consumers[0], consumers[i]);
      const GroupId home = consumers[0];
      const std::span<const Site> there = sites_in(sites, home);
      if (ir::is_scan(graph_[id].op) && !is_own_element(id, there)) continue;  // it runs in only one direction
      if (!is_at_hand(id, home, there) || !groups_.try_order(home, std::span(consumers).subspan(1))) continue;
      if (!is_own_element(id, there)) groups_[home].domain = row_domain(id, groups_[home]);
      return home;
    }
    return no_group;
  }

  const ir::Graph& graph_;
  const std::vector<bool>& alone_;
  const ir::Target& target_;
  Claims& claims_;
  Groups groups_;
  Costs costs_;
  Products products_;
  Needs needs_;
  AttentionPlacer attention_;
  std::vector<Cause> causes_;
  std::vector<bool> unpacks_;
  std::vector<NodeId> row_partners_, reduction_behind_, barriers_;
};

}  // namespace

Grouping form_groups(const ir::Graph& graph, const ir::Target& target, const std::vector<bool>& alone,
                     Epilogues epilogues) {
  for (std::vector<bool> apart = alone;;) {
    std::vector<Attention> found = find_attentions_and_chains(graph, apart);
    choose_chains(graph, target, epilogues, found);
    Claims claims(graph, found);
    Grouper grouper(graph, target, alone, claims);
    grouper.place_all();
    if (claims.failed().empty()) return grouper.finish();
    for (const NodeId product : claims.failed()) apart[product] = true;
  }
}

}  // namespace ingot::fusion
