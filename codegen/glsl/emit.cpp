#include "codegen/glsl/emit.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "codegen/glsl/arguments.hpp"
#include "codegen/glsl/matrices.hpp"
#include "codegen/shader/dialect.hpp"
#include "codegen/shader/lower.hpp"
#include "ir/types.hpp"

namespace ingot::codegen::glsl {
namespace {

using ir::Op;
using shader::ArgumentLayout;
using shader::Place;
using shader::Texts;
using Space = kir::Memory::Space;

constexpr int vector_bytes = 16;

constexpr std::string_view header = R"(#version 460
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_KHR_shader_subgroup_shuffle : require
)";

std::string memory_type(int bytes) {
  if (bytes < 4) return fmt::format("uint{}_t", 8 * bytes);
  return bytes == 4 ? "uint" : fmt::format("uvec{}", bytes / 4);
}

std::string_view function_name(Op op) {
  switch (op) {
    case Op::Neg: return "-";
    case Op::Round: return "roundEven";
    case Op::Rsqrt: return "inversesqrt";
    default: return ir::info(op).name;
  }
}

/// The bytes in an element of each workgroup array, as it is declared.
std::vector<int> granules_of(const kir::Kernel& kernel) {
  std::vector<int> granules(kernel.workgroup_arrays.size());
  for (int i = 0; i < std::ssize(kernel.workgroup_arrays); ++i) {
    granules[i] = shader::narrowest_access(kernel, {Space::Workgroup, i});
  }
  return granules;
}

class Glsl final : public shader::Dialect {
 public:
  Glsl(const kir::Kernel& kernel, const ir::Target& target, const shader::Features& features)
      : kernel_(kernel),
        arguments_(kernel, features.max_inline_argument_bytes),
        f32_atomics_(features.f32_atomics),
        granules_(granules_of(kernel)),
        matrices_(kernel, target.matrix, granules_) {}

  std::string source(const ir::Target& target) const {
    Text main;
    main.block("void main()", [&] {
      print_entry(main, target);
      shader::print_body(main, kernel_, *this);
    });
    return fmt::format("{}{}\n// {}\n{}", header, declarations(main.str()), kernel_.name, main.str());
  }

  std::string type(DType dtype) const override {
    switch (dtype) {
      case DType::Bool: return "bool";
      case DType::I32: return "int";
      case DType::U32: return "uint";
      case DType::I64: return "int64_t";
      case DType::U64: return "uint64_t";
      case DType::F32: return "float";
      default: return "double";
    }
  }

  std::string words_type(int count) const override { return memory_type(4 * count); }

  std::string literal(DType dtype, ir::Bits bits) const override {
    const bool is_wide = ir::size_of(dtype) == 8;
    if (dtype == DType::Bool) return bits != 0 ? "true" : "false";
    if (!ir::is_float(dtype)) return fmt::format("{}{}", bits, is_wide ? "ul" : "u");
    const std::optional<std::string> digits = shader::decimal(dtype, bits);
    if (!digits) return bitcast(fmt::format("{:#x}{}", bits, is_wide ? "ul" : "u"), dtype);
    const std::string text = *digits + (is_wide ? "lf" : "");
    return text.front() == '-' ? "(" + text + ")" : text;
  }

  // `precise` keeps an operation from being contracted or reassociated with its neighbours.
  std::string define(const std::string& type, const std::string& name, const std::string& value, bool) const override {
    return fmt::format("{}{} {} = {}", type == "float" || type == "double" ? "precise " : "", type, name, value);
  }

  std::string select(const std::string& condition, const std::string& a, const std::string& b) const override {
    return fmt::format("mix({}, {}, {})", b, a, condition);
  }

  std::string bitcast(const std::string& x, DType to) const override {
    switch (to) {
      case DType::F32: return fmt::format("uintBitsToFloat({})", x);
      case DType::F64: return fmt::format("uint64BitsToDouble({})", x);
      case DType::U32: return fmt::format("floatBitsToUint({})", x);
      default: return fmt::format("doubleBitsToUint64({})", x);
    }
  }

  std::string float_operation(Op op, DType, const Texts& operands) const override {
    if (op == Op::Pow) return fmt::format("exp2({})", operands[1]);  // lowering leaves no other base
    if (const char* infix = symbol(op)) return fmt::format("{} {} {}", operands[0], infix, operands[1]);
    return fmt::format("{}({})", function_name(op), join(operands, ", "));
  }

  // Compilers drop a rounding that is widened again, `precise` or not, unless they cannot see through its bits.
  std::string narrow(const std::string& low, const std::string& high) const override {
    return fmt::format("packFloat2x16(f16vec2(vec2({}, {}))) ^ {}", low, high, hidden_zero());
  }

  std::string hidden_zero() const override { return fmt::format("pushed.words[{}]", ArgumentLayout::zero_word); }

  std::string widen_f16(const std::string& word, int field) const override {
    return fmt::format("float(unpackFloat2x16({}).{})", word, field == 0 ? 'x' : 'y');
  }

  std::string f16_operation(Op op, const std::string& a, const std::string& b) const override {
    return fmt::format("packFloat2x16(unpackFloat2x16({}) {} unpackFloat2x16({})) ^ {}", a, symbol(op), b,
                       hidden_zero());
  }

  std::string argument(int parameter, int word) const override { return arguments_.word(parameter, word); }

  std::string shuffle_xor(const std::string& word, int distance) const override {
    return fmt::format("subgroupShuffleXor({}, {}u)", word, distance);
  }

