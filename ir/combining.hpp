#pragma once
#include "ir/op.hpp"

namespace ingot::ir {

/// The scalar operation by which the elements of a reduction meet, unless it gives a position.
constexpr Op combining_op(Op reduction) {
  switch (reduction) {
    case Op::Sum: return Op::Add;
    case Op::Prod: return Op::Mul;
    case Op::ReduceMin: return Op::Min;
    default: return Op::Max;
  }
}

}  // namespace ingot::ir
