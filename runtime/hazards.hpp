// Finds the commands that must wait for earlier ones. The others may overlap.
#pragma once
#include <algorithm>
#include <array>
#include <cstdint>
#include <span>

namespace ingot::runtime {

struct Use {
  std::uint64_t buffer;
  bool writes;
};

/// The buffers that commands have used since the last barrier.
class Hazards {
 public:
  /// Notes a command, and says whether a barrier must come before it.
  bool needs_barrier(std::span<const Use> uses) {
    const auto conflicts = [&](const Use& use) {
      return std::ranges::any_of(std::span(recent_).first(count_), [&](const Use& earlier) {
        return earlier.buffer == use.buffer && (earlier.writes || use.writes);
      });
    };
    const bool is_needed =
        has_overflowed_ || count_ + uses.size() > recent_.size() || std::ranges::any_of(uses, conflicts);
    if (is_needed) clear();
    has_overflowed_ = uses.size() > recent_.size();
    if (has_overflowed_) return true;
    std::ranges::copy(uses, recent_.begin() + count_);
    count_ += uses.size();
    return is_needed;
  }

  bool is_empty() const { return count_ == 0 && !has_overflowed_; }

  void clear() {
    count_ = 0;
    has_overflowed_ = false;
  }

 private:
  // Looking through more would cost more than a barrier.
  std::array<Use, 64> recent_{};
  std::size_t count_ = 0;
  bool has_overflowed_ = false;
};

}  // namespace ingot::runtime
