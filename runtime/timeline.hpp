// Gathers a device's profile. Where the device has a clock, stamps in its queue enclose each kernel and are read later.
#pragma once
#include <chrono>
#include <deque>
#include <mutex>

#include "ingot/profiler.hpp"
#include "runtime/backend.hpp"

namespace ingot::runtime {

class Timeline final : public KernelTimer {
 public:
  explicit Timeline(Hardware& hardware) : hardware_(hardware) {}

  /// False if it is on already.
  bool start();
  Profile end();
  void abandon() noexcept;
  bool is_on() const { return is_on_.load(std::memory_order_relaxed); }

  void time_flush(const std::function<void()>& flush);
  void time(std::string_view name, const ir::Origin& origin, const std::function<void()>& launch) override;
  /// The same for a user's function, which may flush or wait for other threads. The times that it gets include theirs.
  void time_call(const ir::Origin& origin, const std::function<void()>& call);

 private:
  using Clock = std::chrono::steady_clock;

  struct Unread {
    std::size_t kernel;
    std::unique_ptr<Stamp> before, after;
  };

  double seconds_at(Clock::time_point time) const { return std::chrono::duration<double>(time - start_).count(); }
  bool covers(Clock::time_point time) const { return is_on() && time >= start_; }
  bool has_stamps() const { return is_on() && last_read_ != nullptr; }
  void time_on_host(Profile::Kernel kernel, const std::function<void()>& launch);
  void add_stamped(Profile::Kernel kernel, std::unique_ptr<Stamp> before);
  void read_oldest();

  Hardware& hardware_;
  std::atomic<bool> is_on_ = false;
  std::mutex mutex_;
  Clock::time_point start_;
  Profile profile_;
  std::deque<Unread> unread_;
  // Each stamp is measured from the last, since a long span has too few digits. None if the device has no clock.
  std::unique_ptr<Stamp> last_read_;
  double last_read_seconds_ = 0;
};

}  // namespace ingot::runtime
