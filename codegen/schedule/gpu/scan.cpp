// A team of threads walks along each line, a tile at a time. Too few lines are cut into parts: one launch finds each
// part's total, and the next starts each part from the totals before it, so no workgroup waits for another.
#include <fmt/core.h>

#include <algorithm>

#include "codegen/schedule/gpu/prefix.hpp"
#include "codegen/schedule/gpu/schedules.hpp"
#include "codegen/schedule/gpu/traffic.hpp"
#include "codegen/schedule/lines.hpp"

namespace ingot::codegen::gpu {
namespace {

using kir::Value;
using kir::Values;

constexpr int threads = 256;
// What a thread loads at once: enough to cover the latency of memory, and few enough for registers.
constexpr int max_items = 8, max_elements = 16;
// Workgroups for each processor. Below the first, reading everything twice is quicker than leaving processors idle.
constexpr std::int64_t min_workgroups = 2, full_workgroups = 8, split_workgroups = 16;
// A second launch takes about as long as this many tiles.
constexpr std::int64_t min_split_tiles = 4;
// Each part reads the totals of those before it, so their number is bounded.
constexpr std::int64_t max_totals_per_member = 32;
constexpr int totals_at_once = 4;

struct ScanLayout {
  Lines lines;
  int spacing = 1;  ///< lines that lie side by side in neighbouring threads
  int members = 1;  ///< threads on one line
  int items = 1, lanes = 1;
  int rounds = 1;  ///< short lines that a team loads at once
  std::int64_t part_tiles = 1;

  std::int64_t tile_vectors() const { return std::int64_t{members} * items; }
  std::int64_t vectors() const { return lines.length / lanes; }
  std::int64_t tiles() const { return ir::ceil_div(vectors(), tile_vectors()); }
  std::int64_t parts() const { return ir::ceil_div(tiles(), part_tiles); }
  std::int64_t teams() const { return threads / members; }
  std::int64_t blocks() const { return ir::ceil_div(lines.count(), teams() * rounds); }
};

int power_within(std::int64_t wanted, std::int64_t lowest, std::int64_t highest) {
  return static_cast<int>(std::clamp(power_of_two_above(wanted), std::min(lowest, highest), highest));
}

ScanLayout choose_layout(const Problem& problem) {
  const ir::Target& target = problem.target;
  ScanLayout layout{operand_lines(problem)};
  const Lines& lines = layout.lines;
  const Traffic traffic = measure_traffic(problem, lines.size());
  while (lines.inner == 1 && layout.lanes < traffic.lanes && problem.divides(2 * layout.lanes, lines.length)) {
    layout.lanes *= 2;
  }
  const int most_items = std::min(max_items, std::min(max_elements, traffic.max_elements) / layout.lanes);
  const std::int64_t vectors = problem.is_exact() ? layout.vectors() : power_of_four_above(layout.vectors());

  layout.spacing = power_within(lines.inner, 1, target.subgroup_size);
  // Neighbours fill whole lines of memory; more members than that only serve to keep the processors busy.
  const int fewest = power_within(vectors, 1, target.subgroup_size / layout.spacing);
  const int most = power_within(ir::ceil_div(vectors, most_items), fewest, threads / layout.spacing);
  const bool has_enough = lines.count() * fewest >= full_workgroups * threads * target.processors;
  layout.members = lines.inner > 1 && has_enough ? fewest : most;
  layout.items = static_cast<int>(std::min<std::int64_t>(ir::ceil_div(vectors, layout.members), most_items));
  const bool is_short = problem.is_exact() && layout.tiles() == 1 && layout.members == fewest;
  if (is_short && lines.count() * fewest >= full_workgroups * threads * target.processors * max_items)
    layout.rounds = most_items / layout.items;

  layout.part_tiles = layout.tiles();
  if (layout.blocks() < min_workgroups * target.processors && layout.tiles() > min_split_tiles) {
    const std::int64_t wanted = split_workgroups * target.processors / layout.blocks();
    layout.part_tiles = ir::ceil_div(layout.tiles(), std::min(wanted, max_totals_per_member * layout.members));
  }
  return layout;
}

class ScanKernel {
 public:
  enum class Job : bool { Totals, Results };

