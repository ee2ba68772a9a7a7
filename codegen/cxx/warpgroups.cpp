#include "codegen/cxx/warpgroups.hpp"

#include <fmt/core.h>

#include "codegen/cxx/access.hpp"
#include "codegen/kir/images.hpp"
#include "codegen/kir/matrices.hpp"

namespace ingot::codegen::cxx {
namespace {

using kir::Code;

std::string_view ptx_type(DType dtype) {
  if (ir::is_fp8(dtype)) return dtype == DType::F8E4M3 ? "e4m3" : "e5m2";
  return dtype == DType::F32 ? "tf32" : dtype == DType::I8 ? "s8" : ir::name(dtype);
}

std::string multiply_name(DType dtype, int columns, bool from_registers) {
  return fmt::format("multiply_{}{}_by_{}", ptx_type(dtype), from_registers ? "_registers" : "", columns);
}

// A line's depth takes four instructions, each 32 bytes or 16 turned lines further on. A descriptor counts in 16 bytes:
// its address, the distance between a turned tile's squares, the 1 KiB between groups of eight lines, and the swizzle.
void add_descriptors(Table& table) {
  add(table, R"(INLINE u64 describe_tile(u32 address, int step, bool is_turned, u32 lines_between_squares = 64) {
  return 0x4000004000000000 | ((lines_between_squares << 19) + (address >> 4 & 0x3fff) + step * (is_turned ? 128 : 2));
})");
}

void add_multiply(Table& table, DType dtype, int columns, bool from_registers) {
  const int sums = columns / 2;
  const bool is_integer = dtype == DType::I8;
  const auto each = [&](const char* form, int count, int first = 0) {
    return join(generate(count, [&](int i) { return fmt::format(fmt::runtime(form), first + i); }), ", ");
  };
  // After the sums come: the right tile, whether to keep the sums, whether each side is turned, and the left operand.
  const std::string left = from_registers ? "{" + each("%{}", 4, sums + 4) + "}" : each("%{}", 1, sums + 4);
  const std::string turns =
      !ir::is_half(dtype) ? "" : ", " + (from_registers ? each("%{}", 1, sums + 3) : each("%{}", 2, sums + 2));
  add(table,
      fmt::format(R"(template <int left_turned, int right_turned, int quarters, class Left>
INLINE void {name}(Constant<left_turned>, Constant<right_turned>, Constant<quarters>, const Left& left, u32 right,
    u32 lines, bool keep, {parameters}) {{
  asm volatile("wgmma.fence.sync.aligned;" : : : "memory");
#pragma unroll
  for (int i = 0; i < quarters; ++i) {{
    asm volatile("{{ .reg .pred p; setp.ne.u32 p, %{keep}, 0; wgmma.mma_async.sync.aligned.m64n{columns}k{depth}.{sum_type}.{type}.{type} "
                 "{{{sums}}}, {left}, %{right}, p{signs}{turns}; }}"
                 : {outputs}
                 : "l"(describe_tile(right, i, right_turned, lines)), "r"(u32(keep || i > 0)), "n"(left_turned), "n"(right_turned),
                   {left_inputs} : "memory");
  }}
  asm volatile("wgmma.commit_group.sync.aligned;" : : : "memory");
}})",
                  fmt::arg("name", multiply_name(dtype, columns, from_registers)),
                  fmt::arg("parameters", each(is_integer ? "u32& s{}" : "float& s{}", sums)),
                  fmt::arg("keep", sums + 1), fmt::arg("columns", columns), fmt::arg("depth", 32 / ir::size_of(dtype)),
                  fmt::arg("sum_type", is_integer ? "s32" : "f32"), fmt::arg("signs", is_integer ? "" : ", 1, 1"),
                  fmt::arg("type", ptx_type(dtype)), fmt::arg("sums", each("%{}", sums)), fmt::arg("left", left),
                  fmt::arg("right", sums), fmt::arg("turns", turns),
                  fmt::arg("outputs", each(is_integer ? R"("+r"(s{}))" : R"("+f"(s{}))", sums)),
                  fmt::arg("left_inputs", from_registers ? each(R"("r"(left[4 * i + {}]))", 4)
                                                         : R"("l"(describe_tile(left, i, left_turned)))")));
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

void add_window_load(Table& table, int axes) {
  constexpr int first_coordinate = 4;
  const auto list = [&](int first, int count, const char* pattern) {
    return join(
        generate(count, [&](int i) { return fmt::format(fmt::runtime(pattern), first_coordinate + first + i); }), ", ");
  };
  const auto load = [&](const char* way, const char* members) {
    return fmt::format(
        R"(asm volatile("cp.async.bulk.tensor.{}d.shared::cluster.global.im2col.mbarrier::complete_tx::bytes{}"
    " [%0], [%1, {{{}}}], [%2], {{{}}}{};" : : "r"(to), "l"(descriptor_of(map)), "r"(signal), "h"(members), {}, {} : "memory");)",
        axes + 2, way, list(0, axes + 2, "%{}"), list(axes + 2, axes, "%{}"), members, list(0, axes + 2, R"("r"(c{}))"),
        list(axes + 2, axes, R"("h"(c{}))"));
  };
  add(table, fmt::format(R"(INLINE void window_load_{}(u32 to, const TileMap& map, u32 signal, {}, {}, u16 members) {{
  if (members == 0) {}
  else {}
}})",
                         axes, list(0, axes + 2, "u32 c{}"), list(axes + 2, axes, "u16 c{}"), load("", ""),
                         load(".multicast::cluster", ", %3")));
}

