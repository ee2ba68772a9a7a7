#pragma once
#include <functional>
#include <string_view>

namespace ingot {

/// Gets one warning, with no prefix or newline. It runs on any thread, one call at a time, and must not use ingot.
using LogCallback = std::function<void(std::string_view message)>;

/// Sends warnings to the callback in place of standard error, or with none, there again. Returns the one before, which
/// is no longer running.
LogCallback set_log_callback(LogCallback callback);

}  // namespace ingot
