#include "codegen/schedule/gpu/layout.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "codegen/schedule/gpu/grain.hpp"
#include "codegen/schedule/reduction.hpp"

namespace ingot::codegen::gpu {
namespace {

using ir::ceil_div;

constexpr int looping_workgroup_size = 256;
// A larger team waits longer at its barriers with nothing else to run on its processor.
constexpr int max_resident_team = 512;
// In a cluster, small teams with long shares leave a processor other rows to work on while one waits.
constexpr int clustered_team = 128;
// What a thread keeps of a row. More means fewer barriers for each element, but fewer threads on a processor.
constexpr int resident_elements = 32;
constexpr int resident_bytes = 128;
constexpr int looping_bytes_in_flight = 64;
constexpr int max_items = 8;
// A device starts only so many workgroups a second, so each has to load this much to keep memory busy.
constexpr int least_workgroup_bytes = 8192;
constexpr int max_untuned_instructions = 2048;
// Neighbouring threads of a columnwise layout cover this much of a line: a cache line if the columns must stay
// resident, and otherwise enough for DRAM to stream.
constexpr int resident_line_bytes = 128;
constexpr int streaming_line_bytes = 512;
constexpr int max_interleaved_bytes = 64;
// A workgroup takes all the rows that lie side by side, if they are no more vectors than this.
constexpr int max_rows_abreast = 64;
constexpr std::int64_t max_lone_columns = 128;

constexpr std::int64_t min_crossing_elements = 1 << 20, max_uncrossed_columns = 256;

// A processor is kept busy by this many threads.
constexpr std::int64_t busy_threads = 1024;
// Splitting costs one more launch for each pass, and is worth it only to workgroups that have more than this to do.
constexpr std::int64_t max_unsplit_elements = 1 << 14, max_unsplit_multipass_elements = 1 << 18;
constexpr std::int64_t min_shared_elements = 1 << 15, min_split_elements = 1 << 13, min_tuned_split_elements = 1 << 22;
constexpr int split_workgroups_per_processor = 8, heavy_workgroups_per_processor = 3;
// A generic kernel has one form for each of a few team sizes. Only for this many elements is a vector form worth it
// too.
constexpr std::int64_t min_generic_vector_elements = 1 << 20, max_generic_vector_elements = 15 << 27;

/// What a thread loads at once, and holds, of a row that is read again in each pass. In the largest workgroup it has 64
/// registers.
struct Caching {
  int bytes_in_flight, held_bytes;
};
// The second leaves registers for two workgroups on a processor, which suits much arithmetic.
constexpr std::array cachings{Caching{32, 128}, Caching{16, 0}, Caching{64, 64}};
// Of a longer row, most reads miss the caches whatever is done.
constexpr std::int64_t max_cached_row_bytes = std::int64_t{512} << 10;

int narrow(std::int64_t value, std::int64_t most) { return static_cast<int>(std::min(value, most)); }

// The most that one thread's partial results take, summed over the passes.
std::int64_t state_bytes(const ir::Graph& graph, const Passes& passes) {
  std::int64_t bytes = 0;
  for (const Pass& pass : passes.passes) {
    for (const CentredSum& each : pass.centred)
      bytes += ir::size_of(graph[each.sum].dtype) * std::int64_t{each.slots(graph) - 1};
  }
  for (const ir::Node& node : graph.nodes) {
    if (ir::is_reduction(node.op))
      bytes += ir::size_of(node.dtype) * std::int64_t{ir::is_arg_reduction(node.op) ? 2 : 1};
  }
  return bytes;
}

class Chooser {
 public:
  explicit Chooser(const Problem& problem)
      : problem_(problem),
        target_(problem.target),
        domain_(*problem.optimization.domain),
        traffic_(measure_traffic(problem, domain_.size())),
        grain_(find_grain(problem.graph(), domain_)),
        passes_(order_passes(problem.optimization, true)),
        is_multipass_(passes_.passes.size() > 1) {
    layout_.rows = domain_.rows();
    layout_.columns = domain_.columns();
    layout_.is_columnwise = grain_.runs_along_rows;
  }

