#include "runtime/vulkan/clock.hpp"

namespace ingot::runtime::vulkan {

/// A later use of its query comes later in the queue, so it may be given back before it is reached.
class Clock::Reading final : public Stamp {
 public:
  explicit Reading(Clock& clock) : clock_(clock), query_(clock.take_query()), batch_(clock.queue_.stamp(query_)) {}
  Reading(const Reading&) = delete;
  Reading& operator=(const Reading&) = delete;
  ~Reading() override {
    const std::scoped_lock lock(clock_.mutex_);
    clock_.free_.push_back(query_);
  }

  bool is_reached() const override { return clock_.queue_.has_finished(batch_); }
  void wait() const override { clock_.queue_.wait(); }

  // Shifted up, the difference wraps as the clock does, and keeps its sign.
  double seconds_since(const Stamp& earlier) const override {
    const int unused_bits = 64 - static_cast<int>(clock_.gpu_.clock_bits);
    const std::uint64_t difference = (ticks() - dynamic_cast<const Reading&>(earlier).ticks()) << unused_bits;
    return static_cast<double>(static_cast<std::int64_t>(difference) >> unused_bits) * clock_.gpu_.seconds_per_tick;
  }

 private:
  std::uint64_t ticks() const {
    std::uint64_t value = 0;
    check(api().vkGetQueryPoolResults(clock_.gpu_.device, query_.pool, query_.index, 1, sizeof value, &value,
                                      sizeof value, VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT),
          "read a timestamp");
    return value;
  }

  Clock& clock_;
  Query query_;
  std::uint64_t batch_;
};

std::unique_ptr<Stamp> Clock::stamp() { return gpu_.clock_bits == 0 ? nullptr : std::make_unique<Reading>(*this); }

Query Clock::take_query() {
  constexpr std::uint32_t queries_per_pool = 1024;
  const std::scoped_lock lock(mutex_);
  if (free_.empty()) {
    const VkQueryPoolCreateInfo info{.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                     .queryType = VK_QUERY_TYPE_TIMESTAMP,
                                     .queryCount = queries_per_pool};
    VkQueryPool pool = nullptr;
    check(api().vkCreateQueryPool(gpu_.device, &info, nullptr, &pool), "create a query pool");
    for (std::uint32_t index = 0; index < queries_per_pool; ++index) free_.push_back({pool, index});
  }
  const Query query = free_.back();
  free_.pop_back();
  return query;
}

}  // namespace ingot::runtime::vulkan
