// A faulty kernel can end the process, or leave a GPU unusable for the rest of it. So the work is done in a child.
#pragma once
#include <cstddef>
#include <functional>

namespace bench {

/// What outlives a child.
struct Progress {
  std::size_t started = 0;    ///< workloads, in order
  std::size_t rehearsed = 0;  ///< none before this one is still to be rehearsed
  bool measuring = false;     ///< the last of them has neither a result nor an error yet
  bool any_failed = false;
};

/// Calls `work` in a child process, and again in a new one whenever it throws or crashes after starting a workload.
/// No device may be open. Returns whether the work came to its end with no failure.
bool supervise(const std::function<void(Progress&)>& work);

}  // namespace bench
