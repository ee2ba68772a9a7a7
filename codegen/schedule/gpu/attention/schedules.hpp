// The GPU schedules of attention. As those of products do, each offers its ways to run a problem, or none.
#pragma once
#include "codegen/schedule/attention.hpp"
#include "codegen/schedule/gpu/product/schedules.hpp"

namespace ingot::codegen::gpu {

/// Half types on warpgroups, with the scores in registers.
Candidates hopper_attention(const Problem& problem, const Attention& attention);
/// Scores that pass through workgroup memory. This applies to every problem.
Candidates tiled_attention(const Problem& problem, const Attention& attention);
/// A few rows for each workgroup, with keys that pass no workgroup memory. So does this.
Candidates decoding_attention(const Problem& problem, const Attention& attention);

}  // namespace ingot::codegen::gpu
