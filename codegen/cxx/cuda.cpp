// CUDA's helpers, for NVIDIA's GPUs.
#include <fmt/core.h>

#include <array>

#include "codegen/cxx/dialect.hpp"
#include "codegen/cxx/emit.hpp"
#include "codegen/cxx/warpgroups.hpp"

namespace ingot::codegen::cxx {
namespace {

/// A C++ type, and the constraint that passes it to inline PTX.
struct Register {
  std::string_view type;
  char constraint;
};
constexpr Register u32{"u32", 'r'}, u64{"u64", 'l'}, i32{"i32", 'r'}, i64{"i64", 'l'}, f32{"float", 'f'},
    f64{"double", 'd'};

/// A function of one or two operands that is a line of PTX, in which %0 is the result.
std::string wrap(Register result, std::string_view name, Register operand, std::string_view ptx) {
  const bool binary = ptx.find("%2") != std::string_view::npos;
  return fmt::format(R"(INLINE {0} {2}({3} a{5}) {{ {0} r; asm("{7}" : "={1}"(r) : "{4}"(a){6}); return r; }})",
                     result.type, result.constraint, name, operand.type, operand.constraint,
                     binary ? fmt::format(", {} b", operand.type) : "",
                     binary ? fmt::format(R"(, "{}"(b))", operand.constraint) : "", ptx);
}

void add_saturation(Table& table) {
  // cvt saturates, but turns NaN into the lowest integer when either type has 64 bits.
  for (const auto& [to, ptx_type] : {std::pair{i32, "s32"}, {u32, "u32"}, {i64, "s64"}, {u64, "u64"}}) {
    for (const auto& [from, name] : {std::pair{f32, "f32"}, {f64, "f64"}}) {
      const std::string truncate = fmt::format("truncate_{}_{}", name, to.type);
      add(table, wrap(to, truncate, from, fmt::format("cvt.rzi.{}.{} %0, %1;", ptx_type, name)));
      add(table, fmt::format("INLINE {0} {1}_to_{0}({2} a) {{ return a != a ? 0 : {3}(a); }}", to.type, name, from.type,
                             truncate));
    }
  }
}

void add_extremes(Table& table) {
  for (const std::string_view op : {"min", "max"}) {
    add(table, wrap(f32, fmt::format("{}_f32", op), f32, fmt::format("{}.NaN.f32 %0, %1, %2;", op)), 80);
  }
}

void add_logic(Table& table) {
  add(table, R"(INLINE u32 and_xor(u32 a, u32 b, u32 c) {
  asm("lop3.b32 %0, %0, %1, %2, 0x6a;" : "+r"(a) : "r"(b), "r"(c));
  return a;
})");
}

void add_half_conversions(Table& table) {
  add(table, wrap(f32, "f16_low", u32, "{ .reg .b16 l, h; mov.b32 {l, h}, %1; cvt.f32.f16 %0, l; }"));
  add(table, wrap(f32, "f16_high", u32, "{ .reg .b16 l, h; mov.b32 {l, h}, %1; cvt.f32.f16 %0, h; }"));

  // The conversion of a pair runs at full rate; that of one value takes the slow unit.
  add(table, wrap(u32, "to_bf16x2", f32, "cvt.rn.bf16x2.f32 %0, %2, %1;"), 80);
  add(table, wrap(u32, "to_f16x2", f32, "cvt.rn.f16x2.f32 %0, %2, %1;"), 80);
  add(table, wrap(u32, "to_f16x2", f32,
                  "{ .reg .b16 l, h; cvt.rn.f16.f32 l, %1; cvt.rn.f16.f32 h, %2; mov.b32 %0, {l, h}; }"));
}

// F16 holds both types exactly. cvt always saturates, and what overflows belongs one code further on.
void add_fp8_conversions(Table& table) {
  for (const auto& [type, overflows] : {std::pair{"e4m3", "> 464.0f"}, {"e5m2", ">= 61440.0f"}}) {
    const std::string widen = fmt::format(
        "{{ .reg .b16 l, h; .reg .b32 p; mov.b32 {{l, h}}, %1; cvt.rn.f16x2.{}x2 p, l; mov.b32 {{l, h}}, p; "
        "cvt.f32.f16 %0, l; }}",
        type);
    const std::string narrow =
        fmt::format("{{ .reg .b16 p; cvt.rn.satfinite.{}x2.f32 p, %1, %1; cvt.u32.u16 %0, p; }}", type);
    add(table, wrap(f32, fmt::format("from_f8{}", type), u32, widen));
    add(table, wrap(u32, fmt::format("saturated_{}", type), f32, narrow));
    add(table,
        fmt::format("INLINE u8 to_f8{0}(float a) {{ return saturated_{0}(a) + (fabsf(a) {1}); }}", type, overflows));
  }
}

// Without `.rn`, ptxas would contract a product and a sum.
void add_half_arithmetic(Table& table) {
  struct Packed {
    const char *name, *modifier;
    int f16_since, bf16_since;
  };
  constexpr std::array operations{
      Packed{"add", "rn", 53, 90},  Packed{"sub", "rn", 53, 90},  Packed{"mul", "rn", 53, 90},
      Packed{"min", "NaN", 80, 80}, Packed{"max", "NaN", 80, 80},
  };
  for (const Packed& op : operations) {
    for (const auto& [type, since] : {std::pair{"f16", op.f16_since}, {"bf16", op.bf16_since}}) {
      const std::string name = fmt::format("{}_{}x2", op.name, type);
      add(table, wrap(u32, name, u32, fmt::format("{}.{}.{}x2 %0, %1, %2;", op.name, op.modifier, type)), since);
    }
  }
}

// The special function unit is good to about 2^-22. Its `.ftz` forms are one instruction but take subnormal operands
// and results for zero; the others add a predicated scaling.
void add_approximations(Table& table) {
  add(table, wrap(f32, "ex2", f32, "ex2.approx.ftz.f32 %0, %1;"));
  add(table, wrap(f32, "lg2", f32, "lg2.approx.f32 %0, %1;"));
  add(table, wrap(f32, "rcp", f32, "rcp.approx.ftz.f32 %0, %1;"));
  add(table, wrap(f32, "fast_sqrt", f32, "sqrt.approx.f32 %0, %1;"));
  add(table, wrap(f32, "fast_rsqrt", f32, "rsqrt.approx.f32 %0, %1;"));
  add(table, wrap(f32, "half_tanh", f32, "tanh.approx.f32 %0, %1;"));  // good to 2^-11 only
}

struct Space {
  std::string_view name, ptx;
  Register address;
};

/// `load_global_f32x4`, `store_shared_u8` and the like. A masked access is predicated, not branched around, so that
/// nothing waits for one load before the next is issued.
void add_access(Table& table, const Space& space, std::string_view element, Register word, std::string_view vector_type,
                int count) {
  const std::string name = fmt::format("{}_{}{}", space.name, element, count == 1 ? "" : fmt::format("x{}", count));
  const std::string type = count == 1 ? std::string(word.type) : fmt::format("{}{}", vector_type, count);
  const std::string form = fmt::format("{}{}.{}", space.ptx, count == 1 ? "" : fmt::format(".v{}", count), element);
  std::string registers, outputs, inputs, parameters;
  for (int i = 0; i < count; ++i) {
    const char field = "xyzw"[i];
    const char* comma = i == 0 ? "" : ", ";
    registers += fmt::format("{}%{}", comma, i);
    outputs += fmt::format(R"({}"+{}"(r{}))", comma, word.constraint, count == 1 ? "" : fmt::format(".{}", field));
    inputs += fmt::format(R"("{}"({}), )", word.constraint, field);
    parameters += fmt::format("{} {}, ", word.type, field);
  }
  if (count > 1) registers = "{" + registers + "}";
  const std::string guard = fmt::format(".reg .pred p; setp.ne.u32 p, %{}, 0; @p", count + 1);
  const std::string tail = fmt::format(R"("{}"(at), "r"(u32(on)) : "memory")", space.address.constraint);
  add(table, fmt::format(R"(INLINE {0} load_{1}({2} at, bool on = true) {{
  {0} r = {{}};
  asm volatile("{{ {3} ld.{4} {5}, [%{6}]; }}" : {7} : {8});
  return r;
}})",
                         type, name, space.address.type, guard, form, registers, count, outputs, tail));
  add(table, fmt::format(R"(INLINE void store_{0}({1} at, {2}bool on = true) {{
  asm volatile("{{ {3} st.{4} [%{5}], {6}; }}" : : {7}{8});
}})",
                         name, space.address.type, parameters, guard, form, count, registers, inputs, tail));
}

