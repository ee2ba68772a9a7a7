// What the consumers of every Hopper kernel do: warpgroup products, and finding their sums.
#pragma once
#include "codegen/kir/matrices.hpp"
#include "codegen/schedule/gpu/product/hopper/tiling.hpp"

namespace ingot::codegen::gpu::hopper {

/// One line's depth of an operand of a warpgroup product.
struct Operand {
  kir::Memory array;
  kir::Value index;  ///< or, of a left one, its elements in registers
  bool is_turned = false;
  int lines_between_squares = 0;  ///< of a turned right one, unless they follow each other
};

/// Starts to add a product to `sum`. See Code::WarpgroupMultiply.
inline kir::Value start_product(kir::Builder& b, const Operand& left, const Operand& right, kir::Value sum,
                                bool keeps_sum = true, int quarters = kir::WarpgroupForm::quarters_in_a_line) {
  const kir::WarpgroupForm form{{left.is_turned, right.is_turned}, quarters, right.lines_between_squares};
  return b.emit({.code = kir::Code::WarpgroupMultiply,
                 .memory = left.array,
                 .second = right.array,
                 .immediate = form.bits(),
                 .operands = {sum, left.index, right.index, b.constant(DType::Bool, keeps_sum ? 1 : 0)}},
                b.type(sum));
}

inline kir::Values wait_for_products(kir::Builder& b, std::size_t pending, kir::Values sums = {}) {
  return b.emit_in_place({.code = kir::Code::WarpgroupWait, .immediate = pending, .operands = std::move(sums)});
}

inline kir::Value any_in_warp(kir::Builder& b, kir::Value condition) {
  return b.emit({.code = kir::Code::SubgroupAny, .operands = {condition}}, {DType::Bool});
}

inline void set_registers(kir::Builder& b, int count) {
  b.append({.code = kir::Code::SetRegisters, .immediate = static_cast<std::uint64_t>(count)});
}

/// A shuffle that goes nowhere says that a scalar is the same in a whole warp. Then the compiler keeps it, and the
/// tiles' addresses that follow from it, out of the threads' registers.
inline kir::Value warpgroup_number(KernelWriter& writer) {
  return writer.builder().shuffle_xor(writer.builder().quotient(writer.thread_id(), kir::warpgroup_size), 0);
}

// A thread has two rows of a block, and in each two of every eight columns. Four neighbouring threads share those rows.
inline constexpr int threads_in_a_row = 4;
inline constexpr int row_of_lane(int lane) { return lane / 2 % 2 * 8; }
inline constexpr int column_of_lane(int lane) { return lane / 4 * 8 + lane % 2; }

inline kir::Value first_row_of_thread(KernelWriter& writer) {
  kir::Builder& b = writer.builder();
  const kir::Value thread = b.remainder(writer.thread_id(), kir::warpgroup_size);
  return b.add(b.mul(b.quotient(thread, warp_size), 16), b.quotient(b.remainder(thread, warp_size), threads_in_a_row));
}

inline kir::Value first_column_of_thread(KernelWriter& writer) {
  return writer.builder().mul(writer.builder().remainder(writer.thread_id(), threads_in_a_row), 2);
}

}  // namespace ingot::codegen::gpu::hopper
