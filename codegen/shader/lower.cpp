#include "codegen/shader/lower.hpp"

#include "codegen/passes/passes.hpp"
#include "codegen/shader/dialect.hpp"
#include "ir/fail.hpp"
#include "ir/types.hpp"

namespace ingot::codegen::shader {
namespace {

// Vulkan leaves it undefined what happens past a limit.
void check_limits(const kir::Kernel& kernel, const ir::Target& target) {
  std::int64_t bytes = 0;
  for (const auto [dtype, size, holds_tiles] : kernel.workgroup_arrays) bytes += size * ir::size_of(dtype);
  if (kernel.workgroup_size <= target.max_workgroup_size && bytes <= target.workgroup_memory_bytes) return;
  fail(Error::Kind::Unsupported,
       "{} needs workgroups of {} threads and {} bytes, and this device's have at most {} and {}", kernel.name,
       kernel.workgroup_size, bytes, target.max_workgroup_size, target.workgroup_memory_bytes);
}

void check_types(const kir::Kernel& kernel, const Features& features) {
  for (const kir::Type type : kernel.types) {
    const bool is_f8 = type.dtype == DType::F8E4M3 || type.dtype == DType::F8E5M2;
    if (is_f8 || (type.dtype == DType::F64 && !features.f64)) {
      fail(Error::Kind::Unsupported, "{} needs {}, which this device's shaders lack", kernel.name,
           ir::name(type.dtype));
    }
  }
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
  kir::Kernel lowered = expand_half_types(kernel, features.f16_casts, features.f16_casts);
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