void add_memory(Table& table) {
  for (const Space& space : {Space{"global", "global", {"const void*", 'l'}}, Space{"shared", "shared", u32},
                             Space{"cluster", "shared::cluster", u32}}) {
    for (const char* element : {"u8", "u16"}) add_access(table, space, element, u32, "", 1);
    for (const int count : {1, 2, 4}) {
      add_access(table, space, "u32", u32, "uint", count);
      add_access(table, space, "f32", f32, "float", count);
    }
    for (const int count : {1, 2}) {
      add_access(table, space, "u64", u64, "ulonglong", count);
      add_access(table, space, "f64", f64, "double", count);
    }
  }
  add(table, R"(INLINE void prefetch(const void* at) { asm volatile("prefetch.global.L2 [%0];" : : "l"(at)); })");
  add(table, "INLINE u32 shared_address(void* array) { return u32(__cvta_generic_to_shared(array)); }");
  add(table, wrap(u32, "in_member", u32, "mapa.shared::cluster.u32 %0, %1, %2;"));
}

void add_atomics(Table& table) {
  const auto add_scalar = [&](const Space& space, std::string_view element, Register word) {
    add(table,
        fmt::format(R"(INLINE void add_{0}_{1}({2} at, {4} x, bool on = true) {{
  if (on) asm volatile("red.{0}.add.{1} [%0], %1;" : : "{3}"(at), "{5}"(x) : "memory");
}})",
                    space.name, element, space.address.type, space.address.constraint, word.type, word.constraint));
  };
  add_scalar({"shared", "shared", u32}, "u32", u32);
  for (const auto& [element, word] : {std::pair{"u32", u32}, {"u64", u64}, {"f32", f32}, {"f64", f64}}) {
    add_scalar({"global", "global", {"const void*", 'l'}}, element, word);
  }
  add(table, R"(INLINE void add_global_f32x4(float* at, float x, float y, float z, float w, bool on = true) {
  if (on) asm volatile("red.global.add.v4.f32 [%0], {%1, %2, %3, %4};"
                       : : "l"(at), "f"(x), "f"(y), "f"(z), "f"(w) : "memory");
})",
      90);
}

