#include "codegen/mlir/words.hpp"

#include <numeric>

namespace ingot::codegen::mlir {
namespace {

constexpr int avx512_lanes = 16;

Operand halves_of(Printer& out, const Operand& pairs, std::string_view element) {
  return out.define({DType::I16, 2 * pairs.type.lanes}, "llvm.bitcast {} : {} to vector<{}x{}>", pairs.name,
                    spell(pairs.type), 2 * pairs.type.lanes, element);
}

// LLVM knows this formula as one instruction.
Operand add_integer_pairs(Printer& out, const Operand& left, const Operand& right, const Operand& sum) {
  const auto widened = [&](const Operand& pairs) {
    return out.convert("arith.extsi", halves_of(out, pairs, "i16"), DType::I32);
  };
  const Operand first = widened(left), products = out.apply("arith.muli", {first, widened(right)});
  const Operand low = out.pick(products, 0, sum.type.lanes, 2);
  const Operand high = out.pick(products, 1, sum.type.lanes, 2);
  return out.apply("arith.addi", {sum, out.apply("arith.addi", {low, high})});
}

Operand add_bf16_pairs(Printer& out, const Operand& left, const Operand& right, const Operand& sum) {
  const Operand first = halves_of(out, left, "bf16"), second = halves_of(out, right, "bf16");
  return out.define(sum.type,
                    R"(llvm.call_intrinsic "llvm.x86.avx512bf16.dpbf16ps.512"({0}, {1}, {2}) : ({3}, {4}, {4}) -> {3})",
                    sum.name, first.name, second.name, spell(sum.type), "vector<32xbf16>");
}

Operand add_bytes(Printer& out, const Operand& left, const Operand& right, const Operand& sum) {
  const auto bytes_of = [&](const Operand& words) {
    const kir::Type bytes{DType::I8, 4 * words.type.lanes};
    return out.define(bytes, "llvm.bitcast {} : {} to {}", words.name, spell(words.type), spell(bytes));
  };
  const Operand first = bytes_of(left), second = bytes_of(right);
  return out.define(sum.type,
                    R"(llvm.call_intrinsic "llvm.x86.avx512.vpdpbusd.512"({0}, {1}, {2}) : ({3}, {4}, {4}) -> {3})",
                    sum.name, first.name, second.name, spell(sum.type), spell(first.type));
}

}  // namespace

Operand print_word_products(Printer& out, int parts, const Operand& left, const Operand& right, const Operand& sum) {
  const int lanes = sum.type.lanes;
  const auto add_pairs = sum.type.dtype == DType::I32 ? add_integer_pairs : add_bf16_pairs;
  if (lanes <= avx512_lanes) return (parts == 2 ? add_pairs : add_bytes)(out, left, right, sum);
  const auto half = [&](int first) {
    const auto part = [&](const Operand& whole) { return out.pick(whole, first, lanes / 2); };
    const Operand left_part = part(left), right_part = part(right);
    return print_word_products(out, parts, left_part, right_part, part(sum));
  };
  std::vector<int> all(lanes);
  std::iota(all.begin(), all.end(), 0);
  const Operand low = half(0);
  return out.shuffle(low, half(lanes / 2), all);
}

}  // namespace ingot::codegen::mlir
