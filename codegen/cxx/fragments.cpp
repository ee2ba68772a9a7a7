// The helpers for fragments. Each vendor's are 16 by 16, and each has the types `Factor` and `Sum`. Those of F64
// are called wide. Addresses and pitches are in bytes.
#include <fmt/core.h>

#include <array>

#include "codegen/cxx/dialect.hpp"

namespace ingot::codegen::cxx {
namespace {

/// One of the four ways in which a factor is loaded.
struct Form {
  std::string_view name;
  bool is_left, is_transposed;

  bool runs_along_depth() const { return is_left != is_transposed; }
};
constexpr std::array forms{Form{"left", true, false}, Form{"transposed_left", true, true}, Form{"right", false, false},
                           Form{"transposed_right", false, true}};

/// A type comes into the prelude wherever `Name()` stands.
void add_type(Table& table, const std::string& name, const std::string& definition, int min_capability = 0) {
  table.emplace(name, Helper{definition, min_capability});
}

// A factor is four blocks, of 8 lines by 16 bytes, and each thread names one line to ldmatrix. A left one's blocks
// go down its rows first, and a right one's down its depth.
std::string cuda_block_load(const Form& form, std::string_view element) {
  return fmt::format(R"(INLINE auto load_{}_{}(u32 at, u32 pitch) {{
  const u32 lane = threadIdx.x % 32;
  Factor r = Factor();
  asm volatile("ldmatrix.sync.aligned.m8n8.x4{}.shared.b16 {{%0, %1, %2, %3}}, [%4];"
               : "=r"(r.x), "=r"(r.y), "=r"(r.z), "=r"(r.w) : "r"(at + {}) : "memory");
  return r;
}})",
                     form.name, element, form.runs_along_depth() ? "" : ".trans",
                     form.is_transposed ? "(lane / 16 * 8 + lane % 8) * pitch + lane / 8 % 2 * 16"
                                        : "lane % 16 * pitch + lane / 16 * 16");
}

// ldmatrix can turn only 16-bit elements.
std::string cuda_word_load(const Form& form) {
  const char *along_outer = "32", *along_depth = "4 * pitch";
  return fmt::format(R"(INLINE auto load_{0}_b32(u32 at, u32 pitch) {{
  at += threadIdx.x % 4 * pitch + threadIdx.x % 32 / 4 * 4;
  Factor r = Factor();
  r.x = load_shared_u32(at), r.y = load_shared_u32(at + {1});
  r.z = load_shared_u32(at + {2}), r.w = load_shared_u32(at + {1} + {2});
  return r;
}})",
                     form.name, form.is_left ? along_outer : along_depth, form.is_left ? along_depth : along_outer);
}

// The instruction takes eight columns.
std::string cuda_product(std::string_view dtype, std::string_view shape, std::string_view element) {
  return fmt::format(R"(INLINE void multiply_half_{0}(float4& s, Factor a, u32 b0, u32 b1) {{
  asm("mma.sync.aligned.{1}.row.col.f32.{2}.{2}.f32 {{%0, %1, %2, %3}}, {{%4, %5, %6, %7}}, {{%8, %9}}, {{%0, %1, %2, %3}};"
      : "+f"(s.x), "+f"(s.y), "+f"(s.z), "+f"(s.w) : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b0), "r"(b1));
}})",
                     dtype, shape, element);
}

// Integer sums lie in a Sum as their bits.
constexpr const char* cuda_integer_product = R"(INLINE void multiply_half_i8(float4& s, Factor a, u32 b0, u32 b1) {
  u32 x = __float_as_uint(s.x), y = __float_as_uint(s.y), z = __float_as_uint(s.z), w = __float_as_uint(s.w);
  asm("mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+r"(x), "+r"(y), "+r"(z), "+r"(w) : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b0), "r"(b1));
  s = {__uint_as_float(x), __uint_as_float(y), __uint_as_float(z), __uint_as_float(w)};
})";

