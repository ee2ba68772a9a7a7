// The CPU's schedules, among which schedule_cpu chooses.
#pragma once
#include <optional>

#include "codegen/schedule/cpu/runs.hpp"

namespace ingot::codegen::cpu {

Schedule schedule_pointwise(const Problem& problem);

/// A reduction whose vectors move along a row. `columns` are the runs of one row.
Schedule schedule_along_rows(const Problem& problem, const Runs& columns);

/// The same, for rows that fit one vector.
Schedule schedule_short_rows(const Problem& problem, Runs columns);
bool fits_one_vector(const Problem& problem, const Runs& columns);

/// A reduction with a row of `domain` in each lane. `rows` are the runs of one column. The domain is the problem's, or
/// the same with its innermost axis kept, whose results are then joined.
Schedule schedule_across_rows(const Problem& problem, const fusion::Domain& domain, const Runs& rows);
/// The most lanes of a strip. The lanes that are joined, and those of a vector, need a common multiple within it.
std::int64_t strip_capacity(const Problem& problem);

/// A reduction that reads its inputs many times, unless an element would cost more instructions than this.
std::optional<Schedule> schedule_patches(const Problem& problem, double most_cost);

Schedule schedule_product(const Problem& problem);
Schedule schedule_update(const Problem& problem);
Schedule schedule_scan(const Problem& problem);
Schedule schedule_sort(const Problem& problem);

}  // namespace ingot::codegen::cpu
