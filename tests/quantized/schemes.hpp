// The schemes that the tests of quantized tensors go through.
#pragma once
#include <doctest/doctest.h>

#include <sstream>
#include <vector>

#include "ingot/quantization.hpp"
#include "tests/tensor/files.hpp"

namespace ingot::test {

/// Every granularity below fits it. Blocks along its first axis leave words partly empty.
inline const Shape shape_for_schemes{6, 5, 24};

/// The host takes all of them. Other devices compile a few kernels for each, so they take every kind of code once,
/// with the granularities and scales in turn.
inline std::vector<Scheme> schemes_to_test() {
  using enum Format;
  constexpr std::array granularities{per_tensor(), per_axis(1), per_block(8, 2), per_block(3, 0)};
  constexpr std::array scale_types{ScaleType::F32, ScaleType::F16, ScaleType::BF16, ScaleType::F8E4M3, ScaleType::E8M0};
  const bool takes_all = device_is("host") || variable("INGOT_TEST_SCHEMES") == "all";
  const std::size_t each = takes_all ? granularities.size() * scale_types.size() : 1;
  std::vector<Scheme> schemes;
  for (const Format format : {I8, I4, I2, F8E4M3, F8E5M2, F4E2M1}) {
    for (const bool zero_point : {false, true}) {
      for (std::size_t i = 0; i < each && (format <= I2 || !zero_point); ++i) {
        const std::size_t n = schemes.size();
        schemes.push_back({format, granularities[n % 4], zero_point, scale_types[n % 5]});
      }
    }
  }
  return schemes;
}

inline std::string text_of(const auto& printable) {
  std::ostringstream out;
  out << printable;
  return out.str();
}

inline Tensor stored_quantized(const Shape& shape, const Scheme& scheme, DType dtype = DType::F32) {
  const Tensor on_host = quantize(upload(make_array(dtype, shape, Values::Plain, 7), "host"), scheme);
  return contiguous(to(on_host, default_device()));
}

/// The same elements, stored as floats.
inline Tensor unpacked(const Tensor& x) { return upload(download(to(x, "host"))); }

}  // namespace ingot::test
