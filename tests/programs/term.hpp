// Expressions over a program's variables that know their own text.
#pragma once

#include <functional>
#include <string>

#include "tests/support/values.hpp"

// A function of tensors with its own text, in which `x` and `y` stand for the operands.
#define UNARY(...)                                            \
  Unary {                                                     \
    #__VA_ARGS__, [](const Tensor& x) { return __VA_ARGS__; } \
  }
#define BINARY(...)                                                            \
  Binary {                                                                     \
    #__VA_ARGS__, [](const Tensor& x, const Tensor& y) { return __VA_ARGS__; } \
  }

namespace ingot::test {

/// How far a value depends on where and how it is computed. With neither, it has the same bits everywhere.
struct Agreement {
  bool needs_one_device = false;  ///< after a transcendental
  bool is_rough = false;          ///< after a float sum that rounds. It is only read, so that its error cannot grow

  Agreement operator|(Agreement other) const {
    return {needs_one_device || other.needs_one_device, is_rough || other.is_rough};
  }
};
inline constexpr Agreement on_one_device{.needs_one_device = true}, roughly{.is_rough = true};

/// An expression, with its value on the host, which tells the next operation what shape and type it has.
struct Term {
  std::string text;
  std::function<Tensor(const Tensors& variables)> evaluate;
  Tensor value;
  Agreement agreement = {};
};

struct Unary {
  std::string text;
  std::function<Tensor(const Tensor&)> function;
};
struct Binary {
  std::string text;
  std::function<Tensor(const Tensor&, const Tensor&)> function;
};

Term applied(const Unary& operation, const Term& x, Agreement agreement = {});
Term applied(const Binary& operation, const Term& x, const Term& y, Agreement agreement = {});

std::string braced(const Dims& dims);

Term input(DType dtype, const Shape& shape, Values values, std::uint64_t seed);
/// Values that a kernel computes from their positions, with nothing to load.
Term generated(const Shape& shape, bool is_ramp, std::uint64_t seed);

Term cast(const Term& x, DType dtype);
Term reshaped(const Term& x, const Shape& shape);
/// Whole numbers below 16 from the low digits of a value. Clipping instead would hide most wrong values.
Term digits(const Term& of);

/// Stands for `x` in a function that is to be differentiated there.
Term leaf_for(const Term& x);
/// The gradient at `x` of a term of its leaf, whose own gradient is `seed`. Its value is left to the caller.
Term gradient(const Term& function, const Term& x, const Term& seed, bool is_recomputed);

}  // namespace ingot::test
