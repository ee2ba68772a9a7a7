// Random draws for the library's own functions.
#pragma once
#include <utility>
#include <vector>

#include "ingot/random.hpp"
#include "runtime/record.hpp"

namespace ingot {

/// As `bernoulli`, for half the work wherever 16 bits hold both outcomes' probabilities to a thousandth of each.
Tensor quick_bernoulli(double probability, const Shape& shape, Device device);

/// Lets a function that is called a second time make the same draws as the first time. While it lives, this thread's
/// draws go into `draws`, or come from there once it is replaying.
class DrawLog {
 public:
  enum class Mode : bool { Record, Replay };

  DrawLog(std::vector<runtime::Draw>& draws, Mode mode)
      : draws_(draws), mode_(mode), outer_(std::exchange(innermost, this)) {}
  ~DrawLog() { innermost = outer_; }
  DrawLog(const DrawLog&) = delete;
  DrawLog& operator=(const DrawLog&) = delete;

  /// From the generator, or with none from the device.
  static runtime::Draw next(Device device, Generator* generator) { return next_in(innermost, device, generator); }

 private:
  static runtime::Draw next_in(DrawLog* log, Device device, Generator* generator) {
    if (log == nullptr) {
      if (generator == nullptr) return runtime::next_draw(device.context());
      return {generator->current_seed(), generator->next_draw()};
    }
    if (log->mode_ == Mode::Replay && log->replayed_ < log->draws_.size()) return log->draws_[log->replayed_++];
    const runtime::Draw draw = next_in(log->outer_, device, generator);
    if (log->mode_ == Mode::Record) log->draws_.push_back(draw);
    return draw;
  }

  static inline constinit thread_local DrawLog* innermost = nullptr;

  std::vector<runtime::Draw>& draws_;
  Mode mode_;
  DrawLog* outer_;
  std::size_t replayed_ = 0;
};

}  // namespace ingot
