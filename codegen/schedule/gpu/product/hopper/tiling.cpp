#include "codegen/schedule/gpu/product/hopper/tiling.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>

#include "codegen/schedule/gpu/product/epilogue.hpp"
#include "codegen/schedule/gpu/product/hopper/windows.hpp"

namespace ingot::codegen::gpu::hopper {
namespace {

constexpr int min_stages = 3, max_stages = 8;
constexpr int signal_bytes = kir::tile_alignment + 32;  // of two rings, one before the tiles
constexpr std::size_t max_candidates = 6;
// Fewer multiply-adds than this are over before the pipeline has filled.
constexpr std::int64_t min_work = 1 << 17;
constexpr std::int64_t min_steps_in_a_split = 4, min_steps_for_any_columns = 8;
// Of a consumer's registers: beside a finisher, and with only a producer that issues tile loads.
constexpr int max_sums = 128, max_sums_without_finisher = 192;
// The consumers spell an epilogue out for each of their sums.
constexpr int max_own_epilogue_instructions = 8;

constexpr double clocks_per_second = 1.7e9;
constexpr double cache_bytes_per_clock = 6500, processor_bytes_per_clock = 64;
constexpr double gathering_slowdown = 1.5;
// Of asking for a line, by the bytes that its start is a multiple of: 16, 32, 64, 128.
constexpr std::array straddling_slowdowns{2.4, 1.7, 1.3, 1.0};
constexpr double min_step_clocks = 200, clocks_per_patch = 12, clocks_per_tile = 300, handover_clocks_per_sum = 0.02;
constexpr double epilogue_latency = 500, clocks_per_instruction = 1.5, clocks_per_byte = 4;  // of a finisher
constexpr double own_epilogue_clocks_per_result = 0.15;
constexpr double cluster_clocks = 800, second_kernel_clocks = 4000, clocks_per_partial_byte = 1e-3;

double real(std::int64_t count) { return static_cast<double>(count); }

// Chooses among tilings by an estimate in clocks of an H100. The constants are fitted to timings there.
class Chooser {
 public:
  Chooser(const Problem& problem, const Product& product)
      : problem_(problem),
        product_(product),
        steps_(ir::ceil_div(product.depth, line_length(product))),
        epilogue_(measure_epilogue(problem, product)),
        is_left_mapped_(is_mapped(product.left)),
        are_rights_mapped_(std::ranges::all_of(product.rights, [&](const Factor& right) { return is_mapped(right); })) {
  }

  std::vector<Tiling> best() const {
    std::multimap<double, Tiling> ranked;
    for (const Tiling& shape : shapes()) {
      std::multimap<double, Tiling> ways;
      for (Tiling tiling : ways_to_finish(shape)) {
        tiling.stages = count_stages(tiling);
        if (tiling.stages >= min_stages && fits_registers(tiling)) ways.emplace(estimate(tiling), tiling);
      }
      if (!ways.empty()) ranked.insert(*ways.begin());
    }
    std::vector<Tiling> tilings;
    for (const auto& [clocks, tiling] : ranked) {
      if (tilings.size() < max_candidates) tilings.push_back(tiling);
    }
    return tilings;
  }

 private:
  bool is_mapped(const Factor& factor) const {
    return as_mapped(product_, factor) || as_windows(problem_, product_, factor);
  }

  double straddling(const Factor& factor) const {
    const std::optional<Mapped> mapped = problem_.is_exact() ? as_mapped(product_, factor) : std::nullopt;
    if (!mapped) return 1;
    const auto pieces = static_cast<std::uint64_t>(mapped->pitch * ir::size_of(product_.factor_type) / piece_bytes);
    return straddling_slowdowns[std::min<std::size_t>(std::countr_zero(pieces), straddling_slowdowns.size() - 1)];
  }

