// The three products that relate a convolution's input, weight and output: each gives one from the other two.
//
// Arguments and results are channels-first and have no history, but the work is recorded channels-last, so that the
// depth of each product runs along memory. The planner then carries that layout through the work that follows.
#pragma once
#include <vector>

#include "nn/windows.hpp"

namespace ingot {

/// Of [batch, channels, spatial...] and [outputs, channels / groups, window...].
struct Convolution {
  std::vector<Sliding> slidings;
  Dims positions;  ///< the output's spatial extents; the input may have room for more
  std::int64_t groups;
};

/// A constant weight is repacked once, if it is stored, and the copy is kept with it.
struct Weight {
  Tensor tensor;
  bool is_constant;
};

Tensor convolved(const Call& call, const Convolution& convolution, const Tensor& input, const Weight& weight);
Tensor convolved_back(const Call& call, const Convolution& convolution, const Tensor& output, const Weight& weight);
Tensor weight_gradient(const Call& call, const Convolution& convolution, const Tensor& input, const Tensor& output);

}  // namespace ingot
