// Narrow factors, two to a lane, which doubles what an instruction multiplies. Once they are packed, the second half of
// the depth is folded onto the first. Any pairing would do that both factors share, and this one takes no shuffle.
#pragma once
#include "codegen/schedule/cpu/product/microkernel.hpp"
#include "codegen/schedule/cpu/product/work.hpp"

namespace ingot::codegen::cpu {

/// Both do nothing unless Work::has_pairs. A strip must run along the depth.
void pair_up(KernelWriter& writer, const Work& work, const Strip& strip, kir::Value depth);
void pair_up(KernelWriter& writer, const Work& work, const Panel& panel, kir::Value depth);

}  // namespace ingot::codegen::cpu
