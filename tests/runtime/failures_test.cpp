// What happens when a kernel cannot be built or launched.
#include <doctest/doctest.h>

#include <atomic>

#include "ingot/ingot.hpp"
#include "tests/support/fresh_device.hpp"
#include "tests/support/process.hpp"

namespace ingot::test {
namespace {

using Ints = std::vector<int>;

struct Faults {
  std::atomic<int> compiles = 0;  ///< how many of the next ones fail
  std::atomic<bool> launches = false;
  std::atomic<int> attempts = 0;  ///< to launch
};

class UnreliableKernel final : public runtime::LoadedKernel {
 public:
  UnreliableKernel(std::unique_ptr<runtime::LoadedKernel> real, Faults& faults)
      : real_(std::move(real)), faults_(faults) {}

  void launch(std::int64_t workgroups, std::span<const std::uint64_t> arguments) const override {
    ++faults_.attempts;
    if (faults_.launches) throw Error(Error::Kind::Device, "the test refuses this launch");
    real_->launch(workgroups, arguments);
  }

 private:
  std::unique_ptr<runtime::LoadedKernel> real_;
  Faults& faults_;
};

class UnreliableDriver final : public ForwardingDriver {
 public:
  runtime::Binary compile(const kir::Kernel& kernel, bool with_listings) override {
    if (faults.compiles-- > 0) throw Error(Error::Kind::Device, "the test refuses this kernel");
    return real.compile(kernel, with_listings);
  }

  std::unique_ptr<runtime::LoadedKernel> load(const kir::Kernel& kernel, const runtime::Binary& binary) override {
    return std::make_unique<UnreliableKernel>(real.load(kernel, binary), faults);
  }

  Faults faults;
};

using UnreliableDevice = FreshDevice<UnreliableDriver>;

TEST_CASE_FIXTURE(UnreliableDevice, "use an unreliable device" * doctest::test_suite("child") * doctest::skip()) {
  SUBCASE("a fused kernel that cannot be built runs unfused") {
    const Tensor x = tensor({1, 2, 3});
    driver.faults.compiles = 1;
    for (int i = 0; i < 2; ++i) CHECK(abs(x - x * x).to_vector<int>() == Ints{0, 2, 6});
    CHECK(counter.fallbacks() == 1);
    CHECK(counter.launches() == 6);
  }

  SUBCASE("a primitive that cannot be built runs on the host") {
    driver.faults.compiles = 1000;
    const Tensor x = tensor({{1, 2, 3}, {4, 5, 6}});
    CHECK(sum(take(x * 2, tensor({1, 1, 0})), {1}).to_vector<int>() == Ints{30, 30, 12});
    check_fails(Error::Kind::Index, "out of range", [&] { take(x, tensor({2})).to_vector<int>(); });
    CHECK(counter.fallbacks() > 0);
    CHECK(counter.compiles() == 0);
  }

  SUBCASE("a read whose launch fails can be tried again") {
    const Tensor x = tensor({1, 2, 3});
    const Tensor y = x + 1;
    driver.faults.launches = true;
    check_fails(Error::Kind::Device, "refuses this launch", [&] { y.to_vector<int>(); });
    CHECK(driver.faults.attempts == 1);
    driver.faults.launches = false;
    CHECK(y.to_vector<int>() == Ints{2, 3, 4});
  }

  SUBCASE("a failed launch that may have overwritten its input spoils its results") {
    const Tensor y = tensor({1, 2, 3}) + 1;
    driver.faults.launches = true;
    check_fails(Error::Kind::Device, "refuses this launch", [&] { y.to_vector<int>(); });
    driver.faults.launches = false;
    check_fails(Error::Kind::Device, "refuses this launch", [&] { (y * 2).to_vector<int>(); });
    CHECK((tensor({1, 2, 3}) + 1).to_vector<int>() == Ints{2, 3, 4});
  }
}

TEST_SUITE("kernels here: failures") {
  // A process explains only its first fallback, so a deliberate one here would hide the reason for a real one.
  TEST_CASE("failures are survived, counted and logged once") {
    const Outcome outcome = run_child("use an unreliable device");
    INFO(outcome.output);
    CHECK(outcome.passed());
    const std::string reason = "the test refuses this kernel";
    CHECK(outcome.output.find(reason) != std::string::npos);
    CHECK(outcome.output.find(reason) == outcome.output.rfind(reason));
  }
}

}  // namespace
}  // namespace ingot::test
