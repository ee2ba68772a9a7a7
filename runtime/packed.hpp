// Quantized values. One has no buffer and belongs to no stream: each primitive that reads it gets a fresh copy of the
// expression that unpacks it. Nothing holds that copy, so no flush stores it, and any thread may use the value.
#pragma once
#include <array>
#include <memory>
#include <span>
#include <vector>

#include "ingot/quantization.hpp"
#include "ir/unpacking.hpp"
#include "runtime/value.hpp"

namespace ingot::runtime {

/// What a quantized value shares with its permutations. The fields mean what those of QuantizedParts do.
struct Encoding {
  Scheme scheme;
  Shape shape;
  ir::Graph expression;  ///< from ir::unpacking_graph
};

struct Packed {
  std::shared_ptr<const Encoding> encoding;
  Dims order;                     ///< empty if the value's axes are in the stored order
  std::array<Value*, 3> slots{};  ///< values, scales, and zero points or null, with a reference to each

  std::span<Value* const> parts() const { return {slots.data(), slots[2] == nullptr ? 2U : 3U}; }
};

/// A value with one reference, on the device of its parts. It takes references of its own to those.
Value* make_packed(Packed packed, const ir::Origin& origin);

/// With the parts of each quantized value in its place.
std::vector<Value*> with_parts(std::span<Value* const> values);

/// Records the elements of a quantized value, and returns them with one reference. `record(primitive, operands)` does
/// that for one primitive.
template <class Record>
Value* unpack(const Value& value, const Record& record) {
  const Packed& packed = *value.packed;
  const ir::Graph& expression = packed.encoding->expression;
  const std::size_t first = packed.parts().size();
  std::array<Value*, ir::max_unpacking_nodes + 1> values{packed.slots[0], packed.slots[1], packed.slots[2]};
  std::size_t count = first;
  for (const ir::Node& node : std::span(expression.nodes).subspan(first)) {
    std::array<Value*, 3> operands{};
    for (int k = 0; k < node.arity(); ++k) operands[k] = values[node.operand_ids[k]];
    values[count++] = record(node, std::span(operands).first(node.arity()));
  }
  if (!packed.order.empty()) {
    values[count] = record(value.primitive, std::span(values).subspan(count - 1, 1));
    ++count;
  }
  for (std::size_t i = first; i + 1 < count; ++i) release(values[i]);
  return values[count - 1];
}

/// Records a primitive of which some operands may be quantized, likewise.
template <class Record>
Value* record_unpacking(const ir::Primitive& primitive, std::span<Value* const> operands, const Record& record) {
  std::array<Value*, 3> plain{};
  for (std::size_t k = 0; k < operands.size(); ++k) {
    plain[k] = operands[k]->packed != nullptr ? unpack(*operands[k], record) : operands[k];
  }
  Value* result = record(primitive, std::span(plain).first(operands.size()));
  for (std::size_t k = 0; k < operands.size(); ++k) {
    if (plain[k] != operands[k]) release(plain[k]);
  }
  return result;
}

}  // namespace ingot::runtime
