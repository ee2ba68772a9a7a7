// Stored tensors of more than 2^32 elements. They take 13 GiB, so only `cuda` runs them.
#include <doctest/doctest.h>

#include "ingot/ingot.hpp"
#include "tests/support/device.hpp"

namespace ingot::test {
namespace {

using enum DType;
using Longs = std::vector<std::int64_t>;

// The period is prime, so a position that has lost a high bit gives another value.
constexpr std::int64_t period = 251, columns = 4 * period, rows = 4'300'001, size = rows * columns;
static_assert(size > std::int64_t{1} << 32);
constexpr std::int64_t total = size / period * (period * (period - 1) / 2);
constexpr std::array<std::int64_t, 6> places{0, INT32_MAX, 1LL << 31, UINT32_MAX, 1LL << 32, size - 1};

/// Calls `test` with each position modulo the period.
void with_large_tensor(const std::function<void(const Tensor&)>& test) {
  if (!device_is("cuda")) return say_skipped("this needs a GPU with 13 GiB of memory");
  fused_and_unfused(
      [&] { test(contiguous(reshape(broadcast_to(arange(period, {U8}), {size / period, period}), {-1}))); });
  default_device().trim_memory();
}

void check_places(const Tensor& x, const std::function<std::int64_t(std::int64_t)>& expected) {
  eval(x);
  for (const std::int64_t at : places) CHECK(slice(flatten(x), 0, {at, at + 1}).item<std::int64_t>() == expected(at));
}

bool is_all(const Tensor& x, const Tensor& expected) { return all(x == expected).item<bool>(); }

TEST_SUITE("traps: large tensors") {
  TEST_CASE("elementwise kernels over more than 2^32 elements") {
    with_large_tensor([](const Tensor& x) {
      check_places(x, [](std::int64_t at) { return at % period; });
      check_places(x * 3, [](std::int64_t at) { return at % period * 3 % 256; });
      check_places(flip(x, 0), [](std::int64_t at) { return (size - 1 - at) % period; });
      check_places(transpose(reshape(x, {rows, columns})), [](std::int64_t at) { return at / rows % period; });
    });
  }

  TEST_CASE("reductions over more than 2^32 elements") {
    with_large_tensor([](const Tensor& x) {
      const Tensor matrix = reshape(x, {rows, columns});
      const Tensor marked = contiguous(slice_update(x, 0, size - 5, full({1}, 255, {U8})));
      CHECK(argmax(marked).item<std::int64_t>() == size - 5);
      CHECK(argmax(max(reshape(marked, {rows, columns}), {1})).item<std::int64_t>() == rows - 1);
      CHECK(argmax(max(reshape(marked, {rows, columns}), {0})).item<std::int64_t>() == columns - 5);
      check_places(max(matrix, {1}, keepdims) - matrix, [](std::int64_t at) { return period - 1 - at % period; });
    });
  }

  // Unfused, the elements would first be stored in 64 bits.
  TEST_CASE("sums over more than 2^32 stored elements") {
    with_large_tensor([](const Tensor& x) {
      const ModeScope scope(Mode::Fused);
      const Tensor matrix = reshape(x, {rows, columns});
      CHECK(sum(x).item<std::int64_t>() == total);
      CHECK(is_all(sum(matrix, {1}), full({}, total / rows, {U64})));
      CHECK(is_all(sum(matrix, {0}), astype(arange(columns) % period * rows, U64)));
    });
  }

  TEST_CASE("gathers from and into more than 2^32 elements") {
    with_large_tensor([](const Tensor& x) {
      Longs expected;
      for (const std::int64_t at : places) expected.push_back(at % period);
      CHECK(take(x, tensor(places, {std::ssize(places)})).to_vector<std::int64_t>() == expected);
      CHECK(take(x, tensor({-size})).item<int>() == 0);
      check_fails(Error::Kind::Index, "out of range", [&] { take(x, tensor({size})).item<int>(); });
      const Tensor table = contiguous(
          astype(reshape(arange(7 * columns) % period + arange(7 * columns) / columns, {7, columns}) % 256, U8));
      check_places(take(table, astype(arange(rows) % 7, I32)),
                   [](std::int64_t at) { return (at % period + at / columns % 7) % 256; });
    });
  }
}

}  // namespace
}  // namespace ingot::test
