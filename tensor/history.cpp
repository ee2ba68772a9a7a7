#include "tensor/history.hpp"

#include <algorithm>

#include "ingot/creation.hpp"
#include "tensor/call.hpp"

namespace ingot {
namespace {

using ir::Op;

std::atomic<std::uint64_t> step_count = 0;

// A step's inputs, and the tensors that its rule captures, die after it and not inside it: tapes can be very long.
void destroy(History* step) noexcept {
  thread_local History* dead = nullptr;
  thread_local bool is_destroying = false;
  step->next_dead = std::exchange(dead, step);
  if (std::exchange(is_destroying, true)) return;
  while (dead != nullptr) delete std::exchange(dead, dead->next_dead);
  is_destroying = false;
}

constexpr bool has_gradients(DType dtype) { return ir::is_float(dtype) && !ir::is_fp8(dtype); }

/// What a primitive's rule reads, as a mask of its operands and this bit for its result.
constexpr unsigned result_bit = 8;

// `wanted` is the mask of the operands that need a gradient.
unsigned needed_by_rule(Op op, unsigned wanted) {
  const unsigned crosswise = (wanted & 1) << 1 | (wanted & 2) >> 1;
  switch (op) {
    case Op::Mul:
    case Op::Matmul:
    case Op::Fma: return crosswise;
    case Op::Div: return (wanted & 2) != 0 ? 2 | result_bit : 2;
    case Op::Fmod: return (wanted & 2) != 0 ? 3 : 0;
    case Op::Sqrt:
    case Op::Rsqrt:
    case Op::Exp:
    case Op::Tanh: return result_bit;
    case Op::Abs:
    case Op::Expm1:
    case Op::Log:
    case Op::Log1p:
    case Op::Sin:
    case Op::Cos:
    case Op::Erf:
    case Op::Erfc:
    case Op::Select:
    case Op::Prod: return 1;
    case Op::Min:
    case Op::Max:
    case Op::Pow:
    case Op::Atan2: return 3;
    case Op::ReduceMin:
    case Op::ReduceMax:
    case Op::CumProd:
    case Op::CumMin:
    case Op::CumMax: return 1 | result_bit;
    case Op::Gather:
    case Op::Scatter:
    case Op::ScatterAdd: return 2;
    default: return 0;
  }
}

}  // namespace

Saved::Saved(const Tensor& tensor)
    : value_(tensor.with_history({})),
      weight_(current_grad_mode == GradMode::Recompute ? runtime::Value::saved_to_recompute : 1) {
  value_.value()->saves.fetch_add(weight_, std::memory_order_relaxed);
}

Saved& Saved::operator=(Saved other) noexcept {
  std::swap(value_, other.value_);
  std::swap(weight_, other.weight_);
  return *this;
}

Saved::~Saved() {
  if (value_.defined()) value_.value()->saves.fetch_sub(weight_, std::memory_order_relaxed);
}

void History::free() {
  inputs.clear();
  result = {};
  rule = {};
  is_freed = true;
}

std::uint64_t next_history_number() { return step_count; }

std::shared_ptr<History> new_history(History::Kind kind, const Tensor& result, const ir::Origin& origin) {
  const ir::Primitive like{.dtype = result.dtype(), .shape = result.shape(), .origin = origin};
  return {new History{kind, like, result.device(), step_count++}, destroy};
}

Tensor Call::noted(Tensor result, const ir::Primitive& primitive, std::span<const Tensor* const> operands) {
  if (current_grad_mode == GradMode::Off || !has_gradients(primitive.dtype) || primitive.op == Op::Bitcast)
    return result;
  unsigned wanted = 0;
  for (std::size_t i = 0; i < operands.size(); ++i) wanted |= operands[i]->history() ? 1U << i : 0;
  const unsigned needed = needed_by_rule(primitive.op, wanted);

  std::shared_ptr<History> step = new_history(History::Kind::Primitive, result, primitive.origin);
  step->primitive = primitive;
  step->inputs.reserve(operands.size());
  for (std::size_t i = 0; i < operands.size(); ++i) {
    step->inputs.push_back({operands[i]->history(), (needed >> i & 1) != 0 ? Saved(*operands[i]) : Saved()});
  }
  if ((needed & result_bit) != 0) step->result = Saved(result);
  return result.with_history(std::move(step));
}

void attach_rule(std::span<Tensor> outputs, std::vector<History::Input> inputs, History::Rule rule,
                 const ir::Origin& origin) {
  const auto is_wanted = [](const History::Input& input) { return input.history != nullptr; };
  if (current_grad_mode == GradMode::Off || outputs.empty() || std::ranges::none_of(inputs, is_wanted)) return;
  const std::shared_ptr<History> call = new_history(History::Kind::Call, outputs.front(), origin);
  call->inputs = std::move(inputs);
  call->rule = std::move(rule);
  call->outputs.resize(outputs.size());
  for (std::size_t i = 0; i < outputs.size(); ++i)
    outputs[i] = outputs[i].with_history(new_output(call, i, outputs[i]));
}

std::shared_ptr<History> new_output(const std::shared_ptr<History>& call, std::size_t position, const Tensor& value) {
  if (!has_gradients(value.dtype())) return nullptr;
  std::shared_ptr<History> step = new_history(History::Kind::Output, value, call->primitive.origin);
  step->inputs.push_back({call});
  step->position = position;
  call->outputs[position] = step;
  return step;
}

Tensor Call::depending_on(Tensor result, const Tensor& input) const {
  if (!input.history()) return result;
  std::vector<History::Input> inputs(2);
  inputs[0].history = result.history();
  inputs[1].history = input.history();
  const auto rule = [](const std::shared_ptr<History>& call, const std::vector<Tensor>& gradients) {
    return std::vector{gradients[0], zero_gradient(*call->inputs[1].history)};
  };
  attach_rule({&result, 1}, std::move(inputs), rule, origin_);
  return result;
}

Tensor new_leaf(const Call& call, const Tensor& x) {
  if (!ir::is_float(x.dtype())) call.refuse("only floats have gradients, not {}", describe(x));
  if (ir::is_fp8(x.dtype())) call.refuse("{} is only for storage, and has no gradient", describe(x));
  return x.with_history(new_history(History::Kind::Leaf, x, call.origin()));
}

Tensor require_grad(Operand x) {
  const Call call("require_grad", x.line());
  return new_leaf(call, call.input(x));
}

Tensor detach(Operand x) { return Call("detach", x.line()).input(x).with_history({}); }
bool requires_grad(const Tensor& x) { return x.history() != nullptr; }

GradMode grad_mode() { return current_grad_mode; }
GradScope::GradScope(GradMode mode) : outer_(std::exchange(current_grad_mode, mode)) {}
GradScope::~GradScope() { current_grad_mode = outer_; }

Tensor zero_gradient(const History& step) { return zeros(step.primitive.shape, {step.primitive.dtype, step.device}); }

}  // namespace ingot
