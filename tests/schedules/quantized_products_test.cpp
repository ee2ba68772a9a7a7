// Products of packed weights, and of 8-bit factors. Codes are random and scales are powers of two, so every sum is
// exact in any order, and plain loops give what is expected.
#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "ingot/ingot.hpp"
#include "ingot/quantization.hpp"
#include "tests/schedules/variants.hpp"
#include "tests/support/dice.hpp"

namespace ingot::test {
namespace {

using enum DType;
using Numbers = std::vector<double>;

/// Stored as [lines, depth].
struct Matrix {
  Tensor tensor;
  Numbers elements;
};

Tensor stored_as(const Numbers& numbers, const Shape& shape, DType dtype) {
  Array array{dtype, shape};
  for (const double number : numbers) array.elements.push_back(ir::from_double(number, dtype));
  return upload(array);
}

Numbers random_numbers(Dice& dice, std::int64_t count, int lowest, int highest) {
  Numbers numbers(count);
  for (double& number : numbers) number = static_cast<double>(dice.between(lowest, highest));
  return numbers;
}

Matrix whole_numbers(std::int64_t lines, std::int64_t depth, DType dtype, int lowest = -4, int highest = 4) {
  Dice dice(lines + depth);
  Numbers elements = random_numbers(dice, lines * depth, lowest, highest);
  return {stored_as(elements, {lines, depth}, dtype), elements};
}

/// With scales of 1, before any zero point is taken off.
Matrix random_codes(Dice& dice, const Scheme& scheme, std::int64_t lines, std::int64_t depth) {
  constexpr std::array fp4{0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0};
  const auto bytes = [&](DType dtype, int lowest, int highest) -> Matrix {
    Numbers elements = random_numbers(dice, lines * depth, lowest, highest);
    return {stored_as(elements, {lines, depth}, dtype), elements};
  };
  if (scheme.format == Format::I8) return scheme.zero_point ? bytes(U8, 0, 255) : bytes(I8, -128, 127);
  if (scheme.format == Format::F8E4M3) return bytes(F8E4M3, -16, 16);
  if (scheme.format == Format::F8E5M2) return bytes(F8E5M2, -8, 8);
  const int bits = scheme.format == Format::I2 ? 2 : 4, per_word = 32 / bits;
  Array words{U32, {lines, (depth + per_word - 1) / per_word}};
  Numbers elements;
  for (std::int64_t i = 0; i < lines * depth; ++i) {
    const std::int64_t code = dice.below(1 << bits), place = i % depth % per_word;
    if (place == 0) words.elements.push_back(0);
    words.elements.back() |= static_cast<ir::Bits>(code) << place * bits;
    const auto integer = static_cast<double>(code - (scheme.zero_point ? 0 : 1 << (bits - 1)));
    elements.push_back(scheme.format != Format::F4E2M1 ? integer : fp4[code % 8] * (code < 8 ? 1 : -1));
  }
  return {upload(words), elements};
}

Matrix packed(const Scheme& scheme, std::int64_t lines, std::int64_t depth, DType dtype, std::uint64_t seed = 0) {
  constexpr std::array scale_types{F32, F16, BF16, F8E4M3, U8};
  Dice dice(seed);
  auto [values, elements] = random_codes(dice, scheme, lines, depth);
  const Granularity::Kind kind = scheme.granularity.kind;
  const Shape blocks{kind == Granularity::Kind::Tensor ? 1 : lines,
                     kind == Granularity::Kind::Block ? depth / scheme.granularity.size : 1};
  const std::int64_t count = blocks[0] * blocks[1];
  const Numbers exponents = random_numbers(dice, count, -1, 1);
  const Numbers zeros = random_numbers(dice, count, 0, !scheme.zero_point ? 0 : scheme.format == Format::I8 ? 255 : 3);
  for (std::int64_t i = 0; double& element : elements) {
    const std::int64_t block = i++ / (lines * depth / count);
    element = (element - zeros[block]) * std::exp2(exponents[block]);
  }
  Numbers scales = exponents;
  for (double& scale : scales) scale = scheme.scales == ScaleType::E8M0 ? 127 + scale : std::exp2(scale);
  QuantizedParts parts{
      scheme, {lines, depth}, values, stored_as(scales, blocks, scale_types[static_cast<int>(scheme.scales)])};
  if (scheme.zero_point) parts.zero_points = stored_as(zeros, blocks, U8);
  parts.dtype = dtype;
  return {from_parts(parts), elements};
}

Matrix transposed(const Matrix& matrix) {
  const Shape shape = matrix.tensor.shape();
  Numbers elements;
  for (std::int64_t i = 0; i < matrix.tensor.size(); ++i)
    elements.push_back(matrix.elements[i % shape[0] * shape[1] + i / shape[0]]);
  return {transpose(matrix.tensor), elements};
}

/// Stored as [depth, lines], with its blocks along the depth.
Matrix packed_across(Scheme scheme, std::int64_t lines, std::int64_t depth, DType dtype) {
  Dice dice(0);
  auto [values, elements] = random_codes(dice, scheme, depth, lines);
  const std::int64_t block = scheme.granularity.size;
  const Numbers scales = random_numbers(dice, depth / block * lines, 1, 2);
  for (std::int64_t i = 0; i < depth * lines; ++i) elements[i] *= scales[i / lines / block * lines + i % lines];
  scheme.granularity.axis = 0;
  scheme.scales = ScaleType::F32;
  const Tensor stored_scales = stored_as(scales, {depth / block, lines}, F32);
  return transposed({from_parts({scheme, {depth, lines}, values, stored_scales, {}, dtype}), elements});
}

Numbers product_of(const Matrix& left, const Matrix& right) {
  const std::int64_t depth = left.tensor.shape()[1];
  Numbers sums;
  for (const double* row = left.elements.data(); row != left.elements.data() + left.elements.size(); row += depth) {
    for (const double* column = right.elements.data(); column != right.elements.data() + right.elements.size();
         column += depth) {
      double sum = 0;
      for (std::int64_t k = 0; k < depth; ++k) sum += row[k] * column[k];
      sums.push_back(sum);
    }
  }
  return sums;
}

Tensor multiplied(const Matrix& left, const Matrix& right, DType dtype = F32) {
  return matmul(left.tensor, transpose(right.tensor), {.out = dtype});
}

class Products {
 public:
  void add(const Matrix& left, const Matrix& right, DType dtype = F32) {
    cases_.emplace_back([=] { return multiplied(left, right, dtype); }, product_of(left, right));
  }

