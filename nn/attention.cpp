// Attention, in the plain operations in which the fuser finds it. The backward pass computes the scores again from the
// logarithm of each row's total, so nothing of their size is kept.
#include "ingot/attention.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "autodiff/rules.hpp"
#include "ingot/products.hpp"
#include "ingot/reductions.hpp"
#include "ingot/views.hpp"
#include "tensor/calls.hpp"
#include "tensor/checks.hpp"
#include "tensor/remembered.hpp"

namespace ingot {
namespace {

using Tensors = std::vector<Tensor>;

constexpr double infinity = std::numeric_limits<double>::infinity();

Number lowest_finite(DType dtype) {
  return literal(dtype == DType::F64 ? std::numeric_limits<double>::lowest() : std::numeric_limits<float>::lowest());
}

Number smallest_normal(DType dtype) {
  return literal(dtype == DType::F64 ? std::numeric_limits<double>::min() : std::numeric_limits<float>::min());
}

Accuracy accuracy_for(const Tensor& x) { return ir::is_half(x.dtype()) ? Accuracy::Half : Accuracy::Full; }

Tensor wide_product(const Tensor& a, const Tensor& b) { return matmul(a, b, {.out = working_type(b.dtype())}); }

/// Of one float type, apart from the mask, and with leading axes that broadcast.
struct Inputs {
  Tensor q, k, v;
  Tensor mask = {};  ///< may hold nothing

  static Inputs from(const Tensors& list) { return {list[0], list[1], list[2], list.size() > 3 ? list[3] : Tensor()}; }
  Tensors list() const { return mask.defined() ? Tensors{q, k, v, mask} : Tensors{q, k, v}; }
};

/// What the rows of a matrix of scores stand for. A product sums along rows, so the keys' gradients need the second.
enum class Rows : bool { Queries, Keys };

/// `x` has a row for each query.
Tensor oriented(const Tensor& x, Rows rows) { return rows == Rows::Queries ? x : transpose(x); }

Tensor pairwise(const Tensor& of_queries, const Tensor& of_keys, Rows rows) {
  if (rows == Rows::Queries) return wide_product(of_queries, transpose(of_keys));
  return wide_product(of_keys, transpose(of_queries));
}

struct Scores {
  Tensor masked;
  Tensor share_of_cap = {};  ///< with a soft cap
};

/// What is known of each query in the backward pass.
struct Upstream {
  Tensor gradient, log_total;
  Tensor delta;       ///< the weighted mean of the weights' gradients
  Tensor shift = {};  ///< if the logarithm is that of the total under it
};

struct ScoreGradients {
  Tensor weights;
  Tensor of_masked, of_scaled;
};

struct Attention {
  Call call;
  bool causal;
  double scale;
  std::optional<double> softcap;

  Tensor is_past(const Inputs& in, Rows rows) const {
    const std::int64_t queries = in.q.shape()[-2], keys = in.k.shape()[-2];
    const Device device = in.q.device();
    const Tensor query = iota(call, rows == Rows::Queries ? Shape{queries, 1} : Shape{queries}, device);
    const Tensor key = iota(call, rows == Rows::Queries ? Shape{keys} : Shape{keys, 1}, device);
    return key <= (keys == queries ? query : query + (keys - queries));
  }

  Scores scores(const Inputs& in, Rows rows) const {
    Scores result{pairwise(in.q, in.k, rows) * (scale / softcap.value_or(1))};
    if (softcap) {
      result.share_of_cap = tanh(result.masked);
      result.masked = result.share_of_cap * *softcap;
    }
    Tensor visible = causal ? is_past(in, rows) : Tensor();
    if (in.mask.defined()) {
      const Tensor mask = oriented(in.mask, rows);
      if (mask.dtype() != DType::Bool) {
        result.masked = result.masked + astype(mask, result.masked.dtype());
      } else {
        visible = causal ? visible & mask : mask;
      }
    }
    if (visible.defined()) result.masked = where(visible, result.masked, literal(-infinity));
    return result;
  }

