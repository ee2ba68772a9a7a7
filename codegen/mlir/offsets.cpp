#include "codegen/mlir/offsets.hpp"

#include <algorithm>
#include <numeric>

#include "ir/scalar.hpp"

namespace ingot::codegen::mlir {
namespace {

using kir::Code;

// Offsets beyond this are of no use, and those within it cannot overflow as they are subtracted.
constexpr std::int64_t largest_offset = std::int64_t{1} << 30;

bool is_index(DType dtype) { return ir::is_integer(dtype) && ir::size_of(dtype) >= 4; }

Offsets applied(const kir::Kernel& kernel, const kir::Instruction& instruction, const Offsets& a, const Offsets& b) {
  const DType result = kernel.type(instruction.results[0]).dtype, dtype = kernel.type(instruction.operands[0]).dtype;
  const bool is_absolute = a.is_absolute && b.is_absolute;
  const bool scales = instruction.op == ir::Op::Mul && b.is_absolute && b.span() == 1;
  if (!is_absolute && !scales && instruction.op != ir::Op::Add) return {};
  Offsets offsets{{}, is_absolute};
  for (std::size_t lane = 0; lane < a.lanes.size(); ++lane) {
    const ir::Bits bits = ir::apply(instruction.op, result, dtype, ir::from_integer(a.lanes[lane], dtype),
                                    ir::from_integer(b.lanes[lane], dtype));
    offsets.lanes.push_back(ir::to_integer(bits, result));
  }
  return offsets;
}

Offsets unchecked_offsets(const kir::Kernel& kernel, const kir::Instruction& instruction,
                          std::span<const Offsets* const> operands) {
  const kir::Type type = kernel.type(instruction.results[0]);
  std::vector<std::int64_t> lanes(type.lanes);
  switch (instruction.code) {
    case Code::Constant: std::ranges::fill(lanes, ir::to_integer(instruction.immediate, type.dtype)); break;
    case Code::Ramp: std::iota(lanes.begin(), lanes.end(), 0); break;
    case Code::Splat:
      if (!operands[0]->is_absolute) return {lanes};
      std::ranges::fill(lanes, operands[0]->lanes[0]);
      break;
    case Code::Scalar:
      if (operands.size() > 2 || !std::ranges::all_of(operands, &Offsets::is_known)) return {};
      return applied(kernel, instruction, *operands.front(), *operands.back());
    default: return {};
  }
  return {lanes, true};
}

}  // namespace

int Offsets::lowest_lane() const { return static_cast<int>(std::ranges::min_element(lanes) - lanes.begin()); }

std::int64_t Offsets::span() const { return std::ranges::max(lanes) - std::ranges::min(lanes) + 1; }

std::vector<int> Offsets::above_lowest() const {
  std::vector<int> distances;
  distances.reserve(lanes.size());
  for (const std::int64_t lowest = std::ranges::min(lanes); const std::int64_t lane : lanes)
    distances.push_back(static_cast<int>(lane - lowest));
  return distances;
}

Offsets offsets_of(const kir::Kernel& kernel, const kir::Instruction& instruction,
                   std::span<const Offsets* const> operands) {
  if (!is_index(kernel.type(instruction.results[0]).dtype)) return {};
  Offsets offsets = unchecked_offsets(kernel, instruction, operands);
  const auto is_small = [](std::int64_t lane) { return -largest_offset < lane && lane < largest_offset; };
  return std::ranges::all_of(offsets.lanes, is_small) ? offsets : Offsets{};
}

}  // namespace ingot::codegen::mlir
