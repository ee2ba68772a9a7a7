// State folders, and the JSON that they are made of.
#include <doctest/doctest.h>

#include <algorithm>
#include <fstream>

#include "codegen/kir/hash.hpp"
#include "codegen/targets.hpp"
#include "runtime/context.hpp"
#include "runtime/jit/ahead_of_time.hpp"
#include "runtime/jit/saving/files.hpp"
#include "runtime/jit/saving/formats.hpp"
#include "tests/runtime/models.hpp"
#include "tests/support/fresh_device.hpp"
#include "tests/support/process.hpp"

namespace ingot::test {
namespace {

namespace fs = std::filesystem;

const fs::path samples = fs::path(INGOT_SOURCE_DIR) / "tests" / "runtime" / "version_1";

struct WithoutCompiler : ForwardingDriver {
  runtime::Binary compile(const kir::Kernel& /*kernel*/, bool /*with_listings*/) override {
    FAIL_CHECK("a kernel was compiled");
    throw Error(Error::Kind::Device, "the test has no compiler");
  }
  std::string compiler_version() const override { return {}; }
};

/// Another card of the same architecture.
struct Sibling : WithoutCompiler {
  Sibling() {
    own.processors += 3;
    own.bytes_per_second /= 2;
  }
  const ir::Target& target() const override { return own; }

  ir::Target own = real.target();
};

struct OtherArchitecture : ForwardingDriver {
  std::string binary_kind() const override { return "another"; }
};

struct Saved {
  TemporaryFolder folder;
  fs::path state = folder.path() / "state";
  Model model = small_model();

  std::int64_t save() const {
    const FreshDevice fresh;
    model.run();
    fresh.device.save_state(state);
    return fresh.counter.compiles();
  }

