// Checks how many kernels and buffers a formula takes, and its values against the host.
#pragma once
#include "tests/support/sample.hpp"

namespace ingot::test {

/// Its result is evaluated before it returns, so its named intermediates are alive at the flush, as a user's are.
using Formula = std::function<Tensors(const Tensors&)>;
Tensors evaluated(const Tensors& outputs);

struct Counts {
  std::int64_t launches = 0;
  std::int64_t temporaries = 0;  ///< the buffers taken beyond those of the outputs
};

void check_launches(Counts counts, const Formula& formula, const std::vector<Shape>& shapes, DType dtype = DType::F32);
inline void check_launches(std::int64_t launches, const Formula& formula, const std::vector<Shape>& shapes,
                           DType dtype = DType::F32) {
  check_launches(Counts{launches}, formula, shapes, dtype);
}

}  // namespace ingot::test
