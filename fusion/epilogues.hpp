#pragma once
#include <cstdint>

namespace ingot::fusion {

/// What may follow a product in its kernel, short of attention: also reductions or a second product, or only
/// elementwise work. The tuner sets the two against each other.
enum class Epilogues : std::uint8_t { Any, Elementwise };

}  // namespace ingot::fusion
