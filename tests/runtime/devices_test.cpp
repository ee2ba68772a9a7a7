#include <doctest/doctest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <sstream>

#include "ingot/ingot.hpp"
#include "tests/support/device.hpp"

namespace ingot::test {
namespace {

/// Ends the process, with success if using the tensor throws a Device error.
[[noreturn]] void use_after_fork(const Tensor& x) {
  try {
    eval(x + 1);
  } catch (const Error& error) {
    if (error.kind() == Error::Kind::Device) _exit(EXIT_SUCCESS);
  }
  _exit(EXIT_FAILURE);
}

TEST_SUITE("runtime: devices") {
  TEST_CASE("a device is found again by its name") {
    const Device device = default_device();
    CHECK(Device(device.name()) == device);
    CHECK(device.usage(DType::BF16).arithmetic);
    CHECK(device.usage(DType::F8E4M3).storage);
    CHECK_FALSE(device.usage(DType::F8E4M3).arithmetic);
  }

  TEST_CASE("the available devices end with the host") {
    const std::vector<Device> devices = Device::available();
    CHECK(devices.back() == Device("host"));
    constexpr std::array listed{"host", "cpu", "cuda", "rocm", "vulkan", "wgpu", "metal"};
    if (std::ranges::any_of(listed, device_is) && !device_is("remote"))
      CHECK(std::ranges::count(devices, default_device()) == 1);
  }

  TEST_CASE("a name that is no device is refused") {
    for (const std::string name :
         {"", "tpu", "CUDA", "cuda:", "cuda:-1", "cuda:0x", "cuda:99999999999", "host:1", "lib/cpu"}) {
      check_fails(Error::Kind::Device, "there is no device \"" + name + "\"", [&] { Device{name}; });
    }
    check_fails(Error::Kind::Device, "is not available", [] { Device{"cuda:999"}; });
  }

  TEST_CASE("device scopes nest") {
    const Device usual = default_device();
    {
      const DeviceScope outer("host");
      {
        const DeviceScope inner(usual);
        CHECK(default_device() == usual);
      }
      CHECK(default_device() == Device("host"));
    }
    CHECK(default_device() == usual);
  }

  TEST_CASE("tensors of two devices do not mix, but evaluate together") {
    if (device_is("host")) return say_skipped("this needs a second device");
    const Tensor here = tensor({1, 2}) + 1;
    const Tensor there = tensor({1, 2}, {.device = "host"}) * 2;
    check_fails(Error::Kind::Argument, "host", [&] { here + there; });
    eval({here, there});
    CHECK((here + to(there, here.device())).to_vector<int>() == std::vector{4, 7});
  }

  TEST_CASE("statistics print on one line") {
    std::ostringstream text;
    text << Stats{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13};
    CHECK(text.str() ==
          "ops 1, plans 2, compiles 3, cache loads 4, launches 5, replays 6, fallbacks 7, allocations 8, "
          "bytes in use 9, reserved 10, peak 11, tunings 12, persistent 13");
  }

  TEST_CASE("after a fork, the child's devices throw and the parent's work") {
    const Tensor x = tensor({1, 2});
    const pid_t child = fork();
    REQUIRE(child >= 0);
    if (child == 0) use_after_fork(x);
    int status = 0;
    REQUIRE(waitpid(child, &status, 0) == child);
    CHECK(status == 0);
    CHECK((x + 1).to_vector<int>() == std::vector{2, 3});
  }
}

}  // namespace
}  // namespace ingot::test
