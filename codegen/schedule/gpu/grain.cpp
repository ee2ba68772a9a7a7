#include "codegen/schedule/gpu/grain.hpp"

#include <algorithm>

namespace ingot::codegen::gpu {
namespace {

// Along a shorter axis, neighbouring threads already share their cache lines.
constexpr std::int64_t min_useful_run = 8, min_crossing_run = 16;

/// The digit of an element's number along which each large input or output is contiguous.
std::vector<Digit> contiguous_digits(const ir::Graph& graph, const fusion::Domain& domain) {
  std::vector<Digit> digits;
  for (const ir::NodeId output : graph.outputs) {
    if (graph[output].size() == domain.size()) digits.push_back({1, domain.size()});
  }
  ir::Indices indices;
  const ir::Index at = indices.variable(domain.size());
  for (const auto& [input, index] : fusion::accesses(graph, indices, fusion::roots_of_size(graph, domain.size()), at)) {
    const std::optional<Digit> digit = contiguous_digit(indices, index, at);
    if (digit && is_streamed(graph[input], domain.size()) && graph[input].size() > domain.rows())
      digits.push_back(*digit);
  }
  return digits;
}

bool are_mostly_kept(const fusion::Domain& domain, std::span<const Digit> digits) {
  int votes = domain.innermost_reduced() ? -1 : 1;
  for (const Digit& digit : digits) {
    int axis = 0;
    while (ir::stride_of(domain.extents(), axis) > digit.divisor) ++axis;
    votes += domain.is_reduced(axis) ? -2 : 2;
  }
  return votes > 0;
}

}  // namespace

Grain find_grain(const ir::Graph& graph, const fusion::Domain& domain) {
  std::vector<Digit> digits = contiguous_digits(graph, domain);
  Grain grain;
  if (domain.rows() > 1) {
    const bool is_kept = are_mostly_kept(domain, digits), is_broken = !domain.has_contiguous_rows();
    grain.runs_along_rows = is_kept || (is_broken && domain.innermost_extent(true) < min_useful_run);
    grain.interleaves_rows = !is_kept && is_broken && domain.innermost_reduced();
  }
  std::erase_if(digits, [](const Digit& digit) { return digit.extent < min_crossing_run; });
  const std::int64_t columns = domain.innermost_extent(true), rows = domain.innermost_extent(false);
  const std::int64_t column_step = domain.innermost_reduced() ? 1 : rows;
  const std::int64_t row_step = domain.innermost_reduced() ? columns : 1;
  if (columns < min_crossing_run || std::ranges::count(digits, column_step, &Digit::divisor) == 0) return grain;

  grain.is_crossed = rows >= min_crossing_run && std::ranges::count(digits, row_step, &Digit::divisor) > 0;
  for (const Digit& digit : digits) {
    if (column_step == 1 && digit.divisor >= min_crossing_run && columns % (digit.divisor * digit.extent) == 0)
      grain.across_columns = digit;
  }
  return grain;
}

}  // namespace ingot::codegen::gpu
