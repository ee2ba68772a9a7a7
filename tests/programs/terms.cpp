#include "tests/programs/terms.hpp"

#include <fmt/core.h>

#include "ingot/ingot.hpp"
#include "ir/types.hpp"
#include "tests/support/device.hpp"
#include "tests/support/values.hpp"

// A function of tensors with its own text, in which `x` and `y` stand for the operands.
#define UNARY(...)                                            \
  Unary {                                                     \
    #__VA_ARGS__, [](const Tensor& x) { return __VA_ARGS__; } \
  }
#define BINARY(...)                                                            \
  Binary {                                                                     \
    #__VA_ARGS__, [](const Tensor& x, const Tensor& y) { return __VA_ARGS__; } \
  }

namespace ingot::test {
namespace {

using enum DType;

constexpr int most_axes = 5;
// So many products of two digits sum exactly in F32.
constexpr std::int64_t most_exact_depth = 1 << 16;

constexpr std::array extents{1, 2, 2, 3, 4, 4, 5, 6, 7, 8, 8, 12, 16, 31, 33, 64, 100, 257};
constexpr std::array dtypes{F32, F32, F32, F32, BF16, F16, F64, I32, I32, I64, U8};

struct Unary {
  std::string text;
  std::function<Tensor(const Tensor&)> function;
};

struct Binary {
  std::string text;
  std::function<Tensor(const Tensor&, const Tensor&)> function;
};

bool is_word_character(char c) { return std::isalnum(c) != 0 || c == '_'; }

/// Puts the operands in place of the words `x` and `y`.
std::string substituted(const std::string& pattern, const std::string& x, const std::string& y = "") {
  const std::string padded = " " + pattern + " ";
  std::string text;
  for (std::size_t i = 1; i <= pattern.size(); ++i) {
    const bool alone = !is_word_character(padded[i - 1]) && !is_word_character(padded[i + 1]);
    if (alone && (padded[i] == 'x' || padded[i] == 'y')) {
      text += padded[i] == 'x' ? x : y;
    } else {
      text += padded[i];
    }
  }
  return text.ends_with(')') ? text : "(" + text + ")";
}

Term applied(const Unary& operation, const Term& x, Agreement agreement = Agreement::Everywhere) {
  return {substituted(operation.text, x.text),
          [function = operation.function, operand = x.evaluate](const Tensors& v) { return function(operand(v)); },
          operation.function(x.value), std::max(agreement, x.agreement)};
}

Term applied(const Binary& operation, const Term& x, const Term& y, Agreement agreement = Agreement::Everywhere) {
  return {substituted(operation.text, x.text, y.text),
          [function = operation.function, first = x.evaluate, second = y.evaluate](const Tensors& v) {
            return function(first(v), second(v));
          },
          operation.function(x.value, y.value), std::max({agreement, x.agreement, y.agreement})};
}

std::string braced(const Dims& dims) {
  const std::string text = ir::to_string(dims);
  return "{" + text.substr(1, text.size() - 2) + "}";
}

std::string spelled(DType dtype) {
  std::string text(ir::name(dtype));
  for (char& c : text) c = static_cast<char>(std::toupper(c));
  return text;
}

Term input(DType dtype, const Shape& shape, Values values, std::uint64_t seed) {
  constexpr std::array names{"Plain", "Whole", "Spiked", "Edges"};
  const Array array = make_array(dtype, shape, values, seed);
  return {fmt::format("upload(make_array({}, {}, {}, {}))", spelled(dtype), braced(shape),
                      names[static_cast<std::size_t>(values)], seed),
          [array](const Tensors&) { return upload(array); }, upload(array)};
}

Term cast(const Term& x, DType dtype) {
  if (x.value.dtype() == dtype) return x;
  return applied({"astype(x, " + spelled(dtype) + ")", [=](const Tensor& v) { return astype(v, dtype); }}, x);
}

/// Whole numbers below 16 from the low digits of a value. Clipping instead would hide most wrong values.
Term digits(const Term& of) {
  const DType dtype = ir::is_float(of.value.dtype()) ? of.value.dtype() : F32;
  return cast(applied(UNARY(astype(x * 4, I32) & 15), of), dtype);
}

Term reshaped(const Term& x, const Shape& shape) {
  return applied({"reshape(x, " + braced(shape) + ")", [=](const Tensor& v) { return reshape(v, shape); }}, x);
}

/// Values that a kernel computes from their positions, with nothing to load.
Term generated(const Shape& shape, std::uint64_t seed) {
  const auto ramp = [=] { return reshape(arange(ir::element_count(shape)), shape) % 7; };
  const auto draw = [=] {
    Generator generator(seed);
    return rand(shape, {.generator = &generator});
  };
  const bool is_ramp = seed % 2 == 0;
  const auto make = is_ramp ? std::function<Tensor()>(ramp) : draw;
  return {is_ramp ? fmt::format("(reshape(arange({}), {}) % 7)", ir::element_count(shape), braced(shape))
                  : fmt::format("rand({}, {{.generator = new Generator({})}})", braced(shape), seed),
          [make](const Tensors&) { return make(); }, make()};
}

/// Mostly short, but now and then a good part of what `room` allows.
std::int64_t any_extent(Dice& dice, std::int64_t room) {
  if (dice.one_in(6))
    return std::max<std::int64_t>(dice.between(0, room) >> dice.below(6), std::min<std::int64_t>(room, 1));
  return std::min<std::int64_t>(dice.pick(extents), room);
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
  Operations(const Term& x, const std::vector<Term>& variables, Dice& dice, std::int64_t most_elements)
      : x_(x),
        shape_(x.value.shape()),
        dtype_(x.value.dtype()),
        variables_(variables),
        dice_(dice),
        most_elements_(most_elements) {}

  Term any() {
    using O = Operations;
    if (shape_.empty()) return (this->*dice_.pick({&O::unary, &O::binary, &O::broadcast}))();
    return (this->*dice_.pick({&O::unary,      &O::unary,        &O::transcendental, &O::conversion,  &O::binary,
                               &O::binary,     &O::binary,       &O::binary,         &O::regrouped,   &O::regrouped,
                               &O::permuted,   &O::permuted,     &O::sliced,         &O::sliced,      &O::broadcast,
                               &O::padded,     &O::joined,       &O::taken,          &O::taken_along, &O::reduced,
                               &O::reduced,    &O::reduced_back, &O::reduced_back,   &O::position,    &O::normalized,
                               &O::scanned,    &O::sorted,       &O::assigned,       &O::scattered,   &O::multiplied,
                               &O::multiplied, &O::gated,        &O::convolved,      &O::attended}))();
  }

 private:
  int any_axis() { return static_cast<int>(dice_.below(std::ssize(shape_))); }
  std::uint64_t any_seed() { return static_cast<std::uint64_t>(dice_.below(1000)); }
  /// How long an axis may become.
  std::int64_t room(int axis) const { return most_elements_ / (x_.value.size() / shape_[axis]); }

  Term unary() {
    static const std::array for_floats{UNARY(-x),    UNARY(x * 0.3),      UNARY(x + 0.25), UNARY(floor(x)),
                                       UNARY(x / 3), UNARY(sqrt(abs(x))), UNARY(relu(x)),  UNARY(x * x)};
    static const std::array for_integers{UNARY(-x),    UNARY(x * 3), UNARY(x + 100),
                                         UNARY(x % 5), UNARY(~x),    UNARY(x >> 1)};
    return applied(ir::is_float(dtype_) ? dice_.pick(for_floats) : dice_.pick(for_integers), x_);
  }

  Term transcendental() {
    static const std::array choices{UNARY(tanh(x)), UNARY(exp(-abs(x))), UNARY(gelu(x)), UNARY(sin(x))};
    return applied(dice_.pick(choices), x_, Agreement::OnOneDevice);
  }

  Term conversion() { return cast(x_, dice_.pick(dtypes)); }

  Term binary() {
    static const std::array choices{BINARY(x + y),         BINARY(x - y),     BINARY(y * x),
                                    BINARY(maximum(x, y)), BINARY(x * y + x), BINARY(where(x < y, x + 1, y))};
    const Term y =
        variable_where([&](const Shape& other) { return broadcast_within(shape_, other, most_elements_); }, thinned());
    return applied(dice_.pick(choices), x_, y);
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
    for (const Term& variable : variables_) {
      if (fits(variable.value.shape())) fitting.push_back(variable);
    }
    if (!fitting.empty() && !dice_.one_in(3)) return cast(dice_.pick(fitting), dtype_);
    if (dice_.one_in(3)) return cast(generated(otherwise, any_seed()), dtype_);
    return input(dtype_, otherwise, Values::Plain, any_seed());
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
    const std::int64_t skipped = dice_.below((shape_[axis] + 1) / 2);
    const std::int64_t length = dice_.between((shape_[axis] - skipped + 1) / 2, shape_[axis] - skipped);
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
    shape[axis] = any_extent(dice_, most_elements_ / x_.value.size());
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
    return applied({fmt::format("pad(x, {}, {}, 3)", braced(before), braced(after)),
                    [=](const Tensor& v) { return pad(v, before, after, 3); }},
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
    fresh[axis] = any_extent(dice_, spare);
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
    const std::int64_t count = any_extent(dice_, room(axis));
    const Term chosen = input(dice_.pick({I32, I64}), {count}, Values::Edges, any_seed());
    return applied(
        {fmt::format("take(x, y, {})", axis), [=](const Tensor& a, const Tensor& b) { return take(a, b, axis); }}, x_,
        indices(chosen, shape_[axis]));
  }

  /// With indices that are computed in the same window.
  Term taken_along() {
    const int axis = any_axis();
    const Term chosen = variable_where([&](const Shape& other) { return other == shape_; }, shape_);
    return applied({fmt::format("take_along_axis(x, y, {})", axis),
                    [=](const Tensor& a, const Tensor& b) { return take_along_axis(a, b, axis); }},
                   x_, indices(cast(chosen, I32), shape_[axis]));
  }

  Term scanned() {
    const int axis = any_axis();
    if (dice_.one_in(2)) {
      return applied({fmt::format("cummax(x, {})", axis), [=](const Tensor& v) { return cummax(v, axis); }}, x_);
    }
    const Unary sums{fmt::format("cumsum(x, {})", axis), [=](const Tensor& v) { return cumsum(v, axis); }};
    return cast(applied(sums, ir::is_float(dtype_) ? digits(x_) : x_), dtype_);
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
        x_, variable_where([&](const Shape& other) { return other == shape_; }, shape_));
  }

  Term scattered() {
    if (dtype_ == F64 && runs_wgsl()) return assigned();
    const int axis = any_axis();
    const Term chosen = variable_where([&](const Shape& other) { return other == shape_; }, shape_);
    return applied({fmt::format("scatter_add(x, y, x, {})", axis),
                    [=](const Tensor& a, const Tensor& b) { return scatter_add(a, b, a, axis); }},
                   ir::is_float(dtype_) ? digits(x_) : x_, indices(cast(chosen, I32), shape_[axis]));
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
                   digits(x_), Agreement::Roughly);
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
               : any_extent(dice_, std::min(room(static_cast<int>(shape_.size()) - 1), most_elements_ / left[-1]));
  }