  /// Returns the compilations that loading took. Running must take none.
  template <class Driver>
  std::int64_t load_and_run(int times = 1) const {
    const FreshDevice<Driver> fresh;
    fresh.device.load_state(state);
    const std::int64_t compiles = fresh.counter.compiles();
    model.run(times);
    CHECK(fresh.counter.compiles() == compiles);
    CHECK(fresh.counter.fallbacks() == 0);
    CHECK(fresh.device.stats().tunings == 0);
    return compiles;
  }
};

std::vector<ir::Graph> graphs_of(const Device& device) {
  std::vector<ir::Graph> graphs;
  for (const auto& plan : device.context().plans.all()) graphs.push_back(*plan->graph);
  return graphs;
}

std::vector<ir::Hash> kernels_of(const fusion::Optimization& optimization, const ir::Target& target) {
  std::vector<ir::Hash> hashes;
  for (const codegen::Launch& launch : codegen::schedule({optimization, target, codegen::Sizes::Exact}).launches) {
    hashes.push_back(kir::hash(launch.kernel));
  }
  return hashes;
}

/// Returns how many optimizations the graph has.
std::size_t check_trips(const ir::Graph& graph) {
  const ir::Target& target = codegen::find_target("sm_90a").target;
  runtime::Blueprint written{.graph = std::make_shared<ir::Graph>(graph), .target = target};
  written.plan = fusion::plan(graph, target, std::vector(graph.nodes.size(), false));
  const std::size_t count = written.plan.optimizations.size();
  written.choices.assign(count, {codegen::Sizes::Generic, 2});
  const std::string text = runtime::plan_text(written, runtime::WithGraph::Yes);
  INFO(text);
  const runtime::Blueprint read = runtime::read_plan("a plan", text);
  REQUIRE(read.choices == written.choices);
  for (std::size_t step = 0; step < count; ++step)
    CHECK(kernels_of(read.plan.optimizations[step], target) == kernels_of(written.plan.optimizations[step], target));
  return count;
}

void replace_in(const fs::path& file, const std::string& from, const std::string& to) {
  std::string text = read_file(file);
  text.replace(text.find(from), from.size(), to);
  std::ofstream(file, std::ios::binary) << text;
}

TEST_SUITE("kernels here: saved state") {
  TEST_CASE_FIXTURE(Saved, "a state that was moved runs with no compiler, also on another card of its kind") {
    save();
    fs::rename(state, folder.path() / "moved");
    state = folder.path() / "moved";
    CHECK(load_and_run<WithoutCompiler>() == 0);
    CHECK(load_and_run<Sibling>() == 0);
  }

  TEST_CASE_FIXTURE(Saved, "a state's generic kernels serve sizes that it has never seen") {
    const auto of_length = [](std::int64_t length) {
      return Model([](const Tensor& x, const Tensor& /*weight*/) { return x * x - x; }, length, 1);
    };
    {
      const FreshDevice fresh;
      for (const int length : {101, 103}) of_length(length).run();
      fresh.device.save_state(state);
    }
    model = of_length(105);
    CHECK(load_and_run<WithoutCompiler>() == 0);
  }

  TEST_CASE_FIXTURE(Saved, "a loaded plan that proves hot needs no compiler either") {
    model = tunable_layer();
    save();
    CHECK(load_and_run<WithoutCompiler>(hot_runs) == 0);
  }

  TEST_CASE_FIXTURE(Saved, "saving keeps what was loaded, and replaces an older state but no other file") {
    const std::int64_t kernels = save();
    std::ofstream(state / "kernels" / "notes.txt") << "mine";
    const FreshDevice<WithoutCompiler> loader;
    loader.device.load_state(state);
    loader.device.save_state(state);
    CHECK(std::ssize(runtime::files_named_by_hash(state / "kernels")) == kernels);
    FreshDevice().device.save_state(state);
    CHECK(runtime::files_named_by_hash(state / "kernels").empty());
    CHECK(read_file(state / "kernels" / "notes.txt") == "mine");
  }

  TEST_CASE_FIXTURE(Saved, "what does not fit is rebuilt from its graph") {
    const std::int64_t kernels = save();
    SUBCASE("on another architecture") { CHECK(load_and_run<OtherArchitecture>() == kernels); }
    SUBCASE("in another release") {
      replace_in(state / "ingot-state.json", runtime::source_digest, "another");
      CHECK(load_and_run<ForwardingDriver>() == kernels);
    }
    SUBCASE("with a kernel cut short") {
      fs::resize_file(runtime::files_named_by_hash(state / "kernels").at(0), 45);
      CHECK(load_and_run<ForwardingDriver>() == 1);
    }
    SUBCASE("with a plan that has changed") {
      replace_in(runtime::files_named_by_hash(state / "plans").at(0), R"("slots": [0)", R"("slots": [1)");
      CHECK(load_and_run<WithoutCompiler>() == 0);
    }
  }

  TEST_CASE_FIXTURE(Saved, "a state compiled ahead of time runs with no compiler, whatever is held") {
    const ir::Target target = ForwardingDriver().target();
    if (!device_is("cpu") && !(device_is("cuda") && target.architecture == "sm_90a")) {
      return say_skipped("the device is none of the named targets");
    }
    const std::string name = device_is("cpu") ? "cpu" : target.architecture;
    const FreshDevice recorder;
    model.run();
    std::vector<ir::Graph> graphs = graphs_of(recorder.device);
    SUBCASE("the same") {}
    SUBCASE("not the same") { graphs.at(0).nodes.at(0).held ^= true; }
    std::size_t compiled = 0;
    runtime::compile_state(graphs, name, state, [&](std::size_t done, std::size_t /*total*/) { compiled = done; });
    CHECK(compiled == runtime::files_named_by_hash(state / "kernels").size());
    CHECK(load_and_run<WithoutCompiler>() == 0);
  }

  TEST_CASE_FIXTURE(FreshDevice<>, "the sample of version 1 is rebuilt") {
    if (!exists(samples)) return say_skipped("the sources are not on this machine");
    device.load_state(samples);
    const Counter run;
    const Tensor x = tensor({{1, 2, 3}, {4, 5, 6}});
    CHECK(sum(x * x, {1}).to_vector<int>() == std::vector{14, 77});
    CHECK(counter.compiles() == 1);
    CHECK(run.compiles() == 0);
  }
}

TEST_SUITE("runtime: saved state") {
  TEST_CASE_FIXTURE(Saved, "a folder that holds no state, or a newer one, is refused") {
    const Device device = default_device();
    check_fails(Error::Kind::File, "load_state: " + state.string() + " holds no saved state",
                [&] { device.load_state(state); });
    fs::create_directory(state);
    const auto check_refused = [&](const std::string& manifest, const char* cause) {
      std::ofstream(state / "ingot-state.json") << manifest;
      check_fails(Error::Kind::File, cause, [&] { device.load_state(state); });
    };
    check_refused(R"({"format": "ingot-state", "version": 2})", "version 2 needs a newer ingot");
    check_refused(R"({"format": "ingot-state", "vers)", "ingot-state.json: parse error at line 1");
    check_refused(R"({"format": "ingot-state", "version": 1, "sources": "", "binary_kind": "", "plans": ["../x"]})",
                  "plans[0]: it must be 32 hexadecimal digits");
    check_fails(Error::Kind::File, "save_state: cannot create", [&] { device.save_state(state / "ingot-state.json"); });
  }

  TEST_CASE("every kind of optimization gives the same kernels after a trip through JSON") {
    const DeviceScope scope("host");
    const Tensor x = stored({6, 40}), weight = stored({40, 8}), index = tensor({0, 2});
    const Tensor image = stored({1, 4, 5, 5}), filter = stored({4, 4, 3, 3});
    const auto earlier = default_device().context().plans.all();
    const Tensors results{exp(x) * 2.5,
                          softmax(x),
                          sum(x * x, {0}),
                          cumsum(x, 1),
                          argsort(x),
                          index_add(x, index, take(x, index)),
                          relu(conv(image, filter)),
                          gelu(matmul(x, weight))};
    eval(results);
    std::size_t count = 0;
    for (const auto& plan : default_device().context().plans.all()) {
      if (std::ranges::count(earlier, plan) == 0) count += check_trips(*plan->graph);
    }
    CHECK(count >= results.size() - 1);  // two of them may share a kernel
  }

  TEST_CASE("a plan holds the steps of a loop once, and where each one's slice starts") {
    const DeviceScope scope("host");
    const Tensor rows = stored({5, 43}), weight = stored({43, 43});
    Tensor state = stored({1, 43});
    const auto earlier = default_device().context().plans.all();
    for (int row = 0; row < 5; ++row) state = matmul(state, weight) + slice(rows, 0, {row, row + 1});
    eval(state);
    auto plans = default_device().context().plans.all();
    std::erase_if(plans, [&](const auto& plan) { return std::ranges::count(earlier, plan) > 0; });
    runtime::Blueprint blueprint{.graph = plans.at(0)->graph, .target = codegen::find_target("sm_90a").target};
    blueprint.plan =
        fusion::plan(*blueprint.graph, blueprint.target, std::vector(blueprint.graph->nodes.size(), false));
    REQUIRE(blueprint.plan.optimizations.size() == 5);
    blueprint.choices.resize(5);

    std::string text = runtime::plan_text(blueprint, runtime::WithGraph::Yes);
    CHECK(text.find(R"("optimization": 2)") == std::string::npos);  // a step at an end of the loop may differ
    const runtime::Blueprint read = runtime::read_plan("a plan", text);
    for (std::size_t step = 0; const fusion::Optimization& optimization : blueprint.plan.optimizations) {
      CHECK(runtime::GraphKey::of(read.plan.optimizations.at(step++).graph) ==
            runtime::GraphKey::of(optimization.graph));
    }
    const std::string last = R"("starts": [4])";
    text.replace(text.find(last), last.size(), R"("starts": [5])");
    check_fails(Error::Kind::File, "steps[4].starts[0]", [&] { runtime::read_plan("a plan", text); });
  }

  TEST_CASE("the samples of version 1 read as they were written") {
    if (!exists(samples)) return say_skipped("the sources are not on this machine");
    const std::string text = read_file(runtime::files_named_by_hash(samples / "plans").at(0));
    const runtime::Blueprint blueprint = runtime::read_plan("the sample", text);
    CHECK(blueprint.target.architecture == "sm_90a");
    CHECK(blueprint.plan.optimizations.at(0).domain.value().columns() == 3);
    CHECK(blueprint.choices.at(0) == runtime::Choice{codegen::Sizes::Exact, 0});

    const char* tuning = R"({"format": "ingot-tuning", "version": 1, "exact_sizes": false, "unfused": true})";
    CHECK(runtime::read_tuning("the sample", tuning) ==
          runtime::Choice{codegen::Sizes::Generic, runtime::unfused_variant});
    // The checksum was computed from the description in docs/caches.md, with Python's xxhash.
    CHECK(runtime::seal({2, 1}, "name\ncode") == "ingot 1 2bea9dcbbc90daf28b3387124f017e32\nname\ncode");
  }
}

}  // namespace
}  // namespace ingot::test
