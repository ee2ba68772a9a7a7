#include "tests/support/device.hpp"

#include <doctest/doctest.h>

#include <array>
#include <future>

#include "runtime/testing.hpp"

namespace ingot::test {

bool is_described_as(std::string_view words) { return default_device().description().find(words) != std::string::npos; }

// A remote device is also of the kind that its server runs.
// Asks on a new thread, where no DeviceScope hides the device under test.
bool device_is(std::string_view kind) {
  static const std::string device = std::async(std::launch::async, default_device).get().name();
  const auto is_of_kind = [&](std::string_view name) { return name.substr(0, name.find(':')) == kind; };
  return is_of_kind(device) || is_of_kind(device.substr(device.rfind('/') + 1));
}

bool runs_wgsl() { return device_is("wgpu") || device_is("metal"); }

bool may_flush_subnormals() { return runs_wgsl() || device_is("vulkan"); }

std::string name(Mode mode) {
  constexpr std::array names{"fused", "unfused", "exact", "generic"};
  return names[static_cast<std::size_t>(mode)];
}

ModeScope::ModeScope(Mode mode) : device_(default_device()) {
  device_.flush();
  device_.set_fusion(mode != Mode::Unfused);
  runtime::specialize_always(device_, mode == Mode::Exact);
  if (mode == Mode::Generic) runtime::specialize_never(device_);
}

ModeScope::~ModeScope() {
  device_.set_fusion(true);
  runtime::specialize_always(device_, false);
}

void fused_and_unfused(const std::function<void()>& test) {
  for (const Mode mode : {Mode::Fused, Mode::Unfused}) {
    INFO(name(mode));
    const ModeScope scope(mode);
    const Counter counter;
    test();
    CHECK(counter.fallbacks() == 0);
  }
}

Stats Counter::settled(const Device& device) {
  device.sync();
  return device.stats();
}

void check_fails(Error::Kind kind, std::string_view text, const std::function<void()>& action) {
  try {
    action();
    FAIL_CHECK("nothing was thrown; expected an error about " << text);
  } catch (const Error& error) {
    const std::string message = error.what();
    INFO(message);
    CHECK(error.kind() == kind);
    CHECK_MESSAGE(message.find(text) != std::string::npos, "expected: " << text);
  }
}

void say_skipped(std::string_view reason) { MESSAGE("skipped: " << reason); }

}  // namespace ingot::test