  Term multiplied() {
    if (shape_[-1] > most_exact_depth) return unary();
    const Term left = factor(matrices());
    return applied(BINARY(matmul(x, y)), left, right_factor(left, any_columns(left.value.shape())));
  }

  /// Two products of one left operand.
  Term gated() {
    if (shape_[-1] > most_exact_depth) return unary();
    const Term left = factor(matrices());
    const Term right = right_factor(left, any_columns(left.value.shape()));
    return applied(BINARY(maximum(matmul(x, y), matmul(x, flip(y, -1)))), left, right);
  }

  Term convolved() {
    if (shape_.size() < 3 || shape_.size() > 4 || shape_[1] > most_exact_depth / 9 || !ir::is_float(dtype_))
      return multiplied();
    const std::int64_t stride = dice_.between(1, 2);
    Shape window = shape_;
    window[0] = std::min<std::int64_t>(dice_.pick({1, 4, 8, 16}), room(1));
    for (int axis = 2; axis < std::ssize(window); ++axis) window[axis] = 3;
    return applied({fmt::format("conv(x, y, {{.stride = {}, .padding = 1}})", stride),
                    [=](const Tensor& a, const Tensor& b) { return conv(a, b, {.stride = stride, .padding = 1}); }},
                   digits(x_), digits(input(dtype_, window, Values::Plain, any_seed())));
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
    const Term keys = digits(variable_where([&](const Shape& other) { return other == shape_; }, shape_));
    return applied(dice_.pick(choices), digits(x_), keys, Agreement::Roughly);
  }

  const Term& x_;
  Shape shape_;
  DType dtype_;
  const std::vector<Term>& variables_;
  Dice& dice_;
  std::int64_t most_elements_;
};

}  // namespace

Term random_input(Dice& dice, std::int64_t most_elements) {
  Shape shape;
  for (std::int64_t axes = dice.between(1, 4); axes > 0; --axes) {
    shape.push_back(any_extent(dice, most_elements / ir::element_count(shape)));
  }
  const DType dtype = dice.pick(dtypes);
  const Values values = dice.one_in(8) ? Values::Spiked : Values::Plain;
  return input(dtype, shape, values, static_cast<std::uint64_t>(dice.below(1000)));
}

Term random_operation(const Term& x, const std::vector<Term>& variables, Dice& dice, std::int64_t most_elements) {
  return Operations(x, variables, dice, most_elements).any();
}

}  // namespace ingot::test