// A thread holds two of a factor's rows or columns, eight apart, at one depth.
std::string cuda_wide_load(const Form& form, int bytes) {
  const std::string element = std::to_string(bytes);
  return fmt::format(R"(INLINE double2 load_wide_{0}_b{1}(u32 at, u32 pitch) {{
  at += threadIdx.x % 32 / 4 * {2} + threadIdx.x % 4 * {3};
  return {{load_shared_f{1}(at), load_shared_f{1}(at + 8 * {2})}};
}})",
                     form.name, 8 * bytes, form.runs_along_depth() ? "pitch" : element,
                     form.runs_along_depth() ? element : "pitch");
}

std::string cuda_wide_store(int bytes) {
  return fmt::format(R"(INLINE void store_wide_sum_f{0}(u32 at, u32 pitch, WideSum s) {{
  at += threadIdx.x % 32 / 4 * pitch + threadIdx.x % 4 * {1};
  store_shared_f{0}x2(at, s.low[0], s.low[1]), store_shared_f{0}x2(at + 8 * pitch, s.low[2], s.low[3]);
  at += {2};
  store_shared_f{0}x2(at, s.high[0], s.high[1]), store_shared_f{0}x2(at + 8 * pitch, s.high[2], s.high[3]);
}})",
                     8 * bytes, 2 * bytes, 8 * bytes);
}

void add_cuda_wide_fragments(Table& table) {
  add_type(table, "WideSum", "struct WideSum { double low[4], high[4]; };");
  for (const int bytes : {4, 8}) {
    for (const Form& form : forms) add(table, cuda_wide_load(form, bytes));
    add(table, cuda_wide_store(bytes));
  }
  // Volatile keeps these in order, which fragment_tiles.cpp relies on to avoid a fault of ptxas.
  add(table, R"(INLINE void multiply_half_f64(double* s, double2 a, double b) {
  asm volatile("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
      : "+d"(s[0]), "+d"(s[1]), "+d"(s[2]), "+d"(s[3]) : "d"(a.x), "d"(a.y), "d"(b));
})");
  add(table, R"(INLINE WideSum multiply_f64(double2 a, double2 b, WideSum s) {
  multiply_half_f64(s.low, a, b.x), multiply_half_f64(s.high, a, b.y);
  return s;
})");
}

/// A thread holds one row of a left factor, or one column of a right one, and one column of a sum.
struct AmdUnit {
  int generation;
  int factor_lanes, sum_lanes;
  std::string_view first_depth;  ///< of the thread's run, from its `group` of 16 lanes
  std::string_view sum_row;      ///< of element `i`
  std::string_view f16_product, bf16_product, modifiers;
};

// The layouts are those of AMD's matrix instruction calculator. RDNA 4 interleaves its depth, which a sum cannot tell
// as long as both factors do the same.
constexpr std::array amd_units{
    AmdUnit{12, 8, 8, "group * 8", "group * 8 + i", "wmma_f32_16x16x16_f16_w32_gfx12",
            "wmma_f32_16x16x16_bf16_w32_gfx12", ""},
    AmdUnit{11, 16, 8, "0", "i * 2 + group", "wmma_f32_16x16x16_f16_w32", "wmma_f32_16x16x16_bf16_w32", ""},
    AmdUnit{9, 4, 4, "group * 4", "group * 4 + i", "mfma_f32_16x16x16f16", "mfma_f32_16x16x16bf16_1k", ", 0, 0, 0"},
};

std::string amd_coordinates(const AmdUnit& unit) {
  return fmt::format("const u32 place = threadIdx.x % 16, group = threadIdx.x / 16 % {};", 16 / unit.sum_lanes);
}

