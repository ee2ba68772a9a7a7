#include "codegen/targets.hpp"

#include <vector>

#include "ir/fail.hpp"

namespace ingot::codegen {
namespace {

constexpr double sustained_share = 0.9;  // of the memory's peak rate, which a copy reaches
constexpr double sustained_matrix_share = 0.75;

/// A typical card of an architecture, by its maker's figures.
struct Card {
  const char* architecture;
  int processors;
  double gigahertz, gigabytes_per_second;
  double teraoperations_per_second = 0;  ///< of dense F16 products that sum in F32
};

ir::Target describe(const Card& card, int lanes_per_clock) {
  return {.architecture = card.architecture,
          .processors = card.processors,
          .bytes_per_second = sustained_share * card.gigabytes_per_second * 1e9,
          .instructions_per_second = card.gigahertz * 1e9 * lanes_per_clock * card.processors};
}

ir::MatrixUnit matrix_unit(const Card& card) {
  return {.rows = 16,
          .columns = 16,
          .depth = 16,
          .operations_per_second = sustained_matrix_share * card.teraoperations_per_second * 1e12};
}

NamedTarget nvidia(const Card& card, int max_cluster_size, int large_workgroup_kibibytes) {
  constexpr int lanes_per_clock = 128;
  ir::Target target = describe(card, lanes_per_clock);
  target.max_cluster_size = max_cluster_size;
  target.large_workgroup_memory_bytes = large_workgroup_kibibytes * 1024;
  target.matrix = matrix_unit(card);
  target.matrix.takes_bf16 = target.matrix.takes_tf32 = target.matrix.takes_i8 = target.has_async_copies = true;
  target.has_warpgroups = target.matrix.takes_fp8 = target.matrix.takes_f64 = target.architecture == "sm_90a";
  return {"cuda", target};
}

// A processor is CDNA's compute unit, of four 16-lane SIMDs, or RDNA's workgroup processor, of four 32-lane ones.
NamedTarget amd(const Card& card, int wavefront_size) {
  ir::Target target = describe(card, wavefront_size == 64 ? 64 : 128);
  target.subgroup_size = wavefront_size;
  target.workgroup_memory_bytes = 64 * 1024;
  target.matrix = matrix_unit(card);
  target.matrix.takes_bf16 = true;
  return {"rocm", target};
}

// A middling card with narrow limits, since a shader may meet any.
NamedTarget shader(std::string_view device, const char* language, bool has_matrix_unit) {
  constexpr int lanes_per_clock = 128;
  const Card card{language, 32, 2, 500, 64};
  ir::Target target = describe(card, lanes_per_clock);
  if (has_matrix_unit) target.matrix = matrix_unit(card);
  target.workgroup_memory_bytes = 32 * 1024;
  return {device, target};
}

}  // namespace

std::span<const NamedTarget> named_targets() {
  static const auto& all = *new std::vector{
      nvidia({"sm_80", 108, 1.41, 2039, 312}, 1, 163),   // A100
      nvidia({"sm_90a", 132, 1.98, 3350, 989}, 8, 227),  // H100
      nvidia({"sm_120", 170, 2.41, 1792, 210}, 8, 99),   // RTX 5090
      amd({"gfx90a", 104, 1.7, 1638, 181}, 64),          // Instinct MI210
      amd({"gfx942", 304, 2.1, 5300, 1307}, 64),         // Instinct MI300X
      amd({"gfx1100", 48, 2.5, 960, 123}, 32),           // Radeon RX 7900 XTX
      amd({"gfx1201", 32, 2.97, 640, 195}, 32),          // Radeon RX 9070 XT
      shader("vulkan", "spirv", true),
      shader("wgpu", "wgsl", false),
  };
  return all;
}

const NamedTarget& find_target(std::string_view name) {
  std::string names;
  for (const NamedTarget& named : named_targets()) {
    if (named.target.architecture == name) return named;
    names += (names.empty() ? "" : ", ") + named.target.architecture;
  }
  fail(Error::Kind::Argument, R"(there is no target "{}": the names are {})", name, names);
}

}  // namespace ingot::codegen
