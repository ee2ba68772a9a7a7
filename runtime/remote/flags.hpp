// A client's stand-ins for the server's flags, which are raised when a reply says so.
#pragma once
#include <bit>
#include <cstdint>
#include <map>
#include <mutex>
#include <vector>

namespace ingot::runtime::remote {

class Flags {
 public:
  /// Like a device's, they are never released.
  std::uint32_t* add(std::size_t count) {
    const std::scoped_lock lock(mutex_);
    auto* flags = new std::uint32_t[count]();
    first_numbers_[std::bit_cast<std::uintptr_t>(flags)] = flags_.size();
    for (std::size_t i = 0; i < count; ++i) flags_.push_back(flags + i);
    return flags;
  }

  std::uint64_t number_of(std::uint64_t address) const {
    const std::scoped_lock lock(mutex_);
    const auto& [start, first] = *std::prev(first_numbers_.upper_bound(address));
    return first + (address - start) / sizeof(std::uint32_t);
  }

  /// False if there is no such flag.
  bool try_raising(std::uint32_t number) {
    const std::scoped_lock lock(mutex_);
    if (number >= flags_.size()) return false;
    *flags_[number] = 1;
    return true;
  }

 private:
  mutable std::mutex mutex_;
  std::vector<std::uint32_t*> flags_;
  std::map<std::uint64_t, std::uint64_t> first_numbers_;  // by the address of an allocation
};

}  // namespace ingot::runtime::remote