  Layout choose() {
    if (!try_crossing_rows() && !try_interleaved_rows()) follow_grain();
    layout_.centres = !layout_.is_resident && !layout_.is_cached && has_centred_sums();
    return layout_;
  }

 private:
  /// Offers the tuner the other side of a decision, and tells whether this is that variant.
  bool tries_otherwise() { return problem_.variant == layout_.variants++; }

  std::int64_t vectors() const { return layout_.columns / layout_.column_lanes(); }
  int max_team() const { return std::min(max_resident_team, target_.max_workgroup_size); }
  std::int64_t machine_threads() const { return target_.processors * busy_threads; }
  int thread_bytes() const { return std::max(1, traffic_.loaded_bytes) * layout_.lanes; }
  int element_bytes() const { return target_.vector_bytes / traffic_.lanes; }
  bool has_centred_sums() const {
    return std::ranges::any_of(passes_.passes, [](const Pass& pass) { return !pass.centred.empty(); });
  }
  int items_within(std::int64_t wanted) const {
    return std::max(1, narrow(wanted, std::min(max_items, traffic_.max_elements / layout_.lanes)));
  }

  void follow_grain() {
    choose_lanes();
    if (layout_.is_columnwise) return choose_neighbouring_rows();
    if (!try_resident_rows() && !try_cached_rows()) {
      layout_.team = is_multipass_ ? max_team() : looping_workgroup_size;
      loop();
    }
    if (grain_.across_columns) tile_columns(*grain_.across_columns);
  }

  /// Of a subgroup, along one line. Its other threads take the next lines, so it uses whole sectors both ways.
  int threads_along_a_line() const { return layout_.lanes > 4 ? 2 : 4; }

  // Short rows are left alone, since a workgroup then has many anyway.
  bool try_crossing_rows() {
    const bool applies = grain_.is_crossed && problem_.is_exact() && domain_.size() >= min_crossing_elements;
    if (!applies || layout_.columns <= max_uncrossed_columns || tries_otherwise()) return false;
    layout_.is_columnwise = false;
    layout_.lanes = static_cast<int>(std::gcd<std::int64_t>(traffic_.lanes, domain_.innermost_extent(true)));
    layout_.team = threads_along_a_line();
    layout_.teams = narrow(power_of_two_above(layout_.rows), looping_workgroup_size / layout_.team);
    loop();
    return true;
  }

  // As the groups of a channels-last image are.
  bool try_interleaved_rows() {
    const bool applies = grain_.interleaves_rows && problem_.is_exact() && !grain_.across_columns;
    if (!applies || domain_.innermost_extent(true) * element_bytes() > max_interleaved_bytes || tries_otherwise())
      return false;
    layout_.is_columnwise = false;
    layout_.is_interleaved = true;
    choose_lanes();
    choose_neighbouring_rows();
    return true;
  }

  void tile_columns(const Digit& lines) {
    if (!problem_.is_exact() || layout_.peels || lines.divisor % layout_.lanes != 0) return;
    Layout::Tiles& tiles = layout_.tiles;
    tiles.line = lines.divisor / layout_.lanes;
    tiles.width = std::gcd(tiles.line, threads_along_a_line());
    tiles.height = std::gcd(lines.extent, looping_workgroup_size / tiles.width);
  }

  void choose_lanes() {
    constexpr std::int64_t min_peeled_vectors = 32;
    const bool has_vector_form =
        domain_.size() >= min_generic_vector_elements && domain_.size() <= max_generic_vector_elements;
    if (!problem_.is_exact() && !has_vector_form) return;
    const std::int64_t run = domain_.innermost_extent(!layout_.is_columnwise);
    layout_.lanes = traffic_.lanes;
    if (run % layout_.lanes == 0) return;
    layout_.peels = problem_.is_exact() && !layout_.is_columnwise && domain_.has_contiguous_rows() &&
                    run >= min_peeled_vectors * layout_.lanes;
    if (!layout_.peels) layout_.lanes = problem_.is_exact() ? static_cast<int>(run & -run) : 1;
  }

