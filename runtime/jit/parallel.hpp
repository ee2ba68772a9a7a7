#pragma once
#include <cstddef>
#include <functional>

namespace ingot::runtime {

/// Starts `task(0)` to `task(count - 1)` in that order, on as many threads as there are cores. Passes on an exception.
void in_parallel(std::size_t count, const std::function<void(std::size_t)>& task);

}  // namespace ingot::runtime