  /// The result and, if it is wanted, the logarithm of each row's total. The bounds make zeros of a hidden row.
  Tensors forward(const Inputs& in, bool with_log_total) const {
    const Composite composite(call);
    const AccuracyScope accuracy(accuracy_for(in.q));
    const Tensor masked = scores(in, Rows::Queries).masked;
    const Tensor shift = maximum(max(masked, -1, keepdims), lowest_finite(masked.dtype()));
    const Tensor powers = exp(masked - shift);
    const Tensor total = maximum(sum(powers, -1, keepdims), smallest_normal(masked.dtype()));
    // The logarithm comes before the product, whose kernel can then store it in place of the peak and the total.
    Tensors outputs(1);
    // A mask may put a whole row near -1e9, where a sum with the shift would round the logarithm away.
    const bool keeps_shift = in.mask.defined() && in.mask.dtype() != DType::Bool;
    if (with_log_total) outputs.push_back(keeps_shift ? log(total) : shift + log(total));
    if (with_log_total && keeps_shift) outputs.push_back(shift);
    outputs[0] = matmul(astype(powers * reciprocal(total), in.v.dtype()), in.v);
    return outputs;
  }

  ScoreGradients score_gradients(const Inputs& in, const Upstream& upstream, Rows rows) const {
    const auto [masked, share_of_cap] = scores(in, rows);
    const Tensor shifted = upstream.shift.defined() ? masked - oriented(upstream.shift, rows) : masked;
    const Tensor weights = exp(shifted - oriented(upstream.log_total, rows));
    const Tensor of_masked = weights * (pairwise(upstream.gradient, in.v, rows) - oriented(upstream.delta, rows));
    return {weights, of_masked, softcap ? of_masked * fma(-share_of_cap, share_of_cap, literal(1)) : of_masked};
  }

  /// Only a second derivative gives the logarithm of the totals a gradient.
  Tensors backward(const Inputs& in, const Tensors& outputs, const Tensors& gradients) const {
    const Composite composite(call);
    const AccuracyScope accuracy(accuracy_for(in.q));
    const DType narrow = in.q.dtype(), wide = working_type(narrow);
    const Tensor delta = sum(astype(gradients[0], wide) * astype(outputs[0], wide), -1, keepdims) - gradients[1];
    const Upstream upstream{gradients[0], outputs[1], delta, outputs.size() > 2 ? detach(outputs[2]) : Tensor()};
    const ScoreGradients by_query = score_gradients(in, upstream, Rows::Queries);
    const ScoreGradients by_key = score_gradients(in, upstream, Rows::Keys);

    const auto times = [&](const Tensor& left, const Tensor& x) { return wide_product(astype(left, narrow), x); };
    const auto like = [](const Tensor& x, const Tensor& gradient) {
      return requires_grad(x) ? astype(autodiff::unbroadcast(gradient, x.shape()), x.dtype()) : Tensor();
    };
    Tensors found{like(in.q, times(by_query.of_scaled, in.k) * scale),
                  like(in.k, times(by_key.of_scaled, in.q) * scale),
                  like(in.v, times(by_key.weights, upstream.gradient))};
    if (!in.mask.defined()) return found;
    // Rounded as the queries' gradient takes it, it is a value that their kernel can store.
    found.push_back(like(in.mask, in.mask.dtype() == narrow ? astype(by_query.of_masked, narrow) : by_query.of_masked));
    return found;
  }

