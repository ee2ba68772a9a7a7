// The innermost loop of a packed product, whose sums stay in registers.
#pragma once
#include <algorithm>

#include "codegen/schedule/cpu/tasks.hpp"

namespace ingot::codegen::cpu {

/// Lines whose elements are taken one at a time.
struct Strip {
  kir::Memory array;
  kir::Value start;
  int lines;
  std::int64_t line_pitch, depth_pitch;
};

/// Aligned vectors, one after the other along the depth.
struct Panel {
  kir::Memory array;
  kir::Value start;
  int lanes;
  int per_word = 1;  ///< elements of the depth in each lane, as in the strip: see words.hpp
};

inline constexpr int bytes_in_a_word = 4;
inline kir::Value words_in(kir::Builder& b, kir::Value depth, int per_word) {
  return b.quotient(b.add(depth, per_word - 1), per_word);
}

/// For each line of the strip, the sum of its elements times the panel's vectors.
kir::Values multiply(KernelWriter& writer, const Strip& strip, const Panel& panel, kir::Value depth);
/// The same sums, with other work `before` each piece of `length`. The strip and the panel start where `depth` does.
kir::Values multiply_in_pieces(KernelWriter& writer, const Strip& strip, const Panel& panel, const Range& depth,
                               std::int64_t length, const std::function<void(const Range&)>& before);

/// The most lines of a strip, for a panel of so many registers. Three quarters of all hold sums.
inline int most_strip_lines(const ir::Target& target, int panel_registers) {
  return target.vector_registers * 3 / 4 / std::max(2, panel_registers);
}

}  // namespace ingot::codegen::cpu
