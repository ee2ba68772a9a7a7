#include <doctest/doctest.h>

#include <future>
#include <set>

#include "ingot/ingot.hpp"
#include "tests/support/array.hpp"
#include "tests/support/device.hpp"
#include "tests/support/process.hpp"
#include "tests/support/values.hpp"

namespace ingot::test {
namespace {

using Ints = std::vector<int>;

constexpr std::size_t threads = 8;
constexpr int steps = 200;

/// Its weights reach all that threads share: repacked copies, a leaf, an index check and work that is still pending.
struct Model {
  Tensor table = stored({5, 18}), filters = stored({4, 2, 2, 2}), matrix = require_grad(stored({16, 4}));
  Tensor gains = stored({4}) + 1;

  Tensors step(int token) const {
    const Tensor image = reshape(embedding(tensor({token}), table), {1, 2, 3, 3});
    const Tensor y = rms_norm(matmul(reshape(conv(image, filters), {1, 16}), matrix), gains);
    return {y, backward(sum(y))[matrix]};
  }
};

TEST_SUITE("runtime: threads") {
  TEST_CASE("eight threads share a model's weights, while one more watches the device") {
    constexpr int tokens = 5, rounds = 15;
    const Model model;
    std::vector<Arrays> results(threads);
    std::future<void> work = std::async(std::launch::async, in_parallel, threads, threads, [&](std::size_t thread) {
      for (int round = 0; round < rounds; ++round) {
        for (const Tensor& result : model.step(round % tokens)) results[thread].push_back(download(result));
      }
    });
    for (bool is_done = false; !is_done;) {
      Profiler profiler;
      default_device().trim_memory();
      is_done = work.wait_for(std::chrono::milliseconds(5)) == std::future_status::ready;
      if (default_device().stats().launches % 2 == 0) profiler.finish();
    }
    work.get();

    const DeviceScope scope("host");
    const Model alone;
    for (std::size_t at = 0; at < results[0].size(); ++at) {
      const Array expected = download(alone.step(static_cast<int>(at / 2 % tokens))[at % 2]);
      for (const Arrays& own : results) CHECK(difference(own[at], expected, {256, 1}) == "");
    }
  }

  TEST_CASE("threads run one program, through staging buffers of their own") {
    const Tensor weight = tensor({1, 2, 3});
    Recording recording;
    const Program program = recording.finish({{"y", recording.input("x", {3}, DType::I32) * weight}});
    std::vector<int> totals(threads);
    in_parallel(threads, threads, [&](std::size_t thread) {
      StagingBuffer staging(3 * sizeof(int));
      for (int i = 1; i <= 20; ++i) {
        std::ranges::fill(staging.elements<int>(), i);
        staging.read(program({{"x", staging.upload({3}, DType::I32)}}).at("y"));
        totals[thread] += staging.elements<int>()[2];
      }
    });
    CHECK(totals == std::vector(threads, 630));
  }

  TEST_CASE("threads never get the same draw") {
    std::vector<Ints> draws(threads);
    in_parallel(threads, threads,
                [&](std::size_t thread) { draws[thread] = randint(0, 1 << 30, {4}).to_vector<int>(); });
    CHECK(std::set(draws.begin(), draws.end()).size() == threads);
  }

  TEST_CASE("threads run loops side by side over a shared input") {
    const Tensor shared = tensor({1, 2, 3});
    const Counter counter;
    std::vector<Ints> results(threads);
    in_parallel(threads, threads, [&](std::size_t thread) {
      Tensor x = zeros_like(shared);
      for (int i = 0; i < steps; ++i) eval(x = x + shared * thread);
      results[thread] = x.to_vector<int>();
    });
    for (int total = 0; const Ints& result : results) {
      CHECK(result == Ints{total, 2 * total, 3 * total});
      total += steps;
    }
    CHECK(counter.bytes_in_use() == 0);
    CHECK(counter.fallbacks() == 0);
  }

  TEST_CASE("threads read one pending tensor, and one recipe, at once") {
    const Tensor x = tensor({1, 2, 3});
    for (int round = 0; round < 20; ++round) {
      const Tensor recipe = x + round;
      eval(recipe * recipe);
      const Tensor pending = x * round;
      std::vector<Ints> results(threads);
      in_parallel(threads, threads, [&](std::size_t thread) { results[thread] = (pending - recipe).to_vector<int>(); });
      CHECK(results == std::vector(threads, Ints{-1, round - 2, 2 * round - 3}));
    }
  }

  TEST_CASE("two threads that use each other's pending tensors do not deadlock") {
    std::vector<std::promise<Tensor>> mail(2 * steps);
    std::vector<std::future<Tensor>> arrivals;
    arrivals.reserve(mail.size());
    for (std::promise<Tensor>& promise : mail) arrivals.push_back(promise.get_future());
    const auto exchange = [&](std::size_t side) {
      Tensor x = tensor({static_cast<int>(side)});
      for (std::size_t i = 0; i < steps; ++i) {
        mail[2 * i + side].set_value(x + 1);
        x = arrivals[2 * i + 1 - side].get() + 1;
      }
      return x.item<int>();
    };
    std::future<int> other = std::async(std::launch::async, exchange, 1);
    CHECK(exchange(0) == 2 * steps);
    CHECK(other.get() == 2 * steps + 1);
  }

  TEST_CASE("a tensor may be dropped by another thread than its maker") {
    const Counter counter;
    Tensors made;
    for (int i = 0; i < steps; ++i) made.push_back(tensor({i}) + 1);
    in_parallel(made.size(), threads, [&](std::size_t i) { made[i] = {}; });
    default_device().sync();
    CHECK(counter.bytes_in_use() == 0);
  }

  TEST_CASE("a device scope belongs to its thread") {
    const Device usual = default_device();
    const DeviceScope scope("host");
    CHECK(ones({1}).device() == Device("host"));
    CHECK(std::async(std::launch::async, default_device).get() == usual);
  }
}

}  // namespace
}  // namespace ingot::test
