// Loads and stores, cut into the widest pieces that their alignment allows.
#pragma once
#include <optional>

#include "codegen/cxx/writer.hpp"

namespace ingot::codegen::cxx {

struct Access {
  kir::Memory memory;
  kir::Type type;  ///< of the data
  int alignment = 1;
  Registers index;
  std::optional<Registers> mask = {};
  std::optional<Registers> rank = {};  ///< the member of the cluster, for a ClusterLoad
};

Registers load(Writer& out, const std::string& name, const Access& access);
void store(Writer& out, const Access& access, const Registers& value);
void atomic_add(Writer& out, const Access& access, const Registers& value);
/// Of `to.type.lanes` elements, under the mask of `from`.
void copy_async(Writer& out, const Access& to, const Access& from);

/// Of a workgroup array that holds a matrix.
struct MatrixAccess {
  Access first;  ///< has the array's dtype
  Registers pitch;
  bool is_wide;  ///< whether the fragment is of F64
};
std::string load_fragment(const MatrixAccess& from, bool is_transposed);
void store_fragment(Writer& out, const MatrixAccess& to, const Registers& sum);

}  // namespace ingot::codegen::cxx
