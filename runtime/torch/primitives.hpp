// The primitives in ATen's operations, each with the meaning that ir/op.hpp promises.
#pragma once
#include "ir/graph.hpp"
#include "runtime/torch/elements.hpp"

namespace ingot::runtime::aten {

/// The operands of a node, with any strides, in the types of held_type.
using Operands = std::array<at::Tensor, 3>;

struct Computed {
  at::Tensor value;              ///< may share memory with an operand
  at::Tensor is_out_of_range{};  ///< one Bool, if the primitive checks indices
};

/// Any node but an Input or a constant.
Computed compute(const ir::Graph& graph, const ir::Node& node, const Operands& operands, at::Device device);

/// `operand` is the type of the last operand. The result broadcasts to the node's shape.
at::Tensor apply(ir::Op op, DType result, DType operand, const Operands& operands);
at::Tensor convert(const at::Tensor& x, DType from, DType to);

/// Whether Op::Fma rounds once. ATen does not promise it, and it depends on the build and the processor.
bool fuses_multiply_adds(at::Device device);

}  // namespace ingot::runtime::aten