  void add(std::function<Tensor()> compute, Numbers expected) {
    cases_.emplace_back(std::move(compute), std::move(expected));
  }

  /// Of two products that share their kernel.
  void add_difference(const Matrix& left, const Matrix& first, const Matrix& second) {
    Numbers differences = product_of(left, first);
    std::ranges::transform(differences, product_of(left, second), differences.begin(), std::minus());
    cases_.emplace_back([=] { return multiplied(left, first) - multiplied(left, second); }, differences);
  }

  void check(Mode mode) const {
    const ModeScope scope(mode);
    const Counter counter;
    Tensors results;
    for (const auto& each : cases_) results.push_back(each.first());
    eval(results);
    for (std::size_t i = 0; i < cases_.size(); ++i) {
      Array expected{F64, results[i].shape()};
      for (const double number : cases_[i].second) expected.elements.push_back(ir::from_double(number, F64));
      Array actual = converted(download(results[i]), F64);
      std::ranges::replace(actual.elements, ir::from_double(-0.0, F64), 0);
      check_none(difference(actual, converted(converted(expected, results[i].dtype()), F64)),
                 name(mode) + " product " + std::to_string(i));
    }
    CHECK(counter.fallbacks() == 0);
  }

  void check() const {
    check(Mode::Exact);
    if (!is_described_as("llvmpipe")) check(Mode::Generic);  // it compiles slowly
  }

  void check_every_variant() const {
    if (device_is("host") || !runs_variants()) return;
    if (is_described_as("with NVRTC")) return check(Mode::Exact);
    for_each_variant(most_variants, [&](int variant) {
      check(Mode::Exact);
      if (variant == 0) check(Mode::Generic);
    });
  }

