#include <cmath>

#include "tests/distributed/ranks.hpp"

namespace ingot::test {
namespace {

using enum DType;
using Numbers = std::vector<double>;

Numbers values(const Tensor& x) { return x.to_vector<double>(); }

Numbers formula(int count, const std::function<double(int)>& element) {
  Numbers numbers;
  for (int i = 0; i < count; ++i) numbers.push_back(element(i));
  return numbers;
}

/// 1 + 2 + ... + n
double triangle(int n) { return n * (n + 1) / 2; }

TEST_SUITE("distributed") {
  TEST_CASE("collectives give every type its formula's values") {
    with_ranks(1, [](const Communicator& world) {
      const int n = world.size(), rank = world.rank();
      for (const DType dtype : {I8, I16, I32, I64, U8, U16, U32, U64, F16, BF16, F32, F64}) {
        CAPTURE(static_cast<int>(dtype));
        const Tensor x = astype(reshape(arange(2 * n), {n, 2}) * (rank + 1), dtype);
        const Tensor total = world.all_reduce(x), highest = world.all_reduce(x, ReduceOp::Max);
        const Tensor part = world.reduce_scatter(x), all = world.all_gather(x), last = world.broadcast(x, n - 1);
        for (const Tensor& result : {total, highest, part, all, last}) CHECK(result.dtype() == dtype);
        CHECK(part.shape() == Shape{1, 2});
        CHECK(all.shape() == Shape{n * n, 2});
        CHECK(values(total) == formula(2 * n, [&](int i) { return i * triangle(n); }));
        CHECK(values(highest) == formula(2 * n, [&](int i) { return i * n; }));
        CHECK(values(part) == formula(2, [&](int i) { return (2 * rank + i) * triangle(n); }));
        CHECK(values(all) == formula(2 * n * n, [&](int i) { return i % (2 * n) * (i / (2 * n) + 1); }));
        CHECK(values(last) == values(highest));
        CHECK(values(x) == formula(2 * n, [&](int i) { return i * (rank + 1); }));
      }
    });
  }

  TEST_CASE("collectives take numbers, views, empty tensors and large ones") {
    with_ranks(1, [](const Communicator& world) {
      const int n = world.size(), rank = world.rank();
      CHECK(world.all_reduce(rank + 1.0, ReduceOp::Mean).item<double>() == triangle(n) / n);
      CHECK(values(world.all_gather(rank)) == formula(n, [](int i) { return i; }));
      CHECK(world.all_reduce(rank == 0, ReduceOp::Min).item<bool>() == (n == 1));
      CHECK(world.all_reduce(rank == 0, ReduceOp::Max).item<bool>());
      CHECK(values(world.broadcast(transpose(reshape(arange(4) + rank, {2, 2})))) == Numbers{0, 2, 1, 3});
      CHECK(world.all_gather(zeros({3, 0})).shape() == Shape{3 * n, 0});
      CHECK(world.reduce_scatter(zeros({0})).size() == 0);
      const Tensor long_line = arange(300'001);
      CHECK(all(world.all_reduce(long_line) == long_line * n).item<bool>());
    });
  }

  TEST_CASE("reductions keep the promises of those on one device") {
    with_ranks(2, [](const Communicator& world) {
      const bool is_last = world.rank() == world.size() - 1;
      const Tensor x = is_last ? tensor({NAN, -0.0F, -INFINITY, -1.0F}) : tensor({1.0F, 0.0F, 2.0F, -3.0F});
      for (const DType dtype : {BF16, F32, F64}) {
        const Numbers lowest = values(world.all_reduce(astype(x, dtype), ReduceOp::Min));
        const Numbers highest = values(world.all_reduce(astype(x, dtype), ReduceOp::Max));
        CHECK((std::isnan(lowest[0]) && std::signbit(lowest[1]) && lowest[2] == -INFINITY && lowest[3] == -3));
        CHECK((std::isnan(highest[0]) && !std::signbit(highest[1]) && highest[2] == 2 && highest[3] == -1));
      }
      CHECK(world.all_reduce(full({}, 60000, {F16}), ReduceOp::Mean).item<int>() == 60000);
      CHECK(max(world.all_reduce(full({256}, 200, {U8}))).item<int>() == 200 * world.size() % 256);
      const Tensor wide = full({64}, is_last ? UINT64_MAX : 1, {U64});
      CHECK(min(world.all_reduce(wide, ReduceOp::Max)).item<std::uint64_t>() == UINT64_MAX);
    });
  }

  TEST_CASE("a collective's gradient is that of all ranks' results together") {
    with_ranks(1, [](const Communicator& world) {
      const int n = world.size(), rank = world.rank();
      const Tensor x = require_grad(full({n}, std::min(rank, 1), {F32}));
      const auto slope = [&](const Tensor& y) { return values(backward(sum(y * (rank + 1)))[x]); };
      const auto each = [&](double value) { return Numbers(n, value); };
      CHECK(slope(world.all_reduce(x)) == each(triangle(n)));
      CHECK(slope(world.all_reduce(x, ReduceOp::Mean)) == each(triangle(n) / n));
      CHECK(slope(world.all_reduce(x, ReduceOp::Min)) == each(rank == 0 ? triangle(n) : 0));
      const double share_of_tie = n == 1 ? 1 : rank == 0 ? 0 : triangle(n) / (n - 1);
      CHECK(slope(world.all_reduce(x, ReduceOp::Max))[0] == doctest::Approx(share_of_tie));
      CHECK(slope(world.all_gather(x)) == each(triangle(n)));
      CHECK(slope(world.reduce_scatter(x)) == formula(n, [](int i) { return i + 1; }));
      CHECK(slope(world.broadcast(x, n - 1)) == each(rank == n - 1 ? triangle(n) : 0));
    });
  }

  TEST_CASE("wrong arguments of collectives are refused") {
    with_ranks(1, [](const Communicator& world) {
      const auto refused = [](std::string_view text, const auto& call) {
        check_fails(Error::Kind::Argument, text, call);
      };
      refused("there is no rank -1", [&] { world.broadcast(1, -1); });
      refused("there is no rank", [&] { world.broadcast(1, world.size()); });
      refused("does not split evenly", [&] { world.reduce_scatter(1); });
      refused("a mean needs floats, not i64[2]", [&] { world.all_reduce(arange(2), ReduceOp::Mean); });
      refused("a sum needs numbers", [&] { world.all_reduce(true); });
      refused("is only for storage", [&] { world.all_reduce(astype(ones({2}), DType::F8E4M3)); });
      refused("is only for storage", [&] { world.require_grad(astype(ones({2}), DType::F8E5M2)); });
      refused("holds nothing", [&] { world.all_gather(Tensor()); });
      refused("only floats have gradients", [&] { world.require_grad(arange(2)); });
      refused("a bucket cannot have 0 bytes", [] { Communicator({.bucket_bytes = 0}); });
      refused("is no timeout", [] { Communicator({.timeout_seconds = NAN}); });
      if (world.size() > 1) refused("does not split evenly", [&] { world.reduce_scatter(zeros({world.size() + 1})); });
      if (!device_is("host")) refused("is on host, but the communicator", [&] { world.all_reduce(to(1, "host")); });
      if (!device_is("cuda")) {
        const Tensor huge = broadcast_to(zeros({}), {std::int64_t{1} << 31});
        check_fails(Error::Kind::Unsupported, "elements at once", [&] { world.all_reduce(huge); });
      }
      const Tensor one = ones({});
      {
        const Recording recording;
        check_fails(Error::Kind::Unsupported, "a recorded program cannot", [&] { world.all_reduce(one); });
      }
      CHECK(world.all_reduce(one).item<int>() == world.size());
    });
  }

  TEST_CASE("ranks that disagree all get an error, and stay in step") {
    with_ranks(2, [](const Communicator& world) {
      const bool is_odd = world.rank() == 1;
      const auto differ = [&](const std::string& first, const std::string& second, const auto& call) {
        check_fails(Error::Kind::Argument, "rank 0 is at " + first + " over MPI, but rank 1 is at " + second, call);
        CHECK(world.all_reduce(1).item<int>() == world.size());
      };
      const Tensor x = zeros({2, 3});
      differ("all_reduce(f32[2, 3], Sum)", "all_reduce(f32[3, 2], Sum)",
             [&] { world.all_reduce(is_odd ? transpose(x) : x); });
      differ("all_gather(f32[2, 3])", "all_gather(i32[2, 3])", [&] { world.all_gather(is_odd ? astype(x, I32) : x); });
      differ("all_gather(f32[2, 3])", "all_gather(f32[0])", [&] { world.all_gather(is_odd ? zeros({0}) : x); });
      differ("broadcast(f32[2, 3], 0)", "broadcast(f32[2, 3], 99)", [&] { world.broadcast(x, is_odd ? 99 : 0); });
      differ("all_gather(f32[2, 3])", "all_reduce", [&] { is_odd ? world.all_reduce(x) : world.all_gather(x); });
    });
  }

  TEST_CASE("a result that only one rank reads keeps nobody waiting") {
    with_ranks(2, [](const Communicator& world) {
      const Signal has_read(world);
      const Tensor total = world.all_reduce(ones({3}));
      const Tensor weight = world.require_grad(ones({}));
      const Tensor gradient = backward(weight * world.rank())[weight];
      if (world.rank() == 0) {
        CHECK(values(total) == Numbers(3, world.size()));
        CHECK(gradient.item<double>() == (world.size() - 1) / 2.0);
        has_read.raise();
      }
      CHECK(has_read.is_raised_soon());
    });
  }
}

// After each of these the ranks can do no more, so CTest starts them one by one.
TEST_SUITE("last acts" * doctest::skip()) {
  TEST_CASE("a rank ends early") {
    with_ranks(2, [](const Communicator& world) {
      if (world.rank() == 1) return;
      for (int i = 0; i < 2; ++i) check_fails(Error::Kind::Device, "rank 1 has ended", [&] { world.all_reduce(1); });
    });
  }

  TEST_CASE("a rank stalls") {
    with_ranks(2, [](const Communicator& /*patient*/) {
      const Communicator world({.timeout_seconds = 2});
      if (world.rank() == 1) std::this_thread::sleep_for(std::chrono::minutes(5));
      check_fails(Error::Kind::Device, "did not answer within 2 s", [&] { world.all_reduce(1); });
    });
  }
}

}  // namespace
}  // namespace ingot::test
