// What every schedule of an update shares. It copies the base to the result, and then scatters the values into that.
#pragma once
#include "codegen/schedule/lines.hpp"

namespace ingot::codegen {

/// The first step, to which a schedule appends its own launch.
Schedule copy_base(const Problem& problem);

/// Whether lines that lie side by side have the same indices, so that a vector across them stays together.
bool shares_indices(const Problem& problem);

/// Whether values with equal indices must arrive in their order.
bool must_keep_order(const Problem& problem);

/// Many values that meet in few places are first added into copies of the result, in the only scratch buffer.
kir::Memory copies_of_result(KernelWriter& writer, std::int64_t count, bool written);
/// In elements. No two copies share a line of memory.
std::int64_t copy_pitch(const Problem& problem);
std::int64_t bytes_of_copies(const Problem& problem, std::int64_t count);
/// What copies start at. For floats it is -0, which leaves the base's elements as they are.
kir::Value adding_identity(KernelWriter& writer);

struct Destination {
  kir::Value along;  ///< the index, wrapped
  Position at;       ///< in the result. Lanes whose index is out of range are off
};

/// Where the values at a position go. An index out of range raises the update's flag.
Destination find_destination(KernelWriter& writer, Evaluator& evaluator, const Position& at);

}  // namespace ingot::codegen
