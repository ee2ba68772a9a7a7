#pragma once
#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "ingot/device.hpp"

namespace ingot {

/// What a device did while a Profiler ran. Times are in seconds, from its start.
struct Profile {
  /// The host's part: planning, compiling and queueing.
  struct Flush {
    double start, seconds;
    std::int64_t thread;  ///< the system's number for it
  };
  /// One run of a kernel.
  struct Kernel {
    std::string name;
    std::string place;  ///< of its main operation, where that was first recorded: "model.cpp:41"
    double start, seconds;
    std::int64_t thread;  ///< that launched it
  };

  std::string device;
  std::vector<Flush> flushes;
  std::vector<Kernel> kernels;

  /// A row for each name and place, with the most time first.
  std::string table() const;
  /// Writes the trace events that Perfetto and Chrome open, as JSON. Replaces the file atomically.
  void save_trace(const std::filesystem::path& file) const;
};

/// Times each kernel that any thread runs on a device, which has one profiler at a time.
class Profiler {
 public:
  /// Starts, once this thread's earlier work is done.
  [[nodiscard]] explicit Profiler(Device device = default_device());
  ~Profiler() { abandon(); }
  Profiler(const Profiler&) = delete;
  Profiler& operator=(const Profiler&) = delete;

  /// Flushes this thread's work, and waits for the device.
  Profile finish();
  /// Stops, and drops what it has. Does nothing after `finish`.
  void abandon() noexcept;

 private:
  runtime::Context* context_;
};

}  // namespace ingot
