#include "codegen/schedule/gpu/product/skinny_layout.hpp"

#include <algorithm>
#include <numeric>
#include <set>

#include "codegen/schedule/gpu/traffic.hpp"
#include "codegen/schedule/unpack.hpp"

namespace ingot::codegen::gpu {
namespace {

constexpr std::int64_t max_small = 16;
// With more lines than this, loading the small factor costs enough that more lines of the big one should share it.
constexpr int few_small = 4;
// With less, most threads would have nothing to load.
constexpr std::int64_t min_depth = 32;

constexpr int usual_threads = 256, usual_team = 32;
// One thread adds up the groups' partial sums of a result.
constexpr int max_groups = 32;
constexpr int max_lanes = 8;
// What a thread's registers hold: sums, and pieces of the big factor in flight.
constexpr int max_sum_bytes = 256, max_pieces = 8, max_narrow_pieces = 32;
// These leave a thread within the registers of 512 on one processor.
constexpr int few_sums = 32;
// In one step of a thread, which bounds the time to compile it.
constexpr int max_multiplications = 512, max_factor_instructions = 2048;

// Unpacking is most of a packed factor's work. Its pieces are long, and many lines share the small factor's elements,
// of which a thread holds up to this many.
constexpr int max_packed_lanes = 32, min_packed_lanes = 8, packed_lines = 4, max_held_elements = 64;
constexpr int max_packed_multiplications = 1024;
// Longer workgroups would leave processors idle at the end.
constexpr int packed_steps = 4;
// Of a turned factor, a thread has a sum for each code of a piece.
constexpr int codes_across = 16;

// A turned factor's lines are read in stretches of these bytes. Below 32, neighbouring workgroups share what memory
// delivers through the cache.
constexpr int least_stretch = 16, widest_stretch = 256;
constexpr int max_stretch_threads = 32;
// The threads that keep a processor's share of the memory busy.
constexpr int busy_threads = 512;
constexpr int max_resident_workgroups = 4;
// One processor takes about a launch's time to read this much.
constexpr std::int64_t min_bytes_to_split = 256 << 10, min_split_bytes = 32 << 10;

int floor_to_power_of_two(int value) {
  return static_cast<int>(std::bit_floor(static_cast<unsigned>(std::max(1, value))));
}

/// What it takes to compute an element of a factor, beside loads and unpacking.
int instructions_for(const ir::Graph& graph, const Factor& factor) {
  if (stored_bits(graph, factor) < 8 * ir::size_of(graph[factor.node].dtype)) return 0;
  std::set<ir::NodeId> needed{factor.node};
  int instructions = 0;
  for (ir::NodeId id = factor.node; id >= 0; --id) {
    if (!needed.contains(id)) continue;
    const ir::Node& node = graph[id];
    needed.insert(node.operands().begin(), node.operands().end());
    if (ir::is_scalar(node.op)) instructions += ir::info(node.op).cost;
  }
  return instructions;
}

class Chooser {
 public:
  Chooser(const Problem& problem, const Product& product)
      : problem_(problem),
        target_(problem.target),
        product_(product),
        is_left_big_(product.rows > product.columns),
        big_(is_left_big_ ? product.left : product.rights.front()),
        packing_(as_packed(problem.graph(), product, std::span(&big_, big_factors()))),
        big_bits_(stored_bits(problem.graph(), big_)),
        widest_(std::min(max_lanes, target_.vector_bytes / ir::size_of(product.factor_type))),
        threads_(std::min(usual_threads, target_.max_workgroup_size)) {
    const std::int64_t small = std::min(product.rows, product.columns);
    const auto padded = static_cast<int>(problem.is_exact() ? small : power_of_four_above(small));
    const bool is_turned = (is_left_big_ ? product.rights.front() : product.left).is_turned;
    const int lanes = is_turned ? lanes_dividing(problem, small, std::gcd(padded, widest_)) : 1;
    small_ = {1, lanes, padded / lanes};
    sums_for_each_ = padded * product.siblings();
    max_big_ = floor_to_power_of_two(max_sum_bytes / ir::size_of(working_type(product)) / sums_for_each_);
  }

