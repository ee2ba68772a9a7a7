// What the fast transcendentals of C++ kernels and of shaders share.
#pragma once
#include <array>

namespace ingot::codegen {

/// Nearer to their zeros than this, the formulas would cancel, so two terms of the series take over, good to 2^-15.
inline constexpr double series_end = 0x1p-7, tanh_series_end = 0x1p-4;

/// A minimax fit of log2(erfc(a)) / a up to 9.19, where erfc leaves the normal range. In F32, erfc's relative error
/// measures 2^-14.4. Beyond that it keeps falling, to -inf, so it needs no clamp.
inline constexpr std::array log2_erfc{-1.62795079,   -0.917087018,    -0.153126389,   0.0349521935,   -0.0058662747,
                                      0.00068652042, -5.24483694e-05, 2.33513788e-06, -4.57586964e-08};

}  // namespace ingot::codegen
