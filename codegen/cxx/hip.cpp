// HIP's helpers, for AMD's GPUs. They have been compiled, and never run on one.
#include <fmt/core.h>

#include <algorithm>

#include "codegen/cxx/dialect.hpp"
#include "ir/types.hpp"

namespace ingot::codegen::cxx {
namespace {

// A CDNA compute unit has four SIMDs, as has an RDNA workgroup processor. Each holds at least eight wavefronts.
constexpr int simds_per_processor = 4, max_wavefronts_per_simd = 8;

// C++ leaves a conversion out of range undefined.
void add_saturation(Table& table) {
  struct Range {
    const char *type, *low, *high, *largest;
  };
  for (const Range& to :
       {Range{"i32", "-0x1p31f", "0x1p31f", "~0u >> 1"}, Range{"u32", "0.0f", "0x1p32f", "~0u"},
        Range{"i64", "-0x1p63f", "0x1p63f", "~0ull >> 1"}, Range{"u64", "0.0f", "0x1p64f", "~0ull"}}) {
    for (const auto& [from, name] : {std::pair{"float", "f32"}, {"double", "f64"}}) {
      add(table, fmt::format(R"(INLINE {0} {1}_to_{0}({2} a) {{
  return a != a ? 0 : a >= {4} ? {0}({5}) : {0}(a < {3} ? {3} : a);
}})",
                             to.type, name, from, to.low, to.high, to.largest));
    }
  }
}

void add_f16(Table& table) {
  add(table, "INLINE float f16_low(u32 a) { return __builtin_bit_cast(_Float16, u16(a)); }");
  add(table, "INLINE float f16_high(u32 a) { return f16_low(a >> 16); }");
  // The empty statement hides where the value comes from. LLVM would otherwise narrow the operation that made it: to a
  // division that is not correctly rounded, or to a mixed multiply-add that loses a zero's sign.
  add(table, R"(INLINE u32 to_f16(float a) {
  asm("" : "+v"(a));
  return __builtin_bit_cast(u16, _Float16(a));
})");
  add(table, "INLINE u32 to_f16x2(float a, float b) { return pair(to_f16(a), to_f16(b)); }");
  for (const auto& [name, symbol] : {std::pair{"add", '+'}, {"sub", '-'}, {"mul", '*'}}) {
    add(table, fmt::format(R"(INLINE u32 {}_f16x2(u32 a, u32 b) {{
  typedef _Float16 Pair __attribute__((ext_vector_type(2)));
  return __builtin_bit_cast(u32, __builtin_bit_cast(Pair, a) {} __builtin_bit_cast(Pair, b));
}})",
                           name, symbol));
  }
}

// The bare instructions are good to 1 ULP, and take subnormal operands and results for zero. The library scales those.
void add_approximations(Table& table) {
  add(table, "INLINE float ex2(float a) { return __builtin_amdgcn_exp2f(a); }");
  add(table, "INLINE float lg2(float a) { return log2f(a); }");
  add(table, "INLINE float rcp(float a) { return __builtin_amdgcn_rcpf(a); }");
  add(table, "INLINE float fast_sqrt(float a) { return sqrtf(a); }");
  add(table, "INLINE float fast_rsqrt(float a) { return rsqrtf(a); }");
  add(table, "INLINE float half_tanh(float a) { return fast_tanh(a); }");
}

struct Space {
  std::string_view name, address, qualifier, scope;
};
constexpr Space global{"global", "const void*", "__attribute__((address_space(1))) ", "AGENT"};
constexpr Space shared{"shared", "u32", "__attribute__((address_space(3))) ", "WORKGROUP"};

/// `load_global_f32x4`, `store_shared_u8` and the like. Elements below 32 bits travel in a whole register.
void add_access(Table& table, const Space& space, std::string_view element, std::string_view type, int count) {
  const std::string name = fmt::format("{}_{}{}", space.name, element, count == 1 ? "" : fmt::format("x{}", count));
  const std::string data = fmt::format("typedef {} Data{};", type,
                                       count == 1 ? "" : fmt::format(" __attribute__((ext_vector_type({})))", count));
  const std::string_view word = type == "u8" || type == "u16" ? "u32" : type;
  std::string parameters, fields;
  for (int i = 0; i < count; ++i) {
    parameters += fmt::format("{} {}, ", word, "xyzw"[i]);
    fields += fmt::format("{}{}({})", i == 0 ? "" : ", ", type, "xyzw"[i]);
  }
  add(table, fmt::format(R"(INLINE {0} load_{1}({2} at, bool on = true) {{
  {3}
  return on ? *({4}Data*)u64(at) : Data{{}};
}})",
                         count == 1 ? word : "auto", name, space.address, data, space.qualifier));
  add(table, fmt::format(R"(INLINE void store_{0}({1} at, {2}bool on = true) {{
  {3}
  if (on) *({4}Data*)u64(at) = Data{{{5}}};
}})",
                         name, space.address, parameters, data, space.qualifier, fields));
}

void add_memory(Table& table) {
  for (const Space& space : {global, shared}) {
    for (const char* element : {"u8", "u16"}) add_access(table, space, element, element, 1);
    for (const int count : {1, 2, 4}) {
      add_access(table, space, "u32", "u32", count);
      add_access(table, space, "f32", "float", count);
    }
    for (const int count : {1, 2}) {
      add_access(table, space, "u64", "u64", count);
      add_access(table, space, "f64", "double", count);
    }
  }
  add(table, "INLINE u32 shared_address(void* array) { return u64((__attribute__((address_space(3))) void*)array); }");
  add(table, "template <class T> INLINE T shuffle_xor(T a, int distance) { return __shfl_xor(a, distance); }");
}

void add_atomics(Table& table) {
  const auto add_scalar = [&](const Space& space, std::string_view element, std::string_view type) {
    add(table, fmt::format(R"(INLINE void add_{0}_{1}({2} at, {3} x, bool on = true) {{
  if (on) __hip_atomic_fetch_add(({3}*)({4}{3}*)u64(at), x, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_{5});
}})",
                           space.name, element, space.address, type, space.qualifier, space.scope));
  };
  add_scalar(shared, "u32", "u32");
  for (const auto& [element, type] : {std::pair{"u32", "u32"}, {"u64", "u64"}, {"f32", "float"}, {"f64", "double"}}) {
    add_scalar(global, element, type);
  }
}

const Table& helpers() {
  static const Table& all = *[] {
    auto* table = new Table;  // never destroyed: another thread may be compiling at exit
    for (const auto group : {add_saturation, add_f16, add_approximations, add_memory, add_atomics, add_hip_fragments,
                             add_portable_helpers}) {
      group(*table);
    }
    return table;
  }();
  return all;
}

int generation(std::string_view architecture) {
  return architecture.starts_with("gfx12") ? 12 : architecture.starts_with("gfx11") ? 11 : 9;
}

}  // namespace

// Where CUDA counts a processor's workgroups, HIP counts each SIMD's wavefronts.
Dialect hip_dialect(const kir::Kernel& kernel, const ir::Target& target) {
  const std::int64_t wavefronts =
      kernel.resident_workgroups * ir::ceil_div(kernel.workgroup_size, target.subgroup_size);
  const auto per_simd = static_cast<int>(ir::ceil_div(wavefronts, simds_per_processor));
  return {.helpers = helpers(),
          .capability = generation(target.architecture),
          .occupancy = std::min(per_simd, max_wavefronts_per_simd)};
}

}  // namespace ingot::codegen::cxx
