// Replays launches as a CUDA graph.
#pragma once
#include "runtime/cuda/api.hpp"
#include "runtime/driver.hpp"

namespace ingot::runtime::cuda {

/// A chain of the dispatches, whose kernels are CudaKernels.
std::unique_ptr<Replay> record_graph(Queue queue, std::span<const Dispatch> dispatches);

}  // namespace ingot::runtime::cuda
