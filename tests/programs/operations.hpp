// Random operations on a program's variables.
#pragma once

#include "tests/programs/term.hpp"
#include "tests/support/dice.hpp"

namespace ingot::test {

/// How a rerun differs from the program of the same seed. It keeps the operations as far as they still fit.
struct Variation {
  std::int64_t growth = 0;    ///< of every extent above 1
  std::uint64_t numbers = 0;  ///< changes the data, the numbers and where slices start
};

/// What a term is made from.
struct Source {
  Dice dice;
  std::int64_t most_elements;
  Variation variation;
  std::vector<Term> variables = {};  ///< those that are alive
  Tensors values = {};               ///< of all variables, on the host

  /// Mostly short, but now and then a good part of what `room` allows.
  std::int64_t any_extent(std::int64_t room);
  std::uint64_t any_seed() { return (dice.bits() >> 8 * variation.numbers) % 1'000'000; }
};

/// Fresh data of a random shape and type.
Term random_input(Source& source);

/// A random operation on `x`. Any other operand is a variable where one fits, and else fresh data.
Term random_operation(const Term& x, Source& source);

}  // namespace ingot::test
