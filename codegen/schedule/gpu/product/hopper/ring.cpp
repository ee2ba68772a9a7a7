#include "codegen/schedule/gpu/product/hopper/ring.hpp"

namespace ingot::codegen::gpu::hopper {
namespace {

constexpr int pieces_in_a_line = 8;

}  // namespace

kir::Value swizzled(kir::Builder& b, kir::Value line, kir::Value along, int line_length) {
  const kir::Value swizzle = b.mul(b.remainder(line, pieces_in_a_line), line_length / pieces_in_a_line);
  return b.add(b.mul(line, line_length), b.apply(ir::Op::Xor, {along, swizzle}));
}

Ring::Ring(kir::Builder& builder, int stages, int fillers, int drainers)
    : b_(builder),
      stages_(stages),
      full_(builder.add_workgroup_array(DType::U64, stages)),
      free_(builder.add_workgroup_array(DType::U64, stages)) {
  b_.when(b_.less(b_.thread_id(), stages), [&] {
    signal(kir::Code::SignalInit, full_, {b_.thread_id()}, fillers);
    signal(kir::Code::SignalInit, free_, {b_.thread_id()}, drainers);
  });
}

Turn Ring::next(const Turn& turn) const {
  const kir::Value wraps = b_.equal(turn.stage, stages_ - 1);
  return {b_.select(wraps, b_.like(turn.stage, 0), b_.add(turn.stage, 1)),
          b_.select(wraps, flipped(turn.parity), turn.parity)};
}

void Ring::load_tile(const Turn& turn, kir::Memory array, kir::Value index, const TileSource& source) const {
  const int piece = kir::tile_line_bytes / pieces_in_a_line / ir::size_of(b_.kernel().dtype(array));
  load_tile(turn, array, index, source.map, {source.column, source.row, b_.quotient(source.matrix, piece)});
}

void Ring::load_tile(const Turn& turn, kir::Memory array, kir::Value index, int map,
                     const kir::Values& coordinates) const {
  kir::Values operands{index, turn.stage};
  for (const kir::Value coordinate : coordinates) operands.push_back(b_.cast(coordinate, DType::I32));
  b_.append({.code = kir::Code::TileLoad,
             .memory = array,
             .second = full_,
             .immediate = static_cast<std::uint64_t>(map),
             .operands = operands});
}

void Ring::signal(kir::Code code, kir::Memory signals, kir::Values operands, int immediate) const {
  b_.append({.code = code,
             .memory = signals,
             .immediate = static_cast<std::uint64_t>(immediate),
             .operands = std::move(operands)});
}

}  // namespace ingot::codegen::gpu::hopper
