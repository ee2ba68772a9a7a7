// What updates, scans and sorts fuse with, and what they store where.
#include <doctest/doctest.h>

#include "ingot/ingot.hpp"
#include "tests/support/capabilities.hpp"
#include "tests/support/sample.hpp"
#include "tests/support/values.hpp"

namespace ingot::test {
namespace {

using Ints = std::vector<int>;

Tensor stored_zeros(const Shape& shape) { return contiguous(zeros(shape, {.dtype = DType::I32})); }

TEST_SUITE("kernels: storage") {
  TEST_CASE("a large transposition is not stored for the sake of one of its lines") {
    const Tensor x = stored({520, 520}), y = stored({521, 520});
    for (const int axis : {0, 1}) {
      const Tensor line = slice(transpose(x), axis, {0, 1});
      const std::string plan = explain({axis == 0 ? concat({y, line}, 0) + 1 : softmax(x + line)});
      CHECK_MESSAGE(plan.find("tiles of a transposed") == std::string::npos, plan);
    }
  }

  TEST_CASE("an update of what nobody else holds is one launch, in place") {
    Tensor x = stored({4, 64, 8});
    const Tensor row = stored({4, 1, 8});
    const Tensor indices = tensor({3, 5});
    const auto check_in_place = [&](const std::function<Tensor()>& update) {
      const Counter counter;
      x = update();
      eval(x);
      CHECK(counter.launches() == 1);
      CHECK(counter.allocations() == 0);
    };
    check_in_place([&] { return slice_update(x, 1, 7, row * 2); });
    check_in_place([&] { return slice_assign(x, {{1, 3}, {2, 9}}, 0); });
    check_in_place([&] { return index_add(x, indices, row, 1); });
  }

  TEST_CASE("an update leaves a value that is held as it was") {
    const Tensor x = tensor({1, 2, 3});
    const Counter counter;
    CHECK(slice_assign(x, 0, {1, 2}, 9).to_vector<int>() == Ints{1, 9, 3});
    CHECK(counter.launches() == 2);
    CHECK(x.to_vector<int>() == Ints{1, 2, 3});
  }

  TEST_CASE("an update may read the value that it replaces") {
    fused_and_unfused([] {
      Tensor x = contiguous(arange(3000));
      x = slice_assign(x, 0, {1}, slice(x, 0, {0, -1}));
      CHECK(all(x == maximum(arange(3000) - 1, 0)).item<bool>());
      Tensor y = tensor({1, 2, 0});
      y = scatter(y, y, y * 10, 0);
      CHECK(y.to_vector<int>() == Ints{0, 10, 20});
    });
  }

  TEST_CASE("a value is read before a later update overwrites it") {
    Tensor x = tensor({1, 2, 3});
    const Tensor before = flip(x, 0) * 2;
    x = slice_assign(x, 0, {0, 1}, 7);
    eval({x, before});
    CHECK(before.to_vector<int>() == Ints{6, 4, 2});
    CHECK(x.to_vector<int>() == Ints{7, 2, 3});
  }

  TEST_CASE("a new offset needs no plan and no kernel") {
    Tensor cache = stored_zeros({2, 8});
    const auto write = [&](int step) {
      cache = slice_update(cache, 1, step, full({2, 1}, step));
      cache = slice_assign(cache, {{1}, {step, step + 1}}, -step);
      eval(cache);
    };
    for (int step = 0; step < 2; ++step) write(step);
    const Counter counter;
    for (int step = 2; step < 8; ++step) write(step);
    CHECK(counter.plans() == 0);
    CHECK(counter.compiles() == 0);
    CHECK(cache.to_vector<int>() == Ints{0, 1, 2, 3, 4, 5, 6, 7, 0, -1, -2, -3, -4, -5, -6, -7});
  }

  TEST_CASE("a scan takes in what comes before and after it, in place") {
    Tensor x = stored({64, 64}, DType::BF16);
    const Counter counter;
    x = exp(cumsum(x * 2, -1)) + x;
    eval(x);
    CHECK(counter.launches() == 1);
    CHECK(counter.allocations() == 0);
  }

  TEST_CASE("on a GPU, the scans and reductions of short rows are one launch") {
    const ir::Target* gpu = gpu_target();
    if (gpu == nullptr || gpu->subgroup_size < 8) return say_skipped("this needs a GPU with subgroups");
    const Tensor x = stored({64, 300}), y = stored({64, 300});
    const auto check_one_launch = [](const std::function<Tensor()>& formula) {
      const Counter counter;
      eval(formula());
      CHECK(counter.launches() == 1);
      CHECK(counter.allocations() == 1);
    };
    check_one_launch([&] { return sum(exp(-cumsum(x, 1)) * y, {1}); });
    check_one_launch([&] { return cumsum(softmax(x), 1); });
    check_one_launch([&] { return cummax(cumsum(x, 1), 1) - y; });
    check_one_launch([&] { return flip(cumsum(flip(x * y, 1), 1), 1) / y; });
  }

  TEST_CASE("a sort gives values and indices in one launch") {
    const Tensor x = stored({8, 500});
    const Counter counter;
    eval({sort(x), argsort(x)});
    CHECK(counter.launches() == 1);
  }

  TEST_CASE("sorts and scans of many lengths share a few kernels") {
    const Counter counter;
    for (std::int64_t length = 100; length < 1000; length += 41) {
      const Tensor x = stored({3, length});
      eval({argsort(x), cumsum(x, 1)});
    }
    CHECK(counter.compiles() <= 10);
  }
}

}  // namespace
}  // namespace ingot::test
