// WGSL lets a compiler simplify floats as if they were real numbers. So every float that is computed or written down is
// pinned, by XOR with a zero that only the launch knows, and NaNs are found by their bits.
#include "codegen/wgsl/emit.hpp"

#include <cmath>
#include <map>

#include "codegen/shader/arguments.hpp"
#include "codegen/shader/lower.hpp"
#include "codegen/wgsl/array.hpp"
#include "ir/fail.hpp"
#include "ir/types.hpp"

namespace ingot::codegen::wgsl {
namespace {

using ir::Op;
using shader::ArgumentLayout;
using shader::Place;
using shader::Texts;
using Space = kir::Memory::Space;

DType bits_type(DType dtype) { return ir::size_of(dtype) == 8 ? DType::U64 : DType::U32; }
std::string argument_word(int word) { return fmt::format("arguments[{}].{}", word / 4, "xyzw"[word % 4]); }

class Wgsl final : public shader::Dialect {
 public:
  explicit Wgsl(const kir::Kernel& kernel) : kernel_(kernel), layout_(kernel, ArgumentLayout::Buffers::Bound) {
    for (int i = 0; const kir::Parameter& parameter : kernel.parameters) {
      const std::string base = parameter.is_flag ? argument_word(layout_.word_of(i)) : "";
      if (parameter.is_buffer) buffers_.try_emplace(i, kernel, kir::Memory{Space::Global, i}, base);
      ++i;
    }
    for (int i = 0; i < std::ssize(kernel.workgroup_arrays); ++i) {
      workgroup_arrays_.emplace_back(kernel, kir::Memory{Space::Workgroup, i});
    }
  }

  std::string source() const {
    Text body(1);
    shader::print_body(body, kernel_, *this);
    return fmt::format("{}\n// {}\n{}{}}}\n", declarations(), kernel_.name, entry(), body.str());
  }

  std::string type(DType dtype) const override { return std::string(ir::name(dtype)); }
  std::string words_type(int count) const override { return wgsl::words_type(count); }

  // Constants have names, because WGSL refuses a constant expression that overflows.
  std::string literal(DType dtype, ir::Bits bits) const override {
    if (dtype == DType::Bool) return bits != 0 ? "true" : "false";
    const bool is_float = ir::is_float(dtype);
    const std::string digits = is_float ? fmt::format("{:#x}", bits) : std::to_string(bits);
    const std::string integer = digits + (ir::size_of(dtype) == 8 ? "lu" : "u");
    std::string name = fmt::format("{}_{}", ir::name(dtype), digits);
    constants_.try_emplace(name, is_float ? from_pinned_bits(integer, dtype, "zero") : integer);
    return name;
  }

  std::string define(const std::string&, const std::string& name, const std::string& value,
                     bool is_variable) const override {
    return fmt::format("{} {} = {}", is_variable ? "var" : "let", name, value);
  }

  std::string select(const std::string& condition, const std::string& a, const std::string& b) const override {
    return fmt::format("select({}, {}, {})", b, a, condition);
  }

  std::string bitcast(const std::string& x, DType to) const override {
    return fmt::format("bitcast<{}>({})", type(to), x);
  }

  std::string convert(const std::string& x, DType to) const override {
    const std::string converted = Dialect::convert(x, to);
    return ir::is_float(to) ? pin(converted, to) : converted;
  }

  std::string float_operation(Op op, DType dtype, const Texts& operands) const override {
    const std::string& a = operands.front();
    const std::string& b = operands.back();
    if (ir::is_comparison(op)) return compare(op, dtype, a, b);
    if (op == Op::Neg || op == Op::Abs) {
      const ir::Bits sign = ir::from_double(-0.0, dtype);
      const std::string mask = literal(bits_type(dtype), op == Op::Neg ? sign : sign - 1);
      return bitcast(fmt::format("{} {} {}", bitcast(a, bits_type(dtype)), op == Op::Neg ? '^' : '&', mask), dtype);
    }
    // With the second zero, x - x and x / x do not look like it.
    const std::string second = op == Op::Sub || op == Op::Div ? pin(b, dtype, "other_zero") : b;
    if (const char* infix = symbol(op)) return pin(fmt::format("{} {} {}", a, infix, second), dtype);
    const std::string_view function = op == Op::Rsqrt ? "inverseSqrt" : ir::info(op).name;
    return pin(fmt::format("{}({})", function, join(operands, ", ")), dtype);
  }

