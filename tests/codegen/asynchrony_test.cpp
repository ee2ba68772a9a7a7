// The simulator catches each missing wait, and passes the kernel that differs only in having it.
#include <doctest/doctest.h>

#include <array>

#include "tests/codegen/kernels.hpp"
#include "tests/sim/interpreter.hpp"

namespace ingot::test {
namespace {

using doctest::Contains;
using kir::Builder;
using kir::Code;
using kir::Value;
using kir::Values;

constexpr int threads = kir::warpgroup_size;
constexpr int line = 64, tile_size = line * line, tile_bytes = 2 * tile_size;
constexpr std::uint16_t bf16_one = 0x3f80;

/// What every kernel here works with. The input is a square of BF16 ones, which is one tile.
struct Parts {
  explicit Parts(Builder& builder) : b(builder) {
    b.kernel().workgroup_arrays[tile.index].holds_tiles = true;
    b.kernel().tile_maps.push_back({input.index, 2, line});
    for (int i = 0; i < 4; ++i) b.add_parameter({.dtype = DType::I64});
  }

  Builder& b;
  kir::Memory input = add_input(b, DType::BF16, tile_size);
  kir::Memory output = add_output(b, DType::F32, 2 * threads);
  kir::Memory tile = b.add_workgroup_array(DType::BF16, tile_size);
  kir::Memory signals = b.add_workgroup_array(DType::U64, 1);
  Value thread = b.thread_id(), zero = b.like(thread, 0), is_leader = b.equal(thread, 0);