  /// `widening` scales what a workgroup takes of the big factor's outer axis.
  SkinnyLayout choose(double widening) const {
    SkinnyLayout layout{is_left_big_, big_.is_turned, {}, small_};
    layout.is_packed = packing_.has_value();
    big_.is_turned ? lie_across(layout, widening)
    : packing_     ? lie_along_codes(layout, widening)
                   : lie_along(layout, widening);
    fit(layout);
    const auto [rows, columns] = is_left_big_ ? std::pair(layout.big, small_) : std::pair(small_, layout.big);
    layout.tiling = {rows.size(), columns.size(), layout.depth.size(), layout.big.threads * layout.depth.threads};
    split(layout.tiling);
    layout.resident_workgroups = resident_workgroups(layout);
    return layout;
  }

 private:
  std::int64_t workgroups(int outer) const { return product_.batches * ir::ceil_div(big_.outer, outer); }
  bool has_codes() const { return big_bits_ < 8 * ir::size_of(product_.factor_type); }
  std::int64_t busy() const { return std::int64_t{busy_threads} * target_.processors; }
  int big_factors() const { return is_left_big_ ? 1 : product_.siblings(); }

  /// What a thread spends on computing its elements of the factors, for each unit of the depth.
  int factor_instructions(const SkinnyLayout& layout) const {
    const auto of = [&](const Factor& factor) {
      return (factor.is_left == is_left_big_ ? layout.big : small_).each() * instructions_for(problem_.graph(), factor);
    };
    int instructions = of(product_.left);
    for (const Factor& right : product_.rights) instructions += of(right);
    return instructions;
  }

  /// The depth that a thread can take in a step, when each `per_piece` of it comes in `pieces` of `lanes`.
  int depth_for(const SkinnyLayout& layout, int pieces, int per_piece, int lanes) const {
    const int in_flight = std::min(max_narrow_pieces, max_pieces * widest_ / lanes);
    const int affordable =
        std::min({in_flight / (pieces * big_factors()) * per_piece, max_multiplications / layout.sums(product_),
                  max_factor_instructions / std::max(1, factor_instructions(layout))});
    const std::int64_t needed = problem_.is_exact() ? ir::ceil_div(product_.depth, layout.depth.threads) : affordable;
    return static_cast<int>(std::min<std::int64_t>(floor_to_power_of_two(affordable), power_of_two_above(needed)));
  }

  // A team of threads for each few lines, which share their loads of the small factor.
  void lie_along(SkinnyLayout& layout, double widening) const {
    const int lanes = lanes_dividing(problem_, product_.depth, widest_);
    const int lines = static_cast<int>(widening * (small_.each() <= few_small ? 2 : 4));
    layout.big.runs = std::min(max_big_, std::max(1, lines));
    form_teams(layout, lanes, usual_team);
    layout.depth.runs = std::max(1, depth_for(layout, layout.big.runs, lanes, lanes) / lanes);
  }

  void lie_along_codes(SkinnyLayout& layout, double widening) const {
    const int held = std::max(min_packed_lanes, floor_to_power_of_two(max_held_elements / small_.each()));
    const int lanes = std::min({packing_->run, 8 * target_.vector_bytes / packing_->bits, max_packed_lanes, held});
    const int affordable = floor_to_power_of_two(max_packed_multiplications / (lanes * sums_for_each_));
    const int wanted = floor_to_power_of_two((small_.each() == 1 ? packed_lines : 2 * packed_lines) / big_factors());
    const std::int64_t vectors = product_.depth / lanes, widest_team = std::min<std::int64_t>(vectors, threads_);
    int lines = std::min({wanted, affordable, max_big_});
    while (problem_.is_exact() && lines > 1 && workgroups(lines) * widest_team < busy()) lines /= 2;
    layout.big.runs = std::clamp(static_cast<int>(lines * widening), 1, max_big_);
    const std::int64_t team = problem_.is_exact() ? power_of_two_above(vectors) / packed_steps : usual_team;
    form_teams(layout, lanes, static_cast<int>(std::clamp<std::int64_t>(team, usual_team, threads_)));
  }

  // Teams grow until they keep the device busy.
  void form_teams(SkinnyLayout& layout, int lanes, int team) const {
    const std::int64_t vectors = product_.depth / lanes, teams = workgroups(layout.big.runs);
    if (problem_.is_exact()) {
      team = static_cast<int>(std::min<std::int64_t>(power_of_two_above(vectors), team));
      while (team < std::min<std::int64_t>(vectors, threads_) && teams * team < busy()) team *= 2;
    } else if (vectors >= threads_ && teams * team < busy()) {
      team = threads_;
    }
    layout.big.threads = threads_ / team;
    layout.depth = {team, lanes};
  }

