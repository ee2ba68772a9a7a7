// For tests of shapes that are edges only to the CPU's schedules.
#pragma once
#include "tests/support/device.hpp"

namespace ingot::test {

/// If not, says that the test is skipped.
inline bool runs_cpu_schedules() {
  const bool runs = is_described_as("CPU") && (device_is("cpu") || device_is("sim"));
  if (!runs) say_skipped("only cpu and sim:3 run the CPU's schedules");
  return runs;
}

}  // namespace ingot::test
