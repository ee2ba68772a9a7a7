// What differs between CUDA and HIP. A kernel's body is the same in both: all that is particular to a vendor's hardware
// is in the functions that it calls.
#pragma once
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "codegen/kir/kernel.hpp"
#include "ir/target.hpp"

namespace ingot::codegen::cxx {

struct Helper {
  std::string definition;
  int min_capability = 0;
};

/// By name. Where there are several, the first that the GPU can run serves.
using Table = std::multimap<std::string, Helper, std::less<>>;

/// Files a function under its name, which is the first that a parenthesis follows.
void add(Table& table, const std::string& definition, int min_capability = 0);
/// The helpers that are plain C++, or built from a dialect's own. They go after those, as their fallbacks.
void add_portable_helpers(Table& table);
void add_cuda_fragments(Table& table);
void add_hip_fragments(Table& table);
/// The identifiers that an opening parenthesis follows, in order.
std::vector<std::string_view> called_names(std::string_view code);

struct Dialect {
  const Table& helpers;
  int capability = 0;  ///< 90 for NVIDIA's 9.0, and 11 for AMD's gfx11
  /// The second number of `__launch_bounds__`, or zero.
  int occupancy = 0;
};

Dialect cuda_dialect(const kir::Kernel& kernel, const ir::Target& target);
Dialect hip_dialect(const kir::Kernel& kernel, const ir::Target& target);

/// The type names, and the definitions of just those helpers that `code` calls.
std::string prelude(std::string_view code, const Dialect& dialect);

}  // namespace ingot::codegen::cxx
