// Quantized tensors: floats that are held as a few bits each, with a scale for each block of them.
//
// One is a Tensor like any other, of the float type that it stands for. Permutations keep it packed, and so do slices
// and `take` where its blocks stay whole. Any other operation unpacks the elements inside its own kernel.
#pragma once
#include <cstdint>
#include <iosfwd>
#include <optional>

#include "ingot/operand.hpp"

namespace ingot {

/// How an element is held. The floats are those of the OCP specifications.
enum class Format : std::uint8_t { I8, I4, I2, F8E4M3, F8E5M2, F4E2M1 };

/// How a scale is held. E8M0 is a power of two.
enum class ScaleType : std::uint8_t { F32, F16, BF16, F8E4M3, E8M0 };

/// Which elements share a scale.
struct Granularity {
  enum class Kind : std::uint8_t { Tensor, Axis, Block };

  Kind kind = Kind::Tensor;
  int axis = 0;
  std::int64_t size = 0;  ///< of a block

  bool operator==(const Granularity&) const = default;
};

/// One scale for all elements.
constexpr Granularity per_tensor() { return {}; }
/// One scale for each position on this axis.
constexpr Granularity per_axis(int axis) { return {Granularity::Kind::Axis, axis}; }
/// One scale for every `size` neighbours along this axis, whose extent must be a multiple of that.
constexpr Granularity per_block(std::int64_t size, int axis = -1) { return {Granularity::Kind::Block, axis, size}; }

struct Scheme {
  Format format = Format::I8;
  Granularity granularity = {};
  bool zero_point = false;  ///< for integers: each scale comes with the code of zero, so the range may be lopsided
  ScaleType scales = ScaleType::F32;

  bool operator==(const Scheme&) const = default;
};

/// Prints "i4 in blocks of 32 along axis 1, with f16 scales".
std::ostream& operator<<(std::ostream& out, const Scheme& scheme);

/// Chooses each scale from the least and the greatest of its elements, and rounds those to the nearest code. The result
/// has the type and shape of `x`, and gradients pass straight through to that.
Tensor quantize(Operand x, const Scheme& scheme = {});
/// The same elements as an ordinary tensor. One that is ordinary already is returned as it is.
Tensor dequantize(Operand x);

bool is_quantized(const Tensor& x);
/// None for an ordinary tensor. The axis counts from the front.
std::optional<Scheme> scheme_of(const Tensor& x);

/// What a quantized tensor is made of. An element is (code - zero point) * scale.
struct QuantizedParts {
  Scheme scheme;  ///< whose axis is one of `shape`
  Shape shape;    ///< of the elements, in the order in which they are stored
  /// With 8 bits, of that shape: I8, U8 if there are zero points, F8E4M3 or F8E5M2. With fewer, U32 words along the
  /// last axis, filled from the low bits; each row starts a new word. Without zero points, I4 has zero at the code 8,
  /// and I2 at 2.
  Tensor values;
  Tensor scales;                           ///< of the rank of `shape`. E8M0 is held as U8
  std::optional<Tensor> zero_points = {};  ///< U8, shaped as the scales are
  DType dtype = DType::F32;                ///< of the tensor
  Dims order = {};                         ///< if not empty, the tensor is the stored elements with these axes permuted
};

/// Copies nothing.
QuantizedParts parts_of(Operand x);
/// Copies nothing, except that values of fewer than 8 bits may also come as U8 bytes, which are joined into words.
Tensor from_parts(const QuantizedParts& parts, Caller = {});

}  // namespace ingot
