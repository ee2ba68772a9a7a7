// How the threads of a GPU share a reduction's rows and columns.
#pragma once
#include <algorithm>
#include <string>

#include "codegen/schedule/schedule.hpp"

namespace ingot::codegen::gpu {

/// Smaller teams share a workgroup.
inline constexpr int min_workgroup_size = 128;

/// For a row of so many vectors. Threads that took more than three each would use little of a cache line at a time.
inline std::int64_t least_team(std::int64_t vectors) { return std::min<std::int64_t>(ir::ceil_div(vectors, 3), 8); }

/// A row belongs to one team in each of `cluster * splits` workgroups. In a step, each member takes `items` vectors.
struct Layout {
  std::int64_t rows = 1, columns = 1;
  /// Lanes and neighbouring threads take neighbouring rows, rather than neighbouring columns.
  bool is_columnwise = false;
  /// Only the threads do, since the rows alternate in short pieces.
  bool is_interleaved = false;
  int lanes = 1, items = 1;
  int team = 1, teams = 1;
  int idle_teams = 0;  ///< so that a workgroup has rows that lie side by side, and all of those
  int cluster = 1;
  /// Past 1, workgroups leave partial results in scratch memory, for another kernel to combine.
  std::int64_t splits = 1;
  /// One step covers the row, which then stays in registers from pass to pass.
  bool is_resident = false;
  /// The members in each subgroup take one stretch of such a row, as scans need.
  bool has_stretches = false;
  /// Rows start anywhere in a vector. The elements before and after the aligned vectors are taken one by one.
  bool peels = false;
  /// Each pass reads the row again, from its processor's cache.
  bool is_cached = false;
  int held_steps = 0;    ///< of a cached row: the first ones, which are loaded once and stay in registers
  bool centres = false;  ///< a pass is saved by centred sums
  /// Where a row is made of lines that an input lies across, its vectors are taken tile by tile.
  struct Tiles {
    std::int64_t line = 1, width = 1, height = 1;  ///< the first two in vectors
  } tiles = {};
  int variants = 1;

  bool has_neighbouring_rows() const { return is_columnwise || is_interleaved; }
  int busy_teams() const { return teams - idle_teams; }
  int row_lanes() const { return is_columnwise ? lanes : 1; }
  int column_lanes() const { return is_columnwise ? 1 : lanes; }
  /// Of the partial result that a thread carries through a loop.
  int carried_lanes() const { return is_cached || (centres && !is_columnwise) ? 1 : lanes; }
  /// The vectors that a row's threads take in one step.
  std::int64_t step_vectors() const { return std::int64_t{team} * cluster * items; }
  int workgroup_size() const { return team * teams; }
  std::int64_t row_blocks() const { return ir::ceil_div(rows / row_lanes(), busy_teams()); }
  std::int64_t workgroups() const { return row_blocks() * cluster * splits; }
};

Layout choose_layout(const Problem& problem);

std::string to_string(const Layout& layout);

}  // namespace ingot::codegen::gpu
