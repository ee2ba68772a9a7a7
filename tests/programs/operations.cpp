#include "tests/programs/operations.hpp"

#include <fmt/core.h>

#include <bit>
#include <numeric>

#include "ingot/ingot.hpp"
#include "ingot/quantization.hpp"
#include "ir/types.hpp"
#include "tests/support/device.hpp"

namespace ingot::test {
namespace {

using enum DType;

constexpr int most_axes = 5;
// So many products of two digits sum exactly in F32.
constexpr std::int64_t most_exact_depth = 1 << 16;

constexpr std::array extents{1, 2, 2, 3, 4, 4, 5, 6, 7, 8, 8, 12, 13, 16, 31, 33, 64, 100, 257};
constexpr std::array dtypes{F32, F32, F32, F32, F32, F32, BF16, BF16, F16, F16, F64,
                            I32, I32, I64, U8,  I8,  I16, U16,  U32,  U64, Bool};

struct Along {
  const char* name;
  Tensor (*function)(Operand, int);
};

Term along(Along scan, int axis, const Term& x) {
  return applied({fmt::format("{}(x, {})", scan.name, axis), [=](const Tensor& v) { return scan.function(v, axis); }},
                 x);
}

Tensor larger_half(const Tensor& x) {
  const std::vector<Tensor> halves = split(x, 2, -1);
  return maximum(halves[0], halves[1]);
}

/// Whether two shapes broadcast, to one that is small enough.
bool broadcast_within(const Shape& a, const Shape& b, std::int64_t most_elements) {
  std::int64_t size = 1;
  for (int back = 1; back <= std::max(std::ssize(a), std::ssize(b)); ++back) {
    const std::int64_t first = back <= std::ssize(a) ? a[-back] : 1;
    const std::int64_t second = back <= std::ssize(b) ? b[-back] : 1;
    if (first != second && first != 1 && second != 1) return false;
    size *= std::max(first, second);
  }
  return size <= most_elements;
}

/// Each operation takes `x` whatever its shape and type, so that no choice is ever rejected.
class Operations {
 public:
  Operations(const Term& x, Source& source) : x_(x), source_(source) {}

  Term any() {
    if (x_.value.size() == 0) return one_of({&O::conversion, &O::permuted, &O::refilled, &O::refilled, &O::summed});
    if (shape_.empty()) return dtype_ == Bool ? broadcast() : one_of({&O::unary, &O::binary, &O::broadcast});
    if (dtype_ == Bool) return one_of({&O::logic, &O::masked, &O::masked, &O::conversion, &O::moved, &O::moved});
    return one_of({&O::unary,          &O::unary,      &O::unary,         &O::transcendental, &O::transcendental,
                   &O::conversion,     &O::compared,   &O::binary,        &O::binary,         &O::binary,
                   &O::binary,         &O::moved,      &O::moved,         &O::moved,          &O::moved,
                   &O::moved,          &O::moved,      &O::moved,         &O::moved,          &O::moved,
                   &O::moved,          &O::reduced,    &O::reduced,       &O::reduced_back,   &O::reduced_back,
                   &O::position,       &O::normalized, &O::scanned,       &O::multiplied_out, &O::sorted,
                   &O::scattered,      &O::multiplied, &O::multiplied,    &O::gated,          &O::convolved,
                   &O::attended,       &O::emptied,    &O::reinterpreted, &O::differentiated, &O::differentiated,
                   &O::differentiated, &O::narrowed,   &O::packed});
  }

 private:
  using O = Operations;

  Term one_of(std::initializer_list<Term (O::*)()> choices) { return (this->*dice_.pick(choices))(); }

  /// These only move elements, so they take any type, and have gradients.
  Term moved() {
    return one_of({&O::regrouped, &O::regrouped, &O::permuted, &O::permuted, &O::sliced, &O::sliced, &O::broadcast,
                   &O::padded, &O::joined, &O::taken, &O::taken_along, &O::assigned});
  }

  int any_axis() { return static_cast<int>(dice_.below(std::ssize(shape_))); }
  /// How long an axis may become.
  std::int64_t room(int axis) const { return most_elements_ / (x_.value.size() / shape_[axis]); }

