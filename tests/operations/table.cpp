#include "tests/operations/table.hpp"

#include "ingot/ingot.hpp"
#include "ir/types.hpp"

// An Expression over the names of Arguments, with its own text.
#define OF(...)                                                          \
  Expression {                                                           \
    #__VA_ARGS__, [](const Arguments& arguments) -> Tensor {             \
      [[maybe_unused]] const auto& [a, b, c, dtype, result] = arguments; \
      return __VA_ARGS__;                                                \
    }                                                                    \
  }

namespace ingot::test {
namespace {

using enum DType;
using enum Values;
using DTypes = std::vector<DType>;
using Inputs = std::vector<Input>;

const DTypes floats{F32, F16, BF16, F64};
const DTypes integers{I32, I8, I16, I64, U8, U16, U32, U64};
const DTypes bits{I32, I8, I16, I64, U8, U16, U32, U64, Bool};
const DTypes numbers{F32, F16, BF16, F64, I8, I16, I32, I64, U8, U16, U32, U64};
const DTypes every_type{F32, F16, BF16, F64, I8, I16, I32, I64, U8, U16, U32, U64, Bool};
const DTypes common{F32, BF16};  // enough for a formula that computes every float type alike
const DTypes every_width{F32, BF16, I64, U8, Bool};

/// Has room for every pair of special values and for others after them, and is no multiple of a vector.
const Input edges{{37, 23}, Edges};
const Inputs one{edges};
const Inputs two{edges, edges};
const Inputs three{edges, edges, edges};
Input edges_of(DType dtype) { return {edges.shape, Edges, dtype}; }

/// Sums and products over its last axis stay in the range of every float type.
const Shape block{5, 6, 7};
const Inputs plain{{block}};
const Inputs image{{{2, 3, 6, 7}}};
const Inputs whole{{block, Whole}};
const Inputs spiked{{block, Spiked}};

constexpr Tolerance few_ulps{4};
constexpr Tolerance composed{8};             // of a few transcendentals
constexpr Tolerance near_one{8, 1};          // and with terms of about 1 that cancel
constexpr Tolerance either_zero{1, 1e-300};  // where NumPy's sign of zero is an accident
constexpr Tolerance summed{8, 4};

Tensor assigned(Tensor x, Tensor& (*assign)(Tensor&, Operand), const Tensor& y) { return assign(x, y); }

Tensors product(const Tensors& x) { return {x[0] * x[1]}; }
Tensors product_rule(const Tensors& x, const Tensors& /*outputs*/, const Tensors& g) {
  return {g[0] * x[1], g[0] * x[0]};
}

std::vector<Row> operators() {
  return {
      {OF(+a), "+a", numbers, one},
      {OF(-a), "-a", numbers, one},
      {OF(~a), "~a", bits, one},
      {OF(!a), "np.logical_not(a)", every_type, one},
      {OF(a + b), "a + b", numbers, two},
      {OF(a - b), "a - b", numbers, two},
      {OF(a * b), "a * b", numbers, two},
      {OF(a / b), "real(a) / real(b)", {F32, F16, BF16, F64, I32, U8}, two},
      {OF(a % b), "a % b", numbers, two},
      {OF(a & b), "a & b", bits, two},
      {OF(a | b), "a | b", bits, two},
      {OF(a ^ b), "a ^ b", bits, two},
      {OF(a << b), "a << b", integers, two},
      {OF(a >> b), "a >> b", integers, two},
      {OF(a && b), "np.logical_and(a, b)", every_width, two},
      {OF(a || b), "np.logical_or(a, b)", every_width, two},
      {OF(a == b), "a == b", every_type, two},
      {OF(a != b), "a != b", every_type, two},
      {OF(a < b), "a < b", every_type, two},
      {OF(a <= b), "a <= b", every_type, two},
      {OF(a > b), "a > b", every_type, two},
      {OF(a >= b), "a >= b", every_type, two},

      {OF(a * 3), "a * 3", {F32, BF16, I8, U64}, one},
      {OF(2 - a), "2 - a", {F32, F16, I64, U8}, one},
      {OF(a + 0.1), "a + rounded(0.1, dtype)", floats, one},
      {OF(a / 3), "a / 3", floats, one},
      {OF(a * 0.5), "real(a) * 0.5", {I32, U8}, one},
      {OF(a % 7), "a % 7", {I32, I64, U32}, one},
      {OF(a + 0), "a + 0", {F32}, one},
      {OF(a * 0), "a * 0", {F32}, one},
      {OF(a - a), "a - a", {F32}, one},
      {OF(a * b + c), "rounded(a * b, dtype) + c", {F32, F16, BF16, F64}, three},
      {OF(a + b - a), "rounded(a + b, dtype) - a", floats, two},

      {OF(a + b), "a + b", {I8}, {edges, edges_of(U8)}},
      {OF(a < b), "a < b", {I32}, {edges, edges_of(U32)}},
      {OF(a * b), "rounded(a, result) * b", {I32}, {edges, edges_of(F16)}, exact, F16},
      {OF(a + b), "a + b", {F16}, {edges, edges_of(BF16)}, exact, F32},
      {OF(a - b), "a - b", {F32}, {edges, edges_of(F64)}, exact, F64},

      {OF(assigned(a, operator+=, b)), "a + b", {I32}, two},
      {OF(assigned(a, operator-=, b)), "a - b", {I32}, two},
      {OF(assigned(a, operator*=, b)), "a * b", {I32}, two},
      {OF(assigned(a, operator/=, b)), "a / b", {F32}, two},
      {OF(assigned(a, operator%=, b)), "a % b", {I32}, two},
      {OF(assigned(a, operator&=, b)), "a & b", {I32}, two},
      {OF(assigned(a, operator|=, b)), "a | b", {I32}, two},
      {OF(assigned(a, operator^=, b)), "a ^ b", {I32}, two},
      {OF(assigned(a, operator<<=, b)), "a << b", {I32}, two},
      {OF(assigned(a, operator>>=, b)), "a >> b", {I32}, two},

      {OF(positive(a)), "np.positive(a)", {F32}, one},
      {OF(negative(a)), "np.negative(a)", {F32}, one},
      {OF(bitwise_invert(a)), "np.bitwise_invert(a)", {I32}, one},
      {OF(logical_not(a)), "np.logical_not(a)", {Bool}, one},
      {OF(add(a, b)), "np.add(a, b)", {F32}, two},
      {OF(subtract(a, b)), "np.subtract(a, b)", {F32}, two},
      {OF(multiply(a, b)), "np.multiply(a, b)", {F32}, two},
      {OF(divide(a, b)), "np.divide(a, b)", {F32}, two},
      {OF(remainder(a, b)), "np.remainder(a, b)", {I32}, two},
      {OF(bitwise_and(a, b)), "np.bitwise_and(a, b)", {I32}, two},
      {OF(bitwise_or(a, b)), "np.bitwise_or(a, b)", {I32}, two},
      {OF(bitwise_xor(a, b)), "np.bitwise_xor(a, b)", {I32}, two},
      {OF(bitwise_left_shift(a, b)), "np.bitwise_left_shift(a, b)", {I32}, two},
      {OF(bitwise_right_shift(a, b)), "np.bitwise_right_shift(a, b)", {I32}, two},
      {OF(logical_and(a, b)), "np.logical_and(a, b)", {Bool}, two},
      {OF(logical_or(a, b)), "np.logical_or(a, b)", {Bool}, two},
      {OF(logical_xor(a, b)), "np.logical_xor(a, b)", {Bool, F32}, two},
      {OF(equal(a, b)), "np.equal(a, b)", {F32}, two},
      {OF(not_equal(a, b)), "np.not_equal(a, b)", {F32}, two},
      {OF(less(a, b)), "np.less(a, b)", {F32}, two},
      {OF(less_equal(a, b)), "np.less_equal(a, b)", {F32}, two},
      {OF(greater(a, b)), "np.greater(a, b)", {F32}, two},
      {OF(greater_equal(a, b)), "np.greater_equal(a, b)", {F32}, two},
  };
}

std::vector<Row> functions() {
  return {
      {OF(abs(a)), "np.abs(a)", numbers, one},
      {OF(sign(a)), "np.sign(a)", numbers, one, either_zero},
      {OF(square(a)), "np.square(a)", numbers, one},
      {OF(floor(a)), "np.floor(a)", numbers, one},
      {OF(ceil(a)), "np.ceil(a)", numbers, one},
      {OF(trunc(a)), "np.trunc(a)", numbers, one},
      {OF(round(a)), "np.round(a)", numbers, one},
      {OF(floor_divide(a, b)), "a // b", numbers, two, {2}},
      {OF(fmod(a, b)), "np.fmod(a, b)", numbers, two},
      {OF(pow(a, b)), "np.float_power(a, b)", floats, two, few_ulps},
      {OF(pow(a, b & 63)), "a ** (b & 63)", {I32, U8, I64}, two},
      {OF(pow(a, 2)), "a * a", {F32, BF16, I32}, one},
      {OF(pow(a, 3)), "a * a * a", {F32, F16, I32}, one, few_ulps},
      {OF(pow(a, -1)), "1 / a", {F32}, one, few_ulps},
      {OF(pow(a, 0.5)), "np.float_power(a, 0.5)", floats, one, few_ulps},
      {OF(pow(2, a)), "np.float_power(2, a)", {F32}, one, few_ulps},
      {OF(fma(a, b, c)), "fma(a, b, c)", {F32, F16, BF16, F64, I32}, three},
      {OF(maximum(a, b)), "maximum(a, b)", every_type, two},
      {OF(minimum(a, b)), "minimum(a, b)", every_type, two},
      {OF(clip(a, b, c)), "minimum(maximum(a, b), c)", {F32, F16, I32}, three},
      {OF(clip(a, 1)), "np.clip(a, 1, None)", {F32, U8}, one},
      {OF(clip(a, {}, 2)), "np.clip(a, None, 2)", {F32, I64}, one},
      {OF(where(c, a, b)), "np.where(c, a, b)", every_type, {edges, edges, edges_of(Bool)}},
      {OF(where(a > 1, a, 0)), "np.where(a > 1, a, 0)", {F32, I16}, one},

      {OF(reciprocal(a)), "1 / a", floats, one},
      {OF(sqrt(a)), "np.sqrt(real(a))", {F32, F16, BF16, F64, I32}, one},
      {OF(rsqrt(a)), "1 / np.sqrt(a)", floats, one, few_ulps},
      {OF(exp(a)), "np.exp(real(a))", {F32, F16, BF16, F64, I8}, one, few_ulps},
      {OF(expm1(a)), "np.expm1(a)", floats, one, few_ulps},
      {OF(log(a)), "np.log(a)", floats, one, few_ulps},
      {OF(log1p(a)), "np.log1p(a)", floats, one, few_ulps},
      {OF(log2(a)), "np.log2(a)", floats, one, few_ulps},
      {OF(log10(a)), "np.log10(a)", floats, one, few_ulps},
      {OF(sin(a)), "np.sin(a)", floats, one, few_ulps},
      {OF(cos(a)), "np.cos(a)", floats, one, few_ulps},
      {OF(tan(a)), "np.tan(a)", floats, one, composed},
      {OF(asin(a)), "np.asin(a)", floats, one, composed},
      {OF(acos(a)), "np.acos(a)", floats, one, composed},
      {OF(atan(a)), "np.atan(a)", floats, one, few_ulps},
      {OF(sinh(a)), "np.sinh(a)", floats, one, composed},
      {OF(cosh(a)), "np.cosh(a)", floats, one, composed},
      {OF(tanh(a)), "np.tanh(a)", floats, one, few_ulps},
      {OF(asinh(a)), "np.asinh(a)", floats, one, composed},
      {OF(acosh(a)), "np.acosh(a)", floats, one, composed},
      {OF(atanh(a)), "np.atanh(a)", floats, one, composed},
      {OF(erf(a)), "erf(a)", floats, one, few_ulps},
      {OF(erfc(a)), "erfc(a)", floats, one, composed},
      {OF(atan2(a, b)), "np.atan2(a, b)", floats, two, few_ulps},
      {OF(hypot(a, b)), "np.hypot(a, b)", floats, two, few_ulps},
      {OF(logaddexp(a, b)), "np.logaddexp(a, b)", floats, two, near_one},
      {OF(copysign(a, b)), "np.copysign(a, b)", floats, two},
      {OF(nextafter(a, b)), "nextafter(a, b, dtype)", floats, two},

      {OF(isnan(a)), "np.isnan(a)", {F32, F16, BF16, F64, I32}, one},
      {OF(isinf(a)), "np.isinf(a)", {F32, F16, BF16, F64, I32}, one},
      {OF(isfinite(a)), "np.isfinite(a)", {F32, F16, BF16, F64, I32}, one},
      {OF(signbit(a)), "np.signbit(a)", {F32, F16, BF16, F64, I32}, one},
  };
}

std::vector<Row> activations() {
  return {
      {OF(relu(a)), "maximum(a, 0 * np.ones_like(a))", {F32, F16, BF16, F64, I32}, one},
      {OF(relu6(a)), "np.clip(a, 0, 6)", floats, one, either_zero},
      {OF(leaky_relu(a, 0.2)), "np.where(a < 0, 0.2 * a, a)", floats, one, {2}},
      {OF(elu(a, 1.5)), "elu(a, 1.5)", floats, one, composed},
      {OF(selu(a)), "1.0507009873554805 * elu(a, 1.6732632423543772)", floats, one, composed},
      {OF(sigmoid(a)), "sigmoid(a)", floats, one, {8, 1e-30}},
      {OF(logsigmoid(a)), "-softplus(-a)", floats, one, {8, 1e-30}},
      {OF(silu(a)), "a * sigmoid(a)", floats, one, {8, 1e-28}},
      {OF(gelu(a)), "a / 2 * erfc(-a / np.sqrt(2))", floats, one, near_one},
      {OF(gelu_tanh(a)), "a / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (a + 0.044715 * a**3)))", floats, one, near_one},
      {OF(softplus(a)), "softplus(a)", floats, one, composed},
      {OF(softsign(a)), "a / (1 + np.abs(a))", floats, one, few_ulps},
      {OF(mish(a)), "a * np.tanh(softplus(a))", floats, one, {16, 1e-28}},
      {OF(hardtanh(a, -2, 0.5)), "np.clip(a, -2, 0.5)", floats, one},
      {OF(hardsigmoid(a)), "np.clip(a + 3, 0, 6) / 6", floats, one, near_one},
      {OF(hardswish(a)), "a * (np.clip(a + 3, 0, 6) / 6)", floats, one, near_one},
      {OF(celu(a, 0.5)), "0.5 * elu(2 * a, 1)", {F32, BF16}, {{edges.shape}}, composed},
      {OF(hardshrink(a)), "np.where(abs(a) <= 0.5, 0, a)", {F32, BF16}, one},
      {OF(softshrink(a, 1)), "a - np.clip(a, -1, 1)", {F32, BF16}, one},
      {OF(tanhshrink(a)), "a - np.tanh(a)", {F32, BF16}, one, near_one},
      {OF(threshold(a, 1, 7)), "np.where(a <= 1, 7, a)", {F32, BF16}, one},
      {OF(dropout(a, 0.25)), "", floats, one, {2}},
  };
}

std::vector<Row> casts() {
  std::vector<Row> all{
      {OF(bitcast(a, F32)), "a.view(np.float32)", {I32, U32}, one, exact, F32},
      {OF(bitcast(a, F16)), "a.view(np.float16)", {U16}, one, exact, F16},
      {OF(bitcast(a, F64)), "a.view(np.float64)", {I64}, one, exact, F64},
      {OF(bitcast(a, I8)), "a.view(np.int8)", {U8}, one},
      {OF(bitcast(a, U16)), "a.astype(dtype).view(np.uint16)", {BF16, F16}, {{edges.shape}}},
      {OF(bitcast(a, I32)), "a.astype(dtype).view(np.int32)", {F32}, {{edges.shape}}},
      {OF(astype(astype(a, F16), F32)), "rounded(a, np.float16)", {F32}, one},
  };
  for (const DType to : every_type)
    all.push_back({OF(astype(a, result)), "cast(a, result)", every_type, one, exact, to});
  return all;
}

std::vector<Row> creation() {
  const Inputs like{{{3, 5}}};
  const Inputs chances{{{9, 11}}};
  return {
      {OF(tensor({{1, 2, 3}, {4, 5, 0}}, {dtype})), "np.array([[1, 2, 3], [4, 5, 0]], dtype)", every_type, {}},
      {OF(zeros({3, 5}, {dtype})), "np.zeros((3, 5), dtype)", every_width, {}},
      {OF(ones({3, 5}, {dtype})), "np.ones((3, 5), dtype)", every_type, {}},
      {OF(empty({3, 5}, {dtype}) & 0), "np.zeros((3, 5), dtype)", {I32}, {}},
      {OF(full({3, 5}, 7, {dtype})), "np.full((3, 5), 7, dtype)", numbers, {}},
      {OF(full({2, 3, 5}, a)), "np.full((2, 3, 5), a)", {F32}, like},
      {OF(zeros_like(a)), "np.zeros_like(a)", every_width, like},
      {OF(ones_like(a)), "np.ones_like(a)", every_width, like},
      {OF(empty_like(a) & 0), "np.zeros_like(a)", {I32}, like},
      {OF(full_like(a, 3)), "np.full_like(a, 3)", {F32, U8}, like},
      {OF(eye(5, {dtype})), "np.eye(5, dtype=dtype)", every_width, {}},
      {OF(eye(3, 7, {dtype})), "np.eye(3, 7, dtype=dtype)", {F32}, {}},
      {OF(arange(101, {dtype})), "np.arange(101).astype(dtype)", numbers, {}},
      {OF(arange(50, -51, -7)), "np.arange(50, -51, -7)", {I64}, {}},
      {OF(arange(5, 5)), "np.arange(5, 5)", {I64}, {}},
      {OF(arange(-1, 2, 0.3, {dtype})), "np.arange(-1, 2, 0.3)", floats, {}, near_one},
      {OF(linspace(-1, 2, 33, {dtype})), "np.linspace(-1, 2, 33)", floats, {}, near_one},
      {OF(linspace(3, 4, 1)), "np.linspace(3, 4, 1)", {F32}, {}},

      {OF(rand({9, 11}, {dtype})), "", floats, {}},
      {OF(uniform(-3, 5, {9, 11}, {dtype})), "", floats, {}},
      {OF(randn({9, 11}, {dtype})), "", floats, {}, summed},
      {OF(normal(1, 2, {9, 11}, {dtype})), "", {F32, BF16}, {}, {16, 4}},
      {OF(randint(3, 100, {9, 11}, {dtype})), "", {I64, I32, U8}, {}},
      {OF(bernoulli(0.3, {9, 11}, {dtype})), "", {Bool, F32}, {}},
      {OF(bernoulli(abs(a) / 2)), "", {F32}, chances},
  };
}

std::vector<Row> views() {
  const Inputs pair{{block}, {block}};
  return {
      {OF(reshape(a, {7, -1, 3})), "a.reshape(7, -1, 3)", every_width, plain},
      {OF(permute(a, {2, 0, 1})), "a.transpose(2, 0, 1)", every_type, plain},
      {OF(transpose(a)), "a.swapaxes(-2, -1)", every_width, plain},
      {OF(transpose(a, 0, -1)), "a.swapaxes(0, -1)", {F32}, plain},
      {OF(broadcast_to(a, {2, 5, 3, 7})), "np.broadcast_to(a, (2, 5, 3, 7))", every_width, {{{5, 1, 7}}}},
      {OF(expand_dims(a, -2)), "np.expand_dims(a, -2)", {F32}, plain},
      {OF(squeeze(a, 1)), "a.squeeze(1)", {F32}, {{{5, 1, 7}}}},
      {OF(flip(a, {0, -1})), "np.flip(a, (0, -1))", every_width, plain},
      {OF(slice(a, -1, {1, -1, 2})), "a[..., 1:-1:2]", every_width, plain},
      {OF(slice(a, 1, {-2, {}, -3})), "a[:, -2::-3]", {F32}, plain},
      {OF(slice(a, {{2, 99}, {-99, 3}})), "a[2:99, -99:3]", {F32}, plain},
      {OF(slice(a, 0, {3, 3})), "a[3:3]", {F32}, plain},
      {OF(split(a, 3, 1)[2]), "np.split(a, 3, 1)[2]", {F32}, plain},
      {OF(pad(a, {0, 2, 1}, {1, 0, 3}, 1)), "np.pad(a, [(0, 1), (2, 0), (1, 3)], constant_values=1)", every_width,
       plain},
      {OF(concat({a, b}, -1)), "np.concat([a, b], -1)", every_width, {{block}, {{5, 6, 2}}}},
      {OF(concat({a, b, c, a})), "np.concat([a, b, c, a])", {F32}, {{block}, {{0, 6, 7}}, {{1, 6, 7}}}},
      {OF(stack({a, b, a}, 1)), "np.stack([a, b, a], 1)", {F32, I8}, pair},
      {OF(take(a, b)), "np.take(a, b, 0)", every_width, {{block}, {{3, 4}, Whole, I64}}},
      {OF(take(a, b, -1)), "np.take(a, b, -1)", {F32}, {{block}, {{9}, Whole, I32}}},
      {OF(take(a, b, 1)), "np.take(a, b, 1)", {F32}, {{block}, {{}, Whole, I8}}},
      {OF(take_along_axis(a, b, 1)), "np.take_along_axis(a, b, 1)", every_width, {{block}, {{5, 9, 7}, Whole, I64}}},
      {OF(take_along_axis(a, b, -1)), "np.take_along_axis(a, b, -1)", {F32}, {{{5, 1, 7}}, {{1, 4, 3}, Whole, I32}}},
      {OF(glu(a, 1)), "a[:, :3] * sigmoid(a[:, 3:])", floats, plain, composed},
      {OF(require_grad(a)), "a", common, plain},
      {OF(detach(a)), "a", common, plain},
      {OF(checkpoint(product, {a, b})[0]), "a * b", {F32}, pair},
      {OF(custom_vjp(product, product_rule, {a, b})[0]), "a * b", {F32}, pair},
      // These two flush, so they come last.
      {OF(contiguous(transpose(a))), "a.swapaxes(-2, -1)", {F32}, plain},
      {OF(to(to(a, "host"), a.device())), "a", every_width, plain},
  };
}

std::vector<Row> updates() {
  const Input base{block, Whole};
  const Inputs scattered{base, {{5, 9, 7}, Whole, I64}, {{5, 9, 7}, Whole}};
  return {
      {OF(slice_assign(a, 1, {1, -1, 2}, b)), "assigned(a, np.s_[:, 1:-1:2], b)", every_width, {{block}, {{5, 2, 7}}}},
      {OF(slice_assign(a, {{.step = -2}, {}, {2, 5}}, b)),
       "assigned(a, np.s_[::-2, :, 2:5], b)",
       {F32},
       {{block}, {{6, 1}}}},
      {OF(slice_assign(a, -1, {3, 99}, 2)), "assigned(a, np.s_[..., 3:99], 2)", {F32}, plain},
      {OF(slice_assign(a, 0, {3, 3}, 2)), "a", {F32}, plain},
      {OF(slice_update(a, 1, -4, b)), "assigned(a, np.s_[:, -4:-1], b)", {F32, I16}, {{block}, {{5, 3, 7}}}},
      {OF(slice_update(a, 2, c, b)),
       "assigned(a, np.s_[..., [int(c)]], b)",
       {F32},
       {{block}, {{1, 6, 1}}, {{}, Whole, I32}}},
      {OF(scatter(a, argsort(b, 1), c, 1)),
       "assigned(a, along(argsort(b, 1), 1), c)",
       {F32, U8},
       {{block}, {{5, 4, 7}}, {{4, 7}}}},
      {OF(scatter_add(a, b, c, 1)), "added(a, along(b, 1), c)",
       runs_wgsl() ? DTypes{F32, F16, I32, U8, I64, Bool} : DTypes{F32, F16, F64, I32, U8, I64, Bool}, scattered,
       either_zero},
      {OF(index_add(a, b, c)),
       "added(a, b, c)",
       {F32, BF16},
       {base, {{3, 4}, Whole, I32}, {{4, 6, 7}, Whole}},
       either_zero},
      {OF(index_add(a, b, 1, -1)), "added(a, (..., b), 1)", {I32}, {base, {{9}, Whole, I8}}},
  };
}

std::vector<Row> sorts() {
  return {
      {OF(argsort(a)), "argsort(a, -1)", every_type, one},
      {OF(argsort(a, 0, true)), "argsort(a, 0, descending=True)", {F32, F16, I32, U8}, one},
      {OF(sort(a, 1)), "np.sort(a, 1, stable=True)", every_width, spiked},
      {OF(sort(a, 1)), "a", {F32}, {{{5, 1, 7}}}},
      {OF(sort(a)), "a", {F32}, {{{3, 0}}}},
      {OF(topk(a, 5).indices), "top(a, 5, -1)", {F32, BF16, I64}, one},
      {OF(topk(a, 3, 0).values), "np.take_along_axis(a, top(a, 3, 0), 0)", {F32, U8}, spiked},
      {OF(topk(a, 1).indices), "a.argmax(-1, keepdims=True)", {F32}, spiked},
      {OF(topk(a, 0).values), "a[..., :0]", {F32}, plain},
  };
}

std::vector<Row> scans() {
  return {
      {OF(cumsum(a, -1)), "a.cumsum(-1)", every_type, spiked, summed},
      {OF(cumsum(a, 1)), "a.cumsum(1)", {I8}, {{{5, 1, 7}}}},
      {OF(cumsum(a, 0)), "a.cumsum(0)", {F32}, {{{3, 0}}}},
      {OF(cumprod(a, 1)), "a.cumprod(1)", {F32, BF16, F64, I32, U8}, spiked, composed},
      {OF(cummax(a, 0)), "np.maximum.accumulate(a, 0)", every_width, spiked},
      {OF(cummin(a, -1)), "np.minimum.accumulate(a, -1)", every_width, spiked},
  };
}

std::vector<Row> reductions() {
  const Inputs nothing{{{3, 0}}};
  return {
      {OF(sum(a, {-1})), "a.sum(-1)", every_type, spiked, summed},
      {OF(sum(a, {0, 2}, keepdims)), "a.sum((0, 2), keepdims=True)", {F32, I32}, whole},
      {OF(sum(a)), "a.sum()", {F32, F16}, whole},
      {OF(sum(a, {})), "a.sum(())", {I8}, whole},
      {OF(sum(a, {1})), "a.sum(1)", {F32}, nothing},
      {OF(prod(a, {-1})), "a.prod(-1)", every_type, spiked, composed},
      {OF(prod(a, {1})), "a.prod(1)", {I32}, nothing},
      {OF(mean(a, {1})), "a.mean(1)", {F32, F16, BF16, F64, I32, Bool}, plain, near_one},
      {OF(mean(a)), "a.mean()", {F32}, plain, near_one},
      {OF(max(a, {-1})), "a.max(-1)", every_type, spiked},
      {OF(max(a)), "a.max()", {F32}, plain},
      {OF(min(a, {0})), "a.min(0)", every_type, spiked},
      {OF(min(a, keepdims)), "a.min(keepdims=True)", {I32}, spiked},
      {OF(var(a, {-1})), "a.var(-1)", floats, spiked, composed},
      {OF(var(a + 1000, {0, 1}, {}, 1)), "rounded(a + 1000, dtype).var((0, 1), ddof=1)", {F32}, plain, {16}},
      {OF(ingot::std(a, {1}, keepdims, 1)), "a.std(1, ddof=1, keepdims=True)", floats, plain, composed},
      {OF(all(a, {0})), "a.all(0)", {Bool, F32, U8}, whole},
      {OF(all(a, {1})), "a.all(1)", {Bool}, nothing},
      {OF(any(a > 3, {-1})), "(a > 3).any(-1)", {I32}, whole},
      {OF(any(a)), "a.any()", {Bool, F16}, whole},
      {OF(logsumexp(a, {-1})), "np.logaddexp.reduce(a, -1)", floats, spiked, near_one},
      {OF(logsumexp(a * 100)), "np.logaddexp.reduce(rounded(a * 100, dtype), None)", {F32}, plain, composed},
      {OF(cumulative_sum(a, 1, true)), "np.cumulative_sum(a, axis=1, include_initial=True)", {F32, U8}, whole},
      {OF(cumulative_prod(a)), "np.cumulative_prod(a)", {F32}, {{{7}}}, composed},
      {OF(argmax(a, -1)), "a.argmax(-1)", every_type, spiked},
      {OF(argmax(a)), "a.argmax()", {F32}, whole},
      {OF(argmin(a, 0, keepdims)), "a.argmin(0, keepdims=True)", every_type, spiked},
      {OF(argmin(a)), "a.argmin()", {F32}, spiked},
  };
}

std::vector<Row> norms() {
  const Inputs last_axis{{block}, {{7}}, {{7}}};
  const Inputs channels{{block}, {{6}}, {{6}}};
  return {
      {OF(softmax(a)), "np.exp(log_softmax(a, -1))", floats, spiked, {16}},
      {OF(softmax(a, 0)), "np.exp(log_softmax(a, 0))", {F32}, plain, {16}},
      {OF(log_softmax(a)), "log_softmax(a, -1)", floats, spiked, near_one},
      {OF(log_softmax(a, 1)), "log_softmax(a, 1)", {F32}, plain, near_one},
      {OF(layer_norm(a, b, c)), "standardized(a, 1e-5) * b + c", floats, last_axis, summed},
      {OF(layer_norm(a, {}, {}, 0.5)), "standardized(a, 0.5)", {F32}, plain, near_one},
      {OF(rms_norm(a, b)), "a / np.sqrt((a * a).mean(-1, keepdims=True) + 1e-6) * b", floats, last_axis, composed},
      {OF(group_norm(a, 3, b, c)), "standardized(a.reshape(5, 3, -1), 1e-5).reshape(a.shape) * b[:, None] + c[:, None]",
       floats, channels, summed},
      {OF(instance_norm(a, b, c)), "standardized(a, 1e-5) * b[:, None] + c[:, None]", common, channels, summed},
      {OF(batch_norm(a, b, abs(c) + 1, c, b)), "((a.mT - b) / np.sqrt(rounded(abs(c) + 1, dtype) + 1e-5) * c + b).mT",
       common, channels, summed},
      {OF(batch_norm_training(a, b, c, b, c).output),
       "((a.mT - a.mean((0, 2))) / np.sqrt(a.var((0, 2)) + 1e-5) * b + c).mT", common, channels, summed},
      {OF(softmin(a, 1)), "np.exp(log_softmax(-a, 1))", {F32}, plain, {16}},
      {OF(normalize(a)), "a / np.linalg.norm(a, axis=1, keepdims=True)", common, plain, composed},
      {OF(normalize(a, 3, -1)), "a / np.linalg.norm(a, 3, -1, True)", {F32}, plain, {16}},
      {OF(cosine_similarity(a, b, -1)),
       "a @ b / np.linalg.norm(a, axis=-1) / np.linalg.norm(b)",
       common,
       {{block}, {{7}}},
       near_one},
  };
}

std::vector<Row> manipulation() {
  const Inputs lines{{{3}}, {{4}}, {{2}}};
  const Input numbers_below_5{{3, 4}, Whole, I64};
  return {
      {OF(flatten(a, 1)), "a.reshape(5, 42)", {F32}, plain},
      {OF(permute_dims(a, {1, 2, 0})), "np.permute_dims(a, (1, 2, 0))", {F32}, plain},
      {OF(moveaxis(a, {0, -1}, {1, 0})), "np.moveaxis(a, (0, -1), (1, 0))", {F32}, plain},
      {OF(squeeze(a, {0, -1})), "a.squeeze((0, -1))", {F32}, {{{1, 5, 1, 1}}}},
      {OF(unstack(a, -2)[4]), "np.unstack(a, axis=-2)[4]", {F32}, plain},
      {OF(split_with_sizes(a, {2, 0, 5}, -1)[2]), "a[..., 2:]", {F32}, plain},
      {OF(broadcast_arrays({a, b})[0]), "np.broadcast_arrays(a, b)[0]", {F32}, {{{5, 1}}, {{2, 1, 3}}}},
      {OF(stack(meshgrid({a, b, c}))), "np.stack(np.meshgrid(a, b, c))", {F32}, lines},
      {OF(meshgrid({a, b}, Indexing::IJ)[1]), "np.meshgrid(a, b, indexing='ij')[1]", {F32}, lines},
      {OF(roll(a, {2, -9}, {0, -1})), "np.roll(a, (2, -9), (0, -1))", {F32, Bool}, plain},
      {OF(roll(a, 11)), "np.roll(a, 11)", {F32}, plain},
      {OF(tile(a, {2, 1, 3})), "np.tile(a, (2, 1, 3))", {F32, U8}, {{{3, 5}}}},
      {OF(tile(a, 2)), "np.tile(a, 2)", {F32}, plain},
      {OF(repeat(a, 3, 1)), "np.repeat(a, 3, 1)", {F32, U8}, plain},
      {OF(repeat(a, 2)), "np.repeat(a, 2)", {F32}, plain},
      {OF(pad(a, {0, 5, 1}, {2, 0, 3}, PadMode::Reflect)),
       "np.pad(a, [(0, 2), (5, 0), (1, 3)], 'reflect')",
       {F32, U8},
       plain},
      {OF(pad(a, {0, 9, 1}, {2, 0, 3}, PadMode::Edge)), "np.pad(a, [(0, 2), (9, 0), (1, 3)], 'edge')", {F32}, plain},
      {OF(pad(a, {0, 6, 1}, {2, 0, 3}, PadMode::Wrap)), "np.pad(a, [(0, 2), (6, 0), (1, 3)], 'wrap')", {F32}, plain},
      {OF(tril(a)), "np.tril(a)", {F32, Bool}, plain},
      {OF(triu(a, -2)), "np.triu(a, -2)", {F32, I8}, plain},
      {OF(masked_fill(a, b, 3)), "np.where(b, 3, a)", {F32, U8}, {{block}, {{6, 1}, Whole, Bool}}},
      {OF(diff(a)), "np.diff(a)", {F32, I8, Bool}, plain},
      {OF(diff(a, 0, 2, b, a)), "np.diff(a, 2, 0, b, a)", {I32}, {{block}, {{1, 6, 7}}}},
      {OF(unfold(a, 1, 3, 2)), "np.lib.stride_tricks.sliding_window_view(a, 3, 1)[:, ::2]", every_width, plain},
      {OF(unfold(a, {2, 3}, {.stride = 2, .padding = 1})), "layers.patches(a, (2, 3), 2, 1)", {F32}, image},
      {OF(prelu(a, b)), "np.where(a > 0, a, a * b[:, None])", common, {{block}, {{6}}}},
      {OF(embedding(abs(b), a)), "a[abs(b)]", common, {{{5, 7}}, numbers_below_5}},
      {OF(one_hot(abs(a), 6)), "np.eye(6, dtype=int)[abs(a)]", {I64, I8}, whole},
  };
}

/// Most of these wait for a size.
std::vector<Row> searches() {
  return {
      {OF(count_nonzero(a, {0, 2})), "np.count_nonzero(a, (0, 2))", {F32, Bool}, whole},
      {OF(searchsorted(sort(a), b)), "np.searchsorted(np.sort(a), b)", {F32, I64}, {{{150}, Spiked}, {block, Spiked}}},
      {OF(searchsorted(sort(a), b, Side::Right)),
       "(a[..., None, :] <= b[..., None]).sum(-1)",
       {I32},
       {{block, Whole}, {{5, 6, 3}, Whole}}},
      {OF(stack(nonzero(a))), "np.stack(np.nonzero(a))", {F32, Bool}, whole},
      {OF(repeat(a, abs(b), -1)), "np.repeat(a, abs(b), -1)", {F32}, {{block}, {{7}, Whole, I32}}},
      {OF(unique_values(a)), "np.unique(a, equal_nan=False)", {F32, U8, Bool}, spiked},
      {OF(unique_all(a).indices), "np.unique(a, return_index=True)[1]", {I32}, whole},
      {OF(unique_counts(a).counts), "np.unique(a, return_counts=True)[1]", {I32}, whole},
      {OF(unique_inverse(a).inverse_indices), "np.unique(a, return_inverse=True)[1]", {I32}, whole},
  };
}

std::vector<Row> windows() {
  using enum Interpolation;
  using enum GridPadding;
  const Inputs volume{{{1, 2, 4, 5, 6}}};
  const Inputs image_and_grid{image[0], {{2, 4, 5, 2}}};
  constexpr Tolerance positioned{32, 4};  // a position's rounding error, times the slope
  return {
      {OF(max_pool(a, 2)), "layers.pool(a, np.max, 0, (2, 2, 0), (2, 2, 0))", {F32, BF16, I8, Bool}, image},
      {OF(max_pool(a, {3, 2}, {.stride = 2, .padding = 1, .ceil = true})),
       "layers.pool(a, np.max, -9, (3, 2, 1), (2, 2, 1), ceil=True)",
       {F32, I8},
       image},
      {OF(max_pool(a, 3, {.stride = 1, .dilation = 2})),
       "layers.pool(a, np.max, 0, (3, 1, 0), dilation=2)",
       {F32},
       plain},
      {OF(max_pool(a, {4, 2}, {.stride = 1, .padding = 1, .dilation = {1, 2}})),
       "layers.pool(layers.pool(a, np.max, -9, (2, 1, 1), dilation=2), np.max, -9, (4, 1, 1), (1, 1, 0))",
       {F32},
       image},
      {OF(max_pool(a, {2, 3, 2})), "layers.pool(a, np.max, 0, (2, 2, 0), (3, 3, 0), (2, 2, 0))", {F32}, volume},
      {OF(avg_pool(a, 3, {.stride = 2, .padding = 1, .ceil = true})),
       "layers.pool(a, np.mean, 0, (3, 2, 1), (3, 2, 1), ceil=True)", common, image, near_one},
      {OF(avg_pool(a, 4, {.padding = 2, .count_include_pad = false})),
       "layers.pool(a, np.nanmean, np.nan, (4, 4, 2))",
       {F32},
       plain,
       near_one},
      {OF(avg_pool(a, 2)), "layers.pool(a, np.mean, 0, *[(2, 2, 0)] * 3)", {F32}, volume, near_one},
      {OF(adaptive_max_pool(a, {4, 3})), "layers.adaptive_pool(a, np.max, 4, 3)", {F32, I8}, image},
      {OF(adaptive_avg_pool(a, 1)), "a.mean((2, 3), keepdims=True)", common, image, near_one},
      {OF(adaptive_avg_pool(a, {2, 7, 4})), "layers.adaptive_pool(a, np.mean, 2, 7, 4)", {F32}, volume, near_one},

      {OF(interpolate(a, {12, 5})), "layers.interpolate(a, 'floor', 12, 5).astype(a.dtype)", {F32, U8}, image},
      {OF(interpolate(a, 9, {NearestExact})), "layers.interpolate(a, 'nearest', 9)", {F32}, plain},
      {OF(interpolate(a, {9, 4}, {Linear})), "layers.interpolate(a, 'linear', 9, 4)", common, image, positioned},
      {OF(interpolate(a, {1, 7, 3}, {Linear, true})),
       "layers.interpolate(a, 'linear', 1, 7, 3, corners=True)",
       {F32},
       volume,
       positioned},
      {OF(interpolate(a, {4, 11}, {Bicubic})), "layers.interpolate(a, 'bicubic', 4, 11)", {F32}, image, positioned},
      {OF(upsample(a, 1.5, {Linear})), "layers.interpolate(a, 'linear', 10, factor=1.5)", {F32}, plain, positioned},

      {OF(grid_sample(a, b)), "layers.grid_sample(a, b, 'linear', 'zeros')", common, image_and_grid, positioned},
      {OF(grid_sample(a, b, {Nearest, Reflection, true})),
       "layers.grid_sample(a, b, 'nearest', 'reflection', True)",
       {F32},
       image_and_grid},
      {OF(grid_sample(a, b, {Bicubic, Reflection})),
       "layers.grid_sample(a, b, 'bicubic', 'reflection')",
       {F32},
       image_and_grid,
       positioned},
      {OF(grid_sample(a, b, {Linear, Border, true})),
       "layers.grid_sample(a, b, 'linear', 'border', True)",
       {F32},
       {volume[0], {{1, 2, 3, 4, 3}}},
       positioned},
  };
}

std::vector<Row> losses() {
  using enum LossReduction;
  const Inputs pair{{block}, {block}};
  const Inputs weighted_pair{{block}, {block}, {{7}}};
  const Inputs classes{{{9, 6}}, {{9}, Whole, I64}};
  const Inputs weighted_classes{{block}, {{5, 7}, Whole, I32}, {{6}}};
  return {
      {OF(cross_entropy(a, abs(b))), "layers.nll(log_softmax(a, 1), abs(b))[0].mean()", floats, classes, summed},
      {OF(cross_entropy(a, abs(b), {abs(c), 2, Mean, 0.25})),
       "layers.weighted_mean(layers.nll(log_softmax(a, 1), abs(b), abs(c), 2, 0.25))",
       {F32},
       weighted_classes,
       summed},
      {OF(cross_entropy(a, abs(b), {.reduction = None, .label_smoothing = 0.25})),
       "-(log_softmax(a, 1) * (0.75 * abs(b) + 0.25 / 6)).sum(1)",
       {F32},
       pair,
       summed},
      {OF(nll_loss(a, abs(b), {c, 1, None})), "layers.nll(a, abs(b), c, 1)[0]", common, weighted_classes, near_one},
      {OF(mse_loss(a, b)), "np.square(a - b).mean()", common, pair, summed},
      {OF(l1_loss(a, b, Sum)), "abs(a - b).sum()", {F32}, {{block}, {{7}}}, summed},
      {OF(huber_loss(a, b, None, 1.5)), "layers.huber(a - b, 1.5)", common, pair, near_one},
      {OF(smooth_l1_loss(a, b, Mean, 0.5)), "2 * layers.huber(a - b, 0.5).mean()", {F32}, pair, summed},
      {OF(kl_div(a, abs(b), BatchMean)), "(abs(b) * (np.log(abs(b)) - a)).sum() / 5", {F32}, pair, {8, 16}},
      {OF(kl_div(a, b, None, true)), "np.exp(b) * (b - a)", {F32}, pair, composed},
      {OF(binary_cross_entropy(abs(a) / 2, abs(b) / 2, {c, None})),
       "-c * (abs(b) / 2 * np.log(abs(a) / 2) + (1 - abs(b) / 2) * np.log1p(-abs(a) / 2))",
       {F32},
       weighted_pair,
       summed},
      {OF(binary_cross_entropy_with_logits(a, abs(b) / 2, {.pos_weight = abs(c)})),
       "(abs(c * b) / 2 * softplus(-a) + (1 - abs(b) / 2) * softplus(a)).mean()", common, weighted_pair, summed},
      {OF(grad_norm({{"a", a}, {"b", b}})), "np.sqrt((a * a + b * b).sum())", {F32}, pair, summed},
  };
}

/// Sums of whole numbers are exact in any order.
Inputs whole_numbers(const std::vector<Shape>& shapes) {
  Inputs inputs;
  for (const Shape& shape : shapes) inputs.push_back({shape, Whole});
  return inputs;
}

std::vector<Row> products() {
  const Inputs matrices = whole_numbers({{5, 7}, {7, 6}});
  return {
      {OF(matmul(a, b)), "a @ b", {F32, F16, BF16, F64, I8, I32, I64, U16, Bool}, matrices},
      {OF(matmul(a, b)), "a @ b", common, {{block}, {{7, 3}}}, summed},
      {OF(matmul(a, b)), "a @ b", {F32}, whole_numbers({{2, 1, 5, 7}, {3, 7, 6}})},
      {OF(matmul(a, b)), "a @ b", {F32}, whole_numbers({{7}, {3, 7, 6}})},
      {OF(matmul(a, b)), "a @ b", {F32}, whole_numbers({block, {7}})},
      {OF(matmul(a, b)), "a @ b", {F32}, whole_numbers({{7}, {7}})},
      {OF(matmul(a, b)), "a @ b", {F32}, whole_numbers({{5, 0}, {0, 6}})},
      {OF(matmul(a, b, {.tf32 = true})), "a @ b", {F32}, matrices},
      {OF(matmul(a * 7, b, {result})), "a * 7 @ b.astype(result)", {BF16, F16}, matrices, exact, F32},
      {OF(matmul(a * 7, b, {result})), "a * 7 @ b.astype(result)", {I8}, matrices, exact, I32},
      {OF(matmul(transpose(a), transpose(b))), "a.mT @ b.mT", {F32}, whole_numbers({{7, 5}, {2, 6, 7}})},
      {OF(linear(a, b, c)), "a @ b.T + c", common, whole_numbers({block, {3, 7}, {3}})},
      {OF(tensordot(a, b)), "np.tensordot(a, b)", {F32}, whole_numbers({block, {6, 7, 2}})},
      {OF(tensordot(a, b, {-1, 0}, {0, 1})),
       "np.tensordot(a, b, ((-1, 0), (0, 1)))",
       {F32},
       whole_numbers({block, {7, 5, 2}})},
      {OF(vecdot(a, b)), "np.vecdot(a, b)", {F32, BF16, I8}, whole_numbers({block, {6, 7}})},
      {OF(vecdot(a, b, -2)), "np.vecdot(a, b, axis=-2)", {F32}, whole_numbers({block, {6, 1}})},
      {OF(matrix_transpose(a)), "a.mT", {F32}, plain},
  };
}

std::vector<Row> convolutions() {
  const Shape line{2, 4, 9}, picture{2, 4, 6, 7}, volume{1, 2, 4, 5, 3};
  return {
      {OF(conv(a, b, {.padding = 1})),
       "layers.conv(a, b, 1, 1)",
       {F32, BF16, I32},
       whole_numbers({picture, {5, 4, 3, 3}})},
      {OF(conv(a, b, {{2, 3}, {1, 2}})),
       "layers.conv(a, b, (2, 3), (1, 2))",
       {F32},
       whole_numbers({picture, {5, 4, 3, 2}})},
      {OF(conv(a, b, {2, 3, 2, 2})), "layers.conv(a, b, 2, 3, 2, 2)", {F32}, whole_numbers({line, {6, 2, 3}})},
      {OF(conv(a, b, {2, 1, 1, 4})), "layers.conv(a, b, 2, 1, 1, 4)", common, whole_numbers({picture, {8, 1, 3, 3}})},
      {OF(conv(a, b, {1, 1, 1, 4})),
       "layers.conv(a, b, 1, 1, 1, 4)",
       {F32, BF16},
       whole_numbers({{2, 4, 9, 7}, {4, 1, 3, 2}})},
      {OF(conv(a, b, {2, 1, 1, 2})), "layers.conv(a, b, 2, 1, 1, 2)", {F32}, whole_numbers({volume, {2, 1, 2, 3, 2}})},
      {OF(conv(a, b, {1, 2, 2, 2})), "layers.conv(a, b, 1, 2, 2, 2)", {F32}, whole_numbers({line, {2, 2, 3}})},
      {OF(conv(a, b)), "layers.conv(a, b)", {F32}, whole_numbers({{2, 1, 6, 7}, {1, 1, 3, 3}})},
      {OF(conv(a, b, {{1, 2, 1}})), "layers.conv(a, b, (1, 2, 1))", {F32}, whole_numbers({volume, {3, 2, 2, 1, 3}})},
      {OF(conv_transpose(a, b, {2, 1})), "layers.conv_transpose(a, b, 2, 1)", common,
       whole_numbers({picture, {4, 3, 4, 3}})},
      {OF(conv_transpose(a, b, {1, 2, 3, 2, 2})),
       "layers.conv_transpose(a, b, 1, 2, 3, 2, 2)",
       {F32},
       whole_numbers({line, {4, 3, 2}})},
      {OF(conv_transpose(a, b, {2, 1, 1, 4})),
       "layers.conv_transpose(a, b, 2, 1, 1, 4)",
       {F32, BF16},
       whole_numbers({{2, 4, 3, 17}, {4, 1, 4, 4}})},
      {OF(conv_transpose(a, b, {3, 1, 1, 4, 2})),
       "layers.conv_transpose(a, b, 3, 1, 1, 4, 2)",
       {F32},
       whole_numbers({line, {4, 1, 5}})},
      {OF(conv_transpose(a, b, {{3, 1, 2}})),
       "layers.conv_transpose(a, b, (3, 1, 2))",
       {F32},
       whole_numbers({volume, {2, 2, 2, 2, 2}})},
  };
}

std::vector<Row> attentions() {
  const Inputs alike(3, {{2, 3, 5, 4}});
  const Inputs grouped{{{2, 6, 3, 4}}, {{2, 2, 7, 4}}, {{2, 2, 7, 5}}};
  const Inputs decoding{{{2, 6, 1, 4}}, {{2, 2, 7, 4}}, {{2, 6, 1, 7}}};
  const Inputs unseeing{{{7, 4}}, {{5, 4}}, {{5, 3}}};
  return {
      {OF(attention(a, b, c)), "layers.attention(a, b, c)", floats, alike, summed},
      {OF(attention(a, b, c, {.causal = true})), "layers.attention(a, b, c, causal=True)", common, grouped, summed},
      {OF(attention(a, b, c, {.causal = true})), "layers.attention(a, b, c, causal=True)", {F32}, unseeing, summed},
      {OF(attention(a, b, b, {.causal = true, .mask = c > 0})),
       "layers.attention(a, b, b, causal=True, bias=np.where(c > 0, 0, -np.inf))",
       {F32},
       {grouped[0], grouped[1], {{3, 7}}},
       summed},
      {OF(attention(a, b, b, {.mask = c})), "layers.attention(a, b, b, bias=c)", {F32}, decoding, summed},
      {OF(attention(a, b, b, {.mask = c, .scale = 0.75, .softcap = 2})),
       "layers.attention(a, b, b, bias=c, scale=0.75, softcap=2)",
       {F32},
       {grouped[0], grouped[1], {{6, 1, 7}}},
       summed},
  };
}

}  // namespace

std::vector<Row> rows(Section section) {
  constexpr std::array sections{operators,    functions, activations, casts,    creation,     views,
                                manipulation, searches,  updates,     sorts,    reductions,   scans,
                                norms,        windows,   losses,      products, convolutions, attentions};
  return sections[static_cast<std::size_t>(section)]();
}

}  // namespace ingot::test
