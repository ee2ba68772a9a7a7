// Convolutions over one to three spatial axes of [batch, channels, spatial...], as torch.nn.functional has them.
// A list has an entry for each spatial axis, or one for all.
#pragma once
#include "ingot/operand.hpp"

namespace ingot {

struct ConvOptions {
  Dims stride = 1, padding = 0, dilation = 1;
  int groups = 1;
  Dims output_padding = 0;  ///< only for `conv_transpose`: added at the end of each axis
};

/// The weight is [outputs, channels / groups, window...].
Tensor conv(Operand x, Operand weight, ConvOptions options = {});
/// The weight is [channels, outputs / groups, window...].
Tensor conv_transpose(Operand x, Operand weight, ConvOptions options = {});

}  // namespace ingot
