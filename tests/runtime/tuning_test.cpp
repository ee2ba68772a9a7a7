// The tuner, on a clock that only counts launches, and the deterministic mode.
#include <doctest/doctest.h>

#include <algorithm>
#include <atomic>

#include "runtime/context.hpp"
#include "runtime/jit/executable.hpp"
#include "runtime/jit/tuning/trial.hpp"
#include "runtime/jit/tuning/tunings.hpp"
#include "runtime/testing.hpp"
#include "tests/runtime/models.hpp"
#include "tests/support/fresh_device.hpp"

namespace ingot::test {
namespace {

class CountedKernel final : public runtime::LoadedKernel {
 public:
  CountedKernel(std::unique_ptr<runtime::LoadedKernel> real, std::atomic<int>& launches)
      : real_(std::move(real)), launches_(launches) {}

  void launch(std::int64_t workgroups, std::span<const std::uint64_t> arguments) const override {
    ++launches_;
    real_->launch(workgroups, arguments);
  }

 private:
  std::unique_ptr<runtime::LoadedKernel> real_;
  std::atomic<int>& launches_;
};

class ScriptedDriver final : public ForwardingDriver {
 public:
  std::unique_ptr<runtime::LoadedKernel> load(const kir::Kernel& kernel, const runtime::Binary& binary) override {
    return std::make_unique<CountedKernel>(real.load(kernel, binary), launches_);
  }

  runtime::Binary compile(const kir::Kernel& kernel, bool with_listings) override {
    if (refuses_kernels) throw Error(Error::Kind::Device, "the test refuses this kernel");
    return real.compile(kernel, with_listings);
  }

  void upload(void* to, std::span<const std::byte> from) override {
    const std::span floats(reinterpret_cast<const float*>(from.data()), from.size() / sizeof(float));
    if (std::ranges::count(floats, 0.F) == 0) ++uploads_without_zeros;
    real.upload(to, from);
  }

  double time(const std::function<void()>& queue_work) override {
    launches_ = 0;
    queue_work();
    wait();
    ++timings;
    return 100 + seconds_per_launch * launches_;
  }

  double seconds_per_launch = 10;
  bool refuses_kernels = false;
  int timings = 0, uploads_without_zeros = 0;

 private:
  std::atomic<int> launches_ = 0;
};

struct Tuning {
  VariableScope no_hurry{"INGOT_TUNING_SECONDS", "1000"};
  FreshDevice<ScriptedDriver> fresh;
  Model layer = tunable_layer();

