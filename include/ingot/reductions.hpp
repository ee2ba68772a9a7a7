// Reductions. With no axes argument they reduce all axes; with an empty list, none.
// The forms without axes are templates so that braces, as in `sum(x, {0})` and `sum(x, {})`, mean axes.
#pragma once
#include "ingot/operand.hpp"

namespace ingot {

struct Reduce {
  bool keepdims = false;  ///< reduced axes stay, with extent 1
};
inline constexpr Reduce keepdims{true};

namespace detail {
Dims all_axes(const char* operation, const Operand& x);
}

/// Sums and products of Bool and signed integers are I64; of unsigned ones, U64. Half types accumulate in F32.
Tensor sum(Operand x, Dims axes, Reduce reduce = {});
template <class = void>
Tensor sum(Operand x, Reduce reduce = {}) {
  return sum(x, detail::all_axes("sum", x), reduce);
}

Tensor prod(Operand x, Dims axes, Reduce reduce = {});
template <class = void>
Tensor prod(Operand x, Reduce reduce = {}) {
  return prod(x, detail::all_axes("prod", x), reduce);
}

/// F32 for integers.
Tensor mean(Operand x, Dims axes, Reduce reduce = {});
template <class = void>
Tensor mean(Operand x, Reduce reduce = {}) {
  return mean(x, detail::all_axes("mean", x), reduce);
}

/// NaN if any element is. Throws if there are no elements to choose from.
Tensor max(Operand x, Dims axes, Reduce reduce = {});
template <class = void>
Tensor max(Operand x, Reduce reduce = {}) {
  return max(x, detail::all_axes("max", x), reduce);
}

Tensor min(Operand x, Dims axes, Reduce reduce = {});
template <class = void>
Tensor min(Operand x, Reduce reduce = {}) {
  return min(x, detail::all_axes("min", x), reduce);
}

/// `max(x, 0)` could mean two things: write `maximum(x, 0)` or `max(x, {0})`.
template <Arithmetic T>
Tensor max(Operand, T) = delete;
template <Arithmetic T>
Tensor min(Operand, T) = delete;

/// The squared distances from the mean, divided by their count less `correction`.
Tensor var(Operand x, Dims axes, Reduce reduce = {}, double correction = 0);
template <class = void>
Tensor var(Operand x, Reduce reduce = {}, double correction = 0) {
  return ingot::var(x, detail::all_axes("var", x), reduce, correction);
}

/// The root of `var`. Call it as `ingot::std`: the bare name is the namespace.
Tensor std(Operand x, Dims axes, Reduce reduce = {}, double correction = 0);
template <class = void>
Tensor std(Operand x, Reduce reduce = {}, double correction = 0) {
  return ingot::std(x, detail::all_axes("std", x), reduce, correction);
}

Tensor all(Operand x, Dims axes, Reduce reduce = {});
template <class = void>
Tensor all(Operand x, Reduce reduce = {}) {
  return all(x, detail::all_axes("all", x), reduce);
}

Tensor any(Operand x, Dims axes, Reduce reduce = {});
template <class = void>
Tensor any(Operand x, Reduce reduce = {}) {
  return any(x, detail::all_axes("any", x), reduce);
}

Tensor logsumexp(Operand x, Dims axes, Reduce reduce = {});
template <class = void>
Tensor logsumexp(Operand x, Reduce reduce = {}) {
  return logsumexp(x, detail::all_axes("logsumexp", x), reduce);
}

/// I64: the first of equals, or the first NaN. With no axis, a row-major position in the whole tensor.
Tensor argmax(Operand x, int axis, Reduce reduce = {});
Tensor argmax(Operand x, Reduce reduce = {});
Tensor argmin(Operand x, int axis, Reduce reduce = {});
Tensor argmin(Operand x, Reduce reduce = {});
/// `{}` would mean axis 0 here, where elsewhere it means none.
Tensor argmax(Operand, detail::EmptyBraces, Reduce = {}) = delete;
Tensor argmin(Operand, detail::EmptyBraces, Reduce = {}) = delete;

}  // namespace ingot
