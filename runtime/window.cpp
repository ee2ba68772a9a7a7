#include "runtime/window.hpp"

#include <algorithm>
#include <bit>

#include "ir/calls.hpp"
#include "runtime/formulas.hpp"
#include "runtime/window_append.hpp"

namespace ingot::runtime {
namespace {

using ir::NodeId;
using ir::Op;

// The rolling hash has forgotten an operation after this many more.
constexpr std::int64_t rolling_length = 64;
constexpr std::int64_t max_pinned_bytes = std::int64_t{256} << 20;
constexpr std::uint64_t golden_ratio = 0x9E3779B97F4A7C15;
// In a signature, where a node has its Op.
constexpr std::uint64_t starts_formula = UINT8_MAX;
constexpr std::array no_operands{ir::no_node, ir::no_node, ir::no_node};

}  // namespace

// The signature ends with a byte for each node, and three more words at most.
void Window::grow(std::size_t nodes) {
  signature_.resize(nodes * (ir::max_node_words + 1) + 3);
  words_.resize(nodes);
  room_.resize(nodes);
  entries_ = {room_.data(), entries_.size()};
}

void Window::ask(Value* value) {
  const NodeId node = enter(value);
  entries_[node].standing.asked = true;
}

void Window::include(Value* value) { enter(value); }

[[gnu::flatten]] void Window::append(Value* result, const Formula& formula, std::span<Value* const> inputs,
                                     ValueArena& arena) {
  while (spares_.size() < folded_ + formula.steps.size()) spares_.push_back(arena.take());
  std::array<NodeId, Formula::no_operand + 1> nodes;
  nodes[Formula::no_operand] = ir::no_node;
  NodeId* next = std::ranges::transform(inputs, nodes.data(), [&](Value* input) { return enter(input); }).out;
  make_room(formula.steps.size());
  sign(formula, {nodes.data(), inputs.size()}, signature_length_);
  for (const auto& [primitive, places] : formula.steps) {
    *next++ = size();
    push(nullptr, primitive, primitive.op, {nodes[places[0]], nodes[places[1]], nodes[places[2]]});
  }
  recorded_ += std::ssize(formula.steps);
  folded_ += formula.steps.size() - 1;
  entries_.back().value = result;
  result->node = next[-1];
  result->references.store(2, std::memory_order_relaxed);
}

void Window::abbreviate(const Formula& formula, std::span<Value* const> inputs, const Mark& start) {
  std::array<NodeId, FormulaCall::max_inputs> nodes{};
  std::ranges::transform(inputs, nodes.data(), [&](Value* input) { return enter(input); });
  sign(formula, {nodes.data(), inputs.size()}, start.signature_length);
}

// The signature ends after it.
void Window::sign(const Formula& formula, std::span<const NodeId> inputs, std::size_t place) {
  static_assert(3 + FormulaCall::max_inputs <= ir::max_node_words, "it fits in the room of one step");
  Cursor cursor{signature_.data() + place};
  const ir::Hash& structure = formula.structure;
  for (const std::uint64_t word : {starts_formula | inputs.size() << 8, structure.low, structure.high})
    cursor.push_back(word);
  for (const NodeId input : inputs) cursor.push_back(static_cast<std::uint64_t>(input));
  signature_length_ = static_cast<std::size_t>(cursor.next - signature_.data());
}

// For a folded step, that is one of the same formula.
const Value& Window::first_value_from(NodeId node) const {
  while (entries_[node].value == nullptr) ++node;
  return *entries_[node].value;
}

Value& Window::unfold(NodeId node) noexcept {
  const Value& later = first_value_from(node);
  Value& value = *spares_.back();
  spares_.pop_back();
  --folded_;
  value.primitive = *entries_[node].step;
  value.primitive.origin = later.primitive.origin;
  value.context = later.context;
  value.stream = later.stream;
  value.node = node;
  entries_[node].value = &value;
  return value;
}

void Window::unfold_all() noexcept {
  for (NodeId node = size() - 1; folded_ > 0; --node) {
    if (entries_[node].value == nullptr) unfold(node);
  }
}

// Other threads use stored values too, so their place in this window cannot be noted in them.
Window::Cell& Window::cell_of(const Value* input) {
  const std::size_t mask = cells_.size() - 1;
  for (std::size_t at = std::bit_cast<std::uintptr_t>(input) * golden_ratio >> 32;; ++at) {
    Cell& cell = cells_[at & mask];
    if (cell.generation != generation_ || entries_[cell.node].value == input) return cell;
  }
}

[[gnu::noinline]] NodeId Window::enter_input(Value* value) {
  Cell& cell = cell_of(value);
  if (cell.generation == generation_) return cell.node;
  const NodeId node = add(value, Op::Input, no_operands);
  retain(value);
  cell = {generation_, node};
  inputs_.push_back(node);
  unchecked_bytes_ += value->primitive.bytes();
  if (2 * inputs_.size() > cells_.size()) {
    cells_.assign(4 * cells_.size(), {});
    for (const NodeId input : inputs_) cell_of(entries_[input].value) = {generation_, input};
  }
  return node;
}

[[gnu::noinline]] NodeId Window::enter_recipe(Value* recipe) {
  const auto is_outside = [](const Value* value) {
    return value != nullptr && !value->is_stored() && value->node == ir::no_node;
  };
  unentered_.assign(1, recipe);
  while (!unentered_.empty()) {
    Value* value = unentered_.back();
    if (auto* const first = std::ranges::find_if(value->operands, is_outside); first != value->operands.end()) {
      unentered_.push_back(*first);
      continue;
    }
    unentered_.pop_back();
    Operands nodes = no_operands;
    for (int i = 0; i < value->primitive.arity(); ++i) nodes[i] = enter(value->operands[i]);
    value->node = add(value, value->primitive.op, nodes);
    retain(value);
    entries_.back().standing.is_recipe = true;
    if (ir::is_view(value->primitive.op)) old_views_.push_back(value->node);
    for (int i = 0; i < value->primitive.arity(); ++i) release(std::exchange(value->operands[i], nullptr));
  }
  return recipe->node;
}

// Cuts where the hash of the latest operations is as low as it has been. In a loop that is the same place in the body
// each time, so its plans repeat.
bool Window::is_at_cut() {
  auto& [entries, operations, rolling, lowest] = hashed_;
  for (; entries < entries_.size(); ++entries) {
    const Entry& entry = entries_[entries];
    if (entry.op == Op::Input || entry.standing.is_recipe) continue;
    const std::uint64_t last_extent = entry.step->shape.empty() ? 0 : entry.step->shape[-1];
    const std::uint64_t word = static_cast<std::uint64_t>(entry.op) + (last_extent << 8);
    rolling = (rolling << 1) + std::rotl((word + 1) * golden_ratio, 32);
    ++operations;
    if (operations > rolling_length && operations < min_full_length) lowest = std::min(lowest, rolling);
  }
  return rolling <= lowest || recorded_ >= 2 * min_full_length;
}

bool Window::pins_too_much() {
  unchecked_bytes_ = 0;
  const auto is_held = [&](NodeId node) {
    return entries_[node].value->references.load(std::memory_order_relaxed) > 1;
  };
  const auto bytes_of = [&](NodeId node) { return entries_[node].value->primitive.bytes(); };
  std::int64_t bytes = 0;
  for (const NodeId input : inputs_) bytes += is_held(input) ? 0 : bytes_of(input);
  if (bytes < max_pinned_bytes) return false;
  // No flush would free what a held view shows whole, as one of a transposed weight does.
  shown_.clear();
  for (const NodeId view : old_views_) {
    NodeId base = view;
    while (ir::is_view(entries_[base].op)) base = entries_[base].operands[0];
    if (entries_[base].op == Op::Input && is_held(view) && !is_held(base) && bytes_of(view) >= bytes_of(base))
      shown_.push_back(base);
  }
  std::ranges::sort(shown_);
  shown_.erase(std::ranges::unique(shown_).begin(), shown_.end());
  for (const NodeId base : shown_) bytes -= bytes_of(base);
  return bytes >= max_pinned_bytes;
}

bool Window::reads(const void* memory, std::int64_t bytes) const {
  return std::ranges::any_of(inputs_, [&](NodeId node) {
    const Value& input = *entries_[node].value;
    const auto distance = std::bit_cast<std::intptr_t>(memory) - std::bit_cast<std::intptr_t>(input.buffer.memory());
    return input.buffer.is_borrowed() && distance > -bytes && distance < input.primitive.bytes();
  });
}

ir::Hash Window::close(std::uint64_t settings, bool ends_loans) {
  const std::size_t standing_words = entries_.size() / sizeof(std::uint64_t) + 1;
  std::uint64_t* const room = signature_.data() + signature_length_;
  room[standing_words - 1] = 0;
  auto* byte = reinterpret_cast<unsigned char*>(room);
  for (Entry& entry : entries_) {
    Standing& standing = entry.standing;
    const bool is_input = entry.op == Op::Input;
    if (entry.value != nullptr) note_holders(standing, *entry.value, is_input, 1);
    if (ends_loans && is_input) standing.is_borrowed = entry.value->buffer.is_borrowed();
    *byte++ = std::bit_cast<unsigned char>(standing);
  }
  Cursor cursor{room + standing_words};
  for (const std::uint64_t word : {std::uint64_t{entries_.size()}, settings}) cursor.push_back(word);
  return ir::hash({signature_.data(), cursor.next});
}

ir::Graph Window::graph() {
  unfold_all();
  ir::Graph graph;
  graph.nodes.reserve(entries_.size());
  std::vector<Standing> standings;
  standings.reserve(entries_.size());
  for (const auto& [value, step, operands, op, standing, is_shared] : entries_) {
    standings.push_back(standing);
    graph.add({op == Op::Input ? value->primitive.as_input() : value->primitive, operands});
  }
  choose_stores(graph, standings);
  return graph;
}

bool Window::stores_unasked() {
  return std::ranges::any_of(graph().outputs, [&](NodeId id) { return !entries_[id].standing.asked; });
}

std::vector<Value*> Window::borrowers() {
  const auto is_borrowed = [&](NodeId input) { return entries_[input].value->buffer.is_borrowed(); };
  if (std::ranges::none_of(inputs_, is_borrowed)) return {};
  unfold_all();
  std::vector<bool> reads_loan(entries_.size()), is_seen(entries_.size());
  for (NodeId id = 0; id < size(); ++id) {
    const Entry& entry = entries_[id];
    const auto operands = std::span(entry.operands).first(ir::info(entry.op).arity);
    reads_loan[id] = entry.value->is_stored()
                         ? entry.op == Op::Input && is_borrowed(id)
                         : std::ranges::any_of(operands, [&](NodeId operand) { return reads_loan[operand]; });
  }
  std::vector<Value*> found;
  for (NodeId id = size() - 1; id >= 0; --id) {
    const Entry& entry = entries_[id];
    if (!reads_loan[id] || entry.value->is_stored() || !(entry.standing.held || is_seen[id])) continue;
    if (ir::is_view(entry.op)) {
      is_seen[entry.operands[0]] = true;
    } else if (ir::has_elements(entry.op)) {
      found.push_back(entry.value);
    }
  }
  return found;
}

// Goes backwards, so that a recipe has taken hold of its operands before their turn comes.
void Window::clear(ValueArena& arena) noexcept {
  for (; !entries_.empty(); entries_ = entries_.first(entries_.size() - 1)) {
    const auto& [value, step, operands, op, standing, is_shared] = entries_.back();
    if (value == nullptr) continue;
    if (value->is_stored()) {
      release(value);
      continue;
    }
    value->node = ir::no_node;
    if (value->references.load(std::memory_order_acquire) == 1) {
      arena.put(value);
      continue;
    }
    for (int i = 0; i < ir::info(op).arity; ++i) retain(value->operands[i] = &(*this)[operands[i]]);
    release(value);
  }
  signature_length_ = folded_ = 0;
  inputs_.clear();
  old_views_.clear();
  ++generation_;
  recorded_ = unchecked_bytes_ = 0;
  hashed_ = {};
}

}  // namespace ingot::runtime
