#include <cmath>
#include <map>

#include "codegen/passes/functions.hpp"
#include "codegen/passes/passes.hpp"
#include "codegen/passes/rewrite.hpp"
#include "ir/types.hpp"

namespace ingot::codegen {
namespace {

using ir::Op;

Expression magnitude(Expression x) { return ir::is_signed(x.dtype()) ? select(x < 0, -x, x) : x; }

Expression signed_division(Op op, Expression x, Expression y) {
  const DType bits = ir::size_of(x.dtype()) == 8 ? DType::U64 : DType::U32;
  const auto divide = [&](Op kind) {
    return magnitude(x).cast(bits).apply(kind, magnitude(y).cast(bits)).cast(x.dtype());
  };
  const Expression rest = divide(Op::Mod);
  const Expression is_negative = (x ^ y) < 0;
  const Expression was_rounded_up = is_negative & !rest.equals(0);
  if (op == Op::Mod) {
    const Expression truncated = select(x < 0, -rest, rest);
    return select(was_rounded_up, truncated + y, truncated);
  }
  const Expression quotient = divide(Op::FloorDiv);
  return select(is_negative, -quotient, quotient) - was_rounded_up.cast(x.dtype());
}

Expression integer_operation(Op op, Expression x, Expression y) {
  const DType dtype = x.dtype();
  if (ir::size_of(dtype) < 4) {
    const DType wide = ir::is_signed(dtype) ? DType::I32 : DType::U32;
    const Expression result = integer_operation(op, x.cast(wide), y.cast(wide));
    return ir::is_comparison(op) ? result : result.cast(dtype);
  }
  if (op == Op::Abs) return magnitude(x);
  if (ir::is_signed(dtype) && (op == Op::FloorDiv || op == Op::Mod)) return signed_division(op, x, y);
  return ir::info(op).arity == 1 ? x.apply(op) : x.apply(op, y);
}

Expression saturate(Expression x, DType to) {
  const double past_highest = std::ldexp(1, 8 * ir::size_of(to) - (ir::is_signed(to) ? 1 : 0));
  const double lowest = ir::is_signed(to) ? -past_highest : 0;
  const Expression within = select(x < past_highest, at_least(x, lowest), x.like(0)).cast(to);
  const Expression highest = x.with(x.builder->real(to, past_highest));
  return select(x.like(past_highest).apply(Op::Le, x), highest, within);
}

// Without AVX-512, lavapipe's own Trunc and Round of an F64 take all from 2^24 on for whole. Its Floor is right.
Expression whole_f64(Op op, Expression x) {
  const Expression below = abs(x).apply(Op::Floor);
  if (op == Op::Trunc) return times_sign(below, x);
  const Expression fraction = abs(x) - below, half = below * 0.5;
  const Expression goes_up = (fraction > 0.5) | (fraction.equals(0.5) & (half.apply(Op::Floor) < half));
  return times_sign(select(goes_up, below + 1.0, below), x);
}

/// In a chain of Min or Max, as a reduction is, only the last has to put the NaN in.
class Extremes {
 public:
  explicit Extremes(bool orders_zeros) : orders_zeros_(orders_zeros) {}

  Expression operator()(Op op, Expression x, Expression y) {
    const auto [a, a_is_nan] = parts_of(x);
    const auto [b, b_is_nan] = parts_of(y);
    Parts parts{a.apply(op, b), a_is_nan | b_is_nan};
    if (!orders_zeros_) {
      const Expression either = a.bits().apply(op == Op::Min ? Op::Or : Op::And, b.bits()).bitcast(a.dtype());
      parts.number = select(a.equals(b), either, parts.number);
    }
    const Expression result = select(parts.is_nan, functions::nan, parts.number);
    known_.emplace(result.value.id, parts);
    return result;
  }

 private:
  struct Parts {
    Expression number, is_nan;
  };

  Parts parts_of(Expression x) const {
    const auto found = known_.find(x.value.id);
    return found != known_.end() ? found->second : Parts{x, is_nan(x)};
  }

  bool orders_zeros_;
  std::map<std::int32_t, Parts> known_;  // by result
};

}  // namespace

kir::Kernel expand_edge_cases(const kir::Kernel& kernel, bool orders_zeros) {
  Extremes extreme(orders_zeros);
  return rewrite(kernel, [&](kir::Builder& b, const kir::Instruction& instruction, kir::Type result) -> kir::Value {
    const Op op = instruction.op;
    const Expression x{&b, instruction.operands.front()};
    const Expression y{&b, instruction.operands.back()};
    if (op == Op::Select || op == Op::Bitcast || x.dtype() == DType::Bool) return {};
    if (ir::is_integer(x.dtype())) return op == Op::Cast ? kir::Value{} : integer_operation(op, x, y).value;
    if (op == Op::Min || op == Op::Max) return extreme(op, x, y).value;
    if ((op == Op::Trunc || op == Op::Round) && x.dtype() == DType::F64) return whole_f64(op, x).value;
    if (op != Op::Cast || ir::is_float(result.dtype)) return {};
    return (result.dtype == DType::Bool ? x.apply(Op::Ne, 0) : saturate(x, result.dtype)).value;
  });
}

}  // namespace ingot::codegen
