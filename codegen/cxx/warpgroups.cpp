#include "codegen/cxx/warpgroups.hpp"

#include <fmt/core.h>

#include "codegen/cxx/access.hpp"

namespace ingot::codegen::cxx {
namespace {

using kir::Code;

std::string_view ptx_type(DType dtype) { return dtype == DType::F32 ? "tf32" : ir::name(dtype); }

// A line's depth takes four instructions. A descriptor counts in 16 bytes: its address, the 8 KiB between a turned
// tile's squares, the 1 KiB between groups of eight lines, and the swizzle. A step of the depth is 32 bytes, or 16
// turned lines.
void add_multiply(Table& table, DType dtype, int columns) {
  const int sums = columns / 2;
  const auto each = [&](const char* form) {
    return join(generate(sums, [&](int i) { return fmt::format(fmt::runtime(form), i); }), ", ");
  };
  const bool turns = ir::is_half(dtype);
  add(table,
      fmt::format(R"(#define SUMS{1} "{{{3}}}"
template <int left_turned, int right_turned>
INLINE void multiply_{0}_by_{1}(Constant<left_turned>, Constant<right_turned>, u32 left, u32 right, bool keep, {4}) {{
  const u64 layout = 0x4000004002000000;
  asm volatile("wgmma.fence.sync.aligned;" : : : "memory");
#pragma unroll
  for (int i = 0; i < 4; ++i) {{
    const u64 a = layout | ((left >> 4 & 0x3fff) + i * (left_turned ? 128 : 2)), b = layout | ((right >> 4 & 0x3fff) + i * (right_turned ? 128 : 2));
    asm volatile("{{ .reg .pred p; setp.ne.u32 p, %{8}, 0; wgmma.mma_async.sync.aligned.m64n{1}k{2}.f32.{0}.{0} " SUMS{1} ", %{6}, %{7}, p, 1, 1{9}; }}"
                 : {5} : "l"(a), "l"(b), "r"(u32(keep || i > 0)), "n"(left_turned), "n"(right_turned) : "memory");
  }}
  asm volatile("wgmma.commit_group.sync.aligned;" : : : "memory");
}})",
                  ptx_type(dtype), columns, turns ? 16 : 8, each("%{}"), each("float& s{}"), each(R"("+f"(s{}))"), sums,
                  sums + 1, sums + 2, turns ? fmt::format(", %{}, %{}", sums + 3, sums + 4) : ""));
}

void add_signals(Table& table) {
  add(table, R"(INLINE void signal_init(u32 at, u32 arrivals) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1; fence.mbarrier_init.release.cluster;" : : "r"(at), "r"(arrivals) : "memory");
})");
  add(table, R"(INLINE void signal_arrive(u32 at) {
  asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" : : "r"(at) : "memory");
})");
  add(table, R"(INLINE void signal_arrive_in(u32 at, u32 rank) {
  asm volatile("mbarrier.arrive.shared::cluster.b64 _, [%0];" : : "r"(in_member(at, rank)) : "memory");
})");
  add(table, R"(INLINE void signal_expect(u32 at, u32 bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" : : "r"(at), "r"(bytes) : "memory");
})");
  add(table, R"(INLINE void signal_copies(u32 at) {
  asm volatile("cp.async.mbarrier.arrive.noinc.shared::cta.b64 [%0];" : : "r"(at) : "memory");
})");
  add(table, R"(INLINE void signal_wait(u32 at, u32 parity) {
  asm volatile("{ .reg .pred p; again: mbarrier.try_wait.parity.shared::cta.b64 p, [%0], %1; @!p bra again; }"
               : : "r"(at), "r"(parity) : "memory");
})");
}

