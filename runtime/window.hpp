// What a stream has recorded since its last flush.
//
// The window holds one reference to each of its values, and edges within it hold none. So a value with more than one
// is held from outside. Its vectors keep their capacity, so steady recording allocates nothing.
//
// Most of a model's primitives are steps inside remembered formulas, which no handle ever sees. Those are *folded*:
// they have their nodes, but get values only if something asks for them.
#pragma once
#include <span>
#include <vector>

#include "ir/hash.hpp"
#include "runtime/storing.hpp"
#include "runtime/value_arena.hpp"

namespace ingot::runtime {

struct Formula;

/// The graph that a flush would plan, and how its values stand.
struct Preview {
  ir::Graph graph;
  std::vector<Standing> standings;
};

/// Notes who holds a value, beyond the references that a window has to it.
inline void note_holders(Standing& standing, const Value& value, bool is_input, std::int32_t inner_references) {
  // Most values are temporaries, which only the window holds.
  if (value.references.load(std::memory_order_acquire) > inner_references) {
    const std::int64_t saves = value.saves.load(std::memory_order_relaxed);
    standing.held = true;
    standing.is_saved = saves != 0;
    standing.is_saved_for_speed = saves % Value::saved_to_recompute != 0;
  } else if (is_input && !value.buffer.is_borrowed()) {
    standing.owns_buffer = value.buffer.is_unique();
  }
}

class Window {
 public:
  /// How far recording has come. No window has generation 0.
  struct Mark {
    std::uint64_t generation = 0;
    ir::NodeId size = 0;
    std::size_t signature_length = 0;
  };

  Window() = default;
  Window(const Window&) = delete;
  Window& operator=(const Window&) = delete;

  /// Adds a new value, taking a reference of its own. Its operands are stored or belong to this stream.
  inline void append(Value* value, std::span<Value* const> operands);
  /// Adds a formula, which must last until `clear`. `result` is a new value for its last step.
  void append(Value* result, const Formula& formula, std::span<Value* const> inputs, ValueArena& arena);
  /// Lets a formula on these inputs stand in the key for all that was added since the mark.
  void abbreviate(const Formula& formula, std::span<Value* const> inputs, const Mark& start);
  /// Marks a value of this stream as one that the flush must store.
  void ask(Value* value);
  /// Adds a value that is stored or of this stream, if it is not in the window.
  void include(Value* value);
  /// Whether an input is borrowed, and may lie in this memory.
  bool reads(const void* memory, std::int64_t bytes) const;

  bool is_empty() const { return entries_.empty(); }
  /// Whether this is a good place to flush, by the count of operations or by the bytes that only the window holds.
  bool is_full() {
    return (recorded_ >= min_full_length && is_at_cut()) ||
           (unchecked_bytes_ >= bytes_between_checks && pins_too_much());
  }
  Mark mark() const { return {generation_, size(), signature_length_}; }
  std::int64_t recorded() const { return recorded_; }
  Value& operator[](ir::NodeId node) noexcept { return entries_[node].value ? *entries_[node].value : unfold(node); }
  /// Of a value of this stream that is not stored.
  Value& operand(const Value& value, int place) {
    return value.node == ir::no_node ? *value.operands[place] : (*this)[entries_[value.node].operands[place]];
  }
  /// Notes that another device records this node again, and tells whether it is the first to.
  bool note_shared(ir::NodeId node) { return !std::exchange(entries_[node].is_shared, true); }
  const ir::Origin& origin(ir::NodeId node) const { return first_value_from(node).primitive.origin; }
  /// By node: a Number's bits, and room for a Gather's flag.
  std::span<std::uint64_t> words() { return {words_.data(), entries_.size()}; }

  /// Notes how each value stands now, and returns a key for all that a plan depends on. Nothing may be added after it.
  /// With `ends_loans`, no recipe will be left that computes from borrowed memory.
  ir::Hash close(std::uint64_t settings, bool ends_loans);
  /// The closed window as a graph, with what to store decided.
  ir::Graph graph();
  /// Whether that graph has an output that was not asked for.
  bool stores_unasked();
  /// The same as asking for these, closing and taking the graph, but with no change to the window.
  Preview preview(std::span<Value* const> asked);
  /// Of the closed window: the held values that are not stored, and compute from borrowed memory.
  std::vector<Value*> borrowers();
  /// Empties the window. What is held and was not stored becomes a recipe.
  void clear(ValueArena& arena) noexcept;

 private:
  // Room for a whole training step. A window is cut between this many operations and twice as many.
  static constexpr std::int64_t min_full_length = 16384;
  static constexpr std::int64_t bytes_between_checks = std::int64_t{64} << 20;
  using Operands = std::array<ir::NodeId, 3>;

  struct Entry {
    Value* value;               ///< null while it is folded
    const ir::Primitive* step;  ///< what it is until then
    Operands operands;
    ir::Op op;  ///< Input, for a value that was stored when it entered
    Standing standing = {};
    bool is_shared = false;
  };
  /// A cell of the open-addressing table that finds an input's node.
  struct Cell {
    std::uint64_t generation = 0;
    ir::NodeId node = ir::no_node;
  };

  struct Cursor;

  ir::NodeId size() const { return static_cast<ir::NodeId>(entries_.size()); }
  inline ir::NodeId enter(Value* value);
  ir::NodeId enter_input(Value* value);
  ir::NodeId enter_recipe(Value* recipe);
  inline ir::NodeId add(Value* value, ir::Op op, const Operands& operands);
  inline void push(Value* value, const ir::Primitive& primitive, ir::Op op, const Operands& operands);
  void sign(const Formula& formula, std::span<const ir::NodeId> inputs, std::size_t place);
  const Value& first_value_from(ir::NodeId node) const;
  Value& unfold(ir::NodeId node) noexcept;
  void unfold_all() noexcept;
  inline void make_room(std::size_t nodes);
  void grow(std::size_t nodes);
  Cell& cell_of(const Value* input);
  bool is_at_cut();
  bool pins_too_much();

  // These three only grow, and together, so that one test finds room for a node in all.
  std::vector<Entry> room_;
  ir::Words words_, signature_;
  std::span<Entry> entries_;  // as much of the room as is taken
  std::size_t signature_length_ = 0;

  std::vector<Value*> spares_;  // at least one for each folded step, so that unfolding cannot fail
  std::size_t folded_ = 0;

  std::vector<ir::NodeId> inputs_;
  std::vector<ir::NodeId> old_views_;  // that entered as recipes
  std::vector<ir::NodeId> shown_;      // pins_too_much()'s, kept for its capacity
  std::vector<Cell> cells_ = std::vector<Cell>(64);
  std::uint64_t generation_ = 1;
  std::vector<Value*> unentered_;

  std::int64_t recorded_ = 0, unchecked_bytes_ = 0;
  struct {
    std::size_t entries = 0;
    std::int64_t operations = 0;
    std::uint64_t rolling = 0, lowest = UINT64_MAX;
  } hashed_;  // as far as is_at_cut() has come
};

}  // namespace ingot::runtime
