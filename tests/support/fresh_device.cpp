#include "tests/support/fresh_device.hpp"

#include <cstdlib>
#include <future>

#include "runtime/context.hpp"
#include "runtime/jit/backend.hpp"

namespace ingot::test {
namespace {

// Asks on a new thread, where no DeviceScope hides the device under test.
runtime::Driver& driver_under_test() {
  return dynamic_cast<runtime::Driver&>(std::async(std::launch::async, default_device).get().context().hardware());
}

}  // namespace

ForwardingDriver::ForwardingDriver() : real(driver_under_test()) {}

VariableScope::VariableScope(const char* name, const std::string& value) : name_(name) {
  if (const char* outer = std::getenv(name)) outer_ = outer;
  setenv(name, value.c_str(), 1);
}

VariableScope::~VariableScope() {
  if (outer_) {
    setenv(name_, outer_->c_str(), 1);
  } else {
    unsetenv(name_);
  }
}

Device open_on(runtime::Driver& driver) {
  // Kept within reach, or the leak check would report them.
  static auto& opened = *new std::vector<runtime::Context*>;
  return Device(*opened.emplace_back(new runtime::Context("fresh", runtime::make_jit_backend(driver))));
}

}  // namespace ingot::test
