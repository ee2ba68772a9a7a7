#include <algorithm>
#include <array>

#include "codegen/schedule/gpu/attention/blocks.hpp"

namespace ingot::codegen::gpu {
namespace {

// The last fits every target, and is quick to compile.
constexpr std::array largest_first{BlockShape{64, 64, 256}, BlockShape{64, 32, 256}, BlockShape{32, 32, 128},
                                   BlockShape{16, 16, 64}};
// A shallower unit is a software driver's, which gains nothing by it.
constexpr int min_hardware_depth = 16;
constexpr int overlapping_workgroups = 2;

bool fits_memory(const ir::Target& target, const Attention& attention, const BlockShape& shape) {
  const std::int64_t sums = std::ssize(attention.scores) * shape.sums_size() + std::int64_t{2} * shape.threads;
  const int factors = shape.left_size() + shape.right_size();
  return sums * ir::size_of(shape.sum_type) + std::int64_t{factors} * ir::size_of(shape.factor_type) <=
         std::max(target.workgroup_memory_bytes, target.large_workgroup_memory_bytes / overlapping_workgroups);
}

bool suits_matrix_unit(const ir::Target& target, const Attention& attention, const BlockShape& shape) {
  const ir::MatrixUnit& unit = target.matrix;
  const DType dtype = attention.values.factor_type;
  const bool takes_type = kir::takes_fragments(unit, shape.fragment_type());
  if (unit.depth < min_hardware_depth || shape.side % unit.depth != 0 || !takes_type) return false;
  const int subgroups = shape.threads / target.subgroup_size, down = shape.rows / unit.rows;
  return std::ranges::count(attention.scores, dtype, &Product::factor_type) == std::ssize(attention.scores) &&
         down > 0 && down <= subgroups && subgroups <= down * (shape.side / unit.columns);
}

// With twice the sums, a thread loads less from workgroup memory for each.
BlockShape with_threads_for_type(BlockShape shape) {
  if (shape.side == largest_first.front().side && shape.factor_type == DType::F32) shape.threads /= 2;
  return shape;
}

bool is_filled(const ir::Target& target, const Attention& attention, const BlockShape& shape) {
  return 2 * attention.rows > shape.rows &&
         2 * std::max(attention.width, attention.scores.front().depth) > shape.side &&
         attention.batches * ir::ceil_div(attention.rows, shape.rows) >= target.processors;
}

}  // namespace

std::vector<BlockShape> block_shapes(const Problem& problem, const Attention& attention) {
  const ir::Target& target = problem.target;
  std::vector<BlockShape> in_registers, in_fragments;
  for (BlockShape shape : largest_first) {
    if (shape.threads > target.max_workgroup_size) continue;
    shape.factor_type = shape.sum_type = attention.sum_type;
    if (fits_memory(target, attention, shape)) in_registers.push_back(with_threads_for_type(shape));
    shape.factor_type = attention.values.factor_type;
    shape.uses_fragments = true;
    if (suits_matrix_unit(target, attention, shape) && fits_memory(target, attention, shape))
      in_fragments.push_back(with_threads_for_type(shape));
  }
  std::vector<BlockShape> shapes = in_fragments.empty() ? in_registers : in_fragments;
  const auto likeliest = std::find_if(shapes.begin(), shapes.end() - 1,
                                      [&](const BlockShape& shape) { return is_filled(target, attention, shape); });
  std::rotate(shapes.begin(), likeliest, likeliest + 1);
  return shapes;
}

}  // namespace ingot::codegen::gpu