  int resident_items() const {
    return items_within(std::min(resident_elements / layout_.lanes, resident_bytes / thread_bytes()));
  }

  bool try_resident_rows() {
    int items = resident_items();
    if (!problem_.is_exact()) return try_generic_resident_rows(items);
    // With few rows, the time is one thread's, so give it less.
    while (items > 1 && layout_.rows * vectors() < machine_threads() * items &&
           vectors() <= std::int64_t{max_team()} * (items / 2)) {
      items /= 2;
    }

    std::int64_t team = std::max(ceil_div(vectors(), items), least_team(vectors()));
    if (team > max_team() && is_multipass_) {
      layout_.cluster = narrow(power_of_two_above(ceil_div(team, clustered_team)), target_.max_cluster_size);
      team = ceil_div(team, layout_.cluster);
      if (team > clustered_team && doubles_shares(team, 2 * items * layout_.lanes)) team = ceil_div(team, 2);
    }
    if (team > max_team() || (team > clustered_team && layout_.cluster > 1 && prefers_loop(team))) {
      layout_.cluster = 1;
      return false;
    }

    if (layout_.peels) team = std::max<std::int64_t>(team, std::int64_t{2} * layout_.lanes);
    team = team < target_.subgroup_size ? power_of_two_above(team) : ir::round_up(team, target_.subgroup_size);
    settle_resident(static_cast<int>(team), static_cast<int>(ceil_div(vectors(), team * layout_.cluster)));
    return true;
  }

  // That usually runs a little quicker, but takes twice as long to compile. So with much code it waits for the tuner.
  bool doubles_shares(std::int64_t team, int elements) {
    if (elements > traffic_.max_elements) return false;
    if (layout_.cluster == 1 || team > std::int64_t{2} * clustered_team) return true;
    return (elements * traffic_.instructions <= max_untuned_instructions) != tries_otherwise();
  }

  // A row that crowds a cluster's registers may be quicker to read again from the cache. The tuner tries both.
  bool prefers_loop(std::int64_t team) {
    const bool would_spill = ceil_div(vectors(), team * layout_.cluster) * thread_bytes() > resident_bytes;
    return would_spill != tries_otherwise();
  }

  bool try_generic_resident_rows(int items) {
    const int growth = layout_.lanes == 1 ? 8 : 4;
    for (int team = layout_.lanes == 1 ? 8 : 32; team <= max_team(); team *= growth) {
      if (vectors() > std::int64_t{team} * items) continue;
      settle_resident(team, items);
      return true;
    }
    return false;
  }

  // Where there are no clusters to hold the rows, and every processor has one.
  bool try_cached_rows() {
    const bool applies = is_multipass_ && problem_.is_exact() && target_.max_cluster_size == 1;
    if (!applies || layout_.rows < target_.processors || vectors() * thread_bytes() > max_cached_row_bytes)
      return false;
    const int own_variant = std::max(0, problem_.variant - (layout_.variants - 1));
    const Caching& caching = cachings[static_cast<std::size_t>(own_variant) % cachings.size()];
    layout_.is_cached = true;
    layout_.variants = cachings.size();
    layout_.items = items_within(caching.bytes_in_flight / thread_bytes());

    const std::int64_t shares = ceil_div(vectors(), layout_.items);
    const std::int64_t steps = ceil_div(shares, target_.max_workgroup_size);
    layout_.team = narrow(ir::round_up(ceil_div(shares, steps), target_.subgroup_size), target_.max_workgroup_size);
    if (traffic_.inputs_in_place.empty()) return true;
    layout_.held_steps = narrow(caching.held_bytes / (layout_.items * thread_bytes()), steps);
    return true;
  }

