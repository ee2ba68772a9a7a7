// Devices that know nothing yet, as in a new process, on the hardware under test.
#pragma once
#include <optional>

#include "runtime/driver.hpp"
#include "tests/support/device.hpp"

namespace ingot::test {

/// Passes every call on to the default device's driver, for a test to override some. It records no replays, since the
/// real driver would not know kernels that a test has wrapped.
class ForwardingDriver : public runtime::Driver {
 public:
  ForwardingDriver();

  std::string description() const override { return real.description(); }
  bool accelerates(DType dtype) const override { return real.accelerates(dtype); }
  bool computes(DType dtype) const override { return real.computes(dtype); }
  void* allocate(std::size_t bytes) override { return real.allocate(bytes); }
  void release(void* memory) noexcept override { real.release(memory); }
  std::uint32_t* allocate_flags(std::size_t count) override { return real.allocate_flags(count); }
  void upload(void* to, std::span<const std::byte> from) override { real.upload(to, from); }
  void download(std::span<std::byte> to, const void* from) override { real.download(to, from); }
  void wait() override { real.wait(); }
  const ir::Target& target() const override { return real.target(); }
  bool checks_sizes() const override { return real.checks_sizes(); }
  std::string binary_kind() const override { return real.binary_kind(); }
  std::string compiler_version() const override { return real.compiler_version(); }
  runtime::Binary compile(const kir::Kernel& kernel, bool with_listings) override {
    return real.compile(kernel, with_listings);
  }
  std::unique_ptr<runtime::LoadedKernel> load(const kir::Kernel& kernel, const runtime::Binary& binary) override {
    return real.load(kernel, binary);
  }

 protected:
  runtime::Driver& real;
};

/// Sets an environment variable until the scope ends.
class VariableScope {
 public:
  [[nodiscard]] VariableScope(const char* name, const std::string& value);
  ~VariableScope();
  VariableScope(const VariableScope&) = delete;
  VariableScope& operator=(const VariableScope&) = delete;

 private:
  const char* name_;
  std::optional<std::string> outer_;
};

/// Opens a device, which reads the environment now. Like any, it and its driver are never destroyed.
Device open_on(runtime::Driver& driver);

/// A new device that is the default one until the scope ends.
template <class Driver = ForwardingDriver>
struct FreshDevice {
  Driver& driver = *new Driver;
  Device device = open_on(driver);
  DeviceScope scope{device};
  Counter counter;
};

}  // namespace ingot::test