void add_tiles(Table& table) {
  add(table, R"(struct alignas (64) TileMap { u64 words[16]; };
#define TILE_LOAD "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
#define TILE_OPERANDS "r"(to), "l"(&map), "r"(column), "r"(row), "r"(start), "r"(signal), "h"(members) : "memory"
INLINE void tile_load(u32 to, const TileMap& map, u32 signal, u32 column, u32 row, u32 start, u16 members) {
  if (members == 0) asm volatile(TILE_LOAD " [%0], [%1, {%2, %3, %4}], [%5];" : : TILE_OPERANDS);
  else asm volatile(TILE_LOAD ".multicast::cluster [%0], [%1, {%2, %3, %4}], [%5], %6;" : : TILE_OPERANDS);
})");
  add(table, R"(INLINE void tile_fence() { asm volatile("fence.proxy.async.shared::cta;" : : : "memory"); })");
}

void add_control(Table& table) {
  add(table, R"(INLINE void settle(float& sum) { asm volatile("" : "+f"(sum) : : "memory"); })");
  add(table, R"(template <int pending, class... Sums> INLINE void warpgroup_wait(Constant<pending>, Sums&... sums) {
  asm volatile("wgmma.wait_group.sync.aligned %0;" : : "n"(pending) : "memory");
  (settle(sums), ...);
})");
  for (const char* way : {"inc", "dec"}) {
    add(table, fmt::format(R"(template <int count> INLINE void {0}_registers(Constant<count>) {{
  asm volatile("setmaxnreg.{0}.sync.aligned.u32 %0;" : : "n"(count));
}})",
                           way));
  }
}

std::string constant(std::uint64_t value) { return fmt::format("Constant<{}>()", value); }

}  // namespace

void add_warpgroup_helpers(Table& table) {
  for (const DType dtype : {DType::F16, DType::BF16, DType::F32}) {
    for (const int columns : {16, 32, 64, 128, 192, 256}) add_multiply(table, dtype, columns);
  }
  add_signals(table);
  add_tiles(table);
  add_control(table);
}

std::string warpgroup_statement(const kir::Kernel& kernel, const kir::Instruction& instruction,
                                std::span<const Registers> operands, const Expressions& sums) {
  constexpr std::uint64_t register_file = 65536;
  const std::uint64_t immediate = instruction.immediate;
  const auto scalar = [&](std::size_t i) { return operands[i][0]; };
  const auto address = [&](kir::Memory memory, std::size_t i) {
    return fmt::format("{} + u32({}) * {}", name_of(memory), scalar(i), ir::size_of(kernel.dtype(memory)));
  };
  const auto call = [&](std::string_view function, Expressions arguments) {
    arguments.insert(arguments.end(), sums.begin(), sums.end());
    return fmt::format("{}({});", function, join(arguments, ", "));
  };
  const kir::Memory memory = instruction.memory;
  switch (instruction.code) {
    case Code::SignalInit: return call("signal_init", {address(memory, 0), std::to_string(immediate)});
    case Code::SignalArrive:
      return operands.size() == 1 ? call("signal_arrive", {address(memory, 0)})
                                  : call("signal_arrive_in", {address(memory, 0), scalar(1)});
    case Code::SignalExpect: return call("signal_expect", {address(memory, 0), scalar(1)});
    case Code::SignalCopies: return call("signal_copies", {address(memory, 0)});
    case Code::SignalWait: return call("signal_wait", {address(memory, 0), scalar(1)});
    case Code::TileLoad: {
      const int members = kernel.tile_maps[immediate].multicasts ? (1 << kernel.cluster_size) - 1 : 0;
      return call("tile_load", {address(memory, 0), fmt::format("map{}", immediate), address(instruction.second, 1),
                                scalar(2), scalar(3), scalar(4), std::to_string(members)});
    }
    case Code::TileFence: return call("tile_fence", {});
    case Code::WarpgroupMultiply:
      return call(fmt::format("multiply_{}_by_{}", ptx_type(kernel.dtype(memory)), 2 * sums.size()),
                  {constant(immediate & 1), constant(immediate >> 1), address(memory, 1),
                   address(instruction.second, 2), scalar(3)});
    case Code::WarpgroupWait: return call("warpgroup_wait", {constant(immediate)});
    default:
      return call(immediate * kernel.workgroup_size > register_file ? "inc_registers" : "dec_registers",
                  {constant(immediate)});
  }
}

}  // namespace ingot::codegen::cxx
