// Cards with several streams, whose work runs apart from the host. They are real if the device under test is cuda.
// Otherwise they are imitated on its driver, and run queued work only when it is waited for, so that a missing wait
// shows.
#pragma once
#include <functional>

#include "ingot/device.hpp"

namespace ingot::test {

Device open_card();
/// As Device::cuda_on_stream, on a new stream.
Device open_stream(Device card);

/// Runs `action` while the device's queue stands still, and tells whether that was left waiting for the queue.
bool waits_for(Device device, const std::function<void()>& action);

/// Runs `round` twice: to compile its kernels, which may wait, and then to check that it does not wait for the device.
void check_does_not_wait(Device device, const std::function<void(int round)>& round);

}  // namespace ingot::test