  Term unary() {
    static const std::array for_floats{UNARY(-x),    UNARY(floor(x)),     UNARY(ceil(x * 3)), UNARY(trunc(x * 3)),
                                       UNARY(x / 3), UNARY(round(x * 4)), UNARY(relu(x)),     UNARY(sqrt(abs(x))),
                                       UNARY(x * x), UNARY(fmod(x, 0.75))};
    static const std::array for_integers{
        UNARY(-x), UNARY(abs(x)), UNARY(x % 5), UNARY(~x), UNARY(x >> 1), UNARY(floor_divide(x, 3)), UNARY(x << 2)};
    if (dice_.one_in(3)) return with_number();
    return applied(ir::is_float(dtype_) ? dice_.pick(for_floats) : dice_.pick(for_integers), x_);
  }

  /// The two numbers are often equal, and a rerun has others.
  Term with_number() {
    const auto first = static_cast<int>(source_.any_seed() % 4), second = static_cast<int>(source_.any_seed() / 4 % 4);
    if (!ir::is_float(dtype_)) {
      return applied({fmt::format("x * {} + {}", first + 1, second + 1),
                      [=](const Tensor& v) { return v * (first + 1) + (second + 1); }},
                     x_);
    }
    const double scale = 0.3 * (first + 1), offset = 0.3 * (second + 1);
    return applied({fmt::format("x * {} + {}", scale, offset), [=](const Tensor& v) { return v * scale + offset; }},
                   x_);
  }

  Term transcendental() {
    static const std::array choices{UNARY(tanh(x)),      UNARY(exp(-abs(x))),  UNARY(gelu(x)),  UNARY(sin(x)),
                                    UNARY(cos(x)),       UNARY(erf(x)),        UNARY(erfc(x)),  UNARY(expm1(x)),
                                    UNARY(log(abs(x))),  UNARY(log1p(abs(x))), UNARY(rsqrt(x)), UNARY(pow(abs(x), x)),
                                    UNARY(atan2(x, 0.5))};
    return applied(dice_.pick(choices), ir::is_float(dtype_) ? x_ : cast(x_, F32), on_one_device);
  }

  Term conversion() { return cast(x_, dice_.pick(dtypes)); }

  /// An 8-bit float has no arithmetic, so it is only moved before it is converted back.
  Term narrowed() {
    const Term narrow = cast(x_, dice_.pick({F8E4M3, F8E5M2}));
    return cast(Operations(narrow, source_).one_of({&O::regrouped, &O::permuted, &O::sliced, &O::taken}), dtype_);
  }

  Term packed() {
    const int axis = any_axis();
    const auto format = static_cast<Format>(dice_.between(0, static_cast<int>(Format::F4E2M1)));
    const Granularity block = per_block(std::gcd(shape_[axis], dice_.pick({6, 32})), axis);
    const Scheme scheme{format, dice_.pick({per_tensor(), per_axis(axis), block, block}),
                        format <= Format::I2 && dice_.one_in(2),
                        static_cast<ScaleType>(dice_.between(0, static_cast<int>(ScaleType::E8M0)))};
    const auto text =
        fmt::format("quantize(x, {{Format({}), {{Granularity::Kind({}), {}, {}}}, {}, ScaleType({})}})",
                    static_cast<int>(format), static_cast<int>(scheme.granularity.kind), scheme.granularity.axis,
                    scheme.granularity.size, scheme.zero_point, static_cast<int>(scheme.scales));
    return applied({text, [=](const Tensor& v) { return quantize(v, scheme); }},
                   ir::is_float(dtype_) ? x_ : cast(x_, F32));
  }

  /// The bits of a NaN are not promised.
  Term reinterpreted() {
    static const std::array choices{UNARY(bitcast(x, I8)), UNARY(bitcast(x, U16)), UNARY(bitcast(x, I32)),
                                    UNARY(bitcast(x, U64))};
    return applied(choices[std::countr_zero(static_cast<unsigned>(ir::size_of(dtype_)))],
                   ir::is_float(dtype_) ? applied(UNARY(where(isnan(x), 0, x)), x_) : x_);
  }