  Tensor operator()(const Inputs& in) const {
    const auto is_wanted = [](const Tensor& x) { return x.history() != nullptr; };
    const Tensors inputs = in.list();
    if (grad_mode() == GradMode::Off || std::ranges::none_of(inputs, is_wanted)) return forward(in, false)[0];
    const auto rule = [self = *this](const Tensors& saved, const Tensors& outputs, const Tensors& gradients) {
      return self.backward(Inputs::from(saved), outputs, gradients);
    };
    return custom_vjp([&](const Tensors&) { return forward(in, true); }, rule, inputs)[0];
  }
};

void check_shapes(const Call& call, const Tensor& q, const Tensor& k, const Tensor& v) {
  const auto refuse = [&](const char* problem) {
    call.refuse("{}: q is {}, k is {}, v is {}", problem, describe(q), describe(k), describe(v));
  };
  const int rank = q.rank();
  if (rank < 2 || k.rank() != rank || v.rank() != rank) refuse("all three must be [..., length, width], of one rank");
  if (q.shape()[-1] != k.shape()[-1]) refuse("the widths of queries and keys differ");
  if (with_extent(k.shape(), -1, 1) != with_extent(v.shape(), -1, 1)) refuse("keys and values differ before the width");
  if (rank == 2) return;
  if (spliced(q.shape(), rank - 3, 3, {}) != spliced(k.shape(), rank - 3, 3, {})) refuse("the batch axes differ");
  const std::int64_t heads = q.shape()[-3], shared = k.shape()[-3];
  if (shared == 0 ? heads != 0 : heads % shared != 0) refuse("the queries' heads are no multiple of the keys'");
}

/// With the rank of the scores.
Tensor checked_mask(const Call& call, const Tensor& mask, const Tensor& q, const Tensor& k) {
  check_same_device(call, q, call.input(mask));
  if (mask.dtype() != DType::Bool && !ir::is_float(mask.dtype())) {
    call.refuse("the mask {} is neither bool nor a float", describe(mask));
  }
  const Shape scores = with_extent(q.shape(), -1, k.shape()[-2]);
  if (!broadcasts_to(mask.shape(), scores)) {
    call.refuse("the mask {} does not broadcast to the scores {}", describe(mask), ir::to_string(scores));
  }
  return reshaped(call, mask, with_rank(mask.shape(), static_cast<int>(scores.size())));
}

Inputs checked_inputs(const Call& call, const Tensor& q, const Tensor& k, const Tensor& v,
                      const std::optional<Tensor>& mask) {
  check_same_device(call, q, k);
  check_same_device(call, q, v);
  check_shapes(call, q, k, v);
  if (!ir::is_float(q.dtype()) || k.dtype() != q.dtype() || v.dtype() != q.dtype()) {
    call.refuse("all three must have one float type: q is {}, k is {}, v is {}", describe(q), describe(k), describe(v));
  }
  return {q, k, v, mask ? checked_mask(call, *mask, q, k) : Tensor()};
}

Attention checked_options(const Call& call, const AttentionOptions& options, const Tensor& q) {
  const auto width = static_cast<double>(std::max<std::int64_t>(q.shape()[-1], 1));
  const double scale = options.scale.value_or(1 / std::sqrt(width)), cap = options.softcap.value_or(1);
  if (!std::isfinite(scale)) call.refuse("the scale {} is not finite", scale);
  if (!std::isfinite(cap) || cap <= 0) call.refuse("the soft cap {} is not a positive number", cap);
  // A single query is the last one, which sees every key.
  return {call, options.causal && q.shape()[-2] > 1, scale, options.softcap};
}

/// Gives the heads that share their keys an axis of their own. For a single query that is the axis of the rows, so
/// that the keys are read once.
Inputs grouped(const Call& call, const Inputs& in) {
  const int axis = in.q.rank() - 3;
  if (axis < 0 || in.q.shape()[axis] == in.k.shape()[axis]) return in;
  const bool is_single = in.q.shape()[-2] == 1;
  if (!is_single) check_rank(call, in.q.rank() + 1);
  const auto regrouped = [&](const Tensor& x) {
    const std::int64_t heads = x.shape()[axis], groups = heads == 1 ? 1 : in.k.shape()[axis];
    return reshaped(call, x, spliced(x.shape(), axis, is_single ? 2 : 1, {groups, heads / groups}));
  };
  const Tensor mask = in.mask.defined() ? regrouped(in.mask) : Tensor();
  if (is_single) return {regrouped(in.q), in.k, in.v, mask};
  return {regrouped(in.q), regrouped(in.k), regrouped(in.v), mask};
}

}  // namespace

Tensor attention(Operand q, Operand k, Operand v, AttentionOptions options) {
  const Composite call("attention", q.line());
  const std::optional<Tensor> mask = std::move(options.mask);
  const Inputs in = checked_inputs(call, call.input(q), call.input(k), call.input(v), mask);
  const Attention attend = checked_options(call, options, in.q);
  const Shape shape = with_extent(in.q.shape(), -1, in.v.shape()[-1]);
  check_shape(call, shape);
  if (in.v.size() > 0 && ir::element_count(shape) > 0) {
    const auto inputs = {&in.q, &in.k, &in.v, &in.mask};
    const auto numbers = {attend.scale, options.causal ? 1.0 : 0.0, options.softcap.value_or(0)};
    const auto result = [&] { return reshaped(call, attend(grouped(call, in)), shape); };
    return overridden("attention", call, remembered("attention", call, inputs, numbers, result), inputs, numbers);
  }

  Tensor nothing = filled(call, shape, literal(0), in.q.dtype(), in.q.device());
  for (const Tensor& input : in.list()) nothing = call.depending_on(nothing, input);
  return nothing;
}

}  // namespace ingot
