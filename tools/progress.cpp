#include "tools/progress.hpp"

#include <unistd.h>

#include <chrono>
#include <condition_variable>
#include <iostream>
#include <mutex>

namespace ingot::tools {
namespace {

using namespace std::chrono_literals;

constexpr auto first_delay = 1s;
// A terminal has one line rewritten. A log keeps them all.
constexpr std::chrono::milliseconds terminal_interval = 250ms, log_interval = 5s;
constexpr const char* erase_line = "\r\033[K";

void show(const std::stop_token& stop, const std::function<std::string()>& status) {
  const bool is_terminal = isatty(STDERR_FILENO) != 0;
  const auto start = std::chrono::steady_clock::now();
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any alarm;
  const auto is_over_after = [&](auto delay) {
    return alarm.wait_for(lock, stop, delay, [&] { return stop.stop_requested(); });
  };

  if (is_over_after(first_delay)) return;
  do {
    const std::string line = status() + ", " + std::to_string((std::chrono::steady_clock::now() - start) / 1s) + " s";
    std::cerr << (is_terminal ? erase_line + line : line + '\n');
  } while (!is_over_after(is_terminal ? terminal_interval : log_interval));
  if (is_terminal) std::cerr << erase_line;
}

}  // namespace

Progress::Progress(std::function<std::string()> status) : thread_(show, std::move(status)) {}

}  // namespace ingot::tools