  // Generic kernels come in few shapes.
  std::vector<Tiling> shapes() const {
    const int siblings = product_.siblings();
    std::vector<Tiling> shapes;
    for (const int columns : {256, 192, 160, 128, 96, 64, 32, 16}) {
      const int width = columns * siblings;
      if (width > max_width || (columns < block_rows && (product_.rights[0].is_turned || siblings == 3))) continue;
      if (!problem_.is_exact() && (columns < block_rows || columns == 192)) continue;
      if (columns > block_rows && columns % block_rows != 0 && !suits_any_columns()) continue;
      shapes.push_back({1, 1, columns, siblings});
      shapes.push_back({2, 1, columns, siblings});
      if (!problem_.is_exact()) continue;
      if (width <= max_width / 2 && std::has_single_bit(static_cast<unsigned>(columns)))
        shapes.push_back({2, 2, columns, siblings});
      if (width == max_width / 2 && suits_three_consumers()) shapes.push_back({3, 1, columns, siblings});
      if (are_rights_mapped_ && width >= max_width / 2 && problem_.target.max_cluster_size > 1)
        shapes.push_back({2, 1, columns, siblings, 2});
    }
    for (Tiling& shape : shapes) shape.collects = ir::is_fp8(product_.factor_type);
    return shapes;
  }

  // Those between the multiples of a line can fill the last wave of tiles better. Their epilogue stores shorter pieces,
  // and a result that small tiles cannot spread over the device is better split.
  bool suits_any_columns() const {
    return problem_.is_exact() && are_rights_mapped_ && !product_.rights[0].is_turned &&
           ir::is_half(product_.factor_type) && !product_.is_reduced() && steps_ >= min_steps_for_any_columns &&
           count_items({1, 1, block_rows}) > problem_.target.processors;
  }

  // Only where one such tile takes all the rows. The registers then leave no room for gathering.
  bool suits_three_consumers() const {
    return ir::ceil_div(product_.rows, block_rows) == 3 && is_left_mapped_ && are_rights_mapped_ &&
           ir::is_half(product_.factor_type) && !product_.is_reduced();
  }

  bool fits_registers(const Tiling& tiling) const {
    const bool has_room = tiling.finishers == 0 && is_left_mapped_ && are_rights_mapped_;
    return tiling.sums() <= (has_room ? max_sums_without_finisher : max_sums);
  }

  // Bytes are multiplied so fast that only the largest tiles can be fed, whose results leave the stages no room.
  bool may_do_without_finisher(const Tiling& tiling) const {
    return ir::size_of(product_.factor_type) == 1 && tiling.siblings == 1 && tiling.consumers == 2 &&
           tiling.blocks * tiling.width() == max_width && problem_.is_exact() && !product_.is_stored_turned &&
           epilogue_.instructions <= max_own_epilogue_instructions;
  }

  // With finishers or without, or in splits that fill one, two or three waves. No split is empty.
  std::vector<Tiling> ways_to_finish(Tiling tiling) const {
    std::vector<Tiling> ways{tiling};
    if (is_left_mapped_ && are_rights_mapped_ && tiling.patch_width() < tiling.width())
      ways.emplace_back(tiling).finishers -= warp_size;
    if (product_.is_reduced()) return ways;
    const std::int64_t tiles = count_items(tiling);
    tiling.finishers = 0;
    if (may_do_without_finisher(tiling)) ways.push_back(tiling);
    for (const std::int64_t waves : {1, 2, 3}) {
      const std::int64_t wanted = std::min(waves * problem_.target.processors / tiles, steps_ / min_steps_in_a_split);
      if (wanted <= 1) continue;
      tiling.splits = ir::ceil_div(steps_, ir::ceil_div(steps_, wanted));
      ways.push_back(tiling);
    }
    return ways;
  }

  std::int64_t count_items(const Tiling& tiling) const {
    const std::int64_t down = ir::round_up(ir::ceil_div(product_.rows, tiling.rows()), tiling.cluster_size);
    return product_.batches * down * ir::ceil_div(product_.columns, tiling.columns) * tiling.splits;
  }

  int count_stages(const Tiling& tiling) const {
    const int result_bytes = tiling.rows() * (tiling.width() + result_padding) * ir::size_of(product_.result_type);
    const int room =
        problem_.target.large_workgroup_memory_bytes - signal_bytes - (tiling.finishers > 0 ? result_bytes : 0);
    return std::min(max_stages, room / ((tiling.rows() + tiling.width()) * kir::tile_line_bytes));
  }

