#include "runtime/torch/primitives.hpp"

#include <ATen/Context.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/stack.h>

#include "runtime/host/philox.hpp"

namespace ingot::runtime::aten {
namespace {

using at::Tensor;
using ir::Node;
using ir::Op;

// A product of integers is summed in slices of its depth, each with about this many terms in memory.
constexpr std::int64_t terms_per_slice = std::int64_t{1} << 20;

// ---- Sources

Tensor iota(std::int64_t count, at::Device device) {
  return at::arange(count, at::TensorOptions(device).dtype(at::kLong));
}

/// Each 32-bit word is the low half of an I64, which has room for the products.
Tensor random_bits(const Node& node, const Tensor& seed, const Tensor& draw) {
  const auto low = [](const Tensor& x) { return x.bitwise_and(std::int64_t{UINT32_MAX}); };
  const auto high = [](const Tensor& x) { return x.bitwise_right_shift(32); };
  const Tensor counter = iota(ir::ceil_div(node.bytes(), 16), seed.device());
  std::array block{counter, high(counter), draw.expand_as(counter), high(draw)};
  for (std::int64_t round = 0; round < philox_rounds; ++round) {
    const Tensor key0 = seed.add(round * philox_key_steps[0]), key1 = high(seed).add(round * philox_key_steps[1]);
    const Tensor product0 = low(block[0]).mul(std::int64_t{philox_factors[0]});
    const Tensor product1 = low(block[2]).mul(std::int64_t{philox_factors[1]});
    block = {high(product1).bitwise_xor(block[1]).bitwise_xor(key0), product1,
             high(product0).bitwise_xor(block[3]).bitwise_xor(key1), product0};
  }
  const Tensor words = at::stack(block, 1).flatten().to(at::kInt);
  const Tensor pieces = node.dtype == DType::U16 ? words.view(at::kShort) : words;
  return pieces.narrow(0, 0, node.size()).view(sizes_of(node.shape));
}

// ---- Views

Tensor slice(const Node& node, const Tensor& x) {
  if (node.shape[node.axis] == 1) return x.narrow(node.axis, node.start, 1);  // its step may be any number at all
  const std::int64_t last = node.start + (node.shape[node.axis] - 1) * node.step;
  if (node.step == 0) return x.narrow(node.axis, node.start, 1).expand(sizes_of(node.shape));
  if (node.step > 0) return x.slice(node.axis, node.start, last + 1, node.step);
  return x.slice(node.axis, last, node.start + 1, -node.step).flip(node.axis);
}

Tensor unfold(const Node& node, const Tensor& x) {
  std::vector<std::int64_t> strides = x.strides().vec();
  const auto times = [&](int axis, std::int64_t step) { return node.shape[axis] > 1 ? x.stride(node.axis) * step : 0; };
  strides[node.axis] = times(node.axis, node.step);
  strides.insert(strides.begin() + node.axis + 1, times(node.axis + 1, node.start));
  return x.as_strided(sizes_of(node.shape), strides);
}

Tensor view(const Node& node, const Tensor& x) {
  switch (node.op) {
    case Op::Reshape: return x.reshape(sizes_of(node.shape));
    case Op::Broadcast: return x.expand(sizes_of(node.shape));
    case Op::Permute: return x.permute(sizes_of(node.permutation()));
    case Op::Slice: return slice(node, x);
    case Op::Unfold: return unfold(node, x);
    default: return x;
  }
}

// ---- Indices

struct Places {
  Tensor positions, is_outside;
};

/// Wraps the indices, and puts `substitute` for those out of range, at which ATen would throw or end the GPU's context.
Places places_of(const Tensor& indices, std::int64_t extent, std::int64_t substitute) {
  const Tensor wide = indices.to(at::kLong);
  const Tensor is_outside = wide.lt(-extent).logical_or(wide.ge(extent));
  return {wide.add(wide.lt(0).mul(extent)).masked_fill(is_outside, substitute), is_outside};
}

Computed gather(const Node& node, const Tensor& source, const Tensor& indices) {
  const std::int64_t extent = source.size(node.axis);
  const auto [positions, is_outside] = places_of(indices, extent, 0);
  const Tensor gathered = source.expand(sizes_of(ir::with_extent(node.shape, node.axis, extent)))
                              .gather(node.axis, positions.expand(sizes_of(node.shape)));
  return {gathered.masked_fill_(is_outside, 0), is_outside.any()};
}

/// The base's copy has one more place on the axis, which takes the values that are skipped.
Computed update(const Node& node, const Tensor& base, const Tensor& indices, const Tensor& values) {
  const std::int64_t extent = node.shape[node.axis];
  const auto [positions, is_outside] = places_of(indices, extent, extent);
  const Tensor longer = at::cat({base, base.narrow(node.axis, 0, 1)}, node.axis);
  if (node.op == Op::Scatter) {
    longer.scatter_(node.axis, positions, values);
  } else {
    longer.scatter_add_(node.axis, positions, values);
  }
  return {longer.narrow(node.axis, 0, extent), is_outside.any()};
}

// ---- Scans, products and reductions

Tensor scan(const Node& node, const Tensor& x) {
  if (node.op == Op::CumSum) return x.cumsum(node.axis, x.scalar_type());
  if (node.op == Op::CumProd) return x.cumprod(node.axis, x.scalar_type());
  const Ranking ranking(node.dtype, node.op == Op::CumMin);
  const Tensor ranks = ranking.rank(x);
  return ranking.value(std::get<0>(node.op == Op::CumMin ? ranks.cummin(node.axis) : ranks.cummax(node.axis)));
}

/// ATen has no such product on a GPU.
Tensor multiply_integers(const Node& node, const Tensor& left, const Tensor& right) {
  const std::int64_t depth = left.size(-1), step = ir::ceil_div(terms_per_slice, node.size());
  Tensor sums = left.new_zeros(sizes_of(node.shape));
  for (std::int64_t k = 0; k < depth; k += step) {
    const Tensor terms = left.slice(-1, k, k + step).unsqueeze(-1).mul(right.slice(-2, k, k + step).unsqueeze(-3));
    sums.add_(terms.sum(-2, false, sums.scalar_type()));
  }
  return sums;
}

Tensor multiply(const Node& node, DType operand, const Tensor& left, const Tensor& right) {
  const DType summed = ir::is_half(node.dtype) ? DType::F32 : node.dtype;
  const Tensor a = convert(left, operand, summed), b = convert(right, operand, summed);
  if (!ir::is_float(summed)) return multiply_integers(node, a, b);
  std::optional<at::NoTF32Guard> true_f32;
  if (!node.approximate) true_f32.emplace();
  return convert(a.matmul(b), summed, node.dtype).expand(sizes_of(node.shape));
}

/// Makes the reduced axes into one, the last.
Tensor as_rows(const Node& node, const Tensor& x) {
  Dims order;
  for (int axis = 0; axis < node.rank(); ++axis) {
    if (!node.reduces(axis)) order.push_back(axis);
  }
  for (const std::int64_t axis : node.reduced_axes()) order.push_back(axis);
  return x.permute(sizes_of(order)).reshape({node.size(), -1});
}

Tensor reduce(const Node& node, DType operand, const Tensor& x) {
  const Dims axes = node.reduced_axes();
  if (node.op == Op::Sum) return x.sum(sizes_of(axes), false, x.scalar_type());
  if (node.op == Op::Prod) return as_rows(node, x).prod(1, false, x.scalar_type());
  if (ir::is_arg_reduction(node.op)) {
    const Tensor rows = as_rows(node, operand == DType::Bool ? x.view(at::kByte) : ordered(x, operand));
    return node.op == Op::ArgMin ? rows.argmin(1) : rows.argmax(1);
  }
  const Ranking ranking(operand, node.op == Op::ReduceMin);
  const Tensor ranks = ranking.rank(x);
  return ranking.value(node.op == Op::ReduceMin ? ranks.amin(sizes_of(axes)) : ranks.amax(sizes_of(axes)));
}

}  // namespace

Computed compute(const ir::Graph& graph, const Node& node, const Operands& operands, at::Device device) {
  const at::IntArrayRef sizes = sizes_of(node.shape);
  if (node.op == Op::Iota) return {iota(node.size(), device).view(sizes)};
  const auto& [a, b, c] = operands;
  const DType operand = graph[node.operands().back()].dtype;
  switch (ir::info(node.op).op_class) {
    case ir::OpClass::Source: return {random_bits(node, a, b)};
    case ir::OpClass::Scalar: return {apply(node.op, node.dtype, operand, operands).expand(sizes)};
    case ir::OpClass::View: return {view(node, a)};
    case ir::OpClass::Move: return node.op == Op::Concat ? Computed{at::cat({a, b}, node.axis)} : gather(node, a, b);
    case ir::OpClass::Update: return update(node, a, b, c);
    case ir::OpClass::Scan: return {scan(node, a)};
    case ir::OpClass::Sort:
      return {ordered(a, operand).argsort(true, node.axis, false).narrow(node.axis, 0, node.shape[node.axis])};
    case ir::OpClass::Product: return {multiply(node, operand, a, b)};
    default: return {reduce(node, operand, a).reshape(sizes)};
  }
}

}  // namespace ingot::runtime::aten
