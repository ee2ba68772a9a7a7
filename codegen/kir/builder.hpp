// Writes kernel IR. Repeated pure instructions are merged, and scalars are splat where they meet vectors.
#pragma once
#include <functional>
#include <initializer_list>
#include <memory_resource>
#include <span>
#include <unordered_map>
#include <vector>

#include "codegen/kir/kernel.hpp"
#include "ir/hash.hpp"

namespace ingot::kir {

using Values = std::vector<Value>;

class Builder {
 public:
  /// Appends to `kernel`, whose body is complete after finish().
  explicit Builder(Kernel& kernel);
  /// Closes the body and drops the instructions that nothing uses.
  void finish();

  Kernel& kernel() { return kernel_; }
  Type type(Value value) const { return kernel_.type(value); }

  Memory add_parameter(const Parameter& parameter);
  Memory add_workgroup_array(DType dtype, std::int64_t size);

  Value constant(DType dtype, ir::Bits bits);
  Value integer(DType dtype, std::int64_t value);
  Value real(DType dtype, double value);
  Value argument(Memory scalar_parameter);
  Value thread_id();
  Value workgroup_id();

  /// Any scalar operation but Cast and Bitcast.
  Value apply(ir::Op op, std::span<const Value> operands, bool approximate = false);
  Value apply(ir::Op op, std::initializer_list<Value> operands, bool approximate = false) {
    return apply(op, std::span(operands.begin(), operands.size()), approximate);
  }
  Value cast(Value value, DType dtype);
  Value bitcast(Value value, DType dtype);
  Value add(Value a, Value b) { return apply(ir::Op::Add, {a, b}); }
  Value sub(Value a, Value b) { return apply(ir::Op::Sub, {a, b}); }
  Value mul(Value a, Value b) { return apply(ir::Op::Mul, {a, b}); }
  Value less(Value a, Value b) { return apply(ir::Op::Lt, {a, b}); }
  Value equal(Value a, Value b) { return apply(ir::Op::Eq, {a, b}); }
  Value select(Value condition, Value a, Value b) { return apply(ir::Op::Select, {condition, a, b}); }
  /// The conjunction of two conditions, where an absent one is true.
  Value both(Value a, Value b);
  /// A scalar: whether the condition holds in some lane.
  Value any_lane(Value conditions);
  /// Division of integers that are not negative.
  Value quotient(Value a, Value b);
  Value remainder(Value a, Value b);

  // The same, with a constant of the first operand's type.
  Value add(Value a, std::int64_t b) { return b == 0 ? a : add(a, like(a, b)); }
  Value mul(Value a, std::int64_t b) { return b == 1 ? a : mul(a, like(a, b)); }
  Value less(Value a, std::int64_t b) { return less(a, like(a, b)); }
  Value equal(Value a, std::int64_t b) { return equal(a, like(a, b)); }
  Value quotient(Value a, std::int64_t b) { return b == 1 ? a : quotient(a, like(a, b)); }
  Value remainder(Value a, std::int64_t b) { return b == 1 ? like(a, 0) : remainder(a, like(a, b)); }
  Value like(Value model, std::int64_t value) { return integer(type(model).dtype, value); }

  /// A value that already has these lanes is returned as it is.
  Value splat(Value value, int lanes);
  Value ramp(DType dtype, int lanes);
  /// Of a scalar, the scalar.
  Value extract(Value vector, int first_lane, int lanes = 1);
  Value pack(const Values& scalars);

  Value load(Memory memory, Value index, int lanes = 1, int alignment = 1, Value mask = {});
  void store(Memory memory, Value index, Value value, int alignment = 1, Value mask = {});
  void atomic_add(Memory memory, Value index, Value value, int alignment = 1, Value mask = {});
  void prefetch(Memory buffer, Value index) {
    append({.code = Code::Prefetch, .memory = buffer, .immediate = 1, .operands = {index}});
  }

  Value shuffle_xor(Value value, int distance);
  void barrier();
  void cluster_barrier();
  Value cluster_load(Memory memory, Value index, Value rank, int lanes = 1);

  Value zero_fragment(DType dtype, int lanes);
  Value fragment_load(Type fragment, Memory array, Value index, Value pitch, bool transposed);
  Value fragment_multiply(Value left, Value right, Value sum);
  void fragment_store(Memory array, Value index, Value pitch, Value sum);

  void copy_async(Memory array, Value index, Memory buffer, Value source_index, int lanes, Value mask = {});
  void copy_commit() { append({.code = Code::CopyCommit}); }
  void copy_wait(int pending) { append({.code = Code::CopyWait, .immediate = static_cast<std::uint64_t>(pending)}); }

  /// Runs `body` where `condition` holds; with no condition, always.
  void when(Value condition, const std::function<void()>& body);
  /// Yields what the chosen side returns. A side that returns scalars is splat to match the other.
  Values choose(Value condition, const std::function<Values()>& then, const std::function<Values()>& otherwise);
  /// `body` takes the counter and the carried values, and returns the next ones.
  Values loop(Value begin, Value end, Value step, const Values& initial,
              const std::function<Values(Value, const Values&)>& body);

  /// A loop that carries nothing.
  void repeat(Value begin, Value end, std::int64_t step, const std::function<void(Value)>& body);

  /// Appends an instruction with no blocks, giving it one result of this type.
  Value emit(Instruction instruction, Type result);
  /// The same, with one result for each operand, of its type.
  Values emit_in_place(Instruction instruction);
  void append(Instruction instruction);
  /// Whether the instructions being written may use `value`: its block is still open.
  bool is_visible(Value value) const { return open_[defined_in_[static_cast<std::size_t>(value.id)]]; }

 private:
  struct Scope {
    Block block;
    std::size_t id;
  };

  struct LowWord {
    std::size_t operator()(const ir::Hash& hash) const noexcept { return hash.low; }
  };

  Value new_value(Type type);
  /// The operands come apart from the instruction, so that a repeated one allocates nothing.
  Value pure(Instruction instruction, Type result, std::span<const Value> operands = {});
  Value unsigned_division(ir::Op op, Value a, Value b);
  void open();
  Block close(Values yields);

  Kernel& kernel_;
  std::vector<Scope> scopes_;
  std::vector<bool> open_;               // for each scope that there has been
  std::vector<std::size_t> defined_in_;  // each value's scope
  std::pmr::monotonic_buffer_resource arena_;
  std::pmr::unordered_map<ir::Hash, Value, LowWord> known_{&arena_};
  ir::Words key_;    // pure()'s, kept for its capacity
  Values splatted_;  // apply()'s, likewise
};

}  // namespace ingot::kir