 private:
  std::vector<std::pair<std::function<Tensor()>, Numbers>> cases_;
};

constexpr Scheme int4{Format::I4, per_block(32), false, ScaleType::BF16}, int8{Format::I8, per_axis(0)},
    fp8{Format::F8E4M3, per_axis(0)}, mxfp4{Format::F4E2M1, per_block(32), false, ScaleType::E8M0};

/// The same elements, stored as [depth, lines].
Matrix stored_across(const Matrix& matrix) {
  return {transpose(contiguous(transpose(matrix.tensor))), matrix.elements};
}

TEST_SUITE("kernels: schedules") {
  TEST_CASE("a vector times packed weights of each format") {
    struct Row {
      Scheme scheme;
      DType dtype;
      std::int64_t depth;
    };
    Products products;
    for (const auto& [scheme, dtype, depth] : {
             Row{{Format::I4, per_block(128), false, ScaleType::BF16}, BF16, 384},
             {{Format::I4, per_block(24), true, ScaleType::F16}, F16, 120},
             {{Format::I4, per_axis(0)}, F32, 77},
             {{Format::I2, per_block(8), true}, F32, 96},
             {{Format::I2, per_block(64)}, F32, 192},
             {int8, F32, 192},
             {{Format::I8, per_block(16), true}, F32, 80},
             {{Format::F8E5M2, per_tensor()}, F16, 64},
             {mxfp4, BF16, 96},
             {{Format::F4E2M1, per_block(16), false, ScaleType::F8E4M3}, F32, 48},
         }) {
      products.add(whole_numbers(1, depth, dtype), packed(scheme, 21, depth, dtype));
    }
    products.check();
  }

  TEST_CASE("packed weights on either side, across their blocks, and side by side") {
    const Matrix x = whole_numbers(3, 64, F32), up = packed(int4, 40, 64, F32), gate = packed(int8, 40, 64, F32, 1);
    Products products;
    products.add(up, x);
    products.add(whole_numbers(2, 40, F32), transposed(up));
    products.add(whole_numbers(33, 64, F32), up);
    products.add(whole_numbers(33, 40, F32), transposed(up));
    products.add_difference(x, up, gate);
    products.check();
  }

  TEST_CASE("products of 8-bit factors sum in 32 bits") {
    Products products;
    for (const std::int64_t rows : {2, 19}) {
      products.add(whole_numbers(rows, 75, I8, -128, 127), whole_numbers(22, 75, I8, -128, 127), I32);
      products.add(whole_numbers(rows, 72, F8E4M3, -16, 16), stored_across(whole_numbers(20, 72, F8E4M3, -16, 16)));
    }
    products.check();
  }

  TEST_CASE("every variant of a product with packed weights") {
    Products products;
    products.add(whole_numbers(1, 1056, BF16), packed(int4, 70, 1056, BF16));
    products.add(whole_numbers(11, 256, F16), packed(mxfp4, 50, 256, F16));
    products.add(whole_numbers(140, 160, BF16), packed(int4, 104, 160, BF16));
    products.add(packed({Format::I2, per_block(8), true}, 200, 136, F16), whole_numbers(20, 136, F16));
    products.add(whole_numbers(1, 96, BF16), packed_across(int4, 64, 96, BF16));
    const Matrix x = whole_numbers(40, 128, BF16), up = packed(int4, 72, 128, BF16), gate = packed(fp8, 72, 128, BF16);
    products.add_difference(x, up, gate);
    products.check_every_variant();
  }

  TEST_CASE("packed weights that are picked or sliced on their way") {
    const Matrix all = packed(int4, 96, 320, BF16);
    Products products;
    for (const std::int64_t rows : {1, 9}) {
      const Matrix x = whole_numbers(rows, 256, BF16);
      // Lines 95, 94, ... 16, from the third block on.
      Numbers expected;
      for (std::int64_t i = 0; i < rows * 80; ++i) {
        const double *row = &x.elements[i / 80 * 256], *line = &all.elements[(95 - i % 80) * 320 + 64];
        expected.push_back(std::inner_product(row, row + 256, line, 0.0));
      }
      const auto compute = [=] {
        const Tensor picked = slice(take(all.tensor, 95 - arange(80), 0), 1, {64, 320});
        return matmul(x.tensor, transpose(picked), {.out = F32});
      };
      products.add(compute, expected);
    }
    products.check();
  }

  TEST_CASE("a deep product of a few rows with packed weights") {
    Products products;
    products.add(whole_numbers(5, 4224, BF16), packed(int4, 64, 4224, BF16));
    products.check();
  }

  TEST_CASE("a product with packed weights is one launch, and allocates only its result") {
    if (device_is("host")) return say_skipped("the host fuses nothing");
    for (const auto& [rows, scheme] : {std::pair{1, int4}, {4, int8}, {12, mxfp4}, {130, int4}}) {
      CAPTURE(rows);
      const Tensor x = whole_numbers(rows, 256, BF16).tensor, weights = packed(scheme, 128, 256, BF16).tensor;
      const Tensor bias = whole_numbers(1, 128, BF16).tensor;
      const Counter counter;
      const Tensor y = relu(linear(x, weights) + bias);
      eval({y});
      CHECK(counter.launches() == 1);
      CHECK(counter.allocations() == 1);
    }
  }

  TEST_CASE("the tuner has no candidate that stores the floats of packed weights") {
    const Tensor x = whole_numbers(20, 64, F32).tensor, weights = packed(int4, 24, 64, F32).tensor;
    const Counter counter;
    runtime::use_unfused_variant(default_device());
    eval({linear(x, weights)});
    runtime::use_variant(default_device(), -1);
    CHECK(counter.launches() == 1);
  }

  TEST_CASE("every variant of a product of 8-bit factors") {
    Products products;
    products.add(packed(int8, 140, 144, BF16), packed(int8, 270, 144, BF16, 1), BF16);
    products.add(packed(fp8, 140, 144, F32), packed(fp8, 270, 144, F32, 1));
    products.add(whole_numbers(70, 203, I8, -128, 127), stored_across(whole_numbers(84, 203, I8, -128, 127)), I32);
    products.add(whole_numbers(260, 272, I8, -128, 127), stored_across(whole_numbers(244, 272, I8, -128, 127)), I32);
    // These sums outgrow what a tensor core keeps of them, though no step's does.
    products.add(whole_numbers(24, 2048, F8E5M2, 0, 8), whole_numbers(40, 2048, F8E5M2, 0, 8));
    products.check_every_variant();
  }
}

}  // namespace
}  // namespace ingot::test
