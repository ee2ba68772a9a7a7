// Runs a list of launches again and again as the driver's Replay, changing only the arguments that differ.
#pragma once

#include "runtime/driver.hpp"

namespace ingot::runtime {

/// A dispatch, short of its arguments.
struct Step {
  const LoadedKernel* kernel;
  std::int64_t workgroups;
  std::size_t arguments;  ///< how many
};

class Replays {
 public:
  Replays(Driver& driver, std::span<const Step> steps);

  /// Those of all steps, in order.
  std::span<std::uint64_t> arguments() { return arguments_; }
  /// Queues the steps with the arguments as they are now. False, with nothing queued, if the driver cannot.
  bool try_run();

 private:
  struct Recording {
    std::unique_ptr<Replay> replay;
    std::vector<std::uint64_t> arguments;
  };

  std::span<std::uint64_t> piece_of(Recording& recording, const Dispatch& dispatch) const;
  std::size_t count_changes(Recording& recording) const;
  /// The recording that needs the fewest changes, or a new one. Null if there is none.
  Recording* choose();

  Driver& driver_;
  std::vector<std::uint64_t> arguments_;
  std::vector<Dispatch> dispatches_;  // they point into the arguments
  std::vector<Recording> recordings_;
};

}  // namespace ingot::runtime
