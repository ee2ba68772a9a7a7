#pragma once
#include "ingot/device.hpp"
#include "ir/target.hpp"

namespace ingot::program {

/// What a device plans for. Null if it interprets.
const ir::Target* target_of(Device device);

}  // namespace ingot::program
