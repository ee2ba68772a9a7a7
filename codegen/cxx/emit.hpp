// Prints kernel IR as CUDA or HIP C++ that needs no includes.
#pragma once
#include <string>

#include "codegen/kir/kernel.hpp"
#include "ir/target.hpp"

namespace ingot::codegen::cxx {

inline bool is_amd(const ir::Target& target) { return target.architecture.starts_with("gfx"); }

/// HIP for an AMD target, and otherwise CUDA. Assumes a kernel that verifies. The text has the kernel's meaning only
/// when compiled without contraction, and HIP without strict aliasing.
std::string emit(const kir::Kernel& kernel, const ir::Target& target);

/// Whether the target's kernels wait by themselves for the one before them, so that they may be launched while it runs.
bool waits_for_predecessor(const ir::Target& target);

/// The last parameter of such a kernel.
enum class Turn : std::uint32_t {
  Waits,  ///< for all earlier kernels, before it touches a buffer
  Leads,  ///< the same, and only then may the next one start
  Joins,  ///< runs beside the kernels back to the last that leads, with none of which it shares a buffer that is
          ///< written
  Early,  ///< waits, but first starts its copies from the `early_buffers`, which no earlier kernel may still write
};

/// The parameters that a kernel copies to workgroup memory, if that is all that its first access to buffers does.
std::vector<int> early_buffers(const kir::Kernel& kernel);

/// The kernel's symbol. Its bare name might be taken: "exp", "max".
inline std::string entry_name(const kir::Kernel& kernel) { return "ingot_" + kernel.name; }

/// The workgroup memory that a launch must ask for, where the kernel does not declare it itself.
std::int64_t dynamic_workgroup_bytes(const kir::Kernel& kernel);

}  // namespace ingot::codegen::cxx
