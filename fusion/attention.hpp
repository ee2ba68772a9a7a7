// Finds attention in plain operations: a product whose left operand is weights, made from other products' scores
// element by element, perhaps by way of a softmax. Its kernel goes through the keys in blocks, and stores no score.
//
//   forward    softmax(change(q @ k)) @ v
//   backward   (exp(change(q @ k) - rows) * (g @ v - rows)) @ k, and the like
#pragma once
#include <optional>
#include <vector>

#include "fusion/optimization.hpp"

namespace ingot::fusion {

/// The most that a score sums over, and that a result is wide.
inline constexpr std::int64_t max_head_width = 256;
/// Of the nodes between its products. That keeps the search linear, and the kernel's innermost loop small.
inline constexpr std::size_t max_attention_members = 64;

/// A Mul or a Div of what comes from scores, and its other operand.
struct Scaling {
  ir::NodeId node;
  int operand;
};

struct Scaled {
  ir::NodeId core;
  std::vector<Scaling> scalings;  ///< the last first
};

/// `exp(logits - maximum(peak, floor))`, which may then be multiplied or divided by a value of its row, and by gates.
/// Casts between float types are passed over. What is not there is no node.
struct Softmax {
  ir::NodeId peak = ir::no_node, floor = ir::no_node;
  ir::NodeId total = ir::no_node;  ///< of the exponentials
  ir::NodeId scale = ir::no_node;
  bool divides = false;
  std::vector<Scaling> gates;  ///< as dropout's: they owe nothing to the scores, and the total is without them
};

struct Attention {
  ir::NodeId product = ir::no_node;
  std::vector<ir::NodeId> scores;    ///< one or two Matmuls of the weights' shape
  ir::NodeId weights = ir::no_node;  ///< with a softmax, its logits
  ir::NodeId core = ir::no_node;     ///< of the product's left operand, behind its scalings
  std::optional<Softmax> softmax;
  bool is_chain = false;  ///< it is neither a softmax nor its backward pass: see chains.hpp

  ir::NodeId kept = ir::no_node;       ///< one of `inner` that is stored, for a bias's gradient
  std::vector<ir::NodeId> inner;       ///< all between the scores and the product, never stored but for that
  std::vector<ir::NodeId> rows;        ///< the softmax's values of whole rows, which the kernel can also store
  ir::NodeId log_total = ir::no_node;  ///< the one of those that is `shift + log(total)`
};

/// And behind reshapes. Only casts between float types count.
ir::NodeId behind_casts(const ir::Graph& graph, ir::NodeId id);

/// `from_product` is what find_product_followers gives.
Scaled behind_scalings(const ir::Graph& graph, const std::vector<bool>& from_product, ir::NodeId id);

/// Those that have no node marked in `apart`, with every chain.
std::vector<Attention> find_attentions_and_chains(const ir::Graph& graph, const std::vector<bool>& apart);
/// The same without the chains.
std::vector<Attention> find_attentions(const ir::Graph& graph, const std::vector<bool>& apart);

/// Whether the core of the weights of `rider` is a factor of those of `attention`, so that one kernel can give both
/// their results.
bool can_ride_with(const ir::Graph& graph, const Attention& rider, const Attention& attention);

/// None, one, which may be a chain, or one and its rider.
std::vector<Attention> attentions_in(const Optimization& optimization);

}  // namespace ingot::fusion
