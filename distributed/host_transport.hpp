// Collectives of any device, by way of the host's memory.
#pragma once
#include <memory>

#include "runtime/network.hpp"

namespace ingot::distributed {

/// Where the device's memory is not the host's, it copies both ways, and waits for the device.
std::unique_ptr<runtime::Transport> make_host_transport(runtime::Hardware& hardware);

}  // namespace ingot::distributed
