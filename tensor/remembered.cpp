#include "tensor/remembered.hpp"

#include <bit>

#include "runtime/calls/rules.hpp"
#include "runtime/capture.hpp"
#include "runtime/context.hpp"
#include "runtime/stream.hpp"

namespace ingot {

Recall::Recall(const char* name, const Composite& call, std::initializer_list<const Tensor*> inputs,
               std::initializer_list<double> numbers) {
  constexpr std::size_t max_numbers = 4, max_inputs = runtime::FormulaCall::max_inputs;
  ensure(inputs.size() <= max_inputs && numbers.size() <= max_numbers, "a formula has too many arguments");
  runtime::Context& context = *(*inputs.begin())->value()->context;
  if (runtime::captures(context) || runtime::has_rules()) return;

  std::array<std::uint64_t, 2 + max_numbers + max_inputs * (1 + Dims::capacity)> words;
  std::uint64_t* next = words.data();
  *next++ = std::bit_cast<std::uintptr_t>(name);
  *next++ = enclosing.approximate ? 1 : 0;
  for (const double number : numbers) *next++ = std::bit_cast<std::uint64_t>(number);
  std::size_t count = 0;
  for (const Tensor* input : inputs) {
    if (input == nullptr || !input->defined()) {
      *next++ = UINT64_MAX;
      continue;
    }
    if (input->history() != nullptr || input->value()->context != &context) return;
    values_[count++] = input->value();
    const ir::Primitive& like = input->value()->primitive;
    *next++ = like.shape.size() << 8 | static_cast<std::uint64_t>(like.dtype);
    for (const std::int64_t extent : like.shape) *next++ = static_cast<std::uint64_t>(extent);
  }
  call_ = {ir::hash({words.data(), next}), {values_.data(), count}, call.origin()};
  stream_ = &context.stream();
}

runtime::Value* Recall::record_again() { return stream_ == nullptr ? nullptr : stream_->record_again(call_, start_); }

void Recall::learn(const Tensor& result) const {
  if (start_.generation != 0) stream_->learn(call_, start_, *result.value());
}

}  // namespace ingot