  Term partner() {
    return variable_where([&](const Shape& other) { return broadcast_within(shape_, other, most_elements_); },
                          thinned());
  }

  Term twin() {
    return variable_where([&](const Shape& other) { return other == shape_; }, shape_);
  }

  Term binary() {
    static const std::array for_all{BINARY(x + y),
                                    BINARY(x - y),
                                    BINARY(y * x),
                                    BINARY(maximum(x, y)),
                                    BINARY(minimum(y, x)),
                                    BINARY(x * y + x),
                                    BINARY(where(x < y, x + 1, y))};
    static const std::array for_floats{BINARY(x / y), BINARY(fma(x, y, x))};
    static const std::array for_integers{
        BINARY(x & y), BINARY(x | y), BINARY(x ^ y), BINARY(x % y), BINARY(floor_divide(x, y)), BINARY(x << y)};
    const Term y = partner();
    if (!dice_.one_in(4)) return applied(dice_.pick(for_all), x_, y);
    return applied(ir::is_float(dtype_) ? dice_.pick(for_floats) : dice_.pick(for_integers), x_, y);
  }

  Term compared() {
    static const std::array choices{BINARY(x == y), BINARY(x != y), BINARY(x <= y), BINARY(x > y)};
    const Term y = partner();
    return applied(dice_.pick(choices), x_, y);
  }

  Term logic() {
    static const std::array choices{BINARY(~x & y), BINARY(x | y), BINARY(x ^ y),
                                    BINARY(ingot::any(x, {0}, keepdims) ^ y), BINARY(all(x, {-1}, keepdims) | y)};
    const Term y = partner();
    return applied(dice_.pick(choices), x_, y);
  }

  Term masked() {
    const DType dtype = dice_.pick({F32, BF16, I32});
    return applied(BINARY(where(x, y, -y)), x_, input(dtype, thinned(), Values::Plain, source_.any_seed()));
  }

  /// A shape that broadcasts to that of `x`.
  Shape thinned() {
    Shape shape;
    for (const std::int64_t extent : shape_) {
      if (dice_.one_in(3)) {
        if (!shape.empty()) shape.push_back(1);
      } else {
        shape.push_back(extent);
      }
    }
    return shape;
  }

  Term variable_where(const std::function<bool(const Shape&)>& fits, const Shape& otherwise) {
    std::vector<Term> fitting;
    for (const Term& variable : source_.variables) {
      if (fits(variable.value.shape())) fitting.push_back(variable);
    }
    if (!fitting.empty() && !dice_.one_in(3)) return cast(dice_.pick(fitting), dtype_);
    const std::uint64_t seed = source_.any_seed();
    if (dice_.one_in(3)) return cast(generated(otherwise, dice_.one_in(2), seed), dtype_);
    return input(dtype_, otherwise, Values::Plain, seed);
  }

  /// Deals the prime factors of the size out to new axes.
  Term regrouped() {
    Shape shape(std::vector<std::int64_t>(static_cast<std::size_t>(dice_.between(1, 4)), 1));
    for (std::int64_t left = x_.value.size(), factor = 2; left > 1; ++factor) {
      for (; left % factor == 0; left /= factor) shape[dice_.below(std::ssize(shape))] *= factor;
    }
    return reshaped(x_, shape);
  }

  Term permuted() {
    Dims axes;
    for (int axis = 0; axis < std::ssize(shape_); ++axis) {
      axes.push_back(axis);
      std::swap(axes[axis], axes[dice_.below(axis + 1)]);
    }
    return applied({"permute(x, " + braced(axes) + ")", [=](const Tensor& v) { return permute(v, axes); }}, x_);
  }

