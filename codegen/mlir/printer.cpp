#include "codegen/mlir/printer.hpp"

#include <cmath>

namespace ingot::codegen::mlir {
namespace {

bool is_native_float(DType dtype) { return dtype == DType::F32 || dtype == DType::F64; }

std::string literal(DType dtype, ir::Bits bits) {
  if (ir::is_signed(dtype)) return std::to_string(ir::to_integer(bits, dtype));
  if (!is_native_float(dtype)) return std::to_string(bits);
  const double value = ir::to_double(bits, dtype);
  if (!std::isfinite(value)) return fmt::format("{:#x}", bits);
  return fmt::format("{:.{}e}", value, dtype == DType::F32 ? 8 : 16);
}

}  // namespace

std::string spell(kir::Type type) {
  const int bits = type.dtype == DType::Bool ? 1 : 8 * ir::size_of(type.dtype);
  const std::string element = (is_native_float(type.dtype) ? 'f' : 'i') + std::to_string(bits);
  return type.lanes == 1 ? element : fmt::format("vector<{}x{}>", type.lanes, element);
}

std::string names_of(std::span<const Operand> operands) {
  std::string list;
  for (const Operand& operand : operands) list.append(list.empty() ? "" : ", ").append(operand.name);
  return list;
}

std::string types_of(std::span<const Operand> operands) {
  std::string list;
  for (const Operand& operand : operands) list.append(list.empty() ? "" : ", ").append(spell(operand.type));
  return list;
}

Operand Printer::constant(kir::Type type, ir::Bits bits) {
  const std::string text = literal(type.dtype, bits);
  Operand result = define(type, "arith.constant {} : {}", type.lanes == 1 ? text : "dense<" + text + ">", spell(type));
  result.constant = bits;
  return result;
}

Operand Printer::apply(std::string_view operation, std::initializer_list<Operand> operands) {
  const kir::Type type = operands.begin()->type;
  return define(type, "{} {} : {}", operation, names_of(operands), spell(type));
}

Operand Printer::convert(std::string_view operation, const Operand& operand, DType to) {
  const kir::Type type{to, operand.type.lanes};
  return define(type, "{} {} : {} to {}", operation, operand.name, spell(operand.type), spell(type));
}

Operand Printer::compare(std::string_view predicate, const Operand& a, const Operand& b) {
  return define({DType::Bool, a.type.lanes}, "arith.cmp{} {}, {}, {} : {}", ir::is_float(a.type.dtype) ? 'f' : 'i',
                predicate, a.name, b.name, spell(a.type));
}

Operand Printer::select(const Operand& condition, const Operand& a, const Operand& b) {
  return define(a.type, "arith.select {}, {}, {} : {}, {}", condition.name, a.name, b.name, spell(condition.type),
                spell(a.type));
}

Operand Printer::lane(const Operand& vector, std::uint64_t number) {
  if (vector.type.lanes == 1) return vector;
  const kir::Type type{vector.type.dtype};
  return define(type, "vector.extract {}[{}] : {} from {}", vector.name, number, spell(type), spell(vector.type));
}

Operand Printer::ramp(kir::Type type) {
  std::string lanes = "0";
  for (int lane = 1; lane < type.lanes; ++lane) lanes += fmt::format(", {}", lane);
  return define(type, "arith.constant dense<[{}]> : {}", lanes, spell(type));
}

Operand Printer::shuffle(const Operand& first, const Operand& second, std::span<const int> lanes) {
  std::string list;
  for (const int lane : lanes) list.append(list.empty() ? "" : ", ").append(std::to_string(lane));
  return define({first.type.dtype, static_cast<int>(lanes.size())}, "vector.shuffle {}, {} [{}] : {}, {}", first.name,
                second.name, list, spell(first.type), spell(second.type));
}

Operand Printer::pick(const Operand& vector, int first, int count, int step) {
  std::vector<int> lanes(count);
  for (int i = 0; i < count; ++i) lanes[i] = first + i * step;
  return shuffle(vector, vector, lanes);
}

Operand Printer::pack(std::span<const Operand> scalars) {
  if (scalars.size() == 1) return scalars[0];
  const kir::Type type{scalars[0].type.dtype, static_cast<int>(scalars.size())};
  return define(type, "vector.from_elements {} : {}", names_of(scalars), spell(type));
}

std::string Printer::text() const {
  std::string text;
  for (const std::string& declaration : declarations_) text += declaration + '\n';
  return text + body_;
}

void Printer::print(std::string_view line) {
  if (line.starts_with('}')) --depth_;
  body_.append(2 * depth_, ' ').append(line) += '\n';
  if (line.ends_with('{')) ++depth_;
}

}  // namespace ingot::codegen::mlir
