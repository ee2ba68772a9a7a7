// The builder, the verifier and the printer of the kernel IR.
#include <doctest/doctest.h>

#include <set>

#include "codegen/kir/hash.hpp"
#include "tests/codegen/kernels.hpp"

namespace ingot::test {
namespace {

using doctest::Contains;
using ir::Op;
using kir::Builder;
using kir::Value;
using kir::Values;

std::string text_of(const std::function<void(Builder&)>& write) {
  const kir::Kernel kernel = make_kernel(32, write);
  kir::verify(kernel);
  return kir::to_string(kernel);
}

void check_refused(const char* complaint, const std::function<void(Builder&)>& write) {
  CAPTURE(complaint);
  CHECK_THROWS_WITH(kir::verify(make_kernel(32, write)), Contains(complaint));
}

/// Stores `value`, so that it is not dropped.
void keep(Builder& b, Value value) { b.store(add_output(b, b.type(value).dtype, 8), b.integer(DType::I32, 0), value); }

TEST_SUITE_BEGIN("codegen");

TEST_CASE("kernel IR prints one instruction on each line") {
  CHECK(text_of([](Builder& b) {
          const kir::Memory x = add_input(b, DType::F32, 64), y = add_output(b, DType::F32, 4);
          const Value end = b.argument(b.add_parameter({.dtype = DType::I32}));
          const Value zero = b.like(end, 0), step = b.like(end, 4), initial = b.splat(b.real(DType::F32, -0.5), 4);
          const Values sum = b.loop(zero, end, step, {initial}, [&](Value i, const Values& carried) {
            return Values{b.add(carried[0], b.apply(Op::Exp, {b.load(x, i, 4, 4)}, true))};
          });
          b.when(b.equal(b.thread_id(), zero), [&] { b.store(y, zero, sum[0]); });
        }) == R"(kernel example threads 32 {
  p0: f32[]
  p1: f32[] written
  p2: i32
  %0: i32 = argument p2
  %1: i32 = 0
  %2: i32 = 4
  %3: f32 = -0.5
  %4: f32x4 = splat %3
  %10: f32x4 = for %1, %0, %2, %4 with (%5: i32, %6: f32x4) {
    %7: f32x4 = load p0, %5 align 4
    %8: f32x4 = approximate exp %7
    %9: f32x4 = add %6, %8
    yield %9
  }
  %11: i32 = thread_id
  %12: bool = eq %11, %1
  if %12 {
    store p1, %10, %1
  }
}
)");
}

TEST_CASE("kernels with different constants print differently") {
  const auto with = [](ir::Bits bits) { return text_of([=](Builder& b) { keep(b, b.constant(DType::F32, bits)); }); };
  CHECK(with(0) != with(0x80000000));
  CHECK(with(0x3f800000) != with(0x3f800001));
  CHECK(with(0x7fc00000) != with(0x7fc00001));
}

TEST_CASE("the builder merges pure instructions, but not loads, nor across a closed block") {
  const std::string text = text_of([](Builder& b) {
    const kir::Memory x = add_input(b, DType::I32, 32);
    const Value thread = b.thread_id();
    b.when(b.less(thread, 1), [&] { keep(b, b.mul(thread, 3)); });
    CHECK(b.mul(thread, 3) == b.mul(thread, 3));
    CHECK(b.load(x, thread) != b.load(x, thread));
    keep(b, b.mul(thread, 3));
  });
  CHECK(occurrences(text, "= mul") == 2);
}

TEST_CASE("the builder drops what has no effect") {
  const std::string text = text_of([](Builder& b) {
    const kir::Memory x = add_input(b, DType::I32, 32);
    b.when(b.less(b.thread_id(), 1), [&] { b.load(x, b.thread_id()); });
    b.barrier();
  });
  CHECK(text == "kernel example threads 32 {\n  p0: i32[]\n  barrier\n}\n");
}

TEST_CASE("the builder splats a scalar that meets a vector") {
  text_of([](Builder& b) {
    const Value thread = b.thread_id(), ramp = b.ramp(DType::I32, 4);
    CHECK(b.type(b.less(thread, ramp)) == kir::Type{DType::Bool, 4});
    const Values chosen = b.choose(b.less(thread, 1), [&] { return Values{thread}; }, [&] { return Values{ramp}; });
    CHECK(b.type(chosen[0]) == kir::Type{DType::I32, 4});
    keep(b, chosen[0]);
  });
}

TEST_CASE("the verifier refuses wrong operands") {
  const auto one = [](Builder& b) { return b.real(DType::F32, 1); };
  check_refused("wrong type or lanes, in `%2", [&](Builder& b) {
    const Value thread = b.thread_id();
    keep(b, b.add(thread, one(b)));
  });
  check_refused("does not take this type", [](Builder& b) { keep(b, b.apply(Op::Exp, {b.thread_id()})); });
  check_refused("does not take this type", [&](Builder& b) { keep(b, b.apply(Op::Xor, {one(b), one(b)})); });
  check_refused("count of operands", [&](Builder& b) { keep(b, b.apply(Op::Add, {one(b)})); });
  check_refused("changes the size", [&](Builder& b) { keep(b, b.bitcast(one(b), DType::I64)); });
  check_refused("more bits than its type", [](Builder& b) { keep(b, b.constant(DType::U8, 256)); });
  check_refused("no power of two", [](Builder& b) { keep(b, b.ramp(DType::I32, 3)); });
  check_refused("out of range", [](Builder& b) { keep(b, b.extract(b.ramp(DType::I32, 4), 4, 2)); });
  check_refused("leaves the workgroup", [&](Builder& b) { keep(b, b.shuffle_xor(one(b), 32)); });
}

TEST_CASE("the verifier refuses wrong accesses") {
  check_refused("not marked as written",
                [](Builder& b) { b.store(add_input(b, DType::I32, 32), b.thread_id(), b.thread_id()); });
  check_refused("holds another type",
                [](Builder& b) { b.store(add_output(b, DType::F32, 32), b.thread_id(), b.thread_id()); });
  check_refused("the alignment",
                [](Builder& b) { keep(b, b.load(add_input(b, DType::F32, 32), b.thread_id(), 2, 4)); });
  check_refused("the index", [](Builder& b) { keep(b, b.load(add_input(b, DType::F32, 32), b.real(DType::F32, 0))); });
  check_refused("the mask",
                [](Builder& b) { keep(b, b.load(add_input(b, DType::F32, 32), b.thread_id(), 1, 1, b.thread_id())); });
  check_refused("no atomic addition",
                [](Builder& b) { b.atomic_add(add_output(b, DType::F16, 32), b.thread_id(), b.real(DType::F16, 1)); });
  check_refused("no atomic addition", [](Builder& b) {
    b.atomic_add(b.add_workgroup_array(DType::F32, 32), b.thread_id(), b.real(DType::F32, 1));
  });
  check_refused("has no clusters", [](Builder& b) {
    keep(b, b.cluster_load(b.add_workgroup_array(DType::F32, 32), b.thread_id(), b.thread_id()));
  });
}

TEST_CASE("the verifier refuses wrong structure") {
  check_refused("no C identifier", [](Builder& b) { b.kernel().name = "a(); b"; });
  check_refused("no scalar bool", [](Builder& b) { b.when(b.thread_id(), [&] { b.barrier(); }); });
  check_refused("not visible here", [](Builder& b) {
    Value inner;
    b.when(b.less(b.thread_id(), 1), [&] { keep(b, inner = b.workgroup_id()); });
    keep(b, inner);
  });
  check_refused("changes its type", [](Builder& b) {
    const Value i = b.thread_id();
    keep(b, b.loop(i, i, i, {i}, [&](Value, const Values& x) { return Values{b.cast(x[0], DType::F32)}; })[0]);
  });
}

TEST_CASE("a kernel's hash covers all that changes its code, and nothing else") {
  using Change = void (*)(kir::Kernel&);
  const auto hash_after = [](Change change) {
    kir::Kernel kernel = make_kernel(32, [](Builder& b) { keep(b, b.thread_id()); });
    kernel.workgroup_arrays.emplace_back();
    kernel.tile_maps.emplace_back();
    change(kernel);
    return kir::hash(kernel);
  };
#define SET(...) [](kir::Kernel& kernel) { kernel.__VA_ARGS__; }
  const std::vector<Change> changes{SET(name = "other"),
                                    SET(workgroup_size = 64),
                                    SET(cluster_size = 2),
                                    SET(resident_workgroups = 2),
                                    SET(is_compute_bound = true),
                                    SET(parameters[0].is_buffer = false),
                                    SET(parameters[0].dtype = DType::U32),
                                    SET(parameters[0].written = false),
                                    SET(parameters[0].is_flag = true),
                                    SET(parameters[0].is_streamed = true),
                                    SET(workgroup_arrays[0].dtype = DType::F16),
                                    SET(workgroup_arrays[0].size = 1),
                                    SET(workgroup_arrays[0].holds_tiles = true),
                                    SET(tile_maps[0].buffer = 1),
                                    SET(tile_maps[0].sizes = 1),
                                    SET(tile_maps[0].lines = 1),
                                    SET(tile_maps[0].multicasts = true),
                                    SET(types[0].dtype = DType::U32),
                                    SET(types[0].lanes = 2),
                                    SET(body.instructions[0].code = kir::Code::If),
                                    SET(body.instructions[0].op = Op::Exp),
                                    SET(body.instructions[0].approximate = true),
                                    SET(body.instructions[0].memory.index = 7),
                                    SET(body.instructions[0].second.index = 7),
                                    SET(body.instructions[0].immediate = 7),
                                    SET(body.instructions[0].blocks.emplace_back()),
                                    SET(body.instructions.back().operands.pop_back())};
  std::set<ir::Hash> hashes;
  for (const Change change : changes) CHECK_MESSAGE(hashes.insert(hash_after(change)).second, "change ", hashes.size());
  CHECK(hash_after(SET(parameters[0].size = 99)) == hash_after(changes[0]));
#undef SET
}

TEST_SUITE_END();

}  // namespace
}  // namespace ingot::test