  std::string narrow(const std::string&, const std::string&) const override {
    fail(Error::Kind::Internal, "internal error: WGSL has no conversion to a half type that rounds to even");
  }

  std::string widen_f16(const std::string& word, int field) const override {
    return fmt::format("unpack2x16float({})[{}]", word, field);
  }

  std::string f16_operation(Op, const std::string&, const std::string&) const override {
    fail(Error::Kind::Internal, "internal error: WGSL computes half types in f32");
  }

  std::string hidden_zero() const override { return "zero"; }
  std::string argument(int parameter, int word) const override {
    return argument_word(layout_.word_of(parameter) + word);
  }

  std::string shuffle_xor(const std::string& word, int distance) const override {
    return fmt::format("subgroupShuffleXor({}, {}u)", word, distance);
  }

  std::string barrier() const override { return "workgroupBarrier();"; }

  int widest_access(kir::Memory memory) const override { return array(memory).widest_access(); }
  std::string load(const Place& place) const override { return array(place.memory).load(place); }
  std::string store(const Place& place, const std::string& words) const override {
    return array(place.memory).store(place, words);
  }

  std::string fetch_add(const Place& place, int word, const std::string& addend) const override {
    return array(place.memory).fetch_add(place, word, addend);
  }

  void add_float(Text& out, const Place& place, const std::string& addend) const override {
    out.line(array(place.memory).add_float(place, addend) + ";");
  }

 private:
  const Array& array(kir::Memory memory) const {
    return memory.space == Space::Global ? buffers_.at(memory.index) : workgroup_arrays_[memory.index];
  }

  std::string from_pinned_bits(const std::string& bits, DType dtype, const char* zero) const {
    return bitcast(
        dtype == DType::F64 ? fmt::format("{} ^ (u64({}) * 0x100000001lu)", bits, zero) : bits + " ^ " + zero, dtype);
  }

  std::string pin(const std::string& x, DType dtype, const char* zero = "zero") const {
    return from_pinned_bits(bitcast(x, bits_type(dtype)), dtype, zero);
  }

  std::string compare(Op op, DType dtype, const std::string& a, const std::string& b) const {
    const std::string infinite = literal(bits_type(dtype), ir::from_double(INFINITY, dtype) << 1);
    const auto is_number = [&](const std::string& x) {
      return fmt::format("(({} << 1u) <= {})", bitcast(x, bits_type(dtype)), infinite);
    };
    if (op == Op::Ne && a == b) return "!" + is_number(a);
    const std::string holds =
        fmt::format("({} {} {}) & {} & {}", a, symbol(op == Op::Ne ? Op::Eq : op), b, is_number(a), is_number(b));
    return op == Op::Ne ? "!(" + holds + ")" : holds;
  }

  std::string declarations() const {
    Text out;
    out.line(fmt::format("@group(0) @binding(0) var<uniform> arguments: array<vec4u, {}>;", layout_.words() / 4));
    for (int binding = 1; const auto& [parameter, buffer] : buffers_) {
      out.line(fmt::format("@group(0) @binding({}) var<storage, read_write> {}", binding++, buffer.declaration()));
    }
    for (const Array& each : workgroup_arrays_) out.line("var<workgroup> " + each.declaration());
    return out.str();
  }

  /// The start of `main`, once the body has named its constants.
  std::string entry() const {
    Text out(1);
    out.line(fmt::format("let workgroup = group.x + {};", argument_word(ArgumentLayout::first_workgroup_word)));
    out.line(fmt::format("let zero = {};", argument_word(ArgumentLayout::zero_word)));
    out.line(fmt::format("let other_zero = {};", argument_word(ArgumentLayout::other_zero_word)));
    for (const auto& [name, value] : constants_) out.line(fmt::format("let {} = {};", name, value));
    return fmt::format(R"(@compute @workgroup_size({})
fn main(@builtin(local_invocation_index) thread: u32, @builtin(workgroup_id) group: vec3u) {{
{})",
                       kernel_.workgroup_size, out.str());
  }

  const kir::Kernel& kernel_;
  ArgumentLayout layout_;
  std::map<int, Array> buffers_;  // by parameter
  std::vector<Array> workgroup_arrays_;
  mutable std::map<std::string, std::string> constants_;
};

}  // namespace

std::string emit(const kir::Kernel& kernel, const ir::Target& target, const shader::Features& features) {
  const kir::Kernel lowered = shader::lower(kernel, target, features);
  return Wgsl(lowered).source();
}

}  // namespace ingot::codegen::wgsl