  std::string barrier() const override { return "barrier();"; }

  int widest_access(kir::Memory memory) const override {
    return memory.space == Space::Global ? vector_bytes : granules_[memory.index];
  }

  std::string load(const Place& place) const override {
    return place.bytes < 4 ? fmt::format("uint({})", element(place)) : element(place);
  }

  std::string store(const Place& place, const std::string& words) const override {
    if (place.bytes < 4) return fmt::format("{} = {}({})", element(place), memory_type(place.bytes), words);
    return fmt::format("{} = {}", element(place), words);
  }

  std::string fetch_add(const Place& place, int word, const std::string& addend) const override {
    return fmt::format("atomicAdd({}{}, {})", element(place), place.bytes == 4 ? "" : word == 0 ? ".x" : ".y", addend);
  }

  void add_float(Text& out, const Place& place, const std::string& addend) const override {
    const bool is_wide = place.bytes == 8;
    if (!is_wide && f32_atomics_)
      return out.line(fmt::format("atomicAdd(AtomicF32({}).at, {});", address(place), addend));
    const DType bits = is_wide ? DType::U64 : DType::U32;
    const std::string cell = is_wide ? fmt::format("AtomicU64({}).at", address(place)) : element(place);
    const std::string sum = bitcast(bitcast("expected", is_wide ? DType::F64 : DType::F32) + " + " + addend, bits);
    out.line(fmt::format("{} expected, found = {};", type(bits), cell));
    out.line(fmt::format(
        "do {{ expected = found; found = atomicCompSwap({}, expected, {}); }} while (found != expected);", cell, sum));
  }

  const shader::Fragments* fragments() const override { return &matrices_; }

 private:
  // The index of a run may be negative, where its first lanes are masked.
  std::string address(const Place& place) const {
    const int size = ir::size_of(kernel_.dtype(place.memory));
    return fmt::format("{} + uint64_t({}) * {}ul + {}ul", name_of(place.memory), convert(place.index, place.index_type),
                       size, place.offset * size);
  }

  std::string element(const Place& place) const {
    if (place.memory.space == Space::Global) return fmt::format("Bytes{}({}).at", place.bytes, address(place));
    return fmt::format("{}[(uint({}) + {}u) / {}u]", name_of(place.memory), place.index, place.offset,
                       place.bytes / ir::size_of(kernel_.dtype(place.memory)));
  }

  void print_entry(Text& out, const ir::Target& target) const {
    out.line(needs_full_subgroups(kernel_, target)
                 ? fmt::format("uint thread = gl_SubgroupID * {}u + gl_SubgroupInvocationID;", target.subgroup_size)
                 : "uint thread = gl_LocalInvocationID.x;");
    out.line(
        fmt::format("uint workgroup = gl_WorkGroupID.x + pushed.words[{}];", ArgumentLayout::first_workgroup_word));
    for (int i = 0; i < std::ssize(kernel_.parameters); ++i) {
      if (!kernel_.parameters[i].is_buffer) continue;
      out.line(fmt::format("uint64_t p{} = packUint2x32(uvec2({}, {}));", i, argument(i, 0), argument(i, 1)));
    }
  }

  /// What `main` uses.
  std::string declarations(const std::string& main) const {
    const auto uses = [&](const std::string& name) { return main.find(name) != std::string::npos; };
    Text out;
    if (uses("AtomicF32")) out.line("#extension GL_EXT_shader_atomic_float : require");
    if (uses("AtomicU64")) out.line("#extension GL_EXT_shader_atomic_int64 : require");
    matrices_.require_extensions(out);
    out.line(fmt::format("layout(local_size_x = {}) in;", kernel_.workgroup_size));
    const auto declare_pointer = [&](const std::string& name, int alignment, const std::string& member) {
      out.line(fmt::format("layout(buffer_reference, std430, buffer_reference_align = {}) buffer {} {{ {}; }};",
                           alignment, name, member));
    };
    for (int bytes = 1; bytes <= vector_bytes; bytes *= 2) {
      const std::string name = fmt::format("Bytes{}", bytes);
      if (uses(name + "(")) declare_pointer(name, bytes, memory_type(bytes) + " at");
    }
    if (uses("AtomicF32")) declare_pointer("AtomicF32", 4, "float at");
    if (uses("AtomicU64")) declare_pointer("AtomicU64", 8, "uint64_t at");
    out.line(arguments_.declaration());
    for (std::size_t i = 0; const auto [dtype, size, holds_tiles] : kernel_.workgroup_arrays) {
      out.line(fmt::format("shared {} w{}[{}];", memory_type(granules_[i]), i,
                           ir::ceil_div(size * ir::size_of(dtype), granules_[i])));
      ++i;
    }
    return out.str();
  }

  const kir::Kernel& kernel_;
  Arguments arguments_;
  bool f32_atomics_;
  std::vector<int> granules_;
  CooperativeMatrices matrices_;
};

}  // namespace

std::string emit(const kir::Kernel& kernel, const ir::Target& target, const shader::Features& features) {
  const kir::Kernel lowered = shader::lower(kernel, target, features);
  return Glsl(lowered, target, features).source(target);
}

bool needs_full_subgroups(const kir::Kernel& kernel, const ir::Target& target) {
  const auto shuffles = [](const kir::Instruction& instruction) { return instruction.code == kir::Code::ShuffleXor; };
  return kernel.workgroup_size % target.subgroup_size == 0 &&
         (has_fragments(kernel) || shader::contains(kernel.body, shuffles));
}

}  // namespace ingot::codegen::glsl
