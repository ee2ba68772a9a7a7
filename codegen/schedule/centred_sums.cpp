#include "codegen/schedule/centred_sums.hpp"

#include <limits>

#include "codegen/kir/folds.hpp"
#include "ir/access.hpp"

namespace ingot::codegen {

using ir::Op;
using kir::Value;

Centring::Centring(KernelWriter& writer, const CentredSum& centred)
    : writer_(writer),
      b_(writer.builder()),
      difference_(writer.problem().graph()[centred.difference]),
      term_(writer.problem().graph()[writer.problem().graph()[centred.sum].operand_ids[0]]),
      squares_(term_.op == Op::Mul) {}

// A part may have no elements.
Value Centring::inverse(Value count) const {
  return b_.apply(Op::Div, {real(1), b_.apply(Op::Max, {b_.extract(count, 0), real(1)})});
}

// A mean is corrected by its remainder, so that of equal elements is exact, at less cost than a division in each lane.
// A peak is kept finite, since an infinite one less itself is NaN.
Value Centring::own_centre(const Part& part) const {
  if (squares_) {
    const Value share = inverse(part.count), mean = b_.mul(part.leader, share);
    const Value rest = b_.apply(Op::Fma, {b_.apply(Op::Neg, {b_.extract(part.count, 0)}), mean, part.leader});
    return b_.apply(Op::Fma, {rest, share, mean});
  }
  const double largest =
      difference_.dtype == DType::F32 ? std::numeric_limits<float>::max() : std::numeric_limits<double>::max();
  return b_.apply(Op::Min, {b_.apply(Op::Max, {part.leader, real(-largest)}), real(largest)});
}

Value Centring::term(Value distance) const {
  return squares_ ? b_.mul(distance, distance) : b_.apply(Op::Exp, {distance}, term_.approximate);
}

Centring::Part Centring::of_block(Evaluator& evaluator, std::span<const Position> block, int lanes,
                                  Value leader) const {
  const int kept_lanes = b_.type(leader).lanes, folded_lanes = lanes / kept_lanes;
  const auto add = [&](Value& total, const Position& at, Value value) {
    if (at.mask.any) value = b_.select(at.mask.any, value, real(0));
    total = total ? b_.add(total, value) : value;
  };
  Part part{leader, {}};
  for (const Position& at : block) add(part.count, at, real(folded_lanes));
  part.count = b_.splat(part.count, kept_lanes);
  const Value centre = own_centre(part);
  for (const Position& at : block)
    add(part.sum, at, b_.splat(term(b_.sub(evaluator.evaluate(difference_.operand_ids[0], at), centre)), lanes));
  if (folded_lanes > 1) part.sum = kir::fold_lanes(b_, Op::Add, part.sum);
  return part;
}

Centring::Part Centring::combine(const Part& a, const Part& b) const {
  const Value gap = b_.sub(own_centre(a), own_centre(b));
  if (!squares_) {
    const Value is_lower = b_.less(gap, real(0));
    const Value scale = term(b_.apply(Op::Neg, {b_.apply(Op::Abs, {gap})}));
    return {{}, b_.apply(Op::Fma, {b_.select(is_lower, a.sum, b.sum), scale, b_.select(is_lower, b.sum, a.sum)})};
  }
  // The update of Chan, Golub and LeVeque. An empty part's weight of zero comes in before the gap's square can
  // overflow.
  const Value in_a = b_.extract(a.count, 0), in_b = b_.extract(b.count, 0), count = b_.add(in_a, in_b);
  const Value weight = b_.mul(b_.mul(in_a, in_b), inverse(count));
  return {{}, b_.apply(Op::Fma, {b_.mul(gap, weight), gap, b_.add(a.sum, b.sum)}), b_.splat(count, b_.type(gap).lanes)};
}

Value Centring::result(Evaluator& evaluator, const Part& whole, const Position& row) const {
  ir::Indices& indices = writer_.indices();
  const fusion::Optimization& optimization = writer_.problem().optimization;
  const ir::Index first = optimization.domain->element(indices, row.index, indices.constant(0));
  const Value centre = evaluator.evaluate(
      difference_.operand_ids[1], {ir::operand_index(indices, optimization.graph, difference_, 1, first), row.mask});
  if (!squares_) return b_.mul(whole.sum, term(b_.sub(whole.leader, centre)));
  return b_.apply(Op::Fma, {whole.count, term(b_.sub(own_centre(whole), centre)), whole.sum});
}

}  // namespace ingot::codegen
