// Profiles, and what the library prints.
#include <doctest/doctest.h>

#include <future>
#include <iostream>
#include <nlohmann/json.hpp>

#include "ingot/ingot.hpp"
#include "tests/support/capabilities.hpp"
#include "tests/support/device.hpp"
#include "tests/support/process.hpp"
#include "tests/support/streams.hpp"
#include "tests/support/values.hpp"

namespace ingot::test {
namespace {

/// An operation with no results, whose rule is this function.
CustomOperation effect(const std::string& name, const std::function<void()>& rule) {
  set_rule("*", name, HostRule{[rule](const Invocation&) { rule(); }});
  return {name, [](auto&, auto&) { return std::vector<TensorType>(); }, {.has_effects = true}};
}

void warn(const std::string& topic) {
  effect(topic, [] { throw std::runtime_error("it went wrong"); })({});
  default_device().sync();
}

const Profile made_up{.device = "gpu",
                      .flushes = {{1e-6, 5e-6, 7}},
                      .kernels = {{"small", "a.cpp:1", 2e-6, 10e-6, 7},
                                  {"large \"one\"", "b.cpp:2", 20e-6, 60e-6, 7},
                                  {"small", "a.cpp:1", 90e-6, 30e-6, 7}}};

TEST_CASE("work and warn" * doctest::test_suite("child") * doctest::skip()) {
  std::cout << "<" << std::flush;
  const Tensor x = stored({4, 8});
  for (int i = 0; i < 10; ++i) eval(softmax(x));
  Profiler().finish();
  std::vector<std::string> heard;
  set_log_callback([&](std::string_view message) { heard.emplace_back(message); });
  warn("test.heard");
  warn("test.heard");
  const bool gave_back_the_callback = set_log_callback([](std::string_view) { throw 1; }) != nullptr;
  std::cout << ">" << std::flush;
  warn("test.thrown");
  set_log_callback({});
  warn("test.printed");
  CHECK(gave_back_the_callback);
  REQUIRE(heard.size() == 1);
  CHECK(heard[0].starts_with("test.heard: it went wrong ("));
}

TEST_SUITE("runtime: profiles") {
  TEST_CASE("a profile has each launch in order, with its place, also where a plan is replayed") {
    const Tensor x = stored({64, 64});
    const int line = __LINE__ + 1;
    const auto step = [&] { eval(cumsum(cumsum(cumsum(cumsum(x, 0), 1), 0), 1)); };
    for (int i = 0; i < 4; ++i) step();
    const Tensor earlier = x + 1;
    Profiler profiler;
    const Counter counter;
    step();
    step();
    const Profile profile = profiler.finish();
    CHECK(profile.device == default_device().name());
    CHECK(profile.flushes.size() == 2);
    REQUIRE(!profile.kernels.empty());
    if (generates_kernels() && !generates_kernels_here()) return;  // a server's graph counts as one kernel
    CHECK(std::ssize(profile.kernels) == counter.launches());
    for (double end = 0; const Profile::Kernel& kernel : profile.kernels) {
      CHECK(kernel.place.ends_with("profiler_test.cpp:" + std::to_string(line)));
      CHECK(kernel.start >= end - 1e-9);
      CHECK(kernel.seconds >= 0);
      CHECK(kernel.thread == gettid());
      end = kernel.start + kernel.seconds;
    }
  }

  TEST_CASE("a device has one profiler at a time, and an abandoned one leaves nothing behind") {
    const Tensor x = stored({4});
    Profiler first;
    eval(x + 1);
    check_fails(Error::Kind::Argument, "has one already", [] { Profiler().abandon(); });
    first.abandon();
    check_fails(Error::Kind::Argument, "abandoned", [&] { first.finish(); });
    {
      const Profiler dropped;
      eval(x + 1);
    }
    Profiler last;
    CHECK(last.finish().kernels.empty());
    check_fails(Error::Kind::Argument, "already ended", [&] { last.finish(); });
  }

  TEST_CASE("a table sums the runs of each kernel, with the most time first") {
    CHECK(made_up.table() ==
          "gpu: 3 launches in 1 flushes, 100.0 us\n"
          "kernel         runs    total us  share    mean us    most us  place\n"
          "large \"one\"       1        60.0  60.0%       60.0       60.0  b.cpp:2\n"
          "small             2        40.0  40.0%       20.0       30.0  a.cpp:1\n");
  }

  TEST_CASE("a trace has a complete event for each flush and kernel, in microseconds") {
    const TemporaryFolder folder;
    made_up.save_trace(folder.path() / "trace.json");
    nlohmann::json events = nlohmann::json::parse(read_file(folder.path() / "trace.json"))["traceEvents"];
    std::erase_if(events.get_ref<nlohmann::json::array_t&>(), [](const auto& event) { return event["ph"] != "X"; });
    REQUIRE(events.size() == 4);
    CHECK(events[2]["name"].get<std::string>() == "large \"one\"");
    CHECK(events[2]["ts"].get<double>() == doctest::Approx(20));
    CHECK(events[2]["dur"].get<double>() == doctest::Approx(60));
    CHECK(events[2]["args"]["place"].get<std::string>() == "b.cpp:2");
    CHECK(events[2]["pid"].get<int>() != events[0]["pid"].get<int>());
    check_fails(Error::Kind::File, "save_trace", [&] { made_up.save_trace(folder.path() / "trace.json" / "below"); });
  }

  TEST_CASE("only warnings are printed, once each, and a callback takes them instead") {
    const Outcome outcome = run_child("work and warn");
    INFO(outcome.output);
    CHECK(outcome.passed());
    CHECK(outcome.output.find("<>ingot: test.thrown: it went wrong") != std::string::npos);
    CHECK(outcome.output.find("\ningot: test.printed: it went wrong") != std::string::npos);
  }
}

TEST_SUITE("kernels here: profiles") {
  TEST_CASE("a device with a clock is timed with no wait") {
    const DeviceScope scope(open_card());
    const Tensor x = stored({64});
    Profiler profiler;
    check_does_not_wait(default_device(), [&](int /*round*/) { eval(x + 1); });
    const Profile profile = profiler.finish();
    REQUIRE(profile.kernels.size() == 2);
    CHECK(profile.kernels[0].seconds > 0);
    CHECK(profile.kernels[1].start > profile.kernels[0].start + profile.kernels[0].seconds);
  }

  TEST_CASE("a rule that is being timed may flush, and wait for a thread that does") {
    const DeviceScope scope(open_card());
    const Tensor x = tensor({1});
    int total = 0;
    const CustomOperation nested = effect("test.nested", [&] {
      const auto compute = [&] { return (x + 1).item<int>(); };
      total = compute() + std::async(std::launch::async, compute).get();
    });
    Profiler profiler;
    nested({});
    const Profile profile = profiler.finish();
    remove_rule("*", "test.nested");
    CHECK(total == 4);
    REQUIRE(profile.kernels.size() == 3);
    CHECK(profile.kernels[2].name == "test.nested");
    CHECK(profile.kernels[2].seconds >= profile.kernels[0].seconds + profile.kernels[1].seconds);
  }
}

}  // namespace
}  // namespace ingot::test
