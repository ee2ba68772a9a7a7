#include "ir/index.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <functional>

#include "tests/support/dice.hpp"

namespace ingot::test {
namespace {

using ir::Atom;
using ir::Index;
using ir::Indices;
using ir::Lanes;

/// The values of three variables, which are the first three atoms.
using Point = std::array<std::int64_t, 3>;

std::int64_t value_at(const Indices& indices, Index index, const Point& point) {
  const ir::Sum& sum = indices.sum(index);
  std::int64_t total = sum.constant;
  for (const ir::Term& term : sum.terms) {
    const Atom& atom = indices.atom(term);
    std::int64_t value = atom.kind == Atom::Kind::Variable ? point[static_cast<std::size_t>(term.atom)]
                                                           : value_at(indices, atom.of, point);
    if (atom.kind == Atom::Kind::Clamp) value = std::clamp<std::int64_t>(value, 0, atom.extent - 1);
    if (atom.kind == Atom::Kind::Digit)
      value = atom.modulus == 0 ? value / atom.divisor : value / atom.divisor % atom.modulus;
    total += value * term.coefficient;
  }
  return total;
}

/// Builds expressions at random, and checks each step against plain arithmetic at every point.
class Trial {
 public:
  explicit Trial(std::uint64_t seed) : dice_(seed) {
    Point extents{};
    for (std::int64_t& extent : extents) extent = dice_.pick({2, 3, 4, 6, 8});
    built_ = {indices_.variable(extents[0]), indices_.variable(extents[1]),
              indices_.variable(extents[2], Lanes::Consecutive)};
    for (std::int64_t i = 0; i < extents[0] * extents[1] * extents[2]; ++i) {
      points_.push_back({i / extents[2] / extents[1], i / extents[2] % extents[1], i % extents[2]});
    }
  }

  /// Whether the new expression is right.
  bool step() {
    const Index a = dice_.one_in(2) ? built_.back() : dice_.pick(built_);
    const Index b = dice_.pick(built_);
    const std::int64_t n = dice_.pick({1, 2, 2, 3, 4, 4, 5, 6, 8, 12, 24});
    const Index natural = indices_.add(a, std::max<std::int64_t>(-indices_.lowest(a), 0));
    switch (dice_.below(10)) {
      case 0: return is(indices_.add(a, n - 4), [&](const Point& p) { return at(a, p) + n - 4; });
      case 1: return is(indices_.multiply_add(a, n, b), [&](const Point& p) { return at(a, p) * n + at(b, p); });
      case 2: return is(indices_.multiply_add(a, -n, b), [&](const Point& p) { return at(b, p) - at(a, p) * n; });
      case 3: return is(indices_.divide(natural, n), [&](const Point& p) { return at(natural, p) / n; });
      case 4: return is(indices_.modulo(natural, n), [&](const Point& p) { return at(natural, p) % n; });
      case 5:
        return is(indices_.multiply_add(indices_.divide(natural, n), n, indices_.modulo(natural, n)),
                  [&](const Point& p) { return at(natural, p); });
      case 6: return confines(a, n);
      case 7: return compares(a, n);
      case 8: {
        const std::int64_t modulus = dice_.pick({1, 2, 3, 4, 6});
        return is(indices_.divide_and_wrap(natural, n, modulus),
                  [&](const Point& p) { return at(natural, p) / n % modulus; });
      }
      default: return substitutes(a, natural);
    }
  }

 private:
  using Formula = std::function<std::int64_t(const Point&)>;

  std::int64_t at(Index index, const Point& point) const { return value_at(indices_, index, point); }
  bool everywhere(const std::function<bool(const Point&)>& holds) const { return std::ranges::all_of(points_, holds); }

  bool is(Index index, const Formula& formula) {
    built_.push_back(index);
    return everywhere([&](const Point& p) {
      const std::int64_t value = at(index, p);
      return value == formula(p) && value >= indices_.lowest(index) && value <= indices_.highest(index) &&
             has_its_lanes(index, p);
    });
  }

  bool has_its_lanes(Index index, const Point& point) const {
    const std::int64_t change = at(index, point) - at(index, {point[0], point[1], 0});
    const Lanes lanes = indices_.lanes(index);
    return lanes == Lanes::Arbitrary || change == (lanes == Lanes::Consecutive ? point[2] : 0);
  }

  bool confines(Index a, std::int64_t extent) {
    const Index confined = indices_.confine(a, extent);
    const auto inside = [&](std::int64_t value) { return value >= 0 && value < extent; };
    return everywhere([&](const Point& p) { return inside(at(confined, p)); }) &&
           is(confined, [&](const Point& p) { return at(inside(at(a, p)) ? a : confined, p); });
  }

  bool compares(Index a, std::int64_t bound) {
    const ir::Below below = indices_.below(a, bound);
    return everywhere([&](const Point& p) { return (at(below.index, p) < below.bound) == (at(a, p) < bound); });
  }

  /// A clamp that is built again may choose another value out of range, so expressions with one are left out.
  bool substitutes(Index a, Index natural) {
    if (has_clamp(a)) return true;
    const Index replacement = indices_.modulo(natural, indices_.highest(built_[0]) + 1);
    return is(indices_.substitute(a, built_[0], replacement),
              [&](const Point& p) { return at(a, {at(replacement, p), p[1], p[2]}); });
  }

  bool has_clamp(Index a) const {
    return std::ranges::any_of(indices_.sum(a).terms, [&](const ir::Term& term) {
      const Atom& atom = indices_.atom(term);
      return atom.kind == Atom::Kind::Clamp || (atom.kind == Atom::Kind::Digit && has_clamp(atom.of));
    });
  }

  Dice dice_;
  Indices indices_;
  std::vector<Index> built_;
  std::vector<Point> points_;
};

TEST_SUITE("ir") {
  TEST_CASE("simplified indices agree with plain arithmetic") {
    for (std::uint64_t seed = 0; seed < 1000; ++seed) {
      Trial trial(seed);
      for (int step = 0; step < 10; ++step) REQUIRE_MESSAGE(trial.step(), "seed " << seed << ", step " << step);
    }
  }

  TEST_CASE("splitting a position that was joined needs no division") {
    Indices indices;
    const Index row = indices.variable(5);
    const Index column = indices.variable(12);
    const Index position = indices.multiply_add(row, 12, column);
    CHECK((indices.divide(position, 12) == row));
    CHECK((indices.modulo(position, 12) == column));
  }

  TEST_CASE("joining the digits of a position gives the position") {
    Indices indices;
    const Index position = indices.variable(60);
    const Index middle = indices.modulo(indices.divide(position, 4), 3);
    const Index high = indices.multiply_add(indices.divide(position, 12), 3, middle);
    CHECK((indices.multiply_add(high, 4, indices.modulo(position, 4)) == position));
  }

  TEST_CASE("a vector stays consecutive within a row that it divides") {
    Indices indices;
    const Index position = indices.multiply_add(indices.variable(100), 4, indices.variable(4, Lanes::Consecutive));
    CHECK(indices.lanes(indices.modulo(position, 20)) == Lanes::Consecutive);
    CHECK(indices.lanes(indices.divide(position, 20)) == Lanes::Uniform);
    CHECK(indices.lanes(indices.modulo(position, 10)) == Lanes::Arbitrary);
  }
}

}  // namespace
}  // namespace ingot::test
