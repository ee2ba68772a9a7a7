#include "runtime/host/interpreter.hpp"

#include <array>
#include <vector>

#include "ir/fail.hpp"
#include "runtime/host/lines.hpp"
#include "runtime/host/philox.hpp"
#include "runtime/host/products.hpp"

namespace ingot::runtime {
namespace {

using ir::Bits;
using ir::Node;
using ir::Op;
using namespace host;

// ---- Sources and scalar operations

void run_iota(const Result& result) {
  const std::int64_t size = result.node.size();
  for (std::int64_t i = 0; i < size; ++i) result.set(i, static_cast<Bits>(i));
}

void run_random_bits(Bits seed, Bits draw, const Result& result) {
  const std::int64_t size = result.node.size();
  const int width = 8 * ir::size_of(result.node.dtype);
  for (std::int64_t i = 0, block = 0; i < size; ++block) {
    for (const Bits word : philox(seed, static_cast<std::uint64_t>(block), draw)) {
      for (int shift = 0; shift < 32 && i < size; shift += width)
        result.set(i++, ir::convert(word >> shift, DType::U32, result.node.dtype));
    }
  }
}

template <std::size_t arity>
void run_scalar(std::span<const Source> sources, const Result& result) {
  const Node& node = result.node;
  std::array<Layout, arity> layouts;
  for (std::size_t k = 0; k < arity; ++k) layouts[k] = dense(sources[k].shape, node.shape.size());
  walk(node.shape, layouts, [&](std::int64_t i, const auto& positions) {
    std::array<Bits, 3> values{};
    for (std::size_t k = 0; k < arity; ++k) values[k] = sources[k][positions[k]];
    result.set(i, ir::apply(node.op, node.dtype, sources[arity - 1].dtype, values[0], values[1], values[2]));
  });
}

// ---- Moving elements

Layout unfolded_layout(const Node& view, const Shape& operand) {
  Layout layout;
  for (int i = 0; i < view.rank(); ++i) layout.stride(i) = ir::stride_of(operand, i > view.axis ? i - 1 : i);
  layout.stride(view.axis) *= view.step;
  layout.stride(view.axis + 1) *= view.start;
  return layout;
}

/// Where the elements of a view lie in its operand.
Layout view_layout(const Node& view, const Shape& operand) {
  if (view.op == Op::Reshape) return dense(view.shape);
  if (view.op == Op::Unfold) return unfolded_layout(view, operand);
  Layout layout = dense(operand, view.shape.size());
  if (view.op == Op::Permute) {
    for (int i = 0; i < view.rank(); ++i) layout.stride(i) = ir::stride_of(operand, view.permuted_axis(i));
  } else if (view.op == Op::Slice) {
    layout.start = view.start * layout.stride(view.axis);
    // The step of a one-element slice may be any number at all.
    if (view.shape[view.axis] > 1) layout.stride(view.axis) *= view.step;
  }
  return layout;
}

void run_view(const Source& source, const Result& result) {
  walk(result.node.shape, std::array{view_layout(result.node, source.shape)},
       [&](std::int64_t i, const auto& positions) { result.set(i, source[positions[0]]); });
}

void run_concat(std::span<const Source> parts, const Result& result) {
  const int axis = result.node.axis;
  Layout place = dense(result.node.shape);
  for (const Source& part : parts) {
    walk(part.shape, std::array{place}, [&](std::int64_t i, const auto& to) { result.set(to[0], part[i]); });
    place.start += part.shape[axis] * place.stride(axis);
  }
}

bool run_gather(const Source& source, const Source& indices, const Result& result) {
  const int axis = result.node.axis;
  const std::int64_t extent = source.shape[axis];
  const std::int64_t stride = ir::stride_of(source.shape, axis);
  Layout other_axes = dense(source.shape);
  other_axes.stride(axis) = 0;
  bool all_in_range = true;
  walk(result.node.shape, std::array{other_axes, dense(indices.shape)}, [&](std::int64_t i, const auto& positions) {
    std::int64_t index = ir::to_integer(indices[positions[1]], indices.dtype);
    if (index < 0) index += extent;
    const bool in_range = index >= 0 && index < extent;
    result.set(i, in_range ? source[positions[0] + index * stride] : 0);
    all_in_range = all_in_range && in_range;
  });
  return all_in_range;
}

// ---- Reductions

/// Calls `visit(slot, place, value)` for each element in row-major order: `slot` is the result that it goes into, and
/// `place` its position among the elements that meet there.
template <class Visit>
void walk_reduction(const Source& source, const Node& node, Visit visit) {
  Shape reduced_axes = source.shape;
  for (int axis = 0; axis < node.rank(); ++axis) {
    if (!node.reduces(axis)) reduced_axes[axis] = 1;
  }
  walk(source.shape, std::array{dense(node.shape), dense(reduced_axes)},
       [&](std::int64_t i, const auto& at) { visit(static_cast<std::size_t>(at[0]), at[1], source[i]); });
}

/// Accumulates in the widest float, so that the result hardly depends on the order.
void run_float_sum_or_product(const Source& source, const Result& result) {
  const Node& node = result.node;
  const bool is_sum = node.op == Op::Sum;
  std::vector<long double> totals(static_cast<std::size_t>(node.size()), is_sum ? 0 : 1);
  walk_reduction(source, node, [&](std::size_t slot, std::int64_t, Bits value) {
    const double term = ir::to_double(value, node.dtype);
    totals[slot] = is_sum ? totals[slot] + term : totals[slot] * term;
  });
  for (std::int64_t i = 0; const long double total : totals) {
    result.set(i++, ir::from_double(static_cast<double>(total), node.dtype));
  }
}

void run_fold(Op combine, const Source& source, const Result& result) {
  const Node& node = result.node;
  std::vector<Bits> totals(static_cast<std::size_t>(node.size()));
  walk_reduction(source, node, [&](std::size_t slot, std::int64_t place, Bits value) {
    totals[slot] = place == 0 ? value : ir::apply(combine, node.dtype, node.dtype, totals[slot], value);
  });
  for (std::int64_t i = 0; const Bits total : totals) result.set(i++, total);
}

void run_arg_reduction(const Source& source, const Result& result) {
  const Node& node = result.node;
  const auto holds = [&](Op op, Bits a, Bits b) { return ir::apply(op, DType::Bool, source.dtype, a, b) != 0; };
  const auto beats = [&](Bits value, Bits best) {
    const bool best_is_nan = holds(Op::Ne, best, best);
    return !best_is_nan && !(node.op == Op::ArgMax ? holds(Op::Le, value, best) : holds(Op::Le, best, value));
  };
  std::vector<Bits> best(static_cast<std::size_t>(node.size()));
  walk_reduction(source, node, [&](std::size_t slot, std::int64_t place, Bits value) {
    if (place != 0 && !beats(value, best[slot])) return;
    best[slot] = value;
    result.set(static_cast<std::int64_t>(slot), static_cast<Bits>(place));
  });
}

void run_reduction(const Source& source, const Result& result) {
  const Op op = result.node.op;
  if (ir::is_arg_reduction(op)) return run_arg_reduction(source, result);
  if (op == Op::ReduceMin) return run_fold(Op::Min, source, result);
  if (op == Op::ReduceMax) return run_fold(Op::Max, source, result);
  if (ir::is_float(source.dtype)) return run_float_sum_or_product(source, result);
  run_fold(op == Op::Sum ? Op::Add : Op::Mul, source, result);
}

/// Runs any primitive but those that check indices, the only ones that can fail.
void run(std::span<const Source> sources, const Result& result) {
  const Op op = result.node.op;
  if (op == Op::Iota) return run_iota(result);
  if (op == Op::RandomBits) return run_random_bits(sources[0][0], sources[1][0], result);
  if (op == Op::Concat) return run_concat(sources, result);
  if (ir::is_view(op)) return run_view(sources[0], result);
  if (ir::is_scan(op)) return run_scan(sources[0], result);
  if (op == Op::ArgSort) return run_argsort(sources[0], result);
  if (op == Op::Matmul) return run_matmul(sources[0], sources[1], result);
  if (ir::is_reduction(op)) return run_reduction(sources[0], result);
  ensure(ir::is_scalar(op), "an input or a constant was given to the interpreter");
  switch (sources.size()) {
    case 1: return run_scalar<1>(sources, result);
    case 2: return run_scalar<2>(sources, result);
    default: return run_scalar<3>(sources, result);
  }
}

}  // namespace

bool interpret(const ir::Graph& graph, ir::NodeId id, std::span<const std::byte* const> operands, std::byte* result) {
  const Node& node = graph[id];
  std::array<Source, 3> sources;
  const std::size_t count = node.operands().size();
  for (std::size_t k = 0; k < count; ++k) {
    const Node& operand = graph[node.operand_ids[k]];
    sources[k] = {operand.dtype, operand.shape, operands[k]};
  }
  if (node.op == Op::Gather) return run_gather(sources[0], sources[1], {node, result});
  if (ir::is_update(node.op)) return run_update(sources[0], sources[1], sources[2], {node, result});
  run({sources.data(), count}, {node, result});
  return true;
}

}  // namespace ingot::runtime
