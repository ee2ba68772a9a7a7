// The helpers that CUDA and HIP share.
#include <fmt/core.h>

#include "codegen/approximations.hpp"
#include "codegen/cxx/dialect.hpp"
#include "codegen/cxx/scalar.hpp"

namespace ingot::codegen::cxx {
namespace {

void add_integers(Table& table) {
  // With no branch around it, divisions by one value share the work of inverting it.
  add(table, "template <class T> INLINE T divide(T a, T b) { return (b == 0 ? 0 : a) / (b == 0 ? 1 : b); }");
  add(table, "template <class T> INLINE T modulo(T a, T b) { return a % (b == 0 ? 1 : b); }");
  add(table, R"(template <class T> INLINE T floor_divide(T a, T b) {
  if (b == 0 || b == -1) return T(u64(a) * u64(b));
  return a / b - (a % b != 0 && (a ^ b) < 0);
})");
  add(table, R"(template <class T> INLINE T floor_modulo(T a, T b) {
  if (b == 0 || b == -1) return 0;
  T r = a % b;
  return r != 0 && (r ^ b) < 0 ? r + b : r;
})");
}

void add_extremes(Table& table) {
  for (const char* op : {"min", "max"}) {
    for (const auto& [type, name] : {std::pair{"float", "f32"}, {"double", "f64"}}) {
      add(table, fmt::format("INLINE {0} {1}_{2}({0} a, {0} b) {{ return a != a || b != b ? a + b : f{1}(a, b); }}",
                             type, op, name));
    }
  }
}

void add_half_conversions(Table& table) {
  add(table, "INLINE u32 and_xor(u32 a, u32 b, u32 c) { return (a & b) ^ c; }");
  add(table, "INLINE u32 pair(u32 low, u32 high) { return __byte_perm(low, high, 0x5410); }");
  add(table, "INLINE float bf16_low(u32 a) { return __uint_as_float(a << 16); }");
  add(table, "INLINE float bf16_high(u32 a) { return __uint_as_float(a & 0xffff0000); }");
  add(table, R"(INLINE u32 to_bf16(float a) {
  u32 bits = __float_as_uint(a);
  return a != a ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
})");
  add(table, "INLINE u32 to_bf16x2(float a, float b) { return pair(to_bf16(a), to_bf16(b)); }");
}

// F32 has at least 2p + 2 bits for a half type's p, so rounding by way of it gives the same bits as rounding once.
void add_half_arithmetic(Table& table) {
  for (const auto& [op, in_f32] : {std::pair{"add", "__fadd_rn"},
                                   {"sub", "__fsub_rn"},
                                   {"mul", "__fmul_rn"},
                                   {"min", "min_f32"},
                                   {"max", "max_f32"}}) {
    for (const char* type : {"f16", "bf16"}) {
      add(table, fmt::format(R"(INLINE u32 {0}_{1}x2(u32 a, u32 b) {{
  return to_{1}x2({2}({1}_low(a), {1}_low(b)), {2}({1}_high(a), {1}_high(b)));
}})",
                             op, type, in_f32));
    }
  }
}

// From the dialect's `ex2`, `lg2` and `rcp`.
void add_approximations(Table& table) {
  // Squaring reaches the subnormal results, which BF16 can hold, in one instruction where the scaling takes three.
  add(table, "INLINE float fast_exp(float x) { float root = ex2(x * 0.721347511f); return root * root; }");

  add(table, fmt::format(R"(INLINE float fast_expm1(float x) {{
  float series = x * fmaf(x, 0.5f, 1.0f), direct = fast_exp(x) - 1.0f;
  return fabsf(x) < {}f ? series : direct;
}})",
                         series_end));
  add(table, fmt::format(R"(INLINE float log_of(float x, float x_minus_1) {{
  float series = x_minus_1 * fmaf(x_minus_1, -0.5f, 1.0f), direct = lg2(x) * 0.693147182f;
  return fabsf(x_minus_1) < {}f ? series : direct;
}})",
                         series_end));
  add(table, "INLINE float fast_log(float x) { return log_of(x, x - 1.0f); }");
  add(table, "INLINE float fast_log1p(float x) { return log_of(x + 1.0f, x); }");
  add(table, fmt::format(R"(INLINE float fast_tanh(float x) {{
  float series = x * fmaf(x * x, -0.333333343f, 1.0f), direct = fmaf(rcp(ex2(x * 2.88539004f) + 1.0f), -2.0f, 1.0f);
  return fabsf(x) < {}f ? series : direct;
}})",
                         tanh_series_end));

  std::string polynomial = fmt::format("{}f", log2_erfc.back());
  for (auto term = log2_erfc.rbegin() + 1; term != log2_erfc.rend(); ++term)
    polynomial = fmt::format("fmaf({}, a, {}f)", polynomial, *term);
  add(table, fmt::format(R"(INLINE float fast_erfc(float x) {{
  float a = fabsf(x), tail = ex2({} * a);
  return x < 0.0f ? 2.0f - tail : tail;
}})",
                         polynomial));
}

