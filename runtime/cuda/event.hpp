// Places in a stream.
#pragma once
#include "runtime/cuda/api.hpp"
#include "runtime/driver.hpp"

namespace ingot::runtime::cuda {

/// Its copies stand for the same place. It may outlive the stream.
class CudaEvent final : public Stamp {
 public:
  /// Noting the time holds the GPU up for a moment.
  enum class Timing : bool { Off, On };

  /// At the end of the queue.
  explicit CudaEvent(const Queue& queue, Timing timing = Timing::Off);

  /// Moves to the end of the same queue. Copies stay where they are.
  void advance(const Queue& queue);
  /// Holds back later work in a queue, of any GPU, until it is reached.
  void precede(const Queue& queue) const;

  bool is_reached() const override;
  void wait() const override;
  double seconds_since(const Stamp& earlier) const override;

 private:
  CUcontext context_;
  Timing timing_;
  std::shared_ptr<CUevent_st> handle_;
};

}  // namespace ingot::runtime::cuda
