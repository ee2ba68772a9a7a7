// What the table of operations leaves out of rearranging and searching: refusals, and empty and extreme inputs.
#include <algorithm>
#include <limits>

#include "tests/tensor/refusals.hpp"

namespace ingot::test {
namespace {

using enum DType;
using Integers = std::vector<std::int64_t>;
constexpr std::int64_t huge = std::numeric_limits<std::int64_t>::max();

Integers integers(const Tensor& x) { return x.to_vector<std::int64_t>(); }

TEST_SUITE("manipulation") {
  TEST_CASE("bad axes and sizes are refused") {
    const Tensor x = zeros({2, 3});
    CHECK_REFUSED("flatten: axis 1 of f32[2, 3] comes after axis 0", flatten(x, 1, 0));
    CHECK_REFUSED("moveaxis: the axes [0, 1] and their places [1] differ in number", moveaxis(x, {0, 1}, 1));
    CHECK_REFUSED("moveaxis: axis 2 is out of range for f32[2, 3]", moveaxis(x, 0, 2));
    CHECK_REFUSED("squeeze: axis 0 of f32[2, 3] does not have extent 1", squeeze(x, {0, 1}));
    CHECK_REFUSED("unstack: axis 0 of f32[33554432] would give more than 2^24 tensors", unstack(zeros({1 << 25})));
    CHECK_REFUSED("split_with_sizes: the size -1 is negative", split_with_sizes(x, {-1, 3}));
    CHECK_REFUSED("split_with_sizes: the sizes add up to more than axis 0 of f32[2, 3]",
                  split_with_sizes(x, {1, huge}));
    CHECK_REFUSED("split_with_sizes: the sizes add up to 1, less than axis 0 of f32[2, 3]", split_with_sizes(x, {1}));
    CHECK_REFUSED("broadcast_arrays: f32[2] does not broadcast with [2, 3], the shape of those before it",
                  broadcast_arrays({x, zeros({2})}));
    CHECK_REFUSED("meshgrid: f32[2, 3] does not have one axis", meshgrid({x}));
    CHECK_REFUSED("roll: the shifts [1, 2] and the axes [0] differ in number", roll(x, {1, 2}, 0));
    CHECK_REFUSED("pad: axis 0 of f32[2, 3] is too short for the width 2", pad(x, {2, 0}, {0, 0}, PadMode::Reflect));
    CHECK_REFUSED("pad: axis 0 of f32[0] is too short for the width 1", pad(zeros({0}), 0, 1, PadMode::Edge));
    CHECK_REFUSED("tril: f32[3] has fewer than two axes", tril(zeros({3})));
    CHECK_REFUSED("masked_fill: bool[2, 2, 3] does not broadcast to f32[2, 3]", masked_fill(x, stack({x, x}) > 0, 1));
    CHECK_REFUSED("masked_fill: the condition must be bool, not f32[2, 3]", masked_fill(x, x, 1));
    CHECK_REFUSED("unfold: a window of 4 does not fit axis 1 of f32[2, 3]", unfold(x, 1, 4, 1));
    CHECK_REFUSED("unfold: the step 0 is not positive", unfold(x, 1, 2, 0));
    CHECK_REFUSED("diff: the order -1 is negative", diff(x, 0, -1));
    CHECK_REFUSED("cumulative_sum: f32[2, 3] has several axes, so name one", cumulative_sum(x));
    CHECK_REFUSED("nonzero: f32[] has no axes", nonzero(1.0));
    CHECK_REFUSED("searchsorted: the shapes may differ only along the last axis: f32[2, 3] and 1", searchsorted(x, 1));
  }

  TEST_CASE("a tensor of the highest rank is repeated too") {
    const Tensor x = reshape(arange(4), {2, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 2});
    CHECK(repeat(x, 2, 0).to_vector<std::int64_t>() == std::vector<std::int64_t>{0, 1, 0, 1, 2, 3, 2, 3});
    CHECK(repeat(x, 2, -1).to_vector<std::int64_t>() == std::vector<std::int64_t>{0, 0, 1, 1, 2, 2, 3, 3});
  }

  TEST_CASE("bad counts of repeats are refused") {
    const Tensor x = zeros({2, 3});
    CHECK_REFUSED("tile: the count -1 is negative", tile(x, -1));
    CHECK_REFUSED("repeat: the counts must be integers, not 1.5", repeat(x, 1.5));
    CHECK_REFUSED("repeat: the count -2 is negative", repeat(x, tensor({1, -2}), 0));
    CHECK_REFUSED("repeat: the counts add up to more than 2^56", repeat(x, tensor({huge, huge}), 0));
    CHECK_REFUSED("repeat: the counts i64[2] are not one for each place along axis 1 of f32[2, 3]",
                  repeat(x, tensor({1, 2}), 1));
    check_fails(Error::Kind::Argument, "too large", [&] { tile(x, huge); });
  }

  TEST_CASE("nonzero finds elements that are dense, sparse, or only at the ends") {
    constexpr std::int64_t length = 70'003;
    for (const std::int64_t period : {1, 2, 31, 32, 1000, 70'002}) {
      Integers expected;
      for (std::int64_t place = 0; place < length; place += period) expected.push_back(length - 1 - place);
      std::ranges::reverse(expected);
      CHECK(integers(nonzero((length - 1 - arange(length)) % period == 0)[0]) == expected);
    }
  }

  TEST_CASE("empty tensors are rearranged and searched") {
    const Tensor none = zeros({0, 3});
    CHECK(roll(none, 1, 0).shape() == Shape{0, 3});
    CHECK(tile(none, {2, 2}).shape() == Shape{0, 6});
    CHECK(repeat(ones({2, 3}), 0, 1).shape() == Shape{2, 0});
    CHECK(repeat(ones({2}), tensor({0, 0})).shape() == Shape{0});
    CHECK(triu(none).shape() == Shape{0, 3});
    CHECK(diff(ones({2}), 0, 1'000'000'000).shape() == Shape{0});
    CHECK(unstack(none).empty());
    CHECK(nonzero(none)[1].shape() == Shape{0});
    CHECK(nonzero(zeros({2, 2}))[0].shape() == Shape{0});
    CHECK(unique_all(none).inverse_indices.shape() == Shape{0, 3});
    CHECK(integers(searchsorted(zeros({0}), ones({2}))) == Integers{0, 0});
    CHECK(integers(cumulative_prod(none, 0, true)) == Integers{1, 1, 1});
  }

  TEST_CASE("extreme shifts, diagonals and steps do not overflow") {
    const Tensor x = tensor({{1, 2}, {3, 4}});
    CHECK(integers(roll(x, -huge - 1)) == Integers{1, 2, 3, 4});
    CHECK(integers(roll(x, huge)) == Integers{2, 3, 4, 1});
    CHECK(integers(tril(x, huge)) == Integers{1, 2, 3, 4});
    CHECK(integers(triu(x, huge)) == Integers{0, 0, 0, 0});
    CHECK(integers(unfold(x, 0, 1, huge)) == Integers{1, 2});
  }

  TEST_CASE("many 64-bit integers keep their order and their counts, however far apart they lie") {
    constexpr std::int64_t each = 1 << 15;
    for (const std::int64_t low : {std::int64_t{-3}, INT64_MIN}) {
      for (const std::int64_t span : {(1LL << 16) - 1, 1LL << 16, 1LL << 32}) {
        const auto [values, counts] = unique_counts(tile(tensor({low + span, low, low + span}), {each}));
        CHECK(integers(values) == Integers{low, low + span});
        CHECK(integers(counts) == Integers{each, 2 * each});
      }
    }
  }

  TEST_CASE("a single element, or a number, can be sought") {
    CHECK(integers(unique_counts(7).counts) == Integers{1});
    CHECK(searchsorted(tensor({1, 2, 2, 3}), 2).item<int>() == 1);
    CHECK(searchsorted(tensor({1, 2, 2, 3}), 2, Side::Right).item<int>() == 3);
    CHECK(searchsorted(tensor({1, 2, 2, 3}), 1.5, Side::Right).item<int>() == 1);
  }
}

}  // namespace
}  // namespace ingot::test
