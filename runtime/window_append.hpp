// How a window takes one more value. Every operation comes this way, so it is compiled into its callers.
#pragma once
#include "runtime/window.hpp"

namespace ingot::runtime {

struct Window::Cursor {
  std::uint64_t* next;
  void push_back(std::uint64_t word) { *next++ = word; }
};

inline void Window::make_room(std::size_t nodes) {
  if (entries_.size() + nodes > room_.size()) [[unlikely]]
    grow(2 * (entries_.size() + nodes));
}

inline void Window::push(Value* value, const ir::Primitive& primitive, ir::Op op, const Operands& operands) {
  words_[entries_.size()] = primitive.bits;
  entries_ = {entries_.data(), entries_.size() + 1};
  // Field by field: a copy would read whole what was just written in parts, which stalls.
  Entry& entry = entries_.back();
  entry.value = value;
  entry.step = &primitive;
  for (std::size_t i = 0; i < operands.size(); ++i) entry.operands[i] = operands[i];
  entry.op = op;
  entry.standing = {};
  entry.is_shared = false;
}

inline ir::NodeId Window::add(Value* value, ir::Op op, const Operands& operands) {
  make_room(1);
  Cursor cursor{signature_.data() + signature_length_};
  ir::append_structure(cursor, value->primitive, op, operands);
  ir::append_sizes(cursor, value->primitive, op);
  signature_length_ = static_cast<std::size_t>(cursor.next - signature_.data());
  push(value, value->primitive, op, operands);
  return size() - 1;
}

inline ir::NodeId Window::enter(Value* value) {
  if (value->is_stored()) return enter_input(value);
  return value->node != ir::no_node ? value->node : enter_recipe(value);
}

inline void Window::append(Value* value, std::span<Value* const> operands) {
  const auto operand = [&](std::size_t i) { return i < operands.size() ? enter(operands[i]) : ir::no_node; };
  value->node = add(value, value->primitive.op, {operand(0), operand(1), operand(2)});
  value->references.store(2, std::memory_order_relaxed);
  ++recorded_;
}

}  // namespace ingot::runtime
