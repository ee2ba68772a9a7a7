#include "runtime/stream.hpp"

#include <algorithm>
#include <mutex>

#include "ir/calls.hpp"
#include "runtime/at_exit.hpp"
#include "runtime/context.hpp"
#include "runtime/packed.hpp"
#include "runtime/window_append.hpp"

namespace ingot::runtime {

inline Value* Stream::new_value(const ir::Primitive& primitive) {
  constexpr std::size_t cache_line = 64;
  Value* value = arena_.take();
  // A model's values outgrow the first cache, and the one that is taken next is known.
  if (const auto* next = reinterpret_cast<const char*>(value->next)) {
    for (std::size_t at = 0; at < sizeof(Value); at += cache_line) __builtin_prefetch(next + at, 1);
  }
  value->primitive = primitive;
  value->context = &context_;
  value->stream = this;
  return value;
}

inline void Stream::settle(Value* operand) {
  if (is_foreign(*operand)) operand->stream->evaluate({&operand, 1});
}

inline Value* Stream::append(const ir::Primitive& primitive, std::span<Value* const> operands) {
  Value* value = new_value(primitive);
  window_.append(value, operands);
  return value;
}

[[gnu::flatten]] Value* Stream::record(const ir::Primitive& primitive, std::span<Value* const> operands) {
  for (const Value* operand : operands) {
    if (is_foreign(*operand)) [[unlikely]]
      return record_on_foreign(primitive, operands);
  }
  const std::scoped_lock lock(mutex_);
  Value* value = append(primitive, operands);
  if (window_.is_full()) try_submit();
  return value;
}

Value* Stream::record_again(const FormulaCall& call, Window::Mark& start) {
  if (std::ranges::any_of(call.inputs, [&](const Value* input) { return is_foreign(*input); })) return nullptr;
  const std::scoped_lock lock(mutex_);
  const Formula* formula = formulas_.find(call.key);
  if (formula == nullptr) {
    // No node is empty.
    if (std::ranges::any_of(call.inputs, [](const Value* input) { return input->primitive.size() == 0; }))
      return nullptr;
    for (Value* input : call.inputs) window_.include(input);
    start = window_.mark();
    return nullptr;
  }
  Value* result = new_value(formula->steps.back().primitive);
  result->primitive.origin = call.origin;
  window_.append(result, *formula, call.inputs, arena_);
  if (window_.is_full()) try_submit();
  return result;
}

void Stream::learn(const FormulaCall& call, Window::Mark start, const Value& result) {
  const std::scoped_lock lock(mutex_);
  formulas_.learn(call, window_, start, result);
}

// No flush comes between the steps of an unpacking, as it would store what they had got to.
[[gnu::noinline]] Value* Stream::record_on_foreign(const ir::Primitive& primitive, std::span<Value* const> operands) {
  for (Value* const& operand : operands) {
    for (Value* part : operand->packed != nullptr ? operand->packed->parts() : std::span(&operand, 1)) settle(part);
  }
  const std::scoped_lock lock(mutex_);
  Value* value = record_unpacking(primitive, operands, std::bind_front(&Stream::append, this));
  if (window_.is_full()) try_submit();
  return value;
}

Value* Stream::adopt(const ir::Primitive& primitive, BufferRef buffer) {
  const std::scoped_lock lock(mutex_);
  Value* value = new_value(primitive);
  value->buffer = std::move(buffer);
  value->stored.store(true, std::memory_order_release);
  return value;
}

std::vector<Value*> Stream::record_call(const ir::Primitive& call, Value* arguments,
                                        std::span<const ir::Primitive> results) {
  const std::scoped_lock lock(mutex_);
  include_effects();
  const auto add = [&](const ir::Primitive& primitive, Value* operand) {
    Value* value = new_value(primitive);
    if (primitive.size() == 0) {
      value->stored.store(true, std::memory_order_release);
      return value;
    }
    window_.append(value, {&operand, 1});
    if (ir::is_effect(call)) effects_.push_back(retained(*value));
    return value;
  };
  const Reference head(add(call, arguments));
  std::vector<Value*> values;
  for (const ir::Primitive& result : results) values.push_back(add(result, head.get()));
  if (window_.is_full()) try_submit();
  return values;
}

// A flush that fails leaves them as recipes.
void Stream::include_effects() {
  for (const Reference& effect : effects_) window_.include(effect.get());
}

void Stream::evaluate(std::span<Value* const> values) {
  context_.require_usable();
  const std::scoped_lock lock(mutex_);
  submit_asked(values);
}

bool Stream::try_evaluate_into(const ir::Primitive& primitive, std::span<Reference> operands, BufferRef destination) {
  std::array<Value*, 3> values{};
  std::ranges::transform(operands, values.begin(), &Reference::get);
  for (const Reference& operand : operands) settle(operand.get());
  const std::scoped_lock lock(mutex_);
  include_effects();
  for (const Reference& operand : operands) window_.include(operand.get());
  if (window_.reads(destination.memory(), primitive.bytes())) return false;

  const Reference result(new_value(primitive));
  window_.append(result.get(), {values.data(), operands.size()});
  for (Reference& operand : operands) operand.reset();
  destined_ = result.get();
  destination_ = std::move(destination);
  const AtExit forget([&] {
    destined_ = nullptr;
    destination_ = {};
  });
  submit_asked(std::array{result.get()});
  return true;
}

void Stream::submit_asked(std::span<Value* const> values) {
  const AtExit give_up_effects([&] { effects_.clear(); });  // if they have not run, the caller learns why
  ask(values);
  {
    const AtExit empty([&] { empty_window(); });
    try {
      return run_window();
    } catch (const Error&) {
      if (!window_.stores_unasked()) throw;
    }
  }
  // The cause may lie in work that these values do not depend on. All are recipes now, so this runs only theirs.
  ask(values);
  submit();
}

void Stream::ask(std::span<Value* const> values) {
  include_effects();
  for (Value* value : values) {
    if (value->stream == this && !value->is_stored()) window_.ask(value);
  }
}

void Stream::flush() {
  const std::scoped_lock lock(mutex_);
  const AtExit give_up_effects([&] { effects_.clear(); });
  forget_settled_borrowers();
  for (const Reference& borrower : borrowers_) window_.ask(borrower.get());
  borrowers_.clear();
  submit(true);
}

void Stream::try_flush() {
  const std::scoped_lock lock(mutex_);
  try_submit();
}

[[gnu::noinline]] void Stream::try_submit() {
  try {
    submit();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the values are recipes now, and reading one tries again
  }
}

void Stream::submit(bool ends_loans) {
  const AtExit empty([&] { empty_window(); });
  include_effects();
  run_window(ends_loans);
}

// Most are a C++ expression's temporaries, which are gone before they would have to be stored.
void Stream::forget_settled_borrowers() {
  std::erase_if(borrowers_, [](const Reference& value) { return value->is_stored() || value->references == 1; });
}

void Stream::empty_window() noexcept {
  for (Value* value : window_.borrowers()) {
    if (std::ranges::count(borrowers_, value, &Reference::get) == 0) borrowers_.push_back(retained(*value));
  }
  window_.clear(arena_);
  formulas_.make_room();
  buffers_.clear();
}

std::vector<Reference> Stream::views_behind(Value& value) {
  const std::scoped_lock lock(mutex_);
  std::vector<Reference> chain;
  for (Value* link = &value;; link = &window_.operand(*link, 0)) {
    chain.push_back(retained(*link));
    if (link->is_stored() || !ir::is_view(link->primitive.op)) break;
  }
  std::ranges::reverse(chain);
  return chain;
}

std::optional<std::vector<Reference>> Stream::operands_to_share(const Value& value) {
  const std::scoped_lock lock(mutex_);
  if (value.is_stored()) return {};
  const ir::Primitive& primitive = value.primitive;
  const bool is_free = ir::is_view(primitive.op) || primitive.arity() == 0;
  const bool is_pending = value.node != ir::no_node;
  if (!is_free && !(ir::is_scalar(primitive.op) && is_pending && window_.note_shared(value.node))) return {};
  std::vector<Reference> operands;
  operands.reserve(primitive.arity());
  for (int place = 0; place < primitive.arity(); ++place) operands.push_back(retained(window_.operand(value, place)));
  return operands;
}

Preview Stream::preview(std::span<Value* const> values) {
  context_.require_usable();
  const std::scoped_lock lock(mutex_);
  return window_.preview(values);
}

Stream::State Stream::state() {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock) return State::Locked;
  return window_.is_empty() && effects_.empty() ? State::Empty : State::Pending;
}

}  // namespace ingot::runtime
