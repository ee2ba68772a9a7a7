// Reverse-mode differentiation. A backward pass records ordinary operations, so it fuses like any other code.
#pragma once
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "ingot/files.hpp"
#include "ingot/operand.hpp"

namespace ingot {

/// A new leaf with the same value, cut from its history. It must have a float type.
Tensor require_grad(Operand x);
/// The same value, with no history.
Tensor detach(Operand x);
/// Whether a tensor is a leaf, or was computed from one while gradients were on.
bool requires_grad(const Tensor& x);

/// A result's gradients with respect to the leaves that it depends on.
class Gradients {
 public:
  /// Throws if the result does not depend on the leaf.
  Tensor operator[](const Tensor& leaf) const;
  std::optional<Tensor> find(const Tensor& leaf) const;
  std::optional<Tensor> remove(const Tensor& leaf);
  /// The gradient must have the leaf's shape, type and device.
  void replace(const Tensor& leaf, Tensor gradient);

 private:
  std::map<std::shared_ptr<detail::History>, Tensor> by_leaf_;
};

struct BackwardOptions {
  std::optional<Tensor> seed = {};  ///< the result's own gradient. Only a result with one element may go without
  bool keep_graph = false;          ///< keep the tape, for another pass over it
  bool create_graph = false;        ///< also give the gradients a history, for higher derivatives
};

/// Frees the tape that it walks, unless asked to keep it.
Gradients backward(const Tensor& result, BackwardOptions options = {}, Caller = {});
/// The gradients of just these tensors, by name. One that the result does not depend on gets zeros.
NamedTensors grad(const Tensor& result, const NamedTensors& leaves, BackwardOptions options = {}, Caller = {});

/// `Recompute` trades time for memory: a flush stores only the reductions that the tape needs, and not what is merely
/// dear to compute.
enum class GradMode : std::uint8_t { Off, On, Recompute };

/// This thread's mode. Every thread starts with `On`.
GradMode grad_mode();

class GradScope {
 public:
  [[nodiscard]] explicit GradScope(GradMode mode);
  ~GradScope();
  GradScope(const GradScope&) = delete;
  GradScope& operator=(const GradScope&) = delete;

 private:
  GradMode outer_;
};

using Function = std::function<std::vector<Tensor>(const std::vector<Tensor>&)>;

/// Calls `function`, keeping only its inputs for the backward pass, which calls it again with the same random draws.
/// Leaves that it captures get gradients too. What it captures by reference must stay unchanged until then.
std::vector<Tensor> checkpoint(const Function& function, const std::vector<Tensor>& inputs, Caller = {});

/// Given a call's inputs, its outputs and their gradients, returns one gradient for each input, or `Tensor()` for none.
using Vjp = std::function<std::vector<Tensor>(const std::vector<Tensor>& inputs, const std::vector<Tensor>& outputs,
                                              const std::vector<Tensor>& gradients)>;

/// Calls `function` with gradients off, and has the backward pass use `vjp` for it.
std::vector<Tensor> custom_vjp(const Function& function, Vjp vjp, const std::vector<Tensor>& inputs, Caller = {});

}  // namespace ingot
