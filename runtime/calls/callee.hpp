// Code that a graph calls and ingot did not generate: a user's rule, or a collective.
#pragma once
#include <functional>
#include <span>
#include <vector>

#include "runtime/value.hpp"

namespace ingot::runtime {

struct CallFrame {
  /// Dense and row-major. The address is one from Hardware::allocate, or null if there are no elements.
  struct Array {
    DType dtype;
    Shape shape;
    void* memory = nullptr;

    std::size_t bytes() const { return static_cast<std::size_t>(ir::element_count(shape) * ir::size_of(dtype)); }
  };

  Context& context;
  ir::Origin origin;
  std::vector<Array> inputs = {}, results = {};
  std::vector<ir::Bits> constants = {};  ///< they may change between runs without a new plan
};

struct Callee {
  /// Does the work, or queues it, after all that is in the device's queue. It runs within a flush, on any thread. An
  /// exception spoils what depends on the call.
  std::function<void(const CallFrame&)> run;
  /// This many results are the first inputs' own buffers, unchanged or, if nothing else can see them, changed in place.
  /// So work that one call starts and a later one finishes keeps its buffers meanwhile.
  std::size_t kept_inputs = 0;
};

/// What names it in a Call node. It lives until the process ends.
ir::Bits add_callee(Callee callee);
const Callee& find_callee(ir::Bits id);

struct CallRecord {
  ir::Bits callee;
  ir::Origin origin;
  /// It runs once, in recorded order, at the next flush, even if its results are unused or its inputs are spoiled.
  bool has_effects = false;
  std::span<Value* const> inputs = {};  ///< these and the results may be empty tensors
  std::span<const ir::Bits> constants = {};
  std::span<const ir::Primitive> results = {};  ///< their types and shapes
};

/// As `record`: returns the results, with one reference each.
std::vector<Value*> record_call(Context& device, const CallRecord& call);

}  // namespace ingot::runtime