  void settle_resident(int team, int items) {
    layout_.team = team;
    const bool is_large = problem_.is_exact() && domain_.size() >= min_tuned_split_elements;
    const int wanted = is_large ? least_workgroup_bytes / (items * thread_bytes()) : 0;
    layout_.teams =
        std::max(1, std::clamp<int>(std::bit_floor<unsigned>(wanted), min_workgroup_size, max_team()) / team);
    layout_.items = items;
    layout_.is_resident = true;
  }

  void choose_neighbouring_rows() {
    const int room = target_.workgroup_memory_bytes / 2 / static_cast<int>(state_bytes(problem_.graph(), passes_));
    while (layout_.row_lanes() > 1 && looping_workgroup_size * layout_.lanes > room) layout_.lanes /= 2;
    const int max_threads =
        narrow(std::bit_floor(static_cast<unsigned>(std::max(1, room / layout_.row_lanes()))), max_team());
    const int threads = std::min(looping_workgroup_size, max_threads);
    if (threads < target_.subgroup_size) {
      layout_.teams = looping_workgroup_size;  // one thread for each row needs no workgroup memory
      layout_.items = 1;
      return;
    }
    if (problem_.is_exact() && (try_lone_threads(threads) || try_resident_columns(threads, max_threads))) return;

    set_teams(std::min(teams_for_a_line(), threads));
    layout_.team = threads / layout_.teams;
    loop();
  }

  std::int64_t rows_abreast() const { return domain_.innermost_extent(false) / layout_.row_lanes(); }
  bool takes_all_abreast() const {
    return problem_.is_exact() && rows_abreast() <= max_rows_abreast &&
           layout_.is_interleaved == domain_.innermost_reduced();
  }

  int teams_for_a_line() const {
    const int line_bytes = is_multipass_ ? resident_line_bytes : streaming_line_bytes;
    const std::int64_t piece = layout_.is_interleaved ? domain_.innermost_extent(true) : layout_.lanes;
    const int wanted = narrow(power_of_two_above(line_bytes / (element_bytes() * piece)), target_.subgroup_size);
    if (takes_all_abreast() && rows_abreast() % wanted != 0)
      return static_cast<int>(power_of_two_above(rows_abreast()));
    return narrow(power_of_two_above(layout_.rows / layout_.row_lanes()), wanted);
  }

  void set_teams(int teams) {
    layout_.teams = teams;
    if (takes_all_abreast() && teams > rows_abreast()) layout_.idle_teams = static_cast<int>(teams % rows_abreast());
  }

  // Where short rows are many, sharing one costs more than it gains. To hold a whole row, a thread takes fewer at once.
  bool try_lone_threads(int threads) {
    int lanes = layout_.lanes;
    while (is_multipass_ && lanes > 1 && lanes * layout_.columns > traffic_.max_elements) lanes /= 2;
    const bool is_short = layout_.columns <= (is_multipass_ ? traffic_.max_elements / lanes : max_lone_columns);
    if (!layout_.is_columnwise || !is_short || layout_.columns <= resident_items()) return false;
    // Sharing costs the same for each element, so it weighs most on narrow ones.
    if (layout_.rows / lanes < machine_threads() || (element_bytes() > 2) != tries_otherwise()) return false;
    layout_.lanes = lanes;
    layout_.teams = threads;
    layout_.is_resident = is_multipass_;
    const std::int64_t steps = is_multipass_ ? 1 : ceil_div(layout_.columns, items_within(max_items));
    layout_.items = static_cast<int>(ceil_div(layout_.columns, steps));
    return true;
  }

