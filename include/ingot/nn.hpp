// Neural-network functions, with torch.nn.functional's meaning. Half types compute in F32 and round once.
#pragma once
#include <cstdint>
#include <optional>

#include "ingot/operand.hpp"

namespace ingot {

Tensor relu(Operand x);
Tensor relu6(Operand x);
Tensor leaky_relu(Operand x, double negative_slope = 0.01);
/// The slopes are one for all, or one for each channel of [batch, channels, ...].
Tensor prelu(Operand x, Operand negative_slopes);
Tensor elu(Operand x, double alpha = 1);
Tensor celu(Operand x, double alpha = 1);
Tensor selu(Operand x);
Tensor sigmoid(Operand x);
Tensor logsigmoid(Operand x);
Tensor silu(Operand x);
Tensor gelu(Operand x);
Tensor gelu_tanh(Operand x);
Tensor softplus(Operand x);
Tensor softsign(Operand x);
Tensor mish(Operand x);
Tensor hardtanh(Operand x, double low = -1, double high = 1);
Tensor hardsigmoid(Operand x);
Tensor hardswish(Operand x);
Tensor hardshrink(Operand x, double lambda = 0.5);
Tensor softshrink(Operand x, double lambda = 0.5);
Tensor tanhshrink(Operand x);
/// `x` where it is above the limit, and `value` elsewhere.
Tensor threshold(Operand x, double limit, double value);
/// The first half of `axis` times the sigmoid of the second.
Tensor glu(Operand x, int axis = -1);

Tensor softmax(Operand x, int axis = -1);
Tensor softmin(Operand x, int axis = -1);
Tensor log_softmax(Operand x, int axis = -1);

using MaybeTensor = std::optional<Tensor>;

// These two normalise the last axis. The result of a norm has the type of `x`, whatever the weights'.
Tensor layer_norm(Operand x, const MaybeTensor& weight = {}, const MaybeTensor& bias = {}, double eps = 1e-5);
Tensor rms_norm(Operand x, const MaybeTensor& weight = {}, double eps = 1e-6);
/// `x` is [batch, channels, ...]; the weight and bias are [channels].
Tensor group_norm(Operand x, int groups, const MaybeTensor& weight = {}, const MaybeTensor& bias = {},
                  double eps = 1e-5);

/// Normalises each channel of each sample.
Tensor instance_norm(Operand x, const MaybeTensor& weight = {}, const MaybeTensor& bias = {}, double eps = 1e-5);

/// Normalises each channel by the running statistics, as in inference.
Tensor batch_norm(Operand x, const Tensor& mean, const Tensor& variance, const MaybeTensor& weight = {},
                  const MaybeTensor& bias = {}, double eps = 1e-5);
struct BatchNorm {
  Tensor output;
  Tensor mean, variance;  ///< the next running statistics, which have no history
};
struct BatchNormOptions {
  double momentum = 0.1;  ///< the share by which the running statistics move towards the batch's
  double eps = 1e-5;
};
/// Normalises by the batch's own statistics.
BatchNorm batch_norm_training(Operand x, const Tensor& mean, const Tensor& variance, const MaybeTensor& weight = {},
                              const MaybeTensor& bias = {}, BatchNormOptions options = {});

/// Divides by the p-norm along `axis`, or by `eps` if that is larger.
Tensor normalize(Operand x, double p = 2, int axis = 1, double eps = 1e-12);
Tensor cosine_similarity(Operand a, Operand b, int axis = 1, double eps = 1e-8);

// For these two, a negative index is out of range.
/// The rows of `weight` that the indices name. The row `padding_index` gets no gradient.
Tensor embedding(Operand indices, Operand weight, std::optional<std::int64_t> padding_index = {});
/// Adds a last axis that is 1 at each index, and 0 elsewhere.
Tensor one_hot(Operand indices, std::int64_t classes, DType dtype = DType::I64);

/// Multiplies each element by zero with this probability, and else by 1 / (1 - probability).
Tensor dropout(Operand x, double probability);

}  // namespace ingot
