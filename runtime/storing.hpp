// Decides which values a flush stores.
//
// C++ locals outlive their last use, so a handle alone does not force a store: a held value that is fused away stays a
// recipe, to be computed again if anything asks for it.
#pragma once
#include <cstdint>
#include <span>

#include "ir/graph.hpp"

namespace ingot::runtime {

/// How a value in the window stands at the flush. Part of a plan's key.
struct Standing {
  bool asked : 1 = false;
  bool held : 1 = false;                ///< by a handle, or by a recipe outside the window
  bool is_recipe : 1 = false;           ///< left over from an earlier flush
  bool owns_buffer : 1 = false;         ///< an Input that shares its buffer with no other value
  bool is_saved : 1 = false;            ///< a gradient tape holds it, so the reductions behind it are stored
  bool is_saved_for_speed : 1 = false;  ///< and it is stored itself if it is dear to compute
  bool is_borrowed : 1 = false;         ///< an Input whose owner may change it after the flush
  bool unused : 1 = false;              ///< so that the key can take the whole byte
};

/// Sets the graph's outputs, and each node's `held` and `disposable`.
void choose_stores(ir::Graph& graph, std::span<const Standing> standings);

}  // namespace ingot::runtime
