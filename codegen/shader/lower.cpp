#include "codegen/shader/lower.hpp"

#include <algorithm>

#include "codegen/passes/fp8.hpp"
#include "codegen/passes/passes.hpp"
#include "codegen/shader/dialect.hpp"
#include "ir/fail.hpp"
#include "ir/types.hpp"

namespace ingot::codegen::shader {
namespace {

// Vulkan leaves it undefined what happens past a limit. Padding counts, and WebGPU pads each array to 16 bytes.
void check_limits(const kir::Kernel& kernel, const ir::Target& target) {
  constexpr int alignment = 16;
  std::int64_t bytes = 0;
  for (const auto [dtype, size, holds_tiles] : kernel.workgroup_arrays)
    bytes += ir::round_up(size * ir::size_of(dtype), alignment);
  if (kernel.workgroup_size <= target.max_workgroup_size && bytes <= target.workgroup_memory_bytes) return;
  fail(Error::Kind::Unsupported,
       "{} needs workgroups of {} threads and {} bytes, and this device's have at most {} and {}", kernel.name,
       kernel.workgroup_size, bytes, target.max_workgroup_size, target.workgroup_memory_bytes);
}

void check_types(const kir::Kernel& kernel, const Features& features) {
  if (features.f64 || std::ranges::find(kernel.types, DType::F64, &kir::Type::dtype) == kernel.types.end()) return;
  fail(Error::Kind::Unsupported, "{} needs f64, which this device's shaders lack", kernel.name);
}

void check_atomics(const kir::Kernel& kernel, const Features& features) {
  const auto adds_f64 = [&](const kir::Instruction& instruction) {
    return instruction.code == kir::Code::AtomicAdd && kernel.dtype(instruction.memory) == DType::F64;
  };
  if (features.wide_atomics || !contains(kernel.body, adds_f64)) return;
  fail(Error::Kind::Unsupported, "{} needs atomics on f64, which this device's shaders lack", kernel.name);
}

}  // namespace

kir::Kernel lower(const kir::Kernel& kernel, const ir::Target& target, const Features& features) {
  check_limits(kernel, target);
  check_types(kernel, features);
  check_atomics(kernel, features);
  kir::Kernel lowered = expand_half_types(expand_fp8(kernel), features.f16_casts, features.f16_casts);
  // Without strict floats, nothing says what the built-in functions make of special values.
  if (features.strict_floats) lowered = approximate_math(lowered);
  lowered = expand_library_math(lowered);
  lowered = expand_math(lowered, features.strict_floats);
  lowered = round_quotients_and_roots(lowered);
  lowered = expand_edge_cases(lowered, features.strict_floats);
  check_types(lowered, features);
  return lowered;
}

}  // namespace ingot::codegen::shader