// The library's long functions are called. Inlined in each lane, they would take seconds to compile.
void add_long_functions(Table& table) {
  for (const char* name : {"sin", "cos"}) {
    add(table, fmt::format("OUTLINE float far_{0}(float x) {{ return {0}f(x); }}", name));
  }
  for (std::size_t number = 0; const ir::OpInfo& info : ir::op_table) {
    const auto op = static_cast<ir::Op>(number++);
    if (is_long_function(op, false))
      add(table, fmt::format("OUTLINE float {0}_f32(float x, float y) {{ return {0}f(x, y); }}", info.name));
    if (!is_long_function(op, true)) continue;
    add(table, info.arity == 1
                   ? fmt::format("OUTLINE double {0}_f64(double x) {{ return {0}(x); }}", info.name)
                   : fmt::format("OUTLINE double {0}_f64(double x, double y) {{ return {0}(x, y); }}", info.name));
  }
}

// Below 10^5, pi in three parts reduces the argument closely enough, and a minimax polynomial serves up to pi / 2.
// Adding 1.5 * 2^23 rounds to an integer, whose parity is then the last bit and gives the sign.
void add_sine_and_cosine(Table& table) {
  add(table, R"(INLINE float reduced_sin(float x, float half_turns, u32 parity) {
  float r = fmaf(half_turns, -1.07806059e-14f, fmaf(half_turns, -1.50995788e-07f, fmaf(half_turns, -3.1415925f, x)));
  float s = r * r, p = fmaf(fmaf(fmaf(2.6030666e-06f, s, -0.000198084323f), s, 0.00833305158f), s, -0.166666597f);
  return copysignf(__saturatef(fabsf(r) * fmaf(p, s, 1.0f)), __uint_as_float(__float_as_uint(r) ^ parity << 31));
})");
  add(table, R"(INLINE float sin_f32(float x) {
  float k = fmaf(x, 0.318309873f, 12582912.0f), y = reduced_sin(x, k - 12582912.0f, __float_as_uint(k));
  return fabsf(x) < 1e5f ? y : far_sin(x);
})");
  add(table, R"(INLINE float cos_f32(float x) {
  float k = fmaf(x, 0.318309873f, 0.5f) + 12582912.0f, y = reduced_sin(x, k - 12582912.0f - 0.5f, __float_as_uint(k));
  return fabsf(x) < 1e5f ? y : far_cos(x);
})");
}

void add_wide_atomics(Table& table) {
  add(table, R"(INLINE void add_global_f32x2(float* at, float x, float y, bool on = true) {
  add_global_f32(at, x, on), add_global_f32(at + 1, y, on);
})");
  add(table, R"(INLINE void add_global_f32x4(float* at, float x, float y, float z, float w, bool on = true) {
  add_global_f32x2(at, x, y, on), add_global_f32x2(at + 2, z, w, on);
})");
}

}  // namespace

void add_portable_helpers(Table& table) {
  for (const auto group : {add_integers, add_extremes, add_half_conversions, add_half_arithmetic, add_approximations,
                           add_long_functions, add_sine_and_cosine, add_wide_atomics}) {
    group(table);
  }
}

}  // namespace ingot::codegen::cxx
