// Checks schedules against the limits of targets, without running them.
#pragma once
#include <doctest/doctest.h>

#include <functional>
#include <vector>

#include "codegen/schedule/schedule.hpp"
#include "codegen/targets.hpp"
#include "tests/sim/interpreter.hpp"
#include "tests/support/device.hpp"

namespace ingot::test {

/// Such checks depend on no device, so one is enough.
inline bool is_first_device() {
  if (!device_is("host")) say_skipped("schedules for named targets are checked on the host");
  return device_is("host");
}

using Scheduler = std::function<codegen::Schedule(const ir::Target&, codegen::Sizes, int variant)>;

/// Also the one past the last, as a tuning for other sizes may ask for it.
inline void check_variants_fit(const ir::Target& target, codegen::Sizes sizes, const Scheduler& schedule_for) {
  for (int variant = 0, variants = 1; variant <= variants; ++variant) {
    const codegen::Schedule schedule = schedule_for(target, sizes, variant);
    if (variant == 0) variants = schedule.variants;
    INFO(target.architecture, ": ", schedule.description);
    for (const codegen::Launch& launch : schedule.launches) CHECK_NOTHROW(sim::Interpreter(launch.kernel, target));
  }
}

/// On each named target, and on the least that a GPU may offer.
inline void check_variants_fit_targets(const Scheduler& schedule_for) {
  std::vector targets{ir::Target{
      .architecture = "least", .subgroup_size = 1, .max_workgroup_size = 256, .workgroup_memory_bytes = 16 << 10}};
  for (const codegen::NamedTarget& each : codegen::named_targets()) targets.push_back(each.target);
  for (const ir::Target& target : targets) {
    for (const codegen::Sizes sizes : {codegen::Sizes::Exact, codegen::Sizes::Generic})
      check_variants_fit(target, sizes, schedule_for);
  }
}

}  // namespace ingot::test
