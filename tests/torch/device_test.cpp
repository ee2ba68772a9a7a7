// What only the torch device does. The rest of the suite checks its results.
#include <doctest/doctest.h>

#include "ingot/ingot.hpp"
#include "tests/support/device.hpp"
#include "tests/support/process.hpp"

namespace ingot::test {
namespace {

TEST_SUITE("child") {
  TEST_CASE("an fma that falls back" * doctest::skip()) {
    const Counter counter;
    const Tensor x = broadcast_to(tensor({1 + 0x1p-30}), {2});
    CHECK(fma(x, x, -1 - 0x1p-29).to_vector<double>() == std::vector{0x1p-60, 0x1p-60});
    CHECK(counter.fallbacks() == 1);
  }
}

TEST_SUITE("torch") {
  TEST_CASE("LibTorch's devices have one name each") {
    if (!device_is("torch")) return say_skipped("this needs torch");
    CHECK(Device("torch:cpu") == Device("torch"));
    for (const std::string name : {"torch:", "torch:0", "torch:mps", "torch:cuda:", "torch:cuda:-1", "torch:cuda:0x"}) {
      check_fails(Error::Kind::Device, "there is no device \"" + name + "\"", [&] { Device{name}; });
    }
    check_fails(Error::Kind::Device, "torch:cuda:999 is not available", [] { Device{"torch:cuda:999"}; });
  }

  TEST_CASE("where LibTorch would round an fma twice, the host computes it") {
    if (default_device().name() != "torch") return say_skipped("this needs torch");
    const Outcome outcome = run_child("an fma that falls back", {"ATEN_CPU_CAPABILITY=default"});
    CHECK_MESSAGE(outcome.passed(), outcome.output);
    CHECK(outcome.output.find("no fused multiply-add") != std::string::npos);
  }
}

}  // namespace
}  // namespace ingot::test
