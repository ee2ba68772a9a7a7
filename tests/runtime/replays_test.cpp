// Repeated plans as hardware graphs: the driver's own where it has them, and otherwise a list of launches.
#include <doctest/doctest.h>

#include "ingot/ingot.hpp"
#include "tests/support/fresh_device.hpp"
#include "tests/support/sample.hpp"
#include "tests/support/values.hpp"

namespace ingot::test {
namespace {

using runtime::Dispatch;
using runtime::Replay;

class LaunchList final : public Replay {
 public:
  explicit LaunchList(std::span<const Dispatch> dispatches) : dispatches_(dispatches.begin(), dispatches.end()) {
    arguments_.resize(dispatches.size());
    for (std::size_t place = 0; place < dispatches.size(); ++place) rebind(place, dispatches[place].arguments);
  }

  void rebind(std::size_t place, std::span<const std::uint64_t> arguments) override {
    arguments_[place].assign(arguments.begin(), arguments.end());
    dispatches_[place].arguments = arguments_[place];
  }

  void run() override {
    for (const Dispatch& dispatch : dispatches_) dispatch.launch();
  }

 private:
  std::vector<Dispatch> dispatches_;
  std::vector<std::vector<std::uint64_t>> arguments_;
};

struct Calls {
  int recordings = 0, rebindings = 0, runs = 0;
};

class CountedReplay final : public Replay {
 public:
  CountedReplay(std::unique_ptr<Replay> real, Calls& calls) : real_(std::move(real)), calls_(calls) {}

  void rebind(std::size_t place, std::span<const std::uint64_t> arguments) override {
    ++calls_.rebindings;
    real_->rebind(place, arguments);
  }

  void run() override {
    ++calls_.runs;
    real_->run();
  }

 private:
  std::unique_ptr<Replay> real_;
  Calls& calls_;
};

class ReplayingDriver final : public ForwardingDriver {
 public:
  std::unique_ptr<Replay> record(std::span<const Dispatch> dispatches) override {
    ++calls.recordings;
    std::unique_ptr<Replay> replay = real.record(dispatches);
    if (replay == nullptr) replay = std::make_unique<LaunchList>(dispatches);
    return std::make_unique<CountedReplay>(std::move(replay), calls);
  }

