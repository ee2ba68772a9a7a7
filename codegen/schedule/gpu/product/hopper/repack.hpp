// Copies a factor whose rows are not aligned, such as those of 50,257 elements, to scratch that a tile map can
// describe. Likewise one of bytes that does not run along the depth.
#pragma once
#include "codegen/schedule/gpu/product/hopper/mapped.hpp"

namespace ingot::codegen::gpu::hopper {

/// The scratch: one matrix of `mapped` for each batch.
kir::Memory repacked(KernelWriter& writer, const Product& product, const Mapped& mapped, bool written);

/// Adds the scratch and the kernel that fills it, if the factor is repacked.
void repack(const Problem& problem, const Product& product, const Factor& factor, Schedule& schedule);

}  // namespace ingot::codegen::gpu::hopper
