#include "runtime/warning.hpp"

#include <iostream>
#include <mutex>
#include <set>
#include <string>
#include <utility>

#include "ingot/log.hpp"

namespace ingot {
namespace {

struct Log {
  std::mutex mutex;
  std::set<std::string> topics;
  LogCallback callback;
};

Log& the_log() {
  static Log& log = *new Log;
  return log;
}

}  // namespace

LogCallback set_log_callback(LogCallback callback) {
  const std::scoped_lock lock(the_log().mutex);
  return std::exchange(the_log().callback, std::move(callback));
}

void runtime::warn_once(std::string_view topic, std::string_view message) {
  auto& [mutex, topics, callback] = the_log();
  const std::scoped_lock lock(mutex);
  if (!topics.emplace(topic).second) return;
  try {
    if (callback) return callback(message);
  } catch (...) {  // NOLINT(bugprone-empty-catch): the work goes on, and the warning goes the usual way
  }
  std::cerr << "ingot: " << message << '\n';
}

}  // namespace ingot