  Calls calls;
};

using Replaying = FreshDevice<ReplayingDriver>;

// Each scan is a kernel of its own. Integers wrap, so the results are exact.
Tensor scans(Tensor x, int number) {
  for (int step = 0; step < 6; ++step) x = cumsum(x * number + 1, step % 2);
  eval(x);
  return x;
}

TEST_SUITE("kernels here: replays") {
  TEST_CASE_FIXTURE(Replaying, "a steady loop is recorded once, and then nothing is rebound") {
    const Tensor x = stored({6, 10}, DType::I32);
    for (int i = 0; i < 5; ++i) scans(x, 3);
    driver.calls.runs = driver.calls.rebindings = 0;
    for (int i = 0; i < 5; ++i) {
      eval(x + i);  // takes buffers from the pool in between, and gives them back in another order
      scans(x, 3);
    }
    CHECK(driver.calls.recordings == 1);
    CHECK(driver.calls.runs == 5);
    CHECK(driver.calls.rebindings == 0);
  }

  TEST_CASE_FIXTURE(Replaying, "new inputs and numbers reach a replay, and do not disturb those in flight") {
    constexpr int runs = 24;
    Arrays arrays;
    Tensors inputs, results;
    for (int i = 0; i < runs; ++i) {
      inputs.push_back(upload(arrays.emplace_back(make_array(DType::I32, {6, 10}, Values::Whole, i))));
    }
    for (int i = 0; i < runs; ++i) results.push_back(scans(inputs[i], i + 3));
    for (int i = 0; i < runs; ++i) {
      check_none(difference(download(results[i]), download(scans(upload(arrays[i], "host"), i + 3))), "a result");
    }
    CHECK(driver.calls.runs == runs - 2);
    CHECK(driver.calls.recordings <= 2);
  }

  TEST_CASE_FIXTURE(Replaying, "a loop that reads its result and checks indices rebinds nothing") {
    const Tensor x = stored({6, 10}, DType::I32), rows = tensor({5, 0, 3});
    const auto step = [&] { return scans(take(cumsum(take(x, rows), 1), rows % 3), 3).to_vector<int>(); };
    for (int i = 0; i < 12; ++i) step();
    driver.calls = {};
    for (int i = 0; i < 3; ++i) step();
    CHECK(driver.calls.runs == 3);
    CHECK(driver.calls.rebindings == 0);
  }

  // A long scan and a short one take turns, and their buffers change hands.
  TEST_CASE_FIXTURE(Replaying, "kernels that may run side by side in a replay see what came before them") {
    const auto both = [](const Tensor& start, int number) {
      Tensor wide = start, narrow = slice(start, 1, {0, 8});
      for (int step = 0; step < 6; ++step) {
        const Tensor next = cumsum(wide * number + slice(narrow, 1, {-1}), step % 2);
        narrow = cumsum(narrow + slice(wide, 1, {-8}), 1) + cumsum(narrow * 3, 0);
        wide = next;
      }
      return contiguous(wide + slice(narrow, 1, {0, 1}));
    };
    const Array start = make_array(DType::I32, {6, device_is("cuda") ? 20000 : 24}, Values::Whole);
    const Tensor x = upload(start);
    Tensors results;
    for (int i = 0; i < 12; ++i) results.push_back(both(x, i % 3 + 2));
    for (int i = 0; i < 12; ++i)
      check_none(difference(download(results[i]), download(both(upload(start, "host"), i % 3 + 2))), "a result");
    CHECK(driver.calls.runs > 0);
  }

  // Each product sums at most 256 ones, which is exact. Half of the weights are new in every run.
  TEST_CASE_FIXTURE(Replaying, "a replay fetches weights early only if it does not compute them") {
    if (!device_is("cuda")) return say_skipped("only cuda starts a kernel before its turn");
    constexpr std::int64_t width = 256;
    const auto chain = [](const Tensor& x, const Tensor& weights, int number) {
      const auto bit = [](const Tensor& sums) { return astype(astype(sums, DType::I32) % 2, DType::BF16); };
      const Tensor first = bit(matmul(x, weights));
      const Tensor computed = bit(cumsum(astype(weights, DType::I32) * number + 1, 0));
      Tensor last = matmul(bit(matmul(bit(matmul(first, computed)), weights)), computed);
      eval(last);
      return last;
    };
    const auto bits = [](const Array& whole, const Device& place) {
      Tensor result = astype(upload(whole, place) % 2, DType::BF16);
      eval(result);
      return result;
    };
    const Array left = make_array(DType::I32, {32, width}, Values::Whole);
    const Array right = make_array(DType::I32, {width, width}, Values::Whole, 1);
    const Tensor x = bits(left, default_device()), weights = bits(right, default_device());
    Tensors results;
    for (int i = 0; i < 12; ++i) results.push_back(chain(x, weights, i));
    for (int i = 0; i < 12; ++i) {
      const Tensor expected = chain(bits(left, "host"), bits(right, "host"), i);
      check_none(difference(download(results[i]), download(expected)), "a result");
    }
    CHECK(driver.calls.runs > 0);
  }

  TEST_CASE_FIXTURE(Replaying, "a replay draws new randoms, and reports an index out of range for its own run") {
    const auto step = [](const Tensor& index) {
      return scans(astype(take(rand({4, 8}), index) * 1000, DType::I32), 3);
    };
    const Tensor inside = tensor({0, 3}), outside = tensor({0, 4});
    Tensors results;
    for (int i = 0; i < 6; ++i) results.push_back(step(i == 4 ? outside : inside));
    CHECK(results[3].to_vector<int>() != results[5].to_vector<int>());
    check_fails(Error::Kind::Index, "out of range", [&] { results[4].to_vector<int>(); });
    CHECK(driver.calls.runs == 4);
  }
}

}  // namespace
}  // namespace ingot::test
