#include "runtime/cpu/processor.hpp"

#include <llvm/ADT/StringMap.h>
#include <llvm/TargetParser/Host.h>
#include <unistd.h>

#include <algorithm>

#include "ir/fail.hpp"
#include "runtime/settings.hpp"

namespace ingot::runtime::cpu {
namespace {

int allowed_vector_bits() {
  const std::string setting = text_setting("INGOT_CPU_VECTOR_BITS");
  if (setting.empty()) return 512;
  for (const int bits : {128, 256, 512}) {
    if (setting == std::to_string(bits)) return bits;
  }
  fail(Error::Kind::Argument, "INGOT_CPU_VECTOR_BITS is '{}', but must be 128, 256 or 512", setting);
}

// A virtual machine may report no cache, or a whole cluster's.
int cache_bytes(int setting, long least, long most) {
  return static_cast<int>(std::clamp(sysconf(setting), least, most));
}

}  // namespace

Processor host_processor() {
  const int allowed = allowed_vector_bits();
  const auto features = llvm::sys::getHostCPUFeatures();
  Processor processor{.model = llvm::sys::getHostCPUName().str(), .features = {}};
  const auto add = [&](const std::string& feature) {
    processor.features.append(processor.features.empty() ? "" : ",").append(feature);
  };
  for (const auto& feature : features) add((feature.second ? "+" : "-") + feature.first().str());

  // Taking a feature away also takes those that build on it.
  if (allowed < 512 && features.lookup("avx512f")) add("-avx512f");
  if (allowed < 256 && features.lookup("avx")) add("-avx");
  if (allowed >= 256 && features.lookup("avx2")) processor.vector_bytes = 32;
  if (allowed >= 512 && features.lookup("avx512bw")) processor.vector_bytes = 64;
  processor.converts_f16 = (allowed >= 256 && features.lookup("f16c")) || features.lookup("neon");
  processor.multiplies_bf16_pairs = processor.vector_bytes == 64 && features.lookup("avx512bf16");
  processor.multiplies_four_bytes = processor.vector_bytes == 64 && features.lookup("avx512vnni");
  if (processor.vector_bytes == 64 || features.lookup("neon")) processor.vector_registers = 32;
  processor.level1_cache_bytes = cache_bytes(_SC_LEVEL1_DCACHE_SIZE, 32 << 10, 128 << 10);
  processor.level2_cache_bytes = cache_bytes(_SC_LEVEL2_CACHE_SIZE, 256 << 10, 2 << 20);
  return processor;
}

}  // namespace ingot::runtime::cpu
