// Scans within a row kernel: a GPU that holds a row in registers scans it there, between any reductions and other
// scans.
#pragma once
#include "fusion/optimization.hpp"
#include "ir/target.hpp"

namespace ingot::fusion {

/// The rows in which a scan can be held, if there are any: it must run along short lines of consecutive elements.
std::optional<Domain> rows_of_scan(const ir::Node& scan, const ir::Target& target);

/// The element that is as far from the end of its row as `at` is from the start.
ir::Index mirrored(const Domain& domain, ir::Indices& indices, ir::Index at);

/// The scans of an optimization with a domain that it reads mirrored, and so runs from the end of each row.
std::vector<ir::NodeId> backward_scans(const Optimization& optimization);

bool scans_in_rows(const Optimization& optimization);

}  // namespace ingot::fusion
