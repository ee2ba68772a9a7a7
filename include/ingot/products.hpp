// Matrix products. Half types sum in F32, and integers wrap.
#pragma once
#include <optional>

#include "ingot/operand.hpp"

namespace ingot {

struct MatmulOptions {
  std::optional<DType> out = {};  ///< else the operands' type, or F32 for 8-bit floats. A wider one widens the sums
  bool tf32 = false;              ///< lets F32 operands be cut to 11 significant bits, for tensor cores
};

/// NumPy's rules: the leading axes broadcast, and a vector is a row on the left and a column on the right.
Tensor matmul(Operand a, Operand b, MatmulOptions options = {});

/// `x @ transpose(weight) + bias`, for a weight of shape [outputs, inputs].
Tensor linear(Operand x, Operand weight, const std::optional<Tensor>& bias = {});

/// Sums over the last `axes` axes of `a` and the first of `b`.
Tensor tensordot(Operand a, Operand b, int axes = 2);
Tensor tensordot(Operand a, Operand b, Dims axes_of_a, Dims axes_of_b);

/// Sums products along one axis, counted in each operand. The other axes broadcast.
Tensor vecdot(Operand a, Operand b, int axis = -1);

Tensor matrix_transpose(Operand x);  ///< the standard's name for `transpose`

}  // namespace ingot