  void give(Value result) const {
    b.store(output, b.add(b.mul(b.workgroup_id(), threads), thread), b.cast(b.extract(result, 0), DType::F32));
  }
  void signal(Code code, const Values& more = {}, int immediate = 0) const {
    Values operands{zero};
    operands.insert(operands.end(), more.begin(), more.end());
    b.append(
        {.code = code, .memory = signals, .immediate = static_cast<std::uint64_t>(immediate), .operands = operands});
  }
  void init(int arrivals) const {
    b.when(is_leader, [&] { signal(Code::SignalInit, {}, arrivals); });
    b.cluster_barrier();
  }
  void wait() const { signal(Code::SignalWait, {zero}); }
  void load_tile(int expected_bytes = tile_bytes) const {
    b.when(is_leader, [&] {
      signal(Code::SignalExpect, {b.like(zero, expected_bytes)});
      b.append({.code = Code::TileLoad, .memory = tile, .second = signals, .operands = Values(5, zero)});
    });
  }
  void copy_tile() const {
    for (int first = 0; first < tile_size; first += 8 * threads) {
      const Value index = b.add(b.mul(thread, 8), first);
      b.copy_async(tile, index, input, index, 8);
    }
  }
  Value multiply() const {
    const Value sum = b.splat(b.real(DType::F32, 3), line / 2), keep = b.constant(DType::Bool, 1);
    return b.emit(
        {.code = Code::WarpgroupMultiply, .memory = tile, .second = tile, .operands = {sum, zero, zero, keep}},
        b.type(sum));
  }
  Value finish(Value sum) const { return b.emit_in_place({.code = Code::WarpgroupWait, .operands = {sum}})[0]; }
};

using Write = std::function<void(Builder&, const Parts&, bool)>;

/// Gives the first result.
float run(const Write& write, bool is_wrong, int cluster_size = 1) {
  kir::Kernel kernel = make_kernel(threads, [&](Builder& b) { write(b, Parts(b), is_wrong); });
  kernel.cluster_size = cluster_size;
  alignas(16) std::array<std::uint16_t, tile_size> input{};
  alignas(16) std::array<float, std::size_t{2} * threads> output{};
  input.fill(bf16_one);
  const std::array<std::uint64_t, 6> arguments{reinterpret_cast<std::uintptr_t>(input.data()),
                                               reinterpret_cast<std::uintptr_t>(output.data()),
                                               line,
                                               line,
                                               line,
                                               tile_size};
  sim::Interpreter(kernel, sim::target(true)).run(cluster_size, arguments);
  return output[0];
}

/// `write` takes a last argument that says whether to make the mistake.
void check_caught(const char* fault, float result, const Write& write, int cluster_size = 1) {
  CAPTURE(fault);
  CHECK(run(write, false, cluster_size) == result);
  CHECK_THROWS_WITH(run(write, true, cluster_size), Contains(fault));
}

TEST_SUITE_BEGIN("codegen");

TEST_CASE("the simulator catches missing waits for copies") {
  check_caught("a copy may still be writing", 1, [](Builder& b, const Parts& k, bool wrong) {
    k.copy_tile();
    b.copy_commit();
    b.copy_wait(wrong ? 1 : 0);
    k.give(b.load(k.tile, b.mul(k.thread, 8)));
  });
  check_caught("another thread wrote", 1, [](Builder& b, const Parts& k, bool wrong) {
    k.copy_tile();
    b.copy_commit();
    if (wrong) b.barrier();
    b.copy_wait(0);
    if (!wrong) b.barrier();
    k.give(b.load(k.tile, k.thread));
  });
  check_caught("ends before its copies have landed", 0, [](Builder& b, const Parts& k, bool wrong) {
    k.copy_tile();
    if (!wrong) b.copy_commit();
    b.copy_wait(0);
  });
  check_caught("misaligned: source index", 0, [](Builder& b, const Parts& k, bool wrong) {
    b.copy_async(k.tile, b.mul(k.thread, 8), k.input, b.mul(k.thread, wrong ? 4 : 8), 8);
    b.copy_commit();
    b.copy_wait(0);
  });
}

TEST_CASE("the simulator catches missing waits for signals, and deadlocks") {
  check_caught("lands on a signal", 1, [](Builder& b, const Parts& k, bool wrong) {
    k.init(1);
    k.load_tile();
    wrong ? b.barrier() : k.wait();
    k.give(b.load(k.tile, k.thread));
  });
  check_caught("deadlock", 0, [](Builder&, const Parts& k, bool wrong) {
    k.init(1);
    k.load_tile(wrong ? 2 * tile_bytes : tile_bytes);
    k.wait();
  });
  check_caught("another thread read", 1, [](Builder& b, const Parts& k, bool wrong) {
    k.init(threads);
    b.when(k.is_leader, [&] { b.store(k.tile, k.zero, b.real(DType::BF16, 1)); });
    b.barrier();
    if (wrong) k.signal(Code::SignalArrive);
    k.give(b.load(k.tile, k.zero));
    if (!wrong) k.signal(Code::SignalArrive);
    k.wait();
    b.when(k.is_leader, [&] { b.store(k.tile, k.zero, b.real(DType::BF16, 2)); });
  });
  const auto signal_partner = [](Builder& b, const Parts& k, bool wrong) {
    k.init(threads);
    k.signal(Code::SignalArrive, {b.sub(b.like(k.zero, 1), b.workgroup_id())});
    if (!wrong) b.cluster_barrier();
  };
  check_caught("may have ended", 0, signal_partner, 2);
}

TEST_CASE("the simulator catches missing waits and fences around warpgroup products") {
  constexpr float product = 3 + line;
  check_caught("uses the sums", product, [](Builder&, const Parts& k, bool wrong) {
    k.init(1);
    k.load_tile();
    k.wait();
    const Value sum = k.multiply();
    k.give(wrong ? sum : k.finish(sum));
  });
  check_caught("missing fence", product, [](Builder& b, const Parts& k, bool wrong) {
    k.init(threads);
    k.copy_tile();
    k.signal(Code::SignalCopies);
    if (wrong) b.append({.code = Code::TileFence});
    k.wait();
    if (!wrong) b.append({.code = Code::TileFence});
    k.give(k.finish(k.multiply()));
  });
  check_caught("may still be reading", product, [](Builder& b, const Parts& k, bool wrong) {
    k.init(1);
    k.load_tile();
    k.wait();
    Value sum = k.multiply();
    if (!wrong) sum = k.finish(sum);
    b.barrier();
    b.store(k.tile, k.thread, b.real(DType::BF16, 2));
    k.give(k.finish(sum));
  });
}

TEST_CASE("the simulator catches fragments that are misaligned, or that not a whole subgroup agrees on") {
  const auto square = [](Builder& b, const Parts& k, Value index) {
    k.copy_tile();
    b.copy_commit();
    b.copy_wait(0);
    b.barrier();
    const auto load = [&](kir::Fragment kind) {
      return b.fragment_load({DType::BF16, 8, kind}, k.tile, index, b.like(index, line), false);
    };
    const Value left = load(kir::Fragment::Left), right = load(kir::Fragment::Right);
    const kir::Memory sums = b.add_workgroup_array(DType::F32, 8 * threads);
    b.fragment_store(sums, b.mul(b.quotient(k.thread, 32), 256), b.like(index, 16),
                     b.fragment_multiply(left, right, b.zero_fragment(DType::F32, 8)));
    b.barrier();
    k.give(b.load(sums, k.thread));
  };
  check_caught("misaligned: index 4", 16,
               [&](Builder& b, const Parts& k, bool wrong) { square(b, k, b.like(k.zero, wrong ? 4 : 8)); });
  check_caught("divergent operand", 16, [&](Builder& b, const Parts& k, bool wrong) {
    square(b, k, b.mul(b.quotient(k.thread, wrong ? 16 : 32), 8));
  });
}

TEST_CASE("the verifier keeps fragments from other instructions, and copies to their sizes") {
  check_caught("takes no fragment", 0, [](Builder& b, const Parts& k, bool wrong) {
    k.give(wrong ? b.zero_fragment(DType::F32, 8) : b.splat(b.real(DType::F32, 0), 8));
  });
  check_caught("not of 4, 8 or 16 bytes", 0, [](Builder& b, const Parts& k, bool wrong) {
    b.copy_async(k.tile, b.mul(k.thread, 2), k.input, k.zero, wrong ? 1 : 2);
    b.copy_commit();
    b.copy_wait(0);
  });
}

TEST_SUITE_END();

}  // namespace
}  // namespace ingot::test
