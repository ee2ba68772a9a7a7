#include "distributed/collectives.hpp"

#include "ingot/views.hpp"
#include "tensor/checks.hpp"
#include "tensor/composite.hpp"
#include "tensor/float_bits.hpp"
#include "tensor/history.hpp"
#include "tensor/promotion.hpp"

namespace ingot::distributed {
namespace {

using Kind = Transfer::Kind;

std::string_view name_of(ReduceOp op) { return std::array{"Sum", "Mean", "Min", "Max"}.at(static_cast<int>(op)); }
bool is_extreme(ReduceOp op) { return op == ReduceOp::Min || op == ReduceOp::Max; }
int world_size() { return World::get().size(); }

Transfer::Fold fold_of(ReduceOp op) {
  if (!is_extreme(op)) return Transfer::Fold::Sum;
  return op == ReduceOp::Min ? Transfer::Fold::Min : Transfer::Fold::Max;
}

// ---- What is sent for a reduction

/// Mirrors the bits of negative floats, so that as signed integers they have the floats' order. It is its own inverse.
Tensor mirrored(const Tensor& bits) {
  return where(bits < literal(0), bits ^ literal(sign_bit(bits.dtype()) - 1), bits);
}

/// Half types sum in F32, and NCCL has no integers of 16 bits. Neither library says what the minimum of a NaN is, or of
/// two zeros, so there floats go as integers.
Tensor encoded(const Tensor& x, ReduceOp op) {
  if (!ir::is_float(x.dtype())) return ir::size_of(x.dtype()) < 4 ? astype(x, DType::I32) : x;
  Tensor wide = astype(x, working_type(x.dtype()));
  if (!is_extreme(op)) return wide;
  const Tensor keys = mirrored(bitcast(wide, wide.dtype() == DType::F32 ? DType::I32 : DType::I64));
  const auto highest = static_cast<std::int64_t>(sign_bit(keys.dtype()) - 1);
  return where(isnan(wide), literal(op == ReduceOp::Max ? highest : ~highest), keys);
}

Tensor decoded(const Tensor& folded, ReduceOp op, DType dtype) {
  if (ir::is_float(dtype) && is_extreme(op)) return astype(bitcast(mirrored(folded), working_type(dtype)), dtype);
  return astype(op == ReduceOp::Mean ? folded / world_size() : folded, dtype);
}

// ---- The steps of a collective

/// Arguments are checked after the ranks have agreed on them, so that all refuse alike.
class Collective {
 public:
  Collective(const Call& call, Route route, const std::string& text)
      : call_(call), route_(route), meeting_(call, route.timeout) {
    meeting_.agree(fmt::format("{} over {}", text, route.channel->carrier()));
  }

  Tensor transfer(const Transfer& how, const Tensor& sent, const Shape& result_shape) {
    route_.channel->check_count(call_, std::min(sent.size(), ir::element_count(result_shape)));
    meeting_.commit();
    Tensor result = route_.channel->transfer(meeting_, how, sent, result_shape);
    meeting_.conclude();
    return result;
  }

  Tensor reduce(Kind kind, const Tensor& x, ReduceOp op, const Shape& result_shape) {
    if (op == ReduceOp::Mean && !ir::is_float(x.dtype())) call_.refuse("a mean needs floats, not {}", describe(x));
    if (op == ReduceOp::Sum && x.dtype() == DType::Bool) call_.refuse("a sum needs numbers, not {}", describe(x));
    if (ir::is_fp8(x.dtype())) call_.refuse("{} is only for storage: convert with astype()", describe(x));
    const Tensor folded = transfer({kind, fold_of(op)}, encoded(x.with_history({}), op), result_shape);
    return decoded(folded, op, x.dtype());
  }

 private:
  Composite call_;
  Route route_;
  Meeting meeting_;
};

/// `rule` takes the result's gradient and the input, which holds nothing unless it is saved.
Tensor with_rule(const Call& call, Tensor result, const Tensor& x, bool saves_input, auto rule) {
  std::vector<History::Input> inputs;
  inputs.push_back({x.history(), saves_input && x.history() ? Saved(x) : Saved()});
  const auto pass_back = [call, rule](const std::shared_ptr<History>& step, const std::vector<Tensor>& gradients) {
    const Composite composite(call);
    return std::vector<Tensor>{rule(gradients[0], step->inputs[0].value.with({}))};
  };
  attach_rule({&result, 1}, std::move(inputs), pass_back, call.origin());
  return result;
}

/// `total` is the gradient of the whole reduced tensor. Ranks that tie for an extreme share it.
Tensor share_of(const Call& call, Route route, const Tensor& total, const Tensor& x, ReduceOp op) {
  if (!is_extreme(op)) return op == ReduceOp::Mean ? total / world_size() : total;
  const Tensor is_extremal = astype(x == all_reduce(call, route, x, op) || isnan(x), x.dtype());
  return total * is_extremal / all_reduce(call, route, is_extremal, ReduceOp::Sum);
}

}  // namespace

Tensor all_reduce(const Call& call, Route route, const Tensor& x, ReduceOp op) {
  Collective collective(call, route, fmt::format("all_reduce({}, {})", describe(x), name_of(op)));
  const Tensor result = collective.reduce(Kind::AllReduce, x, op, x.shape());
  return with_rule(call, result, x, is_extreme(op), [=](const Tensor& gradient, const Tensor& input) {
    return share_of(call, route, all_reduce(call, route, gradient, ReduceOp::Sum), input, op);
  });
}

Tensor reduce_scatter(const Call& call, Route route, const Tensor& x, ReduceOp op) {
  Collective collective(call, route, fmt::format("reduce_scatter({}, {})", describe(x), name_of(op)));
  if (x.rank() == 0 || x.shape()[0] % world_size() != 0) {
    call.refuse("the first axis of {} does not split evenly among {} ranks", describe(x), world_size());
  }
  const Shape part = with_extent(x.shape(), 0, x.shape()[0] / world_size());
  const Tensor result = collective.reduce(Kind::ReduceScatter, x, op, part);
  return with_rule(call, result, x, is_extreme(op), [=](const Tensor& gradient, const Tensor& input) {
    return share_of(call, route, all_gather(call, route, gradient), input, op);
  });
}

Tensor all_gather(const Call& call, Route route, const Tensor& x) {
  if (x.rank() == 0) return all_gather(call, route, reshaped(call, x, {1}));
  Collective collective(call, route, fmt::format("all_gather({})", describe(x)));
  const Shape whole = with_extent(x.shape(), 0, x.shape()[0] * world_size());
  check_shape(call, whole);
  const Tensor result = collective.transfer({Kind::AllGather}, x, whole);
  return with_rule(call, result, x, false, [=](const Tensor& gradient, const Tensor& /*input*/) {
    return reduce_scatter(call, route, gradient, ReduceOp::Sum);
  });
}

Tensor broadcast(const Call& call, Route route, const Tensor& x, int root) {
  Collective collective(call, route, fmt::format("broadcast({}, {})", describe(x), root));
  if (root < 0 || root >= world_size()) call.refuse("there is no rank {} among {}", root, world_size());
  const Tensor result = collective.transfer({.kind = Kind::Broadcast, .root = root}, x, x.shape());
  return with_rule(call, result, x, false, [=](const Tensor& gradient, const Tensor& /*input*/) {
    // A selection on every rank, so that all have the same tape for higher derivatives.
    const Tensor is_root = constant(call, World::get().rank() == root, DType::Bool, gradient.device());
    return where(is_root, all_reduce(call, route, gradient, ReduceOp::Sum), literal(0));
  });
}

}  // namespace ingot::distributed
