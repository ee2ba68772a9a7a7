// Distributions, as formulas over counter-based random bits. Arguments are checked before anything is drawn, so a call
// that is refused leaves the sequence where it was.
#include "ingot/random.hpp"

#include <cmath>
#include <numbers>

#include "runtime/capture.hpp"
#include "tensor/checks.hpp"
#include "tensor/composite.hpp"
#include "tensor/draws.hpp"
#include "tensor/float_bits.hpp"

namespace ingot {
namespace {

/// A call that draws tensors of one shape.
class Sampler : public Composite {
 public:
  Sampler(const char* operation, std::source_location line, const Shape& shape, const Options& options, DType usual)
      : Composite(operation, line),
        shape_(shape),
        dtype_(checked_type(*this, options.dtype.value_or(usual))),
        device_(device_or_default(options.device)),
        generator_(options.generator) {
    check_shape(*this, shape);
    if (generator_ != nullptr && runtime::captures(device_.context())) {
      refuse(
          "a Generator would give every run of a program the same draws: leave it out, and seed the device that runs "
          "it");
    }
  }

  DType dtype() const { return dtype_; }
  DType float_type() const {
    if (!ir::is_float(dtype_)) refuse("it gives floats, not {}", ir::name(dtype_));
    if (ir::is_fp8(dtype_)) refuse("{} is only for storage: draw wider floats, and convert those", ir::name(dtype_));
    return dtype_;
  }

  Tensor bits(DType dtype = DType::U32) const {
    const runtime::Draw draw = DrawLog::next(device_, generator_);
    const Tensor seed = constant(*this, draw.seed, DType::U64, device_);
    const Tensor number = constant(*this, draw.number, DType::U64, device_);
    return record({.op = ir::Op::RandomBits, .dtype = dtype, .shape = shape_}, seed, number);
  }

  Tensor bits64() const {
    const Tensor high = astype(bits(), DType::U64) << literal(32);
    return high | astype(bits(), DType::U64);
  }

  /// Evenly spaced values in [0, 1), as many as F32 or F64 holds exactly.
  Tensor unit(DType dtype) const {
    const int digits = fraction_bits(dtype) + 1;
    const Tensor word = dtype == DType::F64 ? bits64() : bits();
    return astype(word >> literal(8 * ir::size_of(dtype) - digits), dtype) * literal(std::ldexp(1.0, -digits));
  }

  /// U64 values below `count`: the whole part of `count` times a random fraction, multiplied out word by word. The
  /// fraction has 32 more bits than any count, so no value is favoured by more than 2^-32.
  Tensor below(std::uint64_t count) const {
    constexpr int fraction_words = 3;
    constexpr std::uint64_t low_word = 0xffff'ffff;
    const Tensor count_low = constant(*this, count & low_word, DType::U64, device_);
    const Tensor count_high = constant(*this, count >> 32, DType::U64, device_);
    Tensor carry = constant(*this, literal(0), DType::U64, device_);
    for (int i = 0; i < fraction_words; ++i) {
      const Tensor word = astype(bits(), DType::U64);
      const Tensor low = fma(word, count_low, carry & literal(low_word));
      carry = fma(word, count_high, carry >> literal(32)) + (low >> literal(32));
    }
    return carry;
  }

  /// The Box-Muller transform, in F32 or F64.
  Tensor standard_normal() const {
    const DType dtype = working_type(float_type());
    const Tensor radius = sqrt(log(literal(1) - unit(dtype)) * literal(-2));
    return radius * cos(unit(dtype) * literal(2 * std::numbers::pi));
  }