  ScanKernel(const Problem& problem, const ScanLayout& layout, Job job)
      : layout_(layout),
        job_(job),
        writer_(problem, job == Job::Totals ? "totals" : "scan", threads),
        accumulator_(b_, anchor_of(problem).op, anchor_of(problem).dtype),
        team_(writer_, accumulator_, layout.members, layout.spacing) {}

  Launch write() {
    locate();
    job_ == Job::Totals ? write_totals() : write_results();
    return writer_.finish(layout_.blocks() * layout_.parts());
  }

 private:
  bool is_split() const { return layout_.parts() > 1; }

  void locate() {
    Value block = writer_.workgroup_id();
    if (is_split()) {
      // Backwards, so that the next launch begins with what is still in the cache.
      if (job_ == Job::Totals) block = b_.sub(writer_.own_size(layout_.blocks() * layout_.parts() - 1), block);
      const Value blocks = writer_.own_size(layout_.blocks());
      parts_ = writer_.own_size(layout_.parts());
      part_ = b_.quotient(block, blocks);
      block = b_.remainder(block, blocks);
    }
    const Value thread = writer_.thread_id(), row = b_.quotient(thread, layout_.spacing);
    const Value team =
        b_.add(b_.mul(b_.quotient(row, layout_.members), layout_.spacing), b_.remainder(thread, layout_.spacing));
    member_ = b_.remainder(row, layout_.members);
    vectors_ = writer_.own_size(layout_.vectors());
    take_line(b_.add(b_.mul(block, layout_.teams() * layout_.rounds), team));
  }

  void take_line(Value line) {
    line_ = line;
    if (!writer_.problem().divides(layout_.teams() * layout_.rounds, layout_.lines.count())) {
      is_real_ = b_.less(line_, writer_.own_size(layout_.lines.count()));
    }
  }

  kir::Memory totals() {
    return writer_.scratch(0, accumulator_.dtype(), layout_.lines.count() * layout_.parts(), job_ == Job::Totals);
  }
  Value total_index(Value part) { return b_.add(b_.mul(line_, parts_), part); }

  /// Carries a value through the tiles of this part. `step` takes the thread's positions in one.
  Value walk(Value initial, const std::function<Value(std::span<const Position>, Value)>& step) {
    if (writer_.problem().is_exact() && layout_.tiles() == 1) return step(positions(writer_.integer(0)), initial);
    Value begin = writer_.integer(0), end = vectors_;
    if (is_split()) {
      const Value span = writer_.own_size(layout_.part_tiles * layout_.tile_vectors());
      begin = b_.mul(part_, span);
      end = b_.add(begin, b_.apply(ir::Op::Min, {span, b_.sub(vectors_, begin)}));
    }
    const auto body = [&](Value first, const Values& carried) { return Values{step(positions(first), carried[0])}; };
    return b_.loop(begin, end, writer_.integer(layout_.tile_vectors()), {initial}, body)[0];
  }

  // Each group takes one stretch of the tile, so that groups meet only once in it.
  std::vector<Position> positions(Value first_vector) {
    const std::int64_t neighbours = team_.neighbours();
    const Value stretch = b_.mul(b_.quotient(member_, neighbours), neighbours * layout_.items);
    const Value first = b_.add(first_vector, b_.add(stretch, b_.remainder(member_, neighbours)));
    const bool is_whole = writer_.problem().divides(layout_.tile_vectors(), layout_.vectors());
    const ir::Index line = writer_.variable(line_, layout_.lines.count());
    std::vector<Position> all;
    for (int item = 0; item < layout_.items; ++item) {
      const Value vector = b_.add(first, item * neighbours);
      const ir::Index along = writer_.aligned_run(vector, layout_.lanes, layout_.lines.length);
      all.push_back({layout_.lines.element(writer_.indices(), line, along),
                     {b_.both(is_real_, is_whole ? Value{} : b_.less(vector, vectors_))}});
    }
    return all;
  }

