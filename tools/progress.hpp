#pragma once
#include <functional>
#include <string>
#include <thread>

namespace ingot::tools {

/// While it lives, shows how the work stands on the standard error stream. Quick work shows nothing.
class Progress {
 public:
  /// Another thread calls `status`.
  explicit Progress(std::function<std::string()> status);

 private:
  std::jthread thread_;
};

}  // namespace ingot::tools