  Term sliced() {
    const int axis = any_axis();
    const std::int64_t step = dice_.pick({1, 1, 1, 2, 3, -1, -2});
    const std::int64_t length = dice_.between((shape_[axis] + 1) / 2, shape_[axis]);
    const std::int64_t skipped = static_cast<std::int64_t>(source_.any_seed()) % (shape_[axis] - length + 1);
    // Counting from the end, a falling slice can stop before the first element.
    const std::int64_t start = step > 0 ? skipped : -1 - skipped;
    const std::int64_t stop = step > 0 ? start + length : start - length;
    return applied({fmt::format("slice(x, {}, {{{}, {}, {}}})", axis, start, stop, step),
                    [=](const Tensor& v) { return slice(v, axis, {start, stop, step}); }},
                   x_);
  }

  Term broadcast() {
    if (shape_.size() >= most_axes) return regrouped();
    const auto axis = static_cast<int>(dice_.between(0, std::ssize(shape_)));
    Shape shape = expand_dims(x_.value, axis).shape();
    shape[axis] = source_.any_extent(most_elements_ / x_.value.size());
    return applied({fmt::format("broadcast_to(expand_dims(x, {}), {})", axis, braced(shape)),
                    [=](const Tensor& v) { return broadcast_to(expand_dims(v, axis), shape); }},
                   x_);
  }

  Term padded() {
    const int axis = any_axis();
    const std::int64_t spare = std::min<std::int64_t>(room(axis) - shape_[axis], 8) / 2;
    Dims before(std::vector<std::int64_t>(shape_.size()));
    Dims after = before;
    before[axis] = dice_.between(0, spare);
    after[axis] = dice_.between(0, spare);
    return applied({fmt::format("pad(x, {}, {}, true)", braced(before), braced(after)),
                    [=](const Tensor& v) { return pad(v, before, after, true); }},
                   x_);
  }

  Term joined() {
    const int axis = any_axis();
    const std::int64_t spare = room(axis) - shape_[axis];
    const auto fits = [&](Shape other) {
      if (other.size() != shape_.size() || other[axis] > spare) return false;
      other[axis] = shape_[axis];
      return other == shape_;
    };
    Shape fresh = shape_;
    fresh[axis] = source_.any_extent(spare);
    return applied({fmt::format("concat({{x, y}}, {})", axis),
                    [=](const Tensor& a, const Tensor& b) { return concat({a, b}, axis); }},
                   x_, variable_where(fits, fresh));
  }

  /// In [-extent, extent).
  Term indices(const Term& from, std::int64_t extent) {
    return applied(
        {fmt::format("x % {} - {}", 2 * extent, extent), [=](const Tensor& v) { return v % (2 * extent) - extent; }},
        from);
  }

  Term taken() {
    const int axis = any_axis();
    const std::int64_t count = source_.any_extent(room(axis));
    const Term chosen = input(dice_.pick({I32, I64}), {count}, Values::Edges, source_.any_seed());
    return applied(
        {fmt::format("take(x, y, {})", axis), [=](const Tensor& a, const Tensor& b) { return take(a, b, axis); }}, x_,
        indices(chosen, shape_[axis]));
  }

  /// With indices that are computed in the same window.
  Term taken_along() {
    const int axis = any_axis();
    const Term chosen = twin();
    return applied({fmt::format("take_along_axis(x, y, {})", axis),
                    [=](const Tensor& a, const Tensor& b) { return take_along_axis(a, b, axis); }},
                   x_, indices(cast(chosen, I32), shape_[axis]));
  }

  Term scanned() {
    const int axis = dice_.one_in(2) ? -1 : any_axis();
    const Term terms = dice_.one_in(4) ? applied(UNARY(flip(x, -1)), x_) : x_;
    const Term scan = dice_.one_in(2) ? along(dice_.pick<Along>({{"cummax", cummax}, {"cummin", cummin}}), axis, terms)
                                      : cast(along({"cumsum", cumsum}, axis, factor(terms)), dtype_);
    Term result = dice_.one_in(3) ? applied(UNARY(flip(x, -1)), scan) : scan;
    if (dice_.one_in(2)) return result;
    return Operations(result, source_).one_of({&O::scanned, &O::reduced, &O::reduced_back, &O::binary});
  }

