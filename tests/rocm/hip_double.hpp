// A test double of libamdhip64. Each call is checked against HIP's rules, and a broken rule ends the process with a
// message. Queued work runs only when its stream is waited for, so that a missing wait shows.
//
// GPUs 0 to 3 are a gfx90a, a gfx942, a gfx1100 and a gfx1201. GPU 4 has an architecture that no compiler knows.
#pragma once
#include "codegen/kir/kernel.hpp"

namespace ingot::hip_double {

/// Says what the next module that this thread loads was compiled from. That is what its launches interpret.
void announce(const kir::Kernel& kernel);

/// Makes the next call of this function return the error.
void fail_next(const std::string& function, int error);

/// Pretends that another library captures a stream of its own, in the global mode. Ending gives whether that has
/// worked.
void begin_capture();
bool end_capture();

/// The calling thread's current GPU, as another library would see it.
int& current_gpu();
/// What hipGetLastError would return. As in ROCm 7, that is never hipErrorNotReady.
int& last_error();

}  // namespace ingot::hip_double
