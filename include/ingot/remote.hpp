#pragma once
#include <cstdint>

#include "ingot/device.hpp"

namespace ingot {

/// What a remote device has exchanged with its server since it was opened. Bytes are those of the messages, without
/// the few that HTTP/2 and TLS add to each.
struct Traffic {
  std::int64_t requests;     ///< messages sent
  std::int64_t round_trips;  ///< those of them whose answer was waited for
  std::int64_t bytes_sent, bytes_received;
};

/// All zero for a device that is not remote.
Traffic traffic(Device device);

}  // namespace ingot
