#include "runtime/testing.hpp"

#include "runtime/context.hpp"
#include "runtime/jit/blueprint.hpp"

namespace ingot::runtime {

void specialize_always(Device device, bool enabled) {
  device.context().specialization = enabled ? Specialization::Always : Specialization::UntilSizesVary;
}

void specialize_never(Device device) { device.context().specialization = Specialization::Never; }

void use_variant(Device device, int variant) {
  device.context().forced_variant = variant < 0 ? Preparation::no_variant : variant;
}

void use_unfused_variant(Device device) { device.context().forced_variant = unfused_variant; }

}  // namespace ingot::runtime