  /// Of signs, or of odd integers, so that no product rounds or comes to zero.
  Term multiplied_out() {
    const int axis = any_axis();
    const Term factors =
        ir::is_float(dtype_) ? cast(applied(UNARY(where(x < 0, -1, 1)), x_), dtype_) : applied(UNARY(x | 1), x_);
    if (dice_.one_in(2)) return along({"cumprod", cumprod}, axis, factors);
    return applied({fmt::format("prod(x, {{{}}})", axis), [=](const Tensor& v) { return prod(v, {axis}); }}, factors);
  }

  Term emptied() {
    const int axis = any_axis();
    const Term nothing = applied(
        {fmt::format("slice(x, {}, {{1, 1}})", axis), [=](const Tensor& v) { return slice(v, axis, {1, 1}); }}, x_);
    return dice_.one_in(2) ? nothing : applied(BINARY(x + sum(y)), x_, nothing);
  }

  Term refilled() {
    Dims added;
    for (const std::int64_t extent : shape_) added.push_back(extent == 0 ? 1 : 0);
    const Dims none(std::vector<std::int64_t>(shape_.size()));
    return applied({fmt::format("pad(x, {}, {}, true)", braced(added), braced(none)),
                    [=](const Tensor& v) { return pad(v, added, none, true); }},
                   x_);
  }

  Term sorted() {
    const int axis = any_axis();
    if (dice_.one_in(2)) {
      return applied({fmt::format("argsort(x, {})", axis), [=](const Tensor& v) { return argsort(v, axis); }}, x_);
    }
    const std::int64_t k = std::max<std::int64_t>(shape_[axis] >> dice_.below(4), 1);
    return applied(
        {fmt::format("(topk(x, {}, {}).values)", k, axis), [=](const Tensor& v) { return topk(v, k, axis).values; }},
        x_);
  }

  /// With a part of a value that may be `x` itself, from another place.
  Term assigned() {
    const int axis = any_axis();
    const std::int64_t length = dice_.between(1, shape_[axis]), start = dice_.between(0, shape_[axis] - length);
    return applied(
        {fmt::format("slice_update(x, {0}, {1}, slice(y, {0}, {{0, {2}}}))", axis, start, length),
         [=](const Tensor& a, const Tensor& b) { return slice_update(a, axis, start, slice(b, axis, {0, length})); }},
        x_, twin());
  }

  Term scattered() {
    const int axis = any_axis();
    const Term chosen = twin();
    if (dice_.one_in(3) || (dtype_ == F64 && runs_wgsl())) {
      return applied({fmt::format("scatter(x, argsort(y, {0}), x, {0})", axis),
                      [=](const Tensor& a, const Tensor& b) { return scatter(a, argsort(b, axis), a, axis); }},
                     x_, chosen);
    }
    return applied({fmt::format("scatter_add(x, y, x, {})", axis),
                    [=](const Tensor& a, const Tensor& b) { return scatter_add(a, b, a, axis); }},
                   factor(x_), indices(cast(chosen, I32), shape_[axis]));
  }

  Dims some_axes() {
    const int certain = any_axis();
    Dims axes;
    for (int axis = 0; axis < std::ssize(shape_); ++axis) {
      if (axis == certain || dice_.one_in(4)) axes.push_back(axis);
    }
    return axes;
  }

  Term reduction(const Term& of, const Dims& axes, Reduce reduce) {
    using Function = Tensor (*)(Operand, Dims, Reduce);
    const auto [name, function] =
        dice_.pick<std::pair<std::string, Function>>({{"sum", sum}, {"sum", sum}, {"max", max}, {"min", min}});
    const bool would_round = name == "sum" && ir::is_float(of.value.dtype());
    const Term total = applied({fmt::format("{}(x, {}{})", name, braced(axes), reduce.keepdims ? ", keepdims" : ""),
                                [=, call = function](const Tensor& v) { return call(v, axes, reduce); }},
                               would_round ? digits(of) : of);
    return cast(total, of.value.dtype());
  }

  Term reduced() {
    const Dims axes = some_axes();
    return reduction(x_, axes, {dice_.one_in(2)});
  }