void add_tiles(Table& table) {
  add(table, R"(struct alignas (64) TileMap { u64 words[16]; };
INLINE const void* descriptor_of(const TileMap& map) { return &map; })");
  add(table, R"(#define TILE_LOAD "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
INLINE void tile_load(u32 to, const TileMap& map, u32 signal, u32 column, u32 row, u32 start, u16 members) {
#define TILE_OPERANDS "r"(to), "l"(descriptor_of(map)), "r"(column), "r"(row), "r"(start), "r"(signal), "h"(members) : "memory"
  if (members == 0) asm volatile(TILE_LOAD " [%0], [%1, {%2, %3, %4}], [%5];" : : TILE_OPERANDS);
  else asm volatile(TILE_LOAD ".multicast::cluster [%0], [%1, {%2, %3, %4}], [%5], %6;" : : TILE_OPERANDS);
})");
  for (int axes = 1; axes <= kir::Images::max_axes; ++axes) add_window_load(table, axes);
  add(table, R"(INLINE void tile_fence() { asm volatile("fence.proxy.async.shared::cta;" : : : "memory"); })");
}

void add_control(Table& table) {
  add(table, "template <class T> INLINE T uniform(T a) { return __shfl_sync(~0u, a, 0); }");
  add(table, R"(INLINE void settle(float& sum) { asm volatile("" : "+f"(sum) : : "memory"); }
INLINE void settle(u32& pair) { asm volatile("" : "+r"(pair) : : "memory"); })");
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
  for (const DType dtype : {DType::F16, DType::BF16, DType::F32, DType::I8, DType::F8E4M3, DType::F8E5M2}) {
    for (const int columns : kir::warpgroup_columns) {
      add_multiply(table, dtype, columns, false);
      if (ir::is_half(dtype)) add_multiply(table, dtype, columns, true);
    }
  }
  for (const DType dtype : {DType::F16, DType::BF16}) {
    for (const int columns : kir::further_warpgroup_columns) {
      add_multiply(table, dtype, columns, false);
      add_multiply(table, dtype, columns, true);
    }
  }
  add_descriptors(table);
  add_signals(table);
  add_tiles(table);
  add_control(table);
}

std::string warpgroup_statement(const kir::Kernel& kernel, const kir::Instruction& instruction,
                                std::span<const Registers> operands, const Expressions& sums) {
  constexpr std::uint64_t register_file = 65536;
  constexpr int lines_in_a_square = 64;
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
      const kir::TileMap& map = kernel.tile_maps[immediate];
      Expressions arguments{address(memory, 0), fmt::format("map{}", immediate), address(instruction.second, 1)};
      for (std::size_t i = 2; i < operands.size(); ++i) arguments.push_back(scalar(i));
      arguments.push_back(std::to_string(map.multicasts ? (1 << kernel.cluster_size) - 1 : 0));
      return call(map.window_axes > 0 ? fmt::format("window_load_{}", map.window_axes) : "tile_load", arguments);
    }
    case Code::TileFence: return call("tile_fence", {});
    case Code::WarpgroupMultiply: {
      const bool from_registers = operands[1].type.lanes > 1;
      const auto [is_turned, quarters, lines] = kir::WarpgroupForm::of(immediate);
      const std::string multiply =
          call(multiply_name(kernel.dtype(memory), 2 * static_cast<int>(sums.size()), from_registers),
               {constant(int{is_turned[0]}), constant(int{is_turned[1]}), constant(quarters),
                from_registers ? "left" : address(memory, 1), address(instruction.second, 2),
                std::to_string(lines == 0 ? lines_in_a_square : lines), scalar(3)});
      return from_registers
                 ? fmt::format("{{ const u32 left[] = {{{}}}; {} }}", join(operands[1].names, ", "), multiply)
                 : multiply;
    }
    case Code::SubgroupAny: return fmt::format("{0} = __any_sync(~0u, {0});", sums[0]);
    case Code::WarpgroupWait: return call("warpgroup_wait", {constant(immediate)});
    default:
      return call(immediate * kernel.workgroup_size > register_file ? "inc_registers" : "dec_registers",
                  {constant(immediate)});
  }
}

}  // namespace ingot::codegen::cxx