  std::int64_t tunings() const { return fresh.device.stats().tunings; }
  std::int64_t launches_of_a_run() const {
    const Counter counter;
    layer.run();
    return counter.launches();
  }
};

ir::Hash class_of_product(std::int64_t rows, codegen::Sizes sizes = codegen::Sizes::Generic) {
  ir::Graph graph;
  const ir::NodeId left = graph.add({{.shape = {rows, 64}}}), right = graph.add({{.shape = {64, 64}}});
  graph.outputs = {graph.add({{.op = ir::Op::Matmul, .shape = {rows, 64}}, {left, right, ir::no_node}})};
  return runtime::size_class(graph, sizes);
}

Array indices_below(std::int64_t limit, const Shape& shape) {
  Array indices{DType::I32, shape};
  for (std::int64_t i = 0; i < ir::element_count(shape); ++i) indices.elements.push_back(i * i % 1009 % limit);
  return indices;
}

TEST_SUITE("kernels here: tuning") {
  TEST_CASE_FIXTURE(Tuning, "a hot product is tuned once, on data of its own, and the fastest candidate runs") {
    fresh.driver.seconds_per_launch = -10;
    const std::int64_t heuristic = launches_of_a_run();
    CHECK(tunings() == 0);
    layer.run(hot_runs);
    CHECK(tunings() == 1);
    CHECK(fresh.driver.uploads_without_zeros == 2);
    CHECK(launches_of_a_run() > heuristic);

    const int timings = fresh.driver.timings;
    const Counter later;
    layer.run(hot_runs);
    CHECK(fresh.driver.timings == timings);
    CHECK(later.compiles() == 0);
    CHECK(fresh.counter.fallbacks() == 0);
  }

  TEST_CASE_FIXTURE(Tuning, "the heuristic stays if nothing beats it, and tuning takes nothing from the pool") {
    fresh.driver.seconds_per_launch = 0;
    const std::int64_t heuristic = launches_of_a_run(), peak = fresh.device.stats().peak_bytes;
    layer.run(hot_runs);
    CHECK(tunings() == 1);
    CHECK(launches_of_a_run() == heuristic);
    CHECK(fresh.device.stats().peak_bytes == peak);
  }

  TEST_CASE_FIXTURE(Tuning, "nothing is timed") {
    SUBCASE("in the deterministic mode") { fresh.device.set_deterministic(true); }
    SUBCASE("for a small product") {
      layer = {[](const Tensor& x, const Tensor& weight) { return matmul(x, weight) + 1; }, 16, 16};
    }
    SUBCASE("for a kernel with one schedule") {
      layer = {[](const Tensor& x, const Tensor& weight) { return weight * slice(x, 0, {0, 1}); }, 200, 200};
    }
    SUBCASE("near the memory limit") {
      layer.run();
      fresh.device.set_memory_limit(fresh.device.stats().bytes_reserved + 1024);
    }
    SUBCASE("if no candidate can be built") {
      layer.run();
      fresh.driver.refuses_kernels = true;
    }
    layer.run();
    const Counter counter;
    layer.run(hot_runs);
    CHECK(fresh.driver.timings == 0);
    CHECK(counter.compiles() == 0);
    CHECK(counter.fallbacks() == 0);
  }

  TEST_CASE("a CPU tunes large elementwise work, but not on more than 512 MiB of the host's memory") {
    if (!device_is("cpu")) return say_skipped("only the cpu device tunes in the host's memory");
    const Tuning tuning;
    const auto run_hot = [](std::int64_t elements) {
      const Tensor x = rand({elements});
      eval(x);
      for (int run = 0; run <= hot_runs; ++run) eval(x * 2 + 1);
    };
    const std::int64_t fitting = std::int64_t{1} << 26;
    run_hot(fitting + 1024);
    CHECK(tuning.fresh.driver.timings == 0);
    run_hot(std::int64_t{1} << 21);
    CHECK(tuning.tunings() == 1);
    CHECK(tuning.fresh.counter.fallbacks() == 0);
  }

  TEST_CASE("a budget of no time switches tuning off") {
    const VariableScope none("INGOT_TUNING_SECONDS", "0");
    const FreshDevice<ScriptedDriver> fresh;
    tunable_layer().run(hot_runs);
    CHECK(fresh.driver.timings == 0);
  }

  TEST_CASE("a budget must be a number") {
    const VariableScope wrong("INGOT_TUNING_SECONDS", "-1");
    ForwardingDriver driver;
    check_fails(Error::Kind::Argument, "INGOT_TUNING_SECONDS", [&] { open_on(driver); });
  }

  TEST_CASE("a size class is an octave and an alignment") {
    CHECK(class_of_product(520) == class_of_product(1024));
    CHECK(class_of_product(520) != class_of_product(512));
    CHECK(class_of_product(520) != class_of_product(521));
  }

  TEST_CASE("a product whose sizes are compiled in has a finer class") {
    using enum codegen::Sizes;
    CHECK(class_of_product(1144, Exact) == class_of_product(1096, Exact));
    CHECK(class_of_product(1144, Exact) != class_of_product(1160, Exact));
    CHECK(class_of_product(1144, Exact) != class_of_product(1152, Exact));
  }

  TEST_CASE_FIXTURE(FreshDevice<>, "the indices of a trial are in range") {
    eval(take(stored({3, 8}), upload(indices_below(3, {500}))));
    const auto plan = device.context().plans.all().at(0);
    const runtime::Built& built = *runtime::built_of(*plan->executable);
    std::uint32_t* flag = driver.allocate_flags(1);
    runtime::Trial trial(driver, built.blueprint->plan.optimizations.at(0).graph, std::array{built.compiled[0].get()},
                         flag);
    CHECK(trial.time(0) > 0);
    CHECK(*flag == 0);
  }

  TEST_CASE_FIXTURE(FreshDevice<>, "the unfused candidate is right, also where an output takes an input's buffer") {
    const auto whole = [](const Shape& shape, int seed) { return make_array(DType::F32, shape, Values::Whole, seed); };
    const Arrays inputs{whole({5, 12}, 1), whole({12, 12}, 2), whole({12, 12}, 3), whole({5, 12}, 4)};
    const auto layers = [](const Tensors& in) -> Tensors {
      const Tensor sum = matmul(in[0] * 2, in[1]) + in[3];
      return {sum, sum * in[3], relu(matmul(in[0], in[1])) * matmul(in[0], in[2])};
    };
    const auto rows = [](const Tensors& in) -> Tensors { return {in[0] - max(in[0] * 3, {1}, keepdims)}; };
    const Samples samples{{"layers", inputs, layers}, {"rows", inputs, rows}};
    check_against_host(samples, {Mode::Fused});
    const std::int64_t fused = counter.launches();
    runtime::use_unfused_variant(device);
    check_against_host(samples, {Mode::Fused});
    CHECK(counter.launches() > 2 * fused);
  }

  // The host adds in order, and keeps the last of values with equal indices.
  TEST_CASE_FIXTURE(FreshDevice<>, "the deterministic mode scatters in order") {
    device.set_deterministic(true);
    const auto floats = [](const Shape& shape, int seed) { return make_array(DType::F32, shape, Values::Plain, seed); };
    const Arrays rows{floats({7, 20}, 1), indices_below(7, {300}), floats({300, 20}, 2)};
    const Arrays lines{floats({3, 5, 2}, 3), indices_below(5, {3, 40, 2}), floats({3, 40, 2}, 4)};
    const Arrays long_line{floats({3}, 5), indices_below(3, {17'000}), floats({17'000}, 6)};
    const auto add_rows = [](const Tensors& in) -> Tensors { return {index_add(in[0], in[1], in[2])}; };
    const auto along_lines = [](const Tensors& in) -> Tensors {
      return {scatter_add(in[0], in[1], in[2], 1), scatter(in[0], in[1] - 5, in[2], 1)};
    };
    check_against_host({{"rows", rows, add_rows}, {"lines", lines, along_lines}, {"a long line", long_line, add_rows}},
                       {Mode::Fused});
    check_fails(Error::Kind::Index, "out of range",
                [&] { download(index_add(upload(rows[0]), upload(indices_below(8, {300})), upload(rows[2]))); });
  }

  TEST_CASE("in the deterministic mode a sum does not depend on what ran before") {
    const Array terms = make_array(DType::F32, {3, 3001});
    const auto total = [&](bool after_other_sizes) {
      const FreshDevice fresh;
      fresh.device.set_deterministic(true);
      if (after_other_sizes) eval(sum(stored({2, 64}), {1}));
      return download(sum(upload(terms), {1}));
    };
    check_none(difference(total(true), total(false)), "the sum");
  }
}

}  // namespace
}  // namespace ingot::test