// Only a copy of 16 bytes may pass the first cache by. One that reads no bytes writes zeros, whatever its address.
void add_async_copies(Table& table) {
  for (const int bytes : {4, 8, 16}) {
    add(table, fmt::format(R"(INLINE void copy_async_{0}(u32 to, const void* from, bool on = true) {{
  asm volatile("cp.async.{1}.shared.global [%0], [%1], {0}, %2;" : : "r"(to), "l"(from), "r"(on ? {0} : 0) : "memory");
}})",
                           bytes, bytes == 16 ? "cg" : "ca"));
  }
  add(table, R"(INLINE void copy_commit() { asm volatile("cp.async.commit_group;" : : : "memory"); })");
  add(table, R"(template <int pending> INLINE void copy_wait(Constant<pending>) {
  asm volatile("cp.async.wait_group %0;" : : "n"(pending) : "memory");
})");
}

void add_synchronization(Table& table) {
  add(table,
      "template <class T> INLINE T shuffle_xor(T a, int distance) { return __shfl_xor_sync(~0u, a, distance); }");
  add(table, R"(INLINE void wait_for_predecessor() { asm volatile("griddepcontrol.wait;" : : : "memory"); })");
  add(table, R"(INLINE void admit_successor() { asm volatile("griddepcontrol.launch_dependents;" : : : "memory"); })");
  // The numbers are those of Turn. The fence drops what this processor has cached of buffers that were written since.
  add(table, R"(INLINE void take_turn(u32 turn) {
  if (turn != 1) admit_successor();
  if (turn != 2) wait_for_predecessor();
  if (turn == 2) asm volatile("fence.acq_rel.gpu;" : : : "memory");
  if (turn == 1) admit_successor();
})");
  add(table, "INLINE bool is_early(u32 turn) { return turn == 3; }");
  // Kernels end in order, so that waiting for one is waiting for all before it.
  add(table, R"(INLINE void end_turn(u32 turn) {
  if (turn == 2 && blockIdx.x == 0 && threadIdx.x == 0) wait_for_predecessor();
})");
  // A plain arrival also orders global memory, with a fence across the GPU. Here the first fence waits for this
  // thread's cluster loads, and the second, within the processor, for its stores to workgroup memory.
  add(table, R"(INLINE void cluster_arrive() {
#if __CUDACC_VER_MAJOR__ >= 13
  asm volatile("fence.acquire.sync_restrict::shared::cluster.cluster;" : : : "memory");
  asm volatile("fence.release.sync_restrict::shared::cta.cluster; barrier.cluster.arrive.relaxed;" : : : "memory");
#else
  asm volatile("barrier.cluster.arrive;" : : : "memory");
#endif
})");
  add(table, R"(INLINE void cluster_wait() { asm volatile("barrier.cluster.wait;" : : : "memory"); })");
}

const Table& helpers() {
  static const Table& all = *[] {
    auto* table = new Table;  // never destroyed: another thread may be compiling at exit
    for (const auto group : {add_saturation, add_extremes, add_logic, add_half_conversions, add_fp8_conversions,
                             add_half_arithmetic, add_approximations, add_memory, add_atomics, add_async_copies,
                             add_cuda_fragments, add_synchronization, add_warpgroup_helpers, add_portable_helpers}) {
      group(*table);
    }
    return table;
  }();
  return all;
}

int capability(const ir::Target& target) { return std::stoi(target.architecture.substr(std::size("sm_") - 1)); }

}  // namespace

Dialect cuda_dialect(const kir::Kernel& kernel, const ir::Target& target) {
  return {helpers(), capability(target), kernel.resident_workgroups};
}

bool waits_for_predecessor(const ir::Target& target) { return !is_amd(target) && capability(target) >= 90; }

}  // namespace ingot::codegen::cxx