  double step_clocks(const Tiling& tiling, double busy) const {
    const double width = tiling.width(), patch = tiling.patch_width();
    // A narrow product waits for workgroup memory, from which it reads its rows as well as its columns.
    const double multiplying = tiling.consumers * tiling.blocks * width / patch *
                               std::max(2 * patch + clocks_per_patch, 1.25 * (block_rows + patch));
    const double left_lines =
        real(std::min<std::int64_t>(tiling.rows(), product_.rows)) * (is_left_mapped_ ? 1 : gathering_slowdown);
    const double right_lines = width * (are_rights_mapped_ ? 1 : gathering_slowdown);
    const double asking = left_lines * left_straddling_ + right_lines / tiling.cluster_size * right_straddling_;
    const double loading = kir::tile_line_bytes *
                           std::max(std::max(left_lines + right_lines, asking) / processor_bytes_per_clock,
                                    (left_lines + right_lines / tiling.cluster_size) * busy / cache_bytes_per_clock);
    return std::max({multiplying, loading, min_step_clocks});
  }

  double estimate(const Tiling& tiling) const {
    const double items = real(count_items(tiling));
    const double busy = std::min<double>(items, problem_.target.processors), waves = std::ceil(items / busy);
    const double results = real(std::min<std::int64_t>(tiling.rows(), product_.rows) *
                                std::min<std::int64_t>(tiling.columns, product_.columns));
    const double epilogue = tiling.finishers == 0
                                ? 0
                                : epilogue_latency + results / tiling.finishers *
                                                         (epilogue_.instructions * clocks_per_instruction +
                                                          epilogue_.bytes * clocks_per_byte);
    const double own_epilogue =
        tiling.finishers == 0 && tiling.splits == 1 ? results * own_epilogue_clocks_per_result : 0;
    const double tile = own_epilogue + real(ir::ceil_div(steps_, tiling.splits)) * step_clocks(tiling, busy) +
                        clocks_per_tile + tiling.rows() * tiling.width() * handover_clocks_per_sum;
    const double clocks =
        tile + (waves - 1) * std::max(tile, epilogue) + epilogue + (tiling.cluster_size > 1 ? cluster_clocks : 0);

    const double factor_bytes = real(product_.batches * product_.depth * ir::size_of(product_.factor_type)) *
                                real((is_left_matrix_ ? product_.rows : 0) + product_.columns * tiling.siblings);
    const double streaming = factor_bytes / problem_.target.bytes_per_second * clocks_per_second;
    const double partial_bytes =
        real(tiling.splits * product_.size() * tiling.siblings * ir::size_of(product_.sum_type));
    return std::hypot(clocks, streaming) +
           (tiling.splits == 1 ? 0 : second_kernel_clocks + partial_bytes * clocks_per_partial_byte);
  }

  const Problem& problem_;
  const Product& product_;
  std::int64_t steps_;
  EpilogueCost epilogue_;
  bool is_left_mapped_, are_rights_mapped_;
  bool is_left_matrix_ = as_mapped(product_, product_.left).has_value();
  double left_straddling_ = straddling(product_.left), right_straddling_ = straddling(product_.rights[0]);
};

bool has_use_for_warpgroups(const Problem& problem, const Product& product) {
  if (!problem.target.has_warpgroups || product.size() < min_work / product.depth) return false;
  if (ir::is_half(product.factor_type)) return true;
  // Only tiles of half types can be turned. Those of bytes are no longer, and must have been repacked if they were.
  if (ir::size_of(product.factor_type) == 1) {
    const auto is_in_reach = [&](const Factor& factor) {
      return !is_stored_across(product, factor) || as_mapped(product, factor);
    };
    const ir::MatrixUnit& unit = problem.target.matrix;
    return (product.factor_type == DType::I8 ? unit.takes_i8 : ir::is_fp8(product.factor_type) && unit.takes_fp8) &&
           is_in_reach(product.left) && std::ranges::all_of(product.rights, is_in_reach);
  }
  return product.allows_tf32 && !product.left.is_turned && !product.rights[0].is_turned;
}

}  // namespace

std::vector<Tiling> choose_tilings(const Problem& problem, const Product& product) {
  if (!has_use_for_warpgroups(problem, product)) return {};
  return Chooser(problem, product).best();
}

}  // namespace ingot::codegen::gpu::hopper