  /// One or two rounds of a reduction that flows back over its input, as in a softmax.
  Term reduced_back() {
    const Dims axes = some_axes();
    const Term once = applied(BINARY(x - y), x_, reduction(x_, axes, keepdims));
    return dice_.one_in(2) ? once : applied(BINARY(x * y), x_, reduction(once, axes, keepdims));
  }

  Term position() {
    const int axis = any_axis();
    if (dice_.one_in(4)) return applied(UNARY(argmin(x)), x_);
    return applied(
        {fmt::format("argmax(x, {}, keepdims)", axis), [=](const Tensor& v) { return argmax(v, axis, keepdims); }}, x_);
  }

  Term normalized() {
    const int axis = any_axis();
    return applied({fmt::format("softmax(x / 2, {})", axis), [=](const Tensor& v) { return softmax(v / 2, axis); }},
                   digits(x_), roughly);
  }

  /// Whole numbers, so that a product is exact in any order: floats in F32, and integers by wrapping.
  Term factor(const Term& of) const { return ir::is_float(dtype_) ? digits(of) : of; }
  Term matrices() { return shape_.size() > 1 ? x_ : reshaped(x_, {1, shape_[0]}); }

  /// A right operand for `left`, now and then with its batches, or stored transposed.
  Term right_factor(const Term& left, std::int64_t columns) {
    const Shape& shape = left.value.shape();
    Shape right = dice_.one_in(3) ? shape : Shape{1, 1};
    const bool is_turned = dice_.one_in(2);
    right[is_turned ? -1 : -2] = shape[-1];
    right[is_turned ? -2 : -1] = columns;
    const Term stored = factor(variable_where([&](const Shape& other) { return other == right; }, right));
    return is_turned ? applied(UNARY(transpose(x)), stored) : stored;
  }

  std::int64_t any_columns(const Shape& left) {
    return dice_.one_in(3) && left[-1] <= left[-2]
               ? left[-1]
               : source_.any_extent(std::min(room(static_cast<int>(shape_.size()) - 1), most_elements_ / left[-1]));
  }

  Term multiplied() {
    if (shape_[-1] > most_exact_depth) return unary();
    const Term left = factor(matrices());
    return applied(BINARY(matmul(x, y)), left, right_factor(left, any_columns(left.value.shape())));
  }

  /// Two products of one left operand, or the halves of one product.
  Term gated() {
    if (shape_[-1] > most_exact_depth) return unary();
    const Term left = factor(matrices());
    const Term right = right_factor(left, any_columns(left.value.shape()));
    if (shape_[-1] % 2 != 0) return applied(BINARY(maximum(matmul(x, y), matmul(x, flip(y, -1)))), left, right);
    return applied(BINARY(larger_half(matmul(x, concat({y, flip(y, -1)}, -1)))), left, right);
  }

  bool can_convolve() const {
    return shape_.size() >= 3 && shape_.size() <= 4 && shape_[1] <= most_exact_depth / 9 && ir::is_float(dtype_);
  }

  Term convolved() { return can_convolve() ? convolution(digits(x_)) : multiplied(); }

  Term convolution(const Term& of) {
    const std::int64_t stride = dice_.between(1, 2);
    Shape window = shape_;
    window[0] = std::min<std::int64_t>(dice_.pick({1, 4, 8, 16}), room(1));
    for (int axis = 2; axis < std::ssize(window); ++axis) window[axis] = 3;
    return applied({fmt::format("conv(x, y, {{.stride = {}, .padding = 1}})", stride),
                    [=](const Tensor& a, const Tensor& b) { return conv(a, b, {.stride = stride, .padding = 1}); }},
                   of, digits(input(dtype_, window, Values::Plain, source_.any_seed())));
  }

