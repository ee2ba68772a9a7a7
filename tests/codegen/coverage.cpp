#include "tests/codegen/coverage.hpp"

#include "ir/scalar.hpp"
#include "ir/types.hpp"

namespace ingot::test {
namespace {

using ir::Op;
using kir::Builder;
using kir::Value;

constexpr std::array dtypes{DType::Bool, DType::I8,  DType::I16, DType::I32,  DType::I64, DType::U8, DType::U16,
                            DType::U32,  DType::U64, DType::F16, DType::BF16, DType::F32, DType::F64};

/// Applies each of the float functions, or else each other operation that takes `dtype`, to the result of the one
/// before.
void write_operations(Builder& b, DType dtype, bool float_functions, bool approximate = false) {
  const kir::Memory memory = add_output(b, dtype, 1024);
  const int lanes = ir::is_half(dtype) && !float_functions ? 2 : 1;
  const Value other = b.load(memory, b.workgroup_id(), lanes);
  Value x = b.load(memory, b.thread_id(), lanes);
  for (std::size_t number = 0; const ir::OpInfo& info : ir::op_table) {
    const auto op = static_cast<Op>(number++);
    if (info.takes == ir::Takes::Any || !ir::is_defined_on(op, dtype)) continue;
    if (float_functions != (info.takes == ir::Takes::Floats || ir::is_inexact(op))) continue;
    const std::array operands{x, other, other};
    const Value result = b.apply(op, std::span(operands).first(info.arity), approximate);
    x = ir::is_comparison(op) ? b.select(result, other, x) : result;
  }
  b.store(memory, b.thread_id(), x);
}

// Each result has its own place, or a compiler would drop all but the last.
void write_casts(Builder& b, DType dtype) {
  const kir::Memory memory = add_output(b, dtype, 1024);
  const Value x = b.load(memory, b.thread_id());
  for (int place = 0; const DType by : dtypes) {
    const bool has_same_bits = ir::size_of(by) == ir::size_of(dtype) && by != DType::Bool && dtype != DType::Bool;
    const Value back = b.cast(b.cast(x, by), dtype);
    const Value result = has_same_bits ? b.apply(Op::Max, {back, b.cast(b.bitcast(x, by), dtype)}) : back;
    b.store(memory, b.add(b.thread_id(), place += 32), result);
  }
}

}  // namespace

kir::Kernel map(DType dtype, const std::function<Value(Builder&, Value)>& function) {
  return make_kernel(128, [&](Builder& b) {
    const int lanes = 16 / ir::size_of(dtype);
    const Value first = b.mul(b.thread_id(), lanes), mask = b.less(b.thread_id(), 100);
    const Value x = b.load(add_input(b, dtype, 1024), first, lanes, lanes, mask);
    b.store(add_output(b, dtype, 1024), first, function(b, x), lanes, mask);
  });
}

kir::Kernel basic_operations() {
  return make_kernel(32, [](Builder& b) {
    for (const DType dtype : dtypes) {
      write_operations(b, dtype, false);
      write_casts(b, dtype);
    }
  });
}

kir::Kernel float_functions() {
  return make_kernel(32, [](Builder& b) {
    for (const DType dtype : dtypes) write_operations(b, dtype, true);
    write_operations(b, DType::F32, true, true);
  });
}

}  // namespace ingot::test