std::string amd_load(const AmdUnit& unit, const Form& form) {
  const std::string load =
      form.runs_along_depth()
          ? fmt::format(R"(typedef Factor Run __attribute__((aligned({})));
  r = *(__attribute__((address_space(3))) Run*)u64(at + place * pitch + {} * 2);)",
                        std::min(16, 2 * unit.factor_lanes), unit.first_depth)
          : fmt::format("for (int i = 0; i < {}; ++i) r[i] = load_shared_u16(at + ({} + i) * pitch + place * 2);",
                        unit.factor_lanes, unit.first_depth);
  return fmt::format(
      "INLINE auto load_{}_b16(u32 at, u32 pitch) {{\n  {}\n  Factor r = Factor();\n  {}\n  return r;\n}}", form.name,
      amd_coordinates(unit), load);
}

std::string amd_product(const AmdUnit& unit, bool is_f16) {
  return fmt::format(R"(INLINE Sum multiply_{}(Factor a, Factor b, Sum s) {{
  typedef {} Operand __attribute__((ext_vector_type({})));
  return __builtin_amdgcn_{}(__builtin_bit_cast(Operand, a), __builtin_bit_cast(Operand, b), s{});
}})",
                     is_f16 ? "f16" : "bf16", is_f16 ? "_Float16" : "short", unit.factor_lanes,
                     is_f16 ? unit.f16_product : unit.bf16_product, unit.modifiers);
}

}  // namespace

void add_cuda_fragments(Table& table) {
  add_type(table, "Factor", "typedef uint4 Factor;");
  add_type(table, "Sum", "struct Sum { float4 low, high; };");
  for (const Form& form : forms) {
    add(table, cuda_block_load(form, "b16"));
    add(table, form.runs_along_depth() ? cuda_block_load(form, "b32") : cuda_word_load(form));
    if (form.runs_along_depth()) add(table, cuda_block_load(form, "b8"));
  }
  for (const auto& [dtype, shape, element] :
       {std::array{"f16", "m16n8k16", "f16"}, {"bf16", "m16n8k16", "bf16"}, {"f32", "m16n8k8", "tf32"}}) {
    add(table, cuda_product(dtype, shape, element));
  }
  add(table, cuda_integer_product);
  for (const char* dtype : {"f16", "bf16", "f32", "i8"}) {
    add(table, fmt::format(R"(INLINE Sum multiply_{0}(Factor a, Factor b, Sum s) {{
  multiply_half_{0}(s.low, a, b.x, b.y), multiply_half_{0}(s.high, a, b.z, b.w);
  return s;
}})",
                           dtype));
  }
  add(table, R"(INLINE void store_sum(u32 at, u32 pitch, Sum s) {
  at += threadIdx.x % 32 / 4 * pitch + threadIdx.x % 4 * 8;
  store_shared_f32x2(at, s.low.x, s.low.y), store_shared_f32x2(at + 8 * pitch, s.low.z, s.low.w);
  store_shared_f32x2(at + 32, s.high.x, s.high.y), store_shared_f32x2(at + 8 * pitch + 32, s.high.z, s.high.w);
})");
  add_cuda_wide_fragments(table);
}

// These have been compiled, and never run on an AMD GPU.
void add_hip_fragments(Table& table) {
  for (const AmdUnit& unit : amd_units) {
    const auto add_vector = [&](const std::string& name, const char* element, int lanes) {
      add_type(table, name, fmt::format("typedef {} {} __attribute__((ext_vector_type({})));", element, name, lanes),
               unit.generation);
    };
    add_vector("Factor", "u16", unit.factor_lanes);
    add_vector("Sum", "float", unit.sum_lanes);
    for (const Form& form : forms) add(table, amd_load(unit, form), unit.generation);
    for (const bool is_f16 : {true, false}) add(table, amd_product(unit, is_f16), unit.generation);
    add(table,
        fmt::format(R"(INLINE void store_sum(u32 at, u32 pitch, Sum s) {{
  {}
  for (int i = 0; i < {}; ++i) store_shared_f32(at + ({}) * pitch + place * 4, s[i]);
}})",
                    amd_coordinates(unit), unit.sum_lanes, unit.sum_row),
        unit.generation);
  }
}

}  // namespace ingot::codegen::cxx