 private:
  const Shape& shape_;
  DType dtype_;
  Device device_;
  Generator* generator_;
};

/// Rounds F32 values to a half type toward zero, so that none reaches 1.
Tensor rounded_down(const Tensor& unit, DType half) {
  const std::uint32_t kept = ~std::uint32_t{0} << (fraction_bits(DType::F32) - fraction_bits(half));
  return astype(bitcast(bits_of(unit) & literal(kept), DType::F32), half);
}

double nearest(double value, DType dtype) { return ir::to_double(ir::from_double(value, dtype), dtype); }

/// The next value of `dtype` above one that it holds.
double successor(double value, DType dtype) {
  const ir::Bits magnitude = ir::from_double(std::abs(value), dtype);
  return value < 0 ? -ir::to_double(magnitude - 1, dtype) : ir::to_double(magnitude + 1, dtype);
}

/// The least and the greatest value of `dtype` in [low, high); if there is none, the one nearest to `low`.
std::array<double, 2> values_within(double low, double high, DType dtype) {
  double least = nearest(low, dtype);
  double greatest = nearest(high, dtype);
  if (least < low) least = successor(least, dtype);
  if (greatest >= high) greatest = -successor(-greatest, dtype);
  if (least > greatest) least = greatest = nearest(low, dtype);
  return {least, greatest};
}

void check_probability(const Call& call, const Operand& probability, const Shape& shape, const Options& options) {
  if (probability.is_number()) {
    const double value = ir::to_double(probability.number().bits, probability.number().dtype);
    if (std::isnan(value) || value < 0 || value > 1) call.refuse("the probability {} is not in [0, 1]", value);
    return;
  }
  const Tensor& given = probability.tensor();
  if (!broadcasts_to(given.shape(), shape)) {
    call.refuse("the probabilities {} do not broadcast to {}", describe(given), ir::to_string(shape));
  }
  if (options.device && !are_one_device(given.device(), *options.device)) {
    call.refuse("the probabilities are on {}, not on {}", given.device().name(), options.device->name());
  }
}

}  // namespace

Tensor rand(Shape shape, Options options, Caller caller) {
  const Sampler call("rand", caller.line, shape, options, DType::F32);
  const DType dtype = call.float_type();
  return ir::is_half(dtype) ? rounded_down(call.unit(DType::F32), dtype) : call.unit(dtype);
}

Tensor uniform(double low, double high, Shape shape, Options options, Caller caller) {
  const Sampler call("uniform", caller.line, shape, options, DType::F32);
  const DType dtype = call.float_type();
  if (!std::isfinite(nearest(low, dtype)) || !std::isfinite(nearest(high, dtype)) || low > high) {
    call.refuse("[{}, {}) is not a finite range of {}", low, high, ir::name(dtype));
  }
  // A blend of the ends, since their difference may overflow. Rounding may still leave the range.
  const Tensor share = call.unit(working_type(dtype));
  const Tensor blend = fma(share, high, (literal(1) - share) * low);
  const auto [least, greatest] = values_within(low, high, dtype);
  return astype(clip(blend, least, greatest), dtype);
}

Tensor randn(Shape shape, Options options, Caller caller) {
  const Sampler call("randn", caller.line, shape, options, DType::F32);
  return astype(call.standard_normal(), call.dtype());
}

Tensor normal(double mean, double deviation, Shape shape, Options options, Caller caller) {
  const Sampler call("normal", caller.line, shape, options, DType::F32);
  if (!std::isfinite(mean)) call.refuse("the mean {} is not finite", mean);
  if (!std::isfinite(deviation) || deviation < 0) call.refuse("the deviation {} is negative or not finite", deviation);
  return astype(fma(call.standard_normal(), deviation, mean), call.dtype());
}

Tensor randint(std::int64_t low, std::int64_t high, Shape shape, Options options, Caller caller) {
  const Sampler call("randint", caller.line, shape, options, DType::I64);
  const DType dtype = call.dtype();
  if (low >= high) call.refuse("the range [{}, {}) is empty", low, high);
  const bool is_held = dtype == DType::Bool ? low >= 0 && high <= 2 : fits(low, dtype) && fits(high - 1, dtype);
  if (!is_held) call.refuse("[{}, {}) is out of range for {}", low, high, ir::name(dtype));
  const std::uint64_t count = static_cast<std::uint64_t>(high) - static_cast<std::uint64_t>(low);
  return astype(astype(call.below(count), DType::I64) + low, dtype);
}

Tensor bernoulli(Operand probability, Shape shape, Options options) {
  if (!probability.is_number()) {
    const Device device = Call("bernoulli", probability.line()).input(probability).device();
    options.device = options.device.value_or(device);
  }
  const Sampler call("bernoulli", probability.line(), shape, options, DType::Bool);
  check_probability(call, probability, shape, options);
  return astype(call.unit(DType::F32) < std::move(probability), call.dtype());
}

Tensor quick_bernoulli(double probability, const Shape& shape, Device device) {
  constexpr double values = 0x1p16, least_share = 0x1p-7;
  const bool fits = probability >= least_share && probability <= 1 - least_share;
  if (!fits) return bernoulli(probability, shape, {.device = device});
  const Sampler call("bernoulli", std::source_location::current(), shape, {.device = device}, DType::Bool);
  return call.bits(DType::U16) < std::lround(probability * values);
}

}  // namespace ingot
