#include "codegen/kir/builder.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

#include "codegen/kir/folds.hpp"
#include "ir/fail.hpp"

namespace ingot::kir {
namespace {

using ir::Op;

bool has_effect(const Instruction& instruction) {
  if (instruction.blocks.empty()) return instruction.results.empty() || instruction.code == Code::WarpgroupWait;
  return std::ranges::any_of(instruction.blocks,
                             [](const Block& block) { return std::ranges::any_of(block.instructions, has_effect); });
}

void drop_unused(Block& block, std::vector<bool>& used) {
  for (const Value value : block.yields) used[value.id] = true;
  auto kept = block.instructions.rbegin();
  for (auto at = block.instructions.rbegin(); at != block.instructions.rend(); ++at) {
    if (std::ranges::none_of(at->results, [&](Value value) { return used[value.id]; }) && !has_effect(*at)) continue;
    for (Block& nested : at->blocks) drop_unused(nested, used);
    for (const Value value : at->operands) used[value.id] = true;
    if (kept != at) *kept = std::move(*at);
    ++kept;
  }
  block.instructions.erase(block.instructions.begin(), kept.base());
}

}  // namespace

Builder::Builder(Kernel& kernel) : kernel_(kernel), defined_in_(kernel.types.size()) { open(); }

void Builder::finish() {
  kernel_.body = close({});
  std::vector<bool> used(kernel_.types.size());
  drop_unused(kernel_.body, used);
}

Memory Builder::add_parameter(const Parameter& parameter) {
  kernel_.parameters.push_back(parameter);
  return {Memory::Space::Global, static_cast<int>(kernel_.parameters.size()) - 1};
}

Memory Builder::add_workgroup_array(DType dtype, std::int64_t size) {
  kernel_.workgroup_arrays.push_back({dtype, size});
  return {Memory::Space::Workgroup, static_cast<int>(kernel_.workgroup_arrays.size()) - 1};
}

Value Builder::constant(DType dtype, ir::Bits bits) { return pure({.immediate = bits}, {dtype}); }
Value Builder::integer(DType dtype, std::int64_t value) { return constant(dtype, ir::from_integer(value, dtype)); }
Value Builder::real(DType dtype, double value) { return constant(dtype, ir::from_double(value, dtype)); }
Value Builder::thread_id() { return pure({.code = Code::ThreadId}, {DType::I32}); }
Value Builder::workgroup_id() { return pure({.code = Code::WorkgroupId}, {DType::I32}); }

Value Builder::argument(Memory scalar_parameter) {
  const auto number = static_cast<std::uint64_t>(scalar_parameter.index);
  return pure({.code = Code::Argument, .immediate = number}, {kernel_.dtype(scalar_parameter)});
}

Value Builder::apply(Op op, std::span<const Value> operands, bool approximate) {
  int lanes = 1;
  for (const Value operand : operands) lanes = std::max(lanes, type(operand).lanes);
  splatted_.clear();
  for (const Value operand : operands) splatted_.push_back(splat(operand, lanes));
  return pure({.code = Code::Scalar, .op = op, .approximate = approximate},
              {ir::is_comparison(op) ? DType::Bool : type(operands.back()).dtype, lanes}, splatted_);
}

Value Builder::cast(Value value, DType dtype) {
  if (type(value).dtype == dtype) return value;
  return pure({.code = Code::Scalar, .op = Op::Cast}, {dtype, type(value).lanes}, {&value, 1});
}

Value Builder::bitcast(Value value, DType dtype) {
  if (type(value).dtype == dtype) return value;
  return pure({.code = Code::Scalar, .op = Op::Bitcast}, {dtype, type(value).lanes}, {&value, 1});
}

Value Builder::both(Value a, Value b) {
  if (a && b) return apply(Op::And, {a, b});
  return a ? a : b;
}

Value Builder::any_lane(Value conditions) { return fold_lanes(*this, Op::Or, conditions); }

// Unsigned division needs no correction for rounding down.
Value Builder::unsigned_division(Op op, Value a, Value b) {
  const DType dtype = type(a).dtype;
  const DType bits = ir::size_of(dtype) == 8 ? DType::U64 : DType::U32;
  return cast(apply(op, {cast(a, bits), cast(b, bits)}), dtype);
}

Value Builder::quotient(Value a, Value b) { return unsigned_division(Op::FloorDiv, a, b); }
Value Builder::remainder(Value a, Value b) { return unsigned_division(Op::Mod, a, b); }

Value Builder::splat(Value value, int lanes) {
  if (type(value).lanes == lanes) return value;
  ensure(type(value).lanes == 1, "vectors of different lengths meet");
  return pure({.code = Code::Splat}, {type(value).dtype, lanes}, {&value, 1});
}

Value Builder::ramp(DType dtype, int lanes) {
  return lanes == 1 ? integer(dtype, 0) : pure({.code = Code::Ramp}, {dtype, lanes});
}

Value Builder::extract(Value vector, int first_lane, int lanes) {
  if (type(vector).lanes == 1 || type(vector).lanes == lanes) return vector;
  return pure({.code = Code::Extract, .immediate = static_cast<std::uint64_t>(first_lane)}, {type(vector).dtype, lanes},
              {&vector, 1});
}

Value Builder::pack(const Values& scalars) {
  if (scalars.size() == 1) return scalars.front();
  return pure({.code = Code::Pack}, {type(scalars[0]).dtype, static_cast<int>(scalars.size())}, scalars);
}

Value Builder::load(Memory memory, Value index, int lanes, int alignment, Value mask) {
  Instruction instruction{.code = Code::Load, .memory = memory, .operands = {index}};
  instruction.immediate = static_cast<std::uint64_t>(alignment);
  if (mask) instruction.operands.push_back(mask);
  return emit(std::move(instruction), {kernel_.dtype(memory), std::max(lanes, type(index).lanes)});
}

void Builder::store(Memory memory, Value index, Value value, int alignment, Value mask) {
  Instruction instruction{.code = Code::Store, .memory = memory, .operands = {value, index}};
  instruction.immediate = static_cast<std::uint64_t>(alignment);
  if (mask) instruction.operands.push_back(mask);
  append(std::move(instruction));
}

void Builder::atomic_add(Memory memory, Value index, Value value, int alignment, Value mask) {
  store(memory, index, value, alignment, mask);
  scopes_.back().block.instructions.back().code = Code::AtomicAdd;
}

Value Builder::shuffle_xor(Value value, int distance) {
  return emit({.code = Code::ShuffleXor, .immediate = static_cast<std::uint64_t>(distance), .operands = {value}},
              type(value));
}

void Builder::barrier() { append({.code = Code::Barrier}); }
void Builder::cluster_barrier() { append({.code = Code::ClusterBarrier}); }

Value Builder::cluster_load(Memory memory, Value index, Value rank, int lanes) {
  Instruction instruction{.code = Code::ClusterLoad, .memory = memory, .operands = {index, rank}};
  instruction.immediate = static_cast<std::uint64_t>(lanes);
  return emit(std::move(instruction), {kernel_.dtype(memory), lanes});
}

Value Builder::zero_fragment(DType dtype, int lanes) {
  return emit({.code = Code::Splat, .operands = {constant(dtype, 0)}}, {dtype, lanes, Fragment::Sum});
}

Value Builder::fragment_load(Type fragment, Memory array, Value index, Value pitch, bool transposed) {
  return emit(
      {.code = Code::FragmentLoad, .memory = array, .immediate = transposed ? 1U : 0U, .operands = {index, pitch}},
      fragment);
}

Value Builder::fragment_multiply(Value left, Value right, Value sum) {
  return emit({.code = Code::FragmentMultiply, .operands = {left, right, sum}}, type(sum));
}

void Builder::fragment_store(Memory array, Value index, Value pitch, Value sum) {
  append({.code = Code::FragmentStore, .memory = array, .operands = {sum, index, pitch}});
}

void Builder::copy_async(Memory array, Value index, Memory buffer, Value source_index, int lanes, Value mask) {
  Instruction instruction{
      .code = Code::CopyAsync, .memory = array, .second = buffer, .operands = {index, source_index}};
  instruction.immediate = static_cast<std::uint64_t>(lanes);
  if (mask) instruction.operands.push_back(mask);
  append(std::move(instruction));
}

void Builder::when(Value condition, const std::function<void()>& body) {
  if (!condition) {
    body();
    return;
  }
  open();
  body();
  Instruction branch{.code = Code::If, .operands = {condition}, .blocks = std::vector<Block>(2)};
  branch.blocks[0] = close({});  // a braced list would copy it
  append(std::move(branch));
}

Values Builder::choose(Value condition, const std::function<Values()>& then, const std::function<Values()>& otherwise) {
  Instruction instruction{.code = Code::If, .operands = {condition}};
  for (const auto* side : {&then, &otherwise}) {
    open();
    instruction.blocks.push_back(close((*side)()));
  }
  for (std::size_t i = 0; i < instruction.blocks[0].yields.size(); ++i) {
    Type result = type(instruction.blocks[0].yields[i]);
    result.lanes = std::max(result.lanes, type(instruction.blocks[1].yields[i]).lanes);
    for (Block& block : instruction.blocks) {
      if (type(block.yields[i]) == result) continue;
      const Value scalar = std::exchange(block.yields[i], new_value(result));
      block.instructions.push_back({.code = Code::Splat, .operands = {scalar}, .results = {block.yields[i]}});
    }
    instruction.results.push_back(new_value(result));
  }
  Values results = instruction.results;
  append(std::move(instruction));
  return results;
}

Values Builder::loop(Value begin, Value end, Value step, const Values& initial,
                     const std::function<Values(Value, const Values&)>& body) {
  Instruction instruction{.code = Code::For, .operands = {begin, end, step}};
  instruction.operands.insert(instruction.operands.end(), initial.begin(), initial.end());
  open();
  Values arguments{new_value(type(begin))};
  for (const Value value : initial) arguments.push_back(new_value(type(value)));
  instruction.blocks.push_back(close(body(arguments.front(), Values(arguments.begin() + 1, arguments.end()))));
  instruction.blocks.front().arguments = std::move(arguments);
  for (const Value value : initial) instruction.results.push_back(new_value(type(value)));
  Values results = instruction.results;
  append(std::move(instruction));
  return results;
}

void Builder::repeat(Value begin, Value end, std::int64_t step, const std::function<void(Value)>& body) {
  loop(begin, end, like(begin, step), {}, [&](Value counter, const Values&) {
    body(counter);
    return Values{};
  });
}

Value Builder::emit(Instruction instruction, Type result) {
  const Value value = new_value(result);
  instruction.results = {value};
  append(std::move(instruction));
  return value;
}

Values Builder::emit_in_place(Instruction instruction) {
  for (const Value operand : instruction.operands) instruction.results.push_back(new_value(type(operand)));
  Values results = instruction.results;
  append(std::move(instruction));
  return results;
}

Value Builder::new_value(Type type) {
  kernel_.types.push_back(type);
  defined_in_.push_back(scopes_.back().id);
  return {static_cast<std::int32_t>(kernel_.types.size()) - 1};
}

Value Builder::pure(Instruction instruction, Type result, std::span<const Value> operands) {
  const auto word = [](auto field) { return static_cast<std::uint64_t>(field); };
  key_ = {instruction.immediate, word(result.lanes) << 32 | word(result.dtype) << 24 |
                                     word(instruction.approximate) << 16 | word(instruction.op) << 8 |
                                     word(instruction.code)};
  for (const Value operand : operands) key_.push_back(word(operand.id));
  Value& known = known_[ir::hash(key_)];
  if (known && is_visible(known)) return known;
  instruction.operands.assign(operands.begin(), operands.end());
  return known = emit(std::move(instruction), result);
}

void Builder::append(Instruction instruction) { scopes_.back().block.instructions.push_back(std::move(instruction)); }

void Builder::open() {
  scopes_.push_back({{}, open_.size()});
  open_.push_back(true);
}

Block Builder::close(Values yields) {
  Scope scope = std::move(scopes_.back());
  scopes_.pop_back();
  open_[scope.id] = false;
  scope.block.yields = std::move(yields);
  return std::move(scope.block);
}

}  // namespace ingot::kir