  Values terms_at(std::span<const Position> positions) {
    const ir::NodeId id = anchor_of(writer_.problem()).operand_ids[0];
    for (const Position& at : positions) evaluator_.evaluate(id, at);
    Values terms;
    for (const Position& at : positions)
      terms.push_back(accumulator_.keep_if(at.mask.any, evaluator_.evaluate(id, at)));
    return terms;
  }

  Value total_of(Value vector) {
    Value total;
    for (int lane = 0; lane < layout_.lanes; ++lane) total = accumulator_.combine(total, b_.extract(vector, lane));
    return total;
  }

  void write_totals() {
    const Value mine = walk(accumulator_.identity(), [&](std::span<const Position> positions, Value total) {
      for (const Value vector : terms_at(positions)) total = accumulator_.combine(total, total_of(vector));
      return total;
    });
    const Value total = team_.across_members(mine).total;
    b_.store(totals(), total_index(part_), total, 1, b_.both(is_real_, b_.equal(member_, 0)));
  }

  Value earlier_parts() {
    const auto add_some = [&](Value first, Values total) {
      for (std::int64_t i = 0; i < totals_at_once; ++i) {
        const Value part = b_.add(first, i * layout_.members), is_earlier = b_.both(is_real_, b_.less(part, part_));
        const Value loaded = b_.load(totals(), total_index(part), 1, 1, is_earlier);
        total[0] = accumulator_.combine(total[0], accumulator_.keep_if(is_earlier, loaded));
      }
      return total;
    };
    const Value step = writer_.integer(std::int64_t{totals_at_once} * layout_.members);
    return team_.across_members(b_.loop(member_, part_, step, {accumulator_.identity()}, add_some)[0]).total;
  }

  void write_rounds() {
    std::vector<std::vector<Position>> lines;
    for (int round = 0; round < layout_.rounds; ++round) {
      if (round > 0) take_line(b_.add(line_, layout_.teams()));
      terms_at(lines.emplace_back(positions(writer_.integer(0))));
    }
    for (const std::vector<Position>& line : lines) scan_tile(line, accumulator_.identity());
  }

  void write_results() {
    if (layout_.rounds > 1) return write_rounds();
    walk(is_split() ? earlier_parts() : accumulator_.identity(),
         [&](std::span<const Position> positions, Value carry) { return scan_tile(positions, carry); });
  }

  /// Returns the carry for the next tile.
  Value scan_tile(std::span<const Position> positions, Value carry) {
    Values values = terms_at(positions);
    const bool is_reused = !writer_.problem().is_exact() || layout_.tiles() > 1;
    carry = team_.scan_stretches(values, layout_.lanes, carry, is_reused);
    store_outputs(writer_, evaluator_, positions, values);
    return carry;
  }

  const ScanLayout& layout_;
  Job job_;
  KernelWriter writer_;
  kir::Builder& b_ = writer_.builder();
  Evaluator evaluator_{writer_};
  Accumulator accumulator_;
  PrefixTeam team_;
  Value line_, is_real_, member_, vectors_, part_, parts_;
};

}  // namespace

Schedule scan(const Problem& problem) {
  const ScanLayout layout = choose_layout(problem);
  Schedule schedule;
  schedule.description =
      fmt::format("scan in {} parts, by {} threads {} apart, at {} x {} x {} a thread", layout.parts(), layout.members,
                  layout.spacing, layout.rounds, layout.items, layout.lanes);
  if (layout.parts() > 1) {
    schedule.scratch_bytes = {layout.lines.count() * layout.parts() * ir::size_of(anchor_of(problem).dtype)};
    schedule.launches.push_back(ScanKernel(problem, layout, ScanKernel::Job::Totals).write());
  }
  schedule.launches.push_back(ScanKernel(problem, layout, ScanKernel::Job::Results).write());
  return schedule;
}

}  // namespace ingot::codegen::gpu
