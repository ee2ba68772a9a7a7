// The GPU schedules. One that returns an optional gives none where it does not apply.
#pragma once
#include <optional>

#include "codegen/schedule/schedule.hpp"

namespace ingot::codegen::gpu {

/// Elementwise: each thread takes a few vectors.
Schedule pointwise(const Problem& problem);
/// Elementwise over a transposed input: tiles turn in workgroup memory, so both sides move in whole lines.
std::optional<Schedule> tiled_transpose(const Problem& problem);
/// Stencils, and reductions that read their inputs many times: a patch of results for each thread.
std::optional<Schedule> patches(const Problem& problem);
/// Any reduction: a team of threads for each row.
Schedule reduce(const Problem& problem);
/// Row reductions, and column sums over the same elements.
std::optional<Schedule> rows_with_column_sums(const Problem& problem);
/// Scans along short rows, with whatever reduces or scans those rows too.
Schedule row_scans(const Problem& problem);
/// Short rows that fill no whole vectors: many at once pass through workgroup memory.
std::optional<Schedule> packed_rows(const Problem& problem);

/// Matrix products, by whichever schedule of product/ suits them.
Schedule products(const Problem& problem);

/// A copy of the base, then a thread for each value, adding atomically.
Schedule update(const Problem& problem);
/// The same, but values with equal indices arrive in their order.
Schedule ordered_update(const Problem& problem);
/// A team of threads for each line, or for each part of a long one.
Schedule scan(const Problem& problem);
/// By selection, ranks and digits.
Schedule sort(const Problem& problem);

}  // namespace ingot::codegen::gpu
