// What a Tensor points to: a primitive's result, stored or not.
#pragma once
#include <array>
#include <atomic>
#include <cstdint>
#include <memory>

#include "ir/graph.hpp"
#include "runtime/buffer.hpp"

namespace ingot::runtime {

class Context;
class Stream;
class Checks;
struct Derived;
struct Packed;

/// A value is pending (in its stream's window), a recipe (outside it, holding its operands) or stored. Stored is final.
/// The first three fields never change. Until it is stored, the stream's lock guards the fields after `stored`.
struct Value {
  /// What a tape in GradMode::Recompute adds to `saves`. Any other adds 1.
  static constexpr std::int64_t saved_to_recompute = std::int64_t{1} << 32;

  ir::Primitive primitive;
  Context* context = nullptr;
  Stream* stream = nullptr;
  std::atomic<std::int32_t> references = 1;
  std::atomic<std::int64_t> saves = 0;  ///< how often gradient tapes hold it
  std::atomic<bool> stored = false;

  ir::NodeId node = ir::no_node;            ///< while pending, its place in the window; once stored, in `checks`
  std::array<Value*, 3> operands{};         ///< while a recipe, with a reference to each
  BufferRef buffer = {};                    ///< once stored; none if empty
  std::shared_ptr<Checks> checks = {};      ///< once stored: what may turn out to have spoiled it
  std::atomic<Derived*> derived = nullptr;  ///< once stored: what is kept with it
  Packed* packed = nullptr;                 ///< what a quantized value unpacks. Set before the value is shared
  Value* next = nullptr;                    ///< in a list of dead values

  bool is_stored() const { return stored.load(std::memory_order_acquire); }
};

/// Frees a value that has no references left, and whatever only it held.
void destroy(Value* value) noexcept;

inline void retain(Value* value) noexcept { value->references.fetch_add(1, std::memory_order_relaxed); }

/// Gives up one reference, and tells whether it was the last. The only holder needs no atomic write.
inline bool drop_reference(Value* value) noexcept {
  return value->references.load(std::memory_order_acquire) == 1 ||
         value->references.fetch_sub(1, std::memory_order_acq_rel) == 1;
}

inline void release(Value* value) noexcept {
  if (drop_reference(value)) destroy(value);
}

}  // namespace ingot::runtime
