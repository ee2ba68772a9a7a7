#include "runtime/timeline.hpp"

#include <unistd.h>

#include <utility>

#include "ir/origin.hpp"

namespace ingot::runtime {
namespace {

// Past this many, stamps that are reached get read, so that a long profile does not hold all of them.
constexpr std::size_t max_unread = 4096;

Profile::Kernel untimed(std::string_view name, const ir::Origin& origin) {
  return {std::string(name), ir::place_of(origin), 0, 0, gettid()};
}

}  // namespace

bool Timeline::start() {
  const std::scoped_lock lock(mutex_);
  if (is_on()) return false;
  last_read_ = hardware_.stamp();
  hardware_.wait();
  start_ = Clock::now();
  last_read_seconds_ = 0;
  is_on_ = true;
  return true;
}

Profile Timeline::end() {
  const std::scoped_lock lock(mutex_);
  hardware_.wait();
  while (!unread_.empty()) read_oldest();
  is_on_ = false;
  return std::exchange(profile_, {});
}

void Timeline::abandon() noexcept {
  const std::scoped_lock lock(mutex_);
  is_on_ = false;
  profile_ = {};
  unread_.clear();
}

void Timeline::time_flush(const std::function<void()>& flush) {
  const Clock::time_point before = Clock::now();
  flush();
  const Clock::time_point after = Clock::now();
  const std::scoped_lock lock(mutex_);
  if (covers(before))
    profile_.flushes.push_back({seconds_at(before), seconds_at(after) - seconds_at(before), gettid()});
}

// The lock keeps other threads' kernels from between the stamps.
void Timeline::time(std::string_view name, const ir::Origin& origin, const std::function<void()>& launch) {
  Profile::Kernel kernel = untimed(name, origin);
  if (const std::scoped_lock lock(mutex_); has_stamps()) {
    std::unique_ptr<Stamp> before = hardware_.stamp();
    launch();
    return add_stamped(std::move(kernel), std::move(before));
  }
  time_on_host(std::move(kernel), launch);
}

void Timeline::time_call(const ir::Origin& origin, const std::function<void()>& call) {
  Profile::Kernel kernel = untimed(origin.operation, origin);
  const Clock::time_point begun = Clock::now();
  std::unique_ptr<Stamp> before = hardware_.stamp();
  if (before == nullptr) return time_on_host(std::move(kernel), call);
  call();
  const std::scoped_lock lock(mutex_);
  if (covers(begun)) add_stamped(std::move(kernel), std::move(before));
}

void Timeline::time_on_host(Profile::Kernel kernel, const std::function<void()>& launch) {
  hardware_.wait();
  const Clock::time_point before = Clock::now();
  launch();
  hardware_.wait();
  const Clock::time_point after = Clock::now();
  const std::scoped_lock lock(mutex_);
  kernel.start = seconds_at(before);
  kernel.seconds = seconds_at(after) - kernel.start;
  if (covers(before)) profile_.kernels.push_back(std::move(kernel));
}

void Timeline::add_stamped(Profile::Kernel kernel, std::unique_ptr<Stamp> before) {
  unread_.push_back({profile_.kernels.size(), std::move(before), hardware_.stamp()});
  profile_.kernels.push_back(std::move(kernel));
  while (unread_.size() > max_unread && unread_.front().after->is_reached()) read_oldest();
}

void Timeline::read_oldest() {
  auto& [index, before, after] = unread_.front();
  Profile::Kernel& kernel = profile_.kernels[index];
  kernel.start = last_read_seconds_ + before->seconds_since(*last_read_);
  kernel.seconds = after->seconds_since(*before);
  last_read_seconds_ = kernel.start + kernel.seconds;
  last_read_ = std::move(after);
  unread_.pop_front();
}

}  // namespace ingot::runtime
