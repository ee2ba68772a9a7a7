// A softmax subtracts each row's peak only to keep its exponentials in range. Mostly, any number near that would do.
#pragma once
#include "fusion/attention.hpp"

namespace ingot::codegen::gpu::hopper {

/// Whether no output changes, but for rounding, if the softmax takes a somewhat lower number for a row's peak.
bool takes_any_shift(const ir::Graph& graph, const fusion::Attention& attention);

}  // namespace ingot::codegen::gpu::hopper