  // The widest stretch that still gives about every processor a workgroup.
  void lie_across(SkinnyLayout& layout, double widening) const {
    const int widest = has_codes() && sums_for_each_ <= 2 ? codes_across : widest_;
    const int lanes = std::min(max_big_, lanes_dividing(problem_, big_.outer, widest));
    const int narrowing = problem_.is_exact() ? 2 : 4;
    int stretch = 8 * widest_stretch / big_bits_;
    while (stretch * big_bits_ / 8 >= least_stretch * narrowing && workgroups(stretch) < target_.processors * 2 / 3) {
      stretch /= narrowing;
    }
    stretch = std::max(lanes, static_cast<int>(stretch * widening));
    const int threads = std::min(stretch / lanes, max_stretch_threads);
    layout.big = {threads, lanes, std::min(stretch / lanes / threads, max_big_ / lanes)};
    const bool is_alone =
        problem_.is_exact() && workgroups(stretch) <= target_.processors && layout.sums(product_) <= few_sums;
    const int most = std::min(is_alone ? 2 * threads_ : threads_, target_.max_workgroup_size) / threads;
    const std::int64_t useful = problem_.is_exact() ? power_of_two_above(product_.depth) : most;
    layout.depth.threads = static_cast<int>(std::min<std::int64_t>(most, useful));
    const int each = depth_for(layout, layout.big.runs, 1, std::min(lanes, widest_));
    layout.depth.lanes = lanes_dividing(problem_, product_.depth, std::min(each, widest_));
    layout.depth.runs = each / layout.depth.lanes;
  }

  // Only whole subgroups shuffle.
  void fit(SkinnyLayout& layout) const {
    const int bytes = ir::size_of(working_type(product_));
    const int room = target_.workgroup_memory_bytes / (problem_.optimization.domain ? 4 : 1);  // see norm.cpp
    while (true) {
      const bool shuffles = layout.big.threads * layout.depth.threads >= target_.subgroup_size;
      const int along = shuffles ? target_.subgroup_size / (layout.is_turned ? layout.big.threads : 1) : 1;
      layout.neighbours = std::clamp(along, 1, layout.depth.threads);
      if (layout.partial_sums(product_) * bytes <= room && layout.groups() <= max_groups) return;
      (layout.groups() > 1 ? layout.depth : layout.big).threads /= 2;
    }
  }

  // In a generic kernel each thread normalizes its own part of the row, which spills under a cap on registers.
  int resident_workgroups(const SkinnyLayout& layout) const {
    if (layout.sums(product_) > few_sums || (problem_.optimization.domain && !problem_.is_exact())) return 0;
    const bool needs_few_registers = sums_for_each_ == 1 && (packing_ ? layout.big.runs <= packed_lines : !has_codes());
    const int threads = needs_few_registers ? 2 * busy_threads : busy_threads;
    return std::clamp(threads / layout.tiling.threads, 1, max_resident_workgroups);
  }

  void split(Tiling& tiling) const {
    const std::int64_t tiles = tiling.tiles(product_);
    const std::int64_t outer = std::min<std::int64_t>(big_.outer, is_left_big_ ? tiling.rows : tiling.columns);
    const std::int64_t bytes = outer * product_.depth * big_bits_ / 8 * big_factors();
    if (2 * tiles > target_.processors || bytes < min_bytes_to_split || !may_split(product_)) return;
    tiling.split(product_, std::min(4 * target_.processors / tiles, bytes / min_split_bytes));
  }

  const Problem& problem_;
  const ir::Target& target_;
  const Product& product_;
  bool is_left_big_;
  const Factor& big_;
  std::optional<PackedFactor> packing_;
  int big_bits_, widest_, threads_;
  SkinnyAxis small_;
  int sums_for_each_ = 1, max_big_ = 1;
};

}  // namespace

std::vector<SkinnyLayout> skinny_layouts(const Problem& problem, const Product& product) {
  if (std::min(product.rows, product.columns) > max_small || product.depth < min_depth) return {};
  const Chooser chooser(problem, product);
  std::vector<SkinnyLayout> layouts;
  for (const double widening : {1.0, 0.5, 2.0}) {
    const SkinnyLayout layout = chooser.choose(widening);
    if (std::ranges::find(layouts, layout.big, &SkinnyLayout::big) == layouts.end()) layouts.push_back(layout);
  }
  return layouts;
}

}  // namespace ingot::codegen::gpu
