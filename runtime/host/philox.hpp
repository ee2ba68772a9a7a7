// Philox4x32-10, from Salmon et al., "Parallel random numbers: as easy as 1, 2, 3" (2011).
#pragma once
#include <array>
#include <cstdint>

namespace ingot::runtime {

using PhiloxBlock = std::array<std::uint32_t, 4>;

inline constexpr std::uint32_t philox_rounds = 10;
inline constexpr std::array<std::uint32_t, 2> philox_factors{0xD2511F53, 0xCD9E8D57};
inline constexpr std::array<std::uint32_t, 2> philox_key_steps{0x9E3779B9, 0xBB67AE85};

/// The key, and the two halves of the counter, each give their low word first.
constexpr PhiloxBlock philox(std::uint64_t key, std::uint64_t counter_low, std::uint64_t counter_high) {
  const auto low = [](std::uint64_t pair) { return static_cast<std::uint32_t>(pair); };
  const auto high = [](std::uint64_t pair) { return static_cast<std::uint32_t>(pair >> 32); };
  PhiloxBlock block{low(counter_low), high(counter_low), low(counter_high), high(counter_high)};
  for (std::uint32_t round = 0; round < philox_rounds; ++round) {
    const std::uint32_t key0 = low(key) + round * philox_key_steps[0];
    const std::uint32_t key1 = high(key) + round * philox_key_steps[1];
    const std::uint64_t product0 = std::uint64_t{philox_factors[0]} * block[0];
    const std::uint64_t product1 = std::uint64_t{philox_factors[1]} * block[2];
    block = {high(product1) ^ block[1] ^ key0, low(product1), high(product0) ^ block[3] ^ key1, low(product0)};
  }
  return block;
}

}  // namespace ingot::runtime