  Term attended() {
    constexpr std::int64_t most_rows = 150, most_width = 64;
    if (shape_.size() < 2 || shape_[-2] > most_rows || shape_[-1] > most_width) return multiplied();
    static const std::array choices{
        BINARY(matmul(softmax(matmul(x, transpose(y)) * 0.0005), y) * 0.0625),
        BINARY(matmul(softmax(where(expand_dims(arange(x.shape()[-2]), 1) >= arange(x.shape()[-2]),
                                    matmul(x, transpose(y)) * 0.0005, -INFINITY)),
                      y) *
               0.0625)};
    const Term keys = digits(twin());
    return applied(dice_.pick(choices), digits(x_), keys, roughly);
  }

  // What follows is linear in `x`, with factors that are digits. So at digits its gradient is a sum of whole numbers.

  Term linear() {
    if (shape_.empty()) return broadcast();
    return one_of({&O::moved, &O::moved, &O::moved, &O::moved, &O::summed, &O::accumulated, &O::weighted, &O::projected,
                   &O::shared, &O::filtered});
  }

  Term summed() {
    const Dims axes = some_axes();
    return applied({fmt::format("sum(x, {})", braced(axes)), [=](const Tensor& v) { return sum(v, axes); }}, x_);
  }

  Term accumulated() { return along({"cumsum", cumsum}, any_axis(), x_); }
  Term weighted() { return applied(BINARY(x * y), x_, digits(twin())); }
  Term shared() { return applied(UNARY(x + flip(x, -1) + sum(x, {0}, keepdims)), x_); }

  Term projected() {
    const Term left = matrices();
    return applied(BINARY(matmul(x, y)), left, right_factor(left, any_columns(left.value.shape())));
  }

  Term filtered() { return can_convolve() ? convolution(x_) : projected(); }

  Term differentiated() {
    // WGSL has no atomics for the gradient of a gather in F64.
    const Term point = dtype_ == F64 && runs_wgsl() ? digits(cast(x_, F32)) : digits(x_);
    static const std::array first_steps{UNARY(x * x), UNARY(relu(x - 7)), UNARY(x * 2)};
    static const std::array curves{UNARY(gelu(x / 4 - 2)), UNARY(sigmoid(x - 8) * x), UNARY(log1p(x) * sin(x))};
    const bool is_curve = dice_.one_in(4);
    Term function = is_curve ? applied(dice_.pick(curves), leaf_for(point), on_one_device)
                             : applied(dice_.pick(first_steps), leaf_for(point));
    for (std::int64_t steps = is_curve ? 0 : dice_.between(1, 3); steps > 0; --steps)
      function = Operations(function, source_).linear();
    const Term seed = digits(input(point.value.dtype(), function.value.shape(), Values::Plain, source_.any_seed()));
    Term found = gradient(function, point, seed, dice_.one_in(3));
    found.value = found.evaluate(source_.values);
    // No term is negative, so no partial sum is above the result. Past this they could round.
    return is_curve || all(astype(found.value, F32) < 0x1p24).item<bool>() ? found : point;
  }

  const Term& x_;
  Source& source_;
  Shape shape_ = x_.value.shape();
  DType dtype_ = x_.value.dtype();
  Dice& dice_ = source_.dice;
  std::int64_t most_elements_ = source_.most_elements;
};

}  // namespace

std::int64_t Source::any_extent(std::int64_t room) {
  const std::int64_t extent =
      dice.one_in(6) ? std::max<std::int64_t>(dice.between(0, room) >> dice.below(6), 1) : dice.pick(extents);
  return std::min(extent == 1 ? extent : extent + variation.growth, room);
}

Term random_input(Source& source) {
  Dice& dice = source.dice;
  Shape shape;
  for (std::int64_t axes = dice.between(1, 4); axes > 0; --axes) {
    shape.push_back(source.any_extent(source.most_elements / ir::element_count(shape)));
  }
  const DType dtype = dice.pick(dtypes);
  // A subnormal that is flushed may grow into any difference.
  const Values special = dice.one_in(2) || may_flush_subnormals() ? Values::Spiked : Values::Edges;
  const Values values = dice.one_in(5) ? special : Values::Plain;
  return input(dtype, shape, values, source.any_seed());
}

Term random_operation(const Term& x, Source& source) { return Operations(x, source).any(); }

}  // namespace ingot::test
