// What a GPU is and can do, by its own account.
#pragma once
#include "ir/target.hpp"
#include "runtime/cuda/api.hpp"

namespace ingot::runtime::cuda {

struct Gpu {
  CUdevice device = 0;
  std::string name;
  int capability = 0;  ///< 90 for sm_90
  std::size_t total_bytes = 0;
  ir::Target target;
};

/// Throws a Device error if there is none with this number, or it is too old.
Gpu find_gpu(int ordinal);

}  // namespace ingot::runtime::cuda
