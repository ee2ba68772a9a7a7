#include "codegen/schedule/locate.hpp"

#include "ir/access.hpp"

namespace ingot::codegen {
namespace {

// Each costs a thread a test and an address for every piece.
constexpr std::size_t max_locations = 4;

// Whether element `at` of a Concat is on this side. Absent if that differs between the lanes.
kir::Value is_on_side(KernelWriter& writer, const ir::Node& concat, int side, ir::Index at) {
  const ir::Below first = ir::in_first_part(writer.indices(), writer.problem().graph(), concat, at);
  if (writer.indices().lanes(first.index) != ir::Lanes::Uniform) return {};
  const kir::Value along = writer.value(first.index), seam = writer.size(first.bound, Role::Extent);
  return side == 0 ? writer.builder().less(along, seam) : writer.builder().apply(ir::Op::Le, {seam, along});
}

}  // namespace

std::vector<Location> locate(KernelWriter& writer, ir::NodeId id, const Position& at) {
  const ir::Graph& graph = writer.problem().graph();
  const ir::Node& node = graph[id];
  kir::Builder& b = writer.builder();
  const auto in_operand = [&](int number, const Mask& mask) {
    return locate(writer, node.operand_ids[number],
                  {ir::operand_index(writer.indices(), graph, node, number, at.index), mask});
  };
  if (node.op == ir::Op::Input && writer.indices().lanes(at.index) != ir::Lanes::Arbitrary)
    return {{writer.buffer(id), at, {}}};
  if (ir::is_view(node.op)) return in_operand(0, at.mask);
  if (node.op != ir::Op::Concat || !is_on_side(writer, node, 0, at.index)) return {};
  if (const std::optional<int> kept = ir::padded_operand(graph, node)) {
    return in_operand(*kept, {b.both(at.mask.any, is_on_side(writer, node, *kept, at.index))});
  }

  std::vector<Location> all;
  for (const int side : {0, 1}) {
    const std::vector<Location> there = in_operand(side, at.mask);
    if (there.empty() || all.size() + there.size() > max_locations) return {};
    for (const auto& [buffer, position, applies] : there)
      all.push_back({buffer, position, b.both(is_on_side(writer, node, side, at.index), applies)});
  }
  return all;
}

}  // namespace ingot::codegen