  bool try_resident_columns(int threads, int max_threads) {
    const std::int64_t members = power_of_two_above(ceil_div(vectors(), resident_items()));
    const int teams = std::min(teams_for_a_line(), threads);
    const int team = narrow(members, (is_multipass_ ? max_threads : threads) / teams);
    if (members / team > (is_multipass_ ? target_.max_cluster_size : 1)) return false;
    layout_.team = team;
    set_teams(std::max(teams, threads / team));
    layout_.cluster = static_cast<int>(members / team);
    layout_.items = static_cast<int>(ceil_div(vectors(), members));
    layout_.is_resident = true;
    return true;
  }

  // Rows too long for registers. If they are too few to fill the machine, several workgroups share each.
  void loop() {
    layout_.items = items_within(looping_bytes_in_flight / thread_bytes());
    const std::int64_t blocks = layout_.row_blocks();
    const std::int64_t work = domain_.size() / blocks;
    const std::int64_t threads = blocks * layout_.workgroup_size();
    // Centred sums of many rows take long to combine, and so many registers that a processor has fewer threads.
    // With half as many rows it depends on the shape.
    const bool is_heavy =
        has_centred_sums() && layout_.row_lanes() > 1 && (layout_.row_lanes() > 4 || tries_otherwise());
    const std::int64_t enough = is_heavy ? machine_threads() / 3 : machine_threads() * (is_multipass_ ? 1 : 2);
    if (threads >= enough || work <= min_shared_elements) return;

    const int cluster = layout_.team > 1 ? target_.max_cluster_size : 1;
    const bool is_enough =
        is_multipass_ ? 4 * threads * cluster >= machine_threads() || work <= cluster * max_unsplit_multipass_elements
                      : work <= cluster * max_unsplit_elements;
    // Splits cost launches, but keep every processor equally busy.
    const bool may_split = is_multipass_ && problem_.is_exact() && domain_.size() >= min_tuned_split_elements;
    if (is_enough && !(may_split && tries_otherwise())) {
      const bool may_be_smaller = problem_.is_exact() && !is_multipass_;
      layout_.cluster = may_be_smaller ? narrow(power_of_two_above(ceil_div(enough, threads)), cluster) : cluster;
      return;
    }
    const int resident = is_heavy ? heavy_workgroups_per_processor : split_workgroups_per_processor;
    const std::int64_t wanted = std::int64_t{target_.processors} * resident / blocks;
    layout_.splits = std::clamp<std::int64_t>(wanted, 2, std::max<std::int64_t>(2, work / min_split_elements));
  }

  const Problem& problem_;
  const ir::Target& target_;
  const fusion::Domain& domain_;
  Traffic traffic_;
  Grain grain_;
  Passes passes_;  // of a row that is not held in registers
  bool is_multipass_;
  Layout layout_;
};

}  // namespace

Layout choose_layout(const Problem& problem) { return Chooser(problem).choose(); }

std::string to_string(const Layout& layout) {
  std::string text = fmt::format("{} rows of {}, {}, {} teams of {} threads, {} x {} a thread", layout.rows,
                                 layout.columns, layout.is_columnwise ? "columnwise" : "rowwise", layout.teams,
                                 layout.team, layout.items, layout.lanes);
  text += layout.is_resident ? ", in registers" : ", in a loop";
  if (layout.is_cached) text += fmt::format(", from the cache, {} steps held", layout.held_steps);
  if (layout.is_interleaved) text += ", interleaved";
  if (layout.idle_teams > 0) text += fmt::format(", {} teams idle", layout.idle_teams);
  if (layout.centres) text += ", centred";
  if (layout.tiles.height > 1) text += fmt::format(", in tiles of {} lines", layout.tiles.height);
  if (layout.peels) text += ", ends peeled";
  if (layout.cluster > 1) text += fmt::format(", clusters of {}", layout.cluster);
  if (layout.splits > 1) text += fmt::format(", split {} ways", layout.splits);
  return text;
}

}  // namespace ingot::codegen::gpu
