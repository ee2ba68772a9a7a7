// Norms. Each costs one reciprocal root for a row, and a product and an fma for an element.
#include <cmath>

#include "ingot/gradients.hpp"
#include "nn/checks.hpp"
#include "tensor/calls.hpp"
#include "tensor/reduction.hpp"
#include "tensor/remembered.hpp"

namespace ingot {
namespace {

/// `v` over the root of the mean of its `squares`, which are summed.
Tensor rescaled(const Reduction& rows, const Tensor& v, const Tensor& squares, double eps) {
  const double share = 1 / static_cast<double>(rows.count());
  return v * rsqrt(fma(squares, share, eps));
}

Tensor standardised(const Reduction& rows, const Tensor& v, double eps) {
  const Tensor centred = v - rows.mean(v);
  return rescaled(rows, centred, rows.squares_about_mean(v, centred), eps);
}

/// v * weight + bias, with both given the shape `lined_up`.
Tensor affine(const Call& call, const Tensor& v, const MaybeTensor& weight, const MaybeTensor& bias,
              const Shape& lined_up) {
  const auto prepared = [&](const Tensor& given) { return reshaped(call, cast(call, given, v.dtype()), lined_up); };
  if (!weight) return bias ? v + prepared(*bias) : v;
  const Tensor scale = prepared(*weight);
  return bias ? fma(v, scale, prepared(*bias)) : v * scale;
}

/// [batch, groups, channels in a group, everything else]
Shape grouped_shape(const Call& call, const Tensor& x, int groups) {
  check_channels(call, x);
  const std::int64_t channels = x.shape()[1];
  if (groups < 1 || channels % groups != 0) {
    call.refuse("the {} channels of {} do not divide into {} groups", channels, describe(x), groups);
  }
  const Shape shape{x.shape()[0], groups, channels / groups, ir::stride_of(x.shape(), 1)};
  check_shape(call, shape);
  return shape;
}

/// Checks the arguments of a batch norm, and gives `x` as [batch, channels, everything else].
Tensor checked_batch(const Call& call, const Tensor& x, const Tensor& mean, const Tensor& variance,
                     const MaybeTensor& weight, const MaybeTensor& bias, double eps) {
  check_channels(call, x);
  check_parameter(call, "mean", mean, x, 1);
  check_parameter(call, "variance", variance, x, 1);
  check_parameter(call, "weight", weight, x, 1);
  check_parameter(call, "bias", bias, x, 1);
  check_not_negative(call, "eps", eps);
  return reshaped(call, x, {x.shape()[0], x.shape()[1], ir::stride_of(x.shape(), 1)});
}

/// The weight joins the reciprocal root, which leaves one fma for an element.
Tensor scaled_by_channel(const Call& call, const Tensor& centred, const Tensor& variance, const MaybeTensor& weight,
                         const MaybeTensor& bias, double eps) {
  const Shape channels{centred.shape()[1], 1};
  const Tensor scale = affine(call, rsqrt(reshaped(call, variance, channels) + eps), weight, {}, channels);
  return affine(call, centred, scale, bias, channels);
}

Tensor moved_towards(const Call& call, const Tensor& running, const Tensor& seen, double momentum) {
  const Tensor kept = astype(detach(running), seen.dtype()) * (1 - momentum);
  return astype(fma(reshaped(call, detach(seen), running.shape()), momentum, kept), real_type(running.dtype()));
}

const Tensor* given(const MaybeTensor& parameter) { return parameter ? &*parameter : nullptr; }

}  // namespace

Tensor layer_norm(Operand x, const MaybeTensor& weight, const MaybeTensor& bias, double eps) {
  const Reduction rows("layer_norm", x, -1);
  check_parameter(rows, "weight", weight, rows.operand(), -1);
  check_parameter(rows, "bias", bias, rows.operand(), -1);
  check_not_negative(rows, "eps", eps);
  const auto formula = [&](const Tensor& v) {
    return affine(rows, standardised(rows, v, eps), weight, bias, rows.count());
  };
  const Tensor& input = rows.operand();
  const auto inputs = {&input, given(weight), given(bias)};
  const auto result = [&] { return in_f32(formula)(input); };
  return overridden("layer_norm", rows, remembered("layer_norm", rows, inputs, {eps}, result), inputs,
                    {eps, weight ? 1.0 : 0.0});
}

Tensor rms_norm(Operand x, const MaybeTensor& weight, double eps) {
  const Reduction rows("rms_norm", x, -1);
  check_parameter(rows, "weight", weight, rows.operand(), -1);
  check_not_negative(rows, "eps", eps);
  const auto formula = [&](const Tensor& v) {
    return affine(rows, rescaled(rows, v, rows.sum(square(v)), eps), weight, {}, rows.count());
  };
  const auto inputs = {&rows.operand(), given(weight)};
  const auto result = [&] { return in_f32(formula)(rows.operand()); };
  return overridden("rms_norm", rows, remembered("rms_norm", rows, inputs, {eps}, result), inputs, {eps});
}

Tensor group_norm(Operand x, int groups, const MaybeTensor& weight, const MaybeTensor& bias, double eps) {
  const Composite call("group_norm", x.line());
  const Tensor& input = call.input(x);
  const Shape shape = grouped_shape(call, input, groups);
  check_parameter(call, "weight", weight, input, 1);
  check_parameter(call, "bias", bias, input, 1);
  check_not_negative(call, "eps", eps);
  const Operand grouped = reshaped(call, input, shape);
  const Reduction rows("group_norm", grouped, {2, 3});
  const auto formula = [&](const Tensor& v) {
    return affine(call, standardised(rows, v, eps), weight, bias, {shape[1], shape[2], 1});
  };
  return overridden("group_norm", call, reshaped(call, in_f32(formula)(rows.operand()), input.shape()),
                    {&input, given(weight), given(bias)}, {eps, weight ? 1.0 : 0.0, static_cast<double>(groups)});
}

Tensor instance_norm(Operand x, const MaybeTensor& weight, const MaybeTensor& bias, double eps) {
  const Composite call("instance_norm", x.line());
  const Tensor& input = call.input(x);
  check_channels(call, input);
  check_parameter(call, "weight", weight, input, 1);
  check_parameter(call, "bias", bias, input, 1);
  const Shape shape{input.shape()[0], input.shape()[1], ir::stride_of(input.shape(), 1)};
  const auto formula = [&](const Tensor& v) {
    return affine(call, layer_norm(v, {}, {}, eps), weight, bias, {shape[1], 1});
  };
  return reshaped(call, in_f32(formula)(reshaped(call, input, shape)), input.shape());
}

Tensor batch_norm(Operand x, const Tensor& mean, const Tensor& variance, const MaybeTensor& weight,
                  const MaybeTensor& bias, double eps) {
  const Composite call("batch_norm", x.line());
  const Tensor batch = checked_batch(call, call.input(x), mean, variance, weight, bias, eps);
  const auto formula = [&](const Tensor& v) {
    const Tensor centred = v - reshaped(call, astype(mean, v.dtype()), {mean.size(), 1});
    return scaled_by_channel(call, centred, astype(variance, v.dtype()), weight, bias, eps);
  };
  return reshaped(call, in_f32(formula)(batch), x.tensor().shape());
}

BatchNorm batch_norm_training(Operand x, const Tensor& mean, const Tensor& variance, const MaybeTensor& weight,
                              const MaybeTensor& bias, BatchNormOptions options) {
  const Composite call("batch_norm_training", x.line());
  const double momentum = options.momentum, eps = options.eps;
  const Operand batch = checked_batch(call, call.input(x), mean, variance, weight, bias, eps);
  const Reduction channels("batch_norm_training", batch, {0, 2});
  if (channels.count() < 2) call.refuse("a variance needs two values for each channel, but x is {}", describe(x));
  if (std::isnan(momentum) || momentum < 0 || momentum > 1) call.refuse("the momentum {} is not in [0, 1]", momentum);
  BatchNorm result;
  const auto formula = [&](const Tensor& v) {
    const auto count = static_cast<double>(channels.count());
    const Tensor centre = channels.mean(v);
    const Tensor centred = v - centre;
    const Tensor squares = channels.squares_about_mean(v, centred);
    result.mean = moved_towards(call, mean, centre, momentum);
    result.variance = moved_towards(call, variance, squares * (1 / (count - 1)), momentum);
    return scaled_by_channel(call, centred, squares * (1 / count), weight, bias, eps);
  };
  result.output = reshaped(call, in_f32(formula)(channels.operand()), x.tensor().shape());
  return result;
}

}  // namespace ingot
