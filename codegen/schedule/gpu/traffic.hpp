// What computing an optimization's elements asks of memory, which is what GPU schedules are chosen by.
#pragma once
#include <bit>
#include <optional>

#include "codegen/schedule/schedule.hpp"

namespace ingot::codegen::gpu {

inline std::int64_t power_of_two_above(std::int64_t value) {
  return static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(value)));
}

/// A coarser class, for Generic kernels.
inline std::int64_t power_of_four_above(std::int64_t value) {
  const std::int64_t power = power_of_two_above(value);
  return std::countr_zero(static_cast<std::uint64_t>(power)) % 2 == 0 ? power : 2 * power;
}

/// The most elements, up to `limit`, that a piece may have if an axis of this extent is to be made of whole ones.
int lanes_dividing(std::int64_t extent, int limit);
/// The same, but for a Generic kernel the limit or one, so that sizes come in only two classes.
int lanes_dividing(const Problem& problem, std::int64_t extent, int limit);

struct Traffic {
  int lanes = 1;                            ///< elements in the widest access that every large tensor allows
  int loaded_bytes = 0;                     ///< for each element, from large tensors
  int stored_bytes = 0;                     ///< for each element
  int instructions = 1;                     ///< for each element, roughly
  int max_elements = 1;                     ///< that a thread's code may spell out before it gets slow to compile
  std::vector<ir::NodeId> inputs_in_place;  ///< those read at the element itself
};

/// Of the roots that have `extent` elements.
Traffic measure_traffic(const Problem& problem, std::int64_t extent);

/// The part `counter / divisor % extent` of a loop counter.
struct Digit {
  std::int64_t divisor, extent;
  bool operator==(const Digit&) const = default;
};

/// The part of `counter` along which `index` runs through elements `step` apart, if there is one.
std::optional<Digit> contiguous_digit(const ir::Indices& indices, ir::Index index, ir::Index counter,
                                      std::int64_t step = 1);

/// Whether an input is too large to be served from a cache while `extent` elements are computed.
inline bool is_streamed(const ir::Node& input, std::int64_t extent) { return input.size() > extent / 8; }

}  // namespace ingot::codegen::gpu
