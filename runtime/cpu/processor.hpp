// The processor that kernels are compiled for.
#pragma once
#include <string>

namespace ingot::runtime::cpu {

struct Processor {
  std::string model;     ///< in LLVM's words: "znver3"
  std::string features;  ///< "+avx2,-avx512f"
  int vector_bytes = 16;
  int vector_registers = 16;
  int level1_cache_bytes = 0, level2_cache_bytes = 0;  ///< of one core, for data
  bool converts_f16 = false;                           ///< has instructions that cast between F16 and F32
  bool multiplies_bf16_pairs = false, multiplies_four_bytes = false;
};

/// This machine's, less the instruction sets that INGOT_CPU_VECTOR_BITS rules out.
Processor host_processor();

}  // namespace ingot::runtime::cpu
