// What kind of device is under test. A test that is not for every device asks one of these, rather than for a name.
#pragma once
#include "ir/target.hpp"

namespace ingot::test {

/// Whether ingot plans and generates the default device's kernels, in this process or on a server. The suites
/// "kernels*" need that.
bool generates_kernels();
/// Whether it does so in this process, where a test can reach the driver, the caches and the dumps. The suites
/// "kernels here*" need that.
bool generates_kernels_here();
/// What it schedules them for, if that is a GPU. Else null.
const ir::Target* gpu_target();

}  // namespace ingot::test
