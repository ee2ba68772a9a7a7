// Checking computations on the device under test against the host.
#pragma once
#include <functional>

#include "tests/support/array.hpp"
#include "tests/support/device.hpp"

namespace ingot::test {

/// How a sample's inputs lie in memory. Their values are the same either way.
enum class Layout : std::uint8_t {
  Dense,
  Transposed,  ///< the first input is column-major
  Shifted,     ///< every input starts one element into its buffer
};

struct Sample {
  std::string name;
  Arrays inputs;
  std::function<Tensors(const Tensors&)> compute;
  Tolerance tolerance = exact;  ///< against the host
  bool reorders = false;        ///< has a float sum or product, so the modes too agree only within the tolerance
  Layout layout = Layout::Dense;
};

using Samples = std::vector<Sample>;

/// Each sample's results. They are computed together, so that their kernels compile in parallel.
std::vector<Arrays> run(const Samples& samples, const Device& device);

/// Checks each mode against the host and against the first mode, and that no kernel falls back.
void check_against_host(const Samples& samples, const std::vector<Mode>& modes = {Mode::Fused, Mode::Unfused});

/// The same, given the host's results.
void check_against(const std::vector<Arrays>& expected, const Samples& samples, const std::vector<Mode>& modes);

/// Counts as one assertion, and fails with the difference if there is one.
void check_none(const std::string& difference, const std::string& subject);

}  // namespace ingot::test
