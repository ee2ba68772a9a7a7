// Quantizing, and the operations that keep a tensor quantized.
#include "tests/quantized/schemes.hpp"

#include <algorithm>
#include <cmath>

#include "tests/tensor/refusals.hpp"

namespace ingot::test {
namespace {

using enum Format;

/// Each position on axis 1 has its own size and bias, and the second has only zeros.
Array uneven_array() {
  constexpr std::array sizes{1.0, 0.0, 30.0, 0.01, 3.0}, biases{0.0, 0.0, 1.0, 0.0, -2.5};
  Array array = make_array(DType::F32, shape_for_schemes);
  for (std::size_t i = 0; i < array.elements.size(); ++i) {
    const std::size_t row = i / shape_for_schemes[2] % shape_for_schemes[1];
    const double value = ir::to_double(array.elements[i], DType::F32);
    array.elements[i] = ir::from_double((value + biases[row]) * sizes[row], DType::F32);
  }
  return array;
}

double greatest_level(const Scheme& scheme) {
  constexpr std::array symmetric{127, 7, 1, 448, 57344, 6}, lopsided{255, 15, 3, 0, 0, 0};
  return (scheme.zero_point ? lopsided : symmetric)[static_cast<std::size_t>(scheme.format)];
}

/// The distance between the codes around this level.
double step_at(double level, Format format) {
  const auto of_floats = [&](int fraction_bits, int least_exponent) {
    return std::ldexp(1, std::max(std::ilogb(level), least_exponent) - fraction_bits);
  };
  return format <= I2       ? 1
         : format == F8E4M3 ? of_floats(3, -6)
         : format == F8E5M2 ? of_floats(2, -14)
                            : of_floats(1, 0);
}

/// The most that rounding up to this type makes of a scale.
double rounded_up(double scale, ScaleType type) {
  constexpr std::array epsilons{0x1p-23, 0x1p-10, 0x1p-7, 0x1p-3, 1.0};
  constexpr std::array leasts{0x1p-126, 0x1p-24, 0x1p-126, 0x1p-9, 0x1p-126};
  const auto at = static_cast<std::size_t>(type);
  return scale + std::max(scale * epsilons[at], leasts[at]);
}

/// Which scale an element has, if they are in the order of the tensor's axes.
std::size_t scale_of(std::int64_t element, const Shape& scales) {
  std::int64_t place = 0;
  for (int axis = 0; axis < 3; ++axis) {
    const std::int64_t extent = shape_for_schemes[axis];
    place = place * scales[axis] + element / ir::stride_of(shape_for_schemes, axis) % extent / (extent / scales[axis]);
  }
  return static_cast<std::size_t>(place);
}

void check_round_trip(const std::vector<double>& exact_values, const Tensor& quantized, const Tensor& restored) {
  constexpr double rounding = 1e-6;  // of a few operations in F32
  const Scheme scheme = scheme_of(quantized).value_or(Scheme{});
  const QuantizedParts parts = parts_of(to(quantized, "host"));
  const Tensor stored_scales = parts.order.empty() ? parts.scales : permute(parts.scales, parts.order);
  std::vector<double> scales = stored_scales.to_vector<double>(), lows(scales.size()), highs(scales.size());
  for (double& scale : scales) scale = scheme.scales == ScaleType::E8M0 ? std::exp2(scale - 127) : scale;

  const std::vector<double> values = restored.to_vector<double>();
  int too_far = 0, badly_scaled = 0;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const std::size_t block = scale_of(static_cast<std::int64_t>(i), stored_scales.shape());
    const double value = exact_values[i], scale = scales[block];
    const double allowed = value == 0 ? 0 : scale * step_at(value / scale, scheme.format) / 2;
    too_far += std::abs(values[i] - value) <= allowed + std::abs(value) * rounding ? 0 : 1;
    lows[block] = std::min(lows[block], value);
    highs[block] = std::max(highs[block], value);
  }
  for (std::size_t i = 0; i < scales.size(); ++i) {
    const double needed =
        (scheme.zero_point ? highs[i] - lows[i] : std::max(highs[i], -lows[i])) / greatest_level(scheme);
    badly_scaled += scales[i] <= rounded_up(needed * (1 + rounding), scheme.scales) ? 0 : 1;
  }
  CHECK_MESSAGE(too_far == 0, scheme);
  CHECK_MESSAGE(badly_scaled == 0, scheme);
}

/// `move` gives the same elements as it does for floats, and they stay quantized if it is said to keep them so.
void check_move(const std::string& name, const Tensor& x, bool keeps,
                const std::function<Tensor(const Tensor&)>& move) {
  const Tensor moved = move(x);
  CHECK_MESSAGE(is_quantized(moved) == keeps, name);
  const DeviceScope scope("host");
  check_same(moved, move(upload(download(to(x, "host")))), name);
}

Tensor indices(const Tensor& like, const std::vector<int>& values, const Shape& shape) {
  return to(tensor(values, shape), like.device());
}

TEST_SUITE("quantized: schemes") {
  TEST_CASE("each scheme round-trips within half a step, and commutes with a permutation") {
    const std::vector<Scheme> schemes = schemes_to_test();
    const Tensor x = upload(uneven_array());
    const Dims axes{2, 0, 1};
    const Counter counter;
    Tensors quantized, turned_first;
    for (Scheme scheme : schemes) {
      quantized.push_back(quantize(x, scheme));
      if (scheme.granularity != per_tensor()) scheme.granularity.axis = (scheme.granularity.axis + 1) % 3;
      turned_first.push_back(quantize(permute(x, axes), scheme));
    }
    eval(quantized);
    Tensors restored, restored_turned;
    for (std::size_t i = 0; i < schemes.size(); ++i) {
      restored.push_back(dequantize(quantized[i]));
      restored_turned.push_back(dequantize(turned_first[i]));
    }
    for (std::size_t i = 0; i < schemes.size(); ++i) {
      CHECK(scheme_of(quantized[i]) == schemes[i]);
      check_round_trip(x.to_vector<double>(), quantized[i], restored[i]);
      CHECK(scheme_of(permute(quantized[i], axes)) == scheme_of(turned_first[i]));
      check_same(restored_turned[i], permute(to(quantized[i], "host"), axes), text_of(schemes[i]));
    }
    CHECK(counter.fallbacks() == 0);
  }

  TEST_CASE("values are really packed") {
    const Tensor x = stored({64, 256});
    for (const auto& [format, bits] : {std::pair{I8, 8}, {I4, 4}, {I2, 2}, {F8E4M3, 8}, {F4E2M1, 4}}) {
      const Tensor values = parts_of(quantize(x, {format})).values;
      CHECK(values.size() * ir::size_of(values.dtype()) == x.size() * bits / 8);
    }
    const Tensor nibbles = quantize(tensor({-7.0F, -1.0F, 0.0F, 1.0F, 2.0F, 3.0F, 7.0F, 5.0F, 6.0F}), {I4});
    CHECK(parts_of(nibbles).values.to_vector<std::uint32_t>() == std::vector<std::uint32_t>{0xdfba9871, 0xe});
  }

  TEST_CASE("half types are quantized from and to their own type") {
    for (const DType dtype : {DType::BF16, DType::F16}) {
      const Tensor x = upload(converted(download(tensor({-3.5F, 0.0F, 1.0F, 3.0F})), dtype));
      check_same(quantize(x, {I4, {}, false, ScaleType::F16}), x, text_of(dtype));
    }
  }

  TEST_CASE("zeros stay zeros, and what is not finite spoils its own block alone") {
    const Tensor x = tensor({{0.0F, 0.0F}, {1.0F, HUGE_VALF}, {std::nanf(""), 1.0F}, {0.0F, 0.0F}});
    for (const Scheme& scheme : {Scheme{I8, per_axis(0)}, Scheme{I4, per_block(2), true, ScaleType::F8E4M3},
                                 Scheme{F4E2M1, per_block(2), false, ScaleType::E8M0}}) {
      const std::vector<float> values = quantize(x, scheme).to_vector<float>();
      for (std::size_t i = 0; i < values.size(); ++i) CHECK((i < 2 || i >= 6 ? values[i] == 0 : std::isnan(values[i])));
    }
  }

  TEST_CASE("a permutation copies nothing") {
    const Tensor x = stored_quantized(shape_for_schemes, {I4, per_block(8), true});
    const Counter counter;
    const Tensor turned = moveaxis(transpose(x), 0, 2);
    eval(turned);
    CHECK(scheme_of(turned) == Scheme{I4, per_block(8, 0), true});
    CHECK(counter.launches() == 0);
    CHECK(counter.allocations() == 0);
  }

  TEST_CASE("slices and gathers keep the scheme where blocks stay whole") {
    const Tensor blocks = stored_quantized(shape_for_schemes, {I4, per_block(4), true, ScaleType::F16});
    check_move("rows", blocks, true, [](const Tensor& x) { return slice(x, 1, {3, {}, -2}); });
    check_move("whole words", blocks, true, [](const Tensor& x) { return slice(x, 2, {8, 20}); });
    check_move("half words", blocks, true, [](const Tensor& x) { return slice(transpose(x), 1, {4, 16}); });
    check_move("parts of blocks", blocks, false, [](const Tensor& x) { return slice(x, 2, {2, 10}); });
    check_move("nothing", blocks, false, [](const Tensor& x) { return slice(x, 0, {2, 2}); });
    check_move("taken rows", blocks, true,
               [](const Tensor& x) { return take(x, indices(x, {4, -1, 0, 0}, {2, 2}), 1); });
    check_move("taken columns", blocks, false, [](const Tensor& x) { return take(x, indices(x, {4, 9}, {2}), 2); });

    const Tensor table = stored_quantized({11, 21}, {I2, per_axis(0)});
    check_move("an embedding", table, true,
               [](const Tensor& x) { return embedding(indices(x, {10, 2, 2, 7}, {2, 2}), x); });
    check_move("one row", table, true, [](const Tensor& x) { return take(x, indices(x, {3}, {})); });
    check_move("any columns", table, true, [](const Tensor& x) { return take(x, indices(x, {20, 1, 16}, {3}), 1); });
    check_move("a flip", table, true, [](const Tensor& x) { return flip(x, {0, 1}); });
    check_fails(Error::Kind::Index, "take", [&] { take(table, tensor({11})).to_vector<float>(); });
  }

  TEST_CASE("a scheme that does not fit is refused") {
    const Tensor x = zeros({4, 48});
    CHECK_REFUSED("quantize: the block size 32 does not divide the 48 elements along axis -1 of f32[4, 48]",
                  quantize(x, {I4, per_block(32)}));
    CHECK_REFUSED("quantize: the block size 0 is not positive", quantize(x, {I4, per_block(0)}));
    CHECK_REFUSED("quantize: axis 2 is out of range for f32[4, 48]", quantize(x, {I8, per_axis(2)}));
    CHECK_REFUSED("quantize: only integers have zero points, not f8e4m3", quantize(x, {F8E4M3, {}, true}));
    CHECK_REFUSED("quantize: the scheme has a value that its enum lacks", quantize(x, {static_cast<Format>(9)}));
    CHECK_REFUSED("quantize: i64[3] is not f16, bf16, f32 or f64", quantize(arange(3)));
    CHECK_REFUSED("quantize: f32[0, 3] has no elements", quantize(zeros({0, 3})));
    CHECK_REFUSED("quantize: f32[] does not have 1 to 11 axes", quantize(1.5));
  }

  TEST_CASE("parts make a tensor again, unless they do not fit each other") {
    const Tensor x = transpose(stored_quantized({4, 48}, {I4, per_block(16), true}));
    QuantizedParts parts = parts_of(x);
    check_same(from_parts(parts), x, "the same parts");
    CHECK_REFUSED("parts_of: f32[2] is not quantized", parts_of(zeros({2})));
    parts.order = {1, 1};
    CHECK_REFUSED("from_parts: the order [1, 1] does not name each axis of [4, 48] once", from_parts(parts));
    parts.order = {};
    parts.scales = zeros({4, 2});
    CHECK_REFUSED("from_parts: the scales must be f32[4, 3], but are f32[4, 2]", from_parts(parts));
    parts.zero_points = {};
    CHECK_REFUSED("from_parts: the zero points are missing", from_parts(parts));
  }

  TEST_CASE("a quantized tensor prints its elements and its scheme") {
    const std::string text = text_of(quantize(tensor({{-7.0F, 2.0F}}), {I4, per_block(2), false, ScaleType::F16}));
    CHECK_MESSAGE(text.starts_with("[[-7,  2]] f32[1, 2] on "), text);
    CHECK_MESSAGE(text.ends_with(", held as i4 in blocks of 2 along axis 1, with f16 scales"), text);
  }
}

}  // namespace
}  // namespace ingot::test
