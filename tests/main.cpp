// Runs the suite on the default device. See docs/testing.md.
#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

#include <cstdlib>
#include <iostream>
#include <string_view>

#include "ingot/device.hpp"
#include "ingot/error.hpp"
#include "tests/support/capabilities.hpp"

namespace {

/// CTest reports a run that ends with this status as skipped.
constexpr int skipped_status = 77;

bool variable_is(const char* name, std::string_view value) {
  const char* found = std::getenv(name);
  return found != nullptr && found == value;
}

/// CI has no GPU, but a build there that lacks any other device is broken.
bool device_is_required() { return variable_is("CI", "true") && !variable_is("INGOT_DEVICE", "cuda"); }

/// Tests count compilations, so no device that they open and no child of theirs has a disk cache, unless they name one.
ingot::Device open_device_under_test() {
  if (variable_is("INGOT_TEST_CACHE", "1")) return ingot::default_device();
  const char* folder = std::getenv("INGOT_TEST_KERNELS");
  setenv("INGOT_CACHE", folder != nullptr ? folder : "off", 1);
  const ingot::Device device = ingot::default_device();
  setenv("INGOT_CACHE", "off", 1);
  unsetenv("INGOT_TEST_KERNELS");
  return device;
}

}  // namespace

int main(int argc, char** argv) {
  doctest::Context context(argc, argv);
  try {
    const ingot::Device device = open_device_under_test();
    std::cout << "Testing " << device << " (" << device.description() << ")\n";
    if (!ingot::test::generates_kernels()) {
      std::cout << "It generates no kernels, so the suites about them are skipped\n";
      context.addFilter("test-suite-exclude", "kernels*");
    } else if (!ingot::test::generates_kernels_here()) {
      std::cout << "Its kernels are generated elsewhere, so the suites that reach for its driver are skipped\n";
      context.addFilter("test-suite-exclude", "kernels here*");
    }
    if (device.name() != "host") context.addFilter("test-suite-exclude", "host*");
  } catch (const ingot::Error& error) {
    std::cout << "No test can run: " << error.what() << '\n';
    return device_is_required() ? EXIT_FAILURE : skipped_status;
  }
  const int status = context.run();
  std::cout << ingot::default_device().stats() << '\n';
  return status;
}
