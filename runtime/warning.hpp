#pragma once
#include <string_view>

namespace ingot::runtime {

/// Tells the log callback or standard error, the first time for each `topic`. The library prints nothing else unasked.
void warn_once(std::string_view topic, std::string_view message);

}  // namespace ingot::runtime
