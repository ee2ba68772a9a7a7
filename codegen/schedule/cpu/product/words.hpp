// Narrow factors, two or four to a lane, which multiplies what an instruction does. Once they are packed, the later
// parts of the depth are folded onto the first. Any grouping would do that both factors share, and this one takes no
// shuffle.
//
// Four bytes are multiplied as unsigned by signed. So a strip's are raised by 128, and after its last word a panel has
// what makes up for that. It has room for a granule of the depth at least.
#pragma once
#include "codegen/schedule/cpu/product/microkernel.hpp"
#include "codegen/schedule/cpu/product/work.hpp"

namespace ingot::codegen::cpu {

/// Both do nothing where Work::per_word is 1. A strip must run along the depth.
void fill_words(KernelWriter& writer, const Work& work, const Strip& strip, kir::Value depth);
void fill_words(KernelWriter& writer, const Work& work, const Panel& panel, kir::Value depth);

}  // namespace ingot::codegen::cpu
