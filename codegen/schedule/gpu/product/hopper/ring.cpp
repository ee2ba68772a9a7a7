#include "codegen/schedule/gpu/product/hopper/ring.hpp"

namespace ingot::codegen::gpu::hopper {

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

void Ring::signal(kir::Code code, kir::Memory signals, kir::Values operands, int immediate) const {
  b_.append({.code = code,
             .memory = signals,
             .immediate = static_cast<std::uint64_t>(immediate),
             .operands = std::move(operands)});
}

}  // namespace ingot::codegen::gpu::hopper
