// The simulator catches each kind of fault, and passes the kernel that differs only in lacking it.
#include <doctest/doctest.h>

#include <array>
#include <numeric>

#include "tests/codegen/kernels.hpp"
#include "tests/sim/arithmetic.hpp"
#include "tests/sim/interpreter.hpp"

namespace ingot::test {
namespace {

using doctest::Contains;
using ir::Op;
using kir::Builder;
using kir::Value;
using kir::Values;

constexpr int threads = 64;
constexpr int elements = 4 * threads;

struct alignas(16) Buffer : std::array<std::int32_t, elements> {};

/// What every kernel here works with. The input holds 0, 1, 2, ...
struct Parts {
  Builder& b;
  kir::Memory input = add_input(b, DType::I32, elements);
  kir::Memory output = add_output(b, DType::I32, elements);
  kir::Memory shared = b.add_workgroup_array(DType::I32, threads);
  Value thread = b.thread_id();
  Value group = b.workgroup_id();
  Value position = b.add(b.mul(group, threads), thread);
  Value neighbour = b.apply(Op::Xor, {thread, b.like(thread, 1)});

  void give(Value result) const { b.store(output, position, result); }
  void share() const { b.store(shared, thread, position); }
  Value from_partner() const { return b.cluster_load(shared, thread, b.apply(Op::Xor, {group, b.like(group, 1)})); }
};

struct Options {
  int workgroups = 1;
  int cluster_size = 1;
  bool in_place = false;
};

Buffer run(const Options& options, const std::function<void(Builder&, const Parts&)>& write) {
  kir::Kernel kernel = make_kernel(threads, [&](Builder& b) { write(b, Parts{b}); });
  kernel.cluster_size = options.cluster_size;
  Buffer input{}, output{};
  std::iota(input.begin(), input.end(), 0);
  Buffer& result = options.in_place ? input : output;
  const std::array<std::uint64_t, 2> arguments{reinterpret_cast<std::uintptr_t>(input.data()),
                                               reinterpret_cast<std::uintptr_t>(result.data())};
  sim::Interpreter(kernel, sim::target(true)).run(options.workgroups, arguments);
  return result;
}

/// `write` takes a last argument that says whether to make the mistake.
void check_caught(const char* fault, const Options& options,
                  const std::function<void(Builder&, const Parts&, bool)>& write) {
  CAPTURE(fault);
  CHECK_NOTHROW(run(options, [&](Builder& b, const Parts& k) { write(b, k, false); }));
  CHECK_THROWS_WITH(run(options, [&](Builder& b, const Parts& k) { write(b, k, true); }), Contains(fault));
}

constexpr Options two_groups{.workgroups = 2};
constexpr Options one_cluster{.workgroups = 2, .cluster_size = 2};

TEST_SUITE_BEGIN("codegen");

TEST_CASE("the simulator runs loops and branches that differ between threads") {
  const Buffer result = run({}, [](Builder& b, const Parts& k) {
    const Value zero = b.like(k.thread, 0), one = b.like(k.thread, 1);
    const Values pair = b.loop(zero, b.remainder(k.thread, 8), one, {zero, one},
                               [&](Value, const Values& x) { return Values{x[1], b.add(x[0], x[1])}; });
    k.give(b.choose(b.less(k.thread, 8), [&] { return Values{pair[0]}; }, [&] { return Values{k.thread}; })[0]);
  });
  CHECK(std::vector(result.begin(), result.begin() + 10) == std::vector{0, 1, 1, 2, 3, 5, 8, 13, 8, 9});
}

TEST_CASE("the simulator moves values between threads and between workgroups") {
  const Buffer result = run(one_cluster, [](Builder& b, const Parts& k) {
    k.share();
    b.cluster_barrier();
    k.give(b.shuffle_xor(k.from_partner(), 4));
    b.cluster_barrier();
  });
  for (int i = 0; i < 2 * threads; ++i) CHECK(result[i] == (i ^ threads ^ 4));
}

TEST_CASE("the simulator lets threads add to one element at once, but not read it meanwhile") {
  const Buffer result = run(two_groups, [](Builder& b, const Parts& k) {
    b.atomic_add(k.output, b.remainder(k.thread, 2), k.thread, 1, b.less(k.thread, 5));
  });
  CHECK(std::vector(result.begin(), result.begin() + 3) == std::vector{12, 8, 0});
  check_caught("race in global memory", {}, [](Builder& b, const Parts& k, bool wrong) {
    b.atomic_add(k.output, b.like(k.thread, 0), k.thread);
    b.store(k.output, b.add(k.thread, threads), b.load(wrong ? k.output : k.input, k.thread));
  });
  check_caught("race in workgroup memory", {}, [](Builder& b, const Parts& k, bool wrong) {
    k.share();
    b.barrier();
    b.atomic_add(k.shared, b.remainder(k.thread, 2), k.thread);
    if (!wrong) b.barrier();
    k.give(b.load(k.shared, k.thread));
  });
}

TEST_CASE("the simulator's quick arithmetic agrees with the reference") {
  const std::array<double, 9> numbers{0, 1, -1, 31, 64, -7.5, 2147483647, -3e9, 1e300};
  for (const DType dtype : {DType::I32, DType::U32, DType::I64, DType::U64, DType::BF16, DType::F32}) {
    std::vector<ir::Bits> a, b, expected;
    for (const double x : numbers) {
      for (const double y : numbers) a.push_back(ir::from_double(x, dtype)), b.push_back(ir::from_double(y, dtype));
    }
    const auto check = [&](Op op, DType result) {
      std::vector<ir::Bits> actual(a.size());
      sim::apply(op, result, dtype, actual, {a.data(), b.data(), a.data()});
      expected.clear();
      for (std::size_t i = 0; i < a.size(); ++i) expected.push_back(ir::apply(op, result, dtype, a[i], b[i], a[i]));
      CHECK_MESSAGE(actual == expected, ir::info(op).name, " on ", ir::name(dtype));
    };
    for (const Op op : {Op::Add, Op::Sub, Op::Mul}) check(op, dtype);
    for (const Op op : {Op::Eq, Op::Ne, Op::Lt, Op::Le}) check(op, DType::Bool);
    for (const DType to : {DType::I32, DType::U32, DType::I64, DType::U64, DType::F32}) check(Op::Cast, to);
    for (const Op op :
         ir::is_float(dtype) ? std::vector{Op::Div, Op::Fma} : std::vector{Op::FloorDiv, Op::Mod, Op::Shr}) {
      check(op, dtype);
    }
  }
}

TEST_CASE("the simulator catches accesses out of bounds or misaligned") {
  check_caught("out of bounds: 1 element at index -1 of 256; in `%", {}, [](Builder& b, const Parts& k, bool wrong) {
    k.give(b.load(k.input, b.add(k.thread, -1), 1, 1, wrong ? Value{} : b.less(b.like(k.thread, 0), k.thread)));
  });
  check_caught("thread 63 of workgroup 0", {}, [](Builder& b, const Parts& k, bool wrong) {
    const Value first = b.add(b.mul(k.thread, 4), 1);
    const Value mask = b.less(b.add(first, b.ramp(DType::I32, 4)), wrong ? elements + 1 : elements);
    b.store(k.output, first, b.splat(first, 4), 1, mask);
  });
  check_caught("out of bounds", {},
               [](Builder& b, const Parts& k, bool wrong) { b.store(k.shared, b.add(k.thread, wrong), k.thread); });
  check_caught("misaligned: index 2 is no multiple of 4", {}, [](Builder& b, const Parts& k, bool wrong) {
    k.give(b.extract(b.load(k.input, b.mul(k.thread, 2), 4, wrong ? 4 : 2), 0));
  });
}

TEST_CASE("the simulator catches reads of uninitialised workgroup memory") {
  // What the first workgroup left behind does not count.
  check_caught("uninitialised workgroup memory", two_groups, [](Builder& b, const Parts& k, bool wrong) {
    b.when(b.less(k.group, wrong ? 1 : 2), [&] { k.share(); });
    k.give(b.load(k.shared, k.thread));
  });
}

TEST_CASE("the simulator catches divergence") {
  check_caught("divergent barrier", one_cluster, [](Builder& b, const Parts& k, bool wrong) {
    b.when(b.less(wrong ? k.thread : k.group, 1), [&] { b.barrier(); });
  });
  check_caught("divergent cluster barrier", one_cluster, [](Builder& b, const Parts& k, bool wrong) {
    b.when(b.less(k.group, wrong ? 1 : 2), [&] { b.cluster_barrier(); });
  });
  check_caught("divergent shuffle", {}, [](Builder& b, const Parts& k, bool wrong) {
    b.when(b.less(k.thread, wrong ? 16 : 32), [&] { k.give(b.shuffle_xor(k.thread, 1)); });
  });
  check_caught("leaves its subgroup", {},
               [](Builder& b, const Parts& k, bool wrong) { k.give(b.shuffle_xor(k.thread, wrong ? 32 : 16)); });
}

TEST_CASE("the simulator catches races in workgroup memory") {
  check_caught("race in workgroup memory: reads", {}, [](Builder& b, const Parts& k, bool wrong) {
    k.share();
    if (!wrong) b.barrier();
    k.give(b.load(k.shared, k.neighbour));
  });
  check_caught("another thread read", {}, [](Builder& b, const Parts& k, bool wrong) {
    k.share();
    b.barrier();
    k.give(b.add(b.load(k.shared, k.neighbour), b.load(k.shared, k.thread)));
    if (!wrong) b.barrier();
    k.share();
  });
  check_caught("another thread wrote", {}, [](Builder& b, const Parts& k, bool wrong) {
    b.store(k.shared, b.quotient(k.thread, wrong ? 2 : 1), k.thread);
  });
}

TEST_CASE("the simulator catches races within a cluster") {
  check_caught("another workgroup wrote", one_cluster, [](Builder& b, const Parts& k, bool wrong) {
    k.share();
    wrong ? b.barrier() : b.cluster_barrier();
    k.give(k.from_partner());
    b.cluster_barrier();
  });
  check_caught("another workgroup read", one_cluster, [](Builder& b, const Parts& k, bool wrong) {
    k.share();
    b.cluster_barrier();
    k.give(k.from_partner());
    wrong ? b.barrier() : b.cluster_barrier();
    k.share();
  });
  check_caught("may have ended", one_cluster, [](Builder& b, const Parts& k, bool wrong) {
    k.share();
    b.cluster_barrier();
    k.give(k.from_partner());
    if (!wrong) b.cluster_barrier();
  });
}

TEST_CASE("the simulator catches races in global memory") {
  check_caught(
      "writes at index 0 what thread 0 of workgroup 0 wrote", two_groups,
      [](Builder& b, const Parts& k, bool wrong) { b.store(k.output, wrong ? k.thread : k.position, k.thread); });
  check_caught("race in global memory: reads", {}, [](Builder& b, const Parts& k, bool wrong) {
    k.give(k.thread);
    k.give(b.load(k.output, wrong ? k.neighbour : k.thread));
  });
  check_caught("race in global memory: writes", {.in_place = true},
               [](Builder& b, const Parts& k, bool wrong) { k.give(b.load(k.input, wrong ? k.neighbour : k.thread)); });
  check_caught("race in global memory", {}, [](Builder& b, const Parts& k, bool wrong) {
    b.kernel().parameters[k.output.index].is_flag = !wrong;
    b.store(k.output, b.like(k.thread, 0), b.like(k.thread, 1));
  });
}

TEST_CASE("the simulator catches endless loops, and kernels past the target's limits") {
  check_caught("counter overflows", {}, [](Builder& b, const Parts& k, bool wrong) {
    const Value end = b.like(k.thread, wrong ? INT32_MAX : 1 << 29);
    b.loop(k.thread, end, b.like(k.thread, 1 << 30), {}, [&](Value i, const Values&) { return k.give(i), Values{}; });
  });
  check_caught("bytes of workgroup memory", {}, [](Builder& b, const Parts&, bool wrong) {
    b.add_workgroup_array(DType::U8, (wrong ? 227 : 226) * 1024);
  });
}

TEST_SUITE_END();

}  // namespace
}  // namespace ingot::test
