// The matmul fuser's knowledge: which work can follow a product in its kernel, and which should precede it there.
#pragma once
#include <vector>

#include "ir/graph.hpp"
#include "ir/target.hpp"

namespace ingot::fusion {

/// Whether a node reads each operand of its own size at its own element.
inline bool keeps_elements(const ir::Node& node) { return ir::is_scalar(node.op) || node.op == ir::Op::Reshape; }

/// For each node, whether it is a Matmul or reads one at its own element.
std::vector<bool> find_product_followers(const ir::Graph& graph);

class Products {
 public:
  Products(const ir::Graph& graph, const ir::Target& target);

  /// The latest Matmul that a node reads at its own element, if the node could be computed along with that.
  ir::NodeId behind(ir::NodeId id) const { return facts_[id].product; }
  /// Whether storing this node in that product's place costs nothing: it is no larger, and all the rest comes through
  /// it.
  bool can_stand_in(ir::NodeId id) const;
  /// Whether it permutes such a node, so that the product's kernel can write it in whole lines.
  bool is_turned(ir::NodeId id) const;
  /// Whether it gathers a few elements of a large one, and is best stored at once.
  bool is_large_pick(ir::NodeId id) const;

  /// Whether one kernel can run both, reading their left operand once.
  bool are_siblings(ir::NodeId a, ir::NodeId b) const;
  /// How often a product's kernel reads each element of an operand.
  double passes(ir::NodeId product, int operand) const;
  /// Whether a node that would be computed as part of a product's operand is better stored first.
  bool is_better_stored(ir::NodeId id, ir::NodeId product, int operand) const;
  /// Likewise for a view or a padding that keeps the channels of a convolution's windows from being loaded together.
  bool is_better_laid_out(ir::NodeId id, ir::NodeId product, int operand) const;
  /// Whether a Permute is a batch of matrices whose elements lie side by side with those of the other matrices.
  bool interleaves_matrices(ir::NodeId id) const;
  /// Whether storing a view beats gathering it in each of many passes, were it no matrix.
  bool is_gathered_often(ir::NodeId id, ir::NodeId product, int operand) const;

 private:
  struct Facts {
    ir::NodeId product = ir::no_node;
    ir::NodeId scheduled = ir::no_node;  // the latest node behind it, itself included, that needs a schedule
    ir::NodeId last_use = ir::no_node;
    ir::NodeId last_use_behind = ir::no_node;  // of the product and the nodes on the way from it
    bool is_permuted_again = false;            // by a later view, with no window between
  };

  void find_last_uses();
  void find_permuted_views();
  void follow(ir::NodeId id);
  /// In how many results each element of an operand has a part.
  std::int64_t uses(ir::NodeId product, int operand) const;
  bool costs_more_to_gather(ir::NodeId id, double times) const;
  double storing_seconds(ir::NodeId id) const;
  double delay_through_registers(ir::NodeId product) const;

  const ir::Graph& graph_;
  const ir::Target& target_;
  std::vector<Facts> facts_;
};

}  // namespace ingot::fusion
