#include "ingot/creation.hpp"
#include "ingot/nn.hpp"
#include "tensor/composite.hpp"
#include "tensor/draws.hpp"

namespace ingot {

Tensor dropout(Operand x, double probability) {
  const auto formula = [=](const Tensor& v) {
    if (probability == 0) return v;
    const Tensor dropped = quick_bernoulli(probability, v.shape(), v.device());
    const double scale = probability < 1 ? 1 / (1 - probability) : 0;
    // As a factor, it can pass into attention's kernels.
    return v * where(dropped, literal(0), full({}, scale, {.dtype = v.dtype(), .device = v.device()}));
  };
  return composite("dropout", x, in_f32(formula));
}

}  // namespace ingot
