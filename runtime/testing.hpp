// Switches that only tests need.
#pragma once
#include "ingot/device.hpp"

namespace ingot::runtime {

/// Compiles sizes into every kernel, as otherwise happens only for the first sizes seen and for hot plans.
void specialize_always(Device device, bool enabled);

/// Passes sizes as arguments to every kernel that is not hot, until the next call of `specialize_always`.
void specialize_never(Device device);

/// From the next flush, every schedule takes this variant, or one that it has, and nothing is tuned. A negative one
/// restores the default.
void use_variant(Device device, int variant);
/// Likewise, with the tuner's unfused candidate wherever there is one.
void use_unfused_variant(Device device);

}  // namespace ingot::runtime
