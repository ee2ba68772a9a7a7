// Puts a sort together: it drops the keys that cannot be among those wanted, and sorts the rest as their length suits.
#include <fmt/core.h>

#include <algorithm>

#include "codegen/schedule/gpu/schedules.hpp"
#include "codegen/schedule/gpu/sort/steps.hpp"
#include "codegen/schedule/gpu/sort/tile.hpp"

namespace ingot::codegen::gpu {
namespace {

// Scratch: two buffers of keys and of positions, which steps read and write in turn; then the counts of digits, and
// what summing them needs.
constexpr int buffers_per_stage = 2, counts_scratch = 2 * buffers_per_stage;

class SortPlanner {
 public:
  explicit SortPlanner(const Problem& problem) : problem_(problem) {}

  Schedule plan() {
    schedule_.description = "sort";
    while (!has_few_left() && is_worth_selecting()) select();
    if (has_few_left()) {
      add("a few", take_few_keys(problem_, stage_, outputs_));
    } else if (stage_.length <= max_ranked_length) {
      add("ranks", rank_keys(problem_, stage_, outputs_));
    } else if (tiles() == 1) {
      add("digits in one tile", sort_tiles(problem_, stage_, outputs_));
    } else {
      for (int shift = 0; shift < key_bits(problem_); shift += radix_bits) radix_pass(shift);
    }
    return std::move(schedule_);
  }

 private:
  std::int64_t tiles() const { return TileShape::of(problem_, stage_.length).tiles; }

  bool has_few_left() const { return takes_few_keys(problem_, stage_, outputs_); }

  // Selecting costs about a quarter of what sorting does.
  bool is_worth_selecting() const {
    return stage_.length > max_ranked_length && 4 * tiles() * outputs_.length <= 3 * stage_.length;
  }

  void add(std::string_view what, Launch launch) {
    schedule_.description += fmt::format(", {} of {}", what, stage_.length);
    schedule_.launches.push_back(std::move(launch));
  }

  void reserve(std::size_t scratch, std::int64_t bytes) {
    std::vector<std::int64_t>& sizes = schedule_.scratch_bytes;
    sizes.resize(std::max(sizes.size(), scratch + 1), 1);
    sizes[scratch] = std::max(sizes[scratch], bytes);
  }

  Stage next_stage(std::int64_t length) {
    const int scratch = stage_.scratch == 0 ? buffers_per_stage : 0;
    reserve(scratch, lines_ * length * ir::size_of(key_type(problem_)));
    reserve(scratch + 1, lines_ * length * ir::size_of(position_type(problem_)));
    return {length, scratch};
  }

  void select() {
    const Stage next = next_stage(tiles() * outputs_.length);
    add("selection", select_keys(problem_, stage_, next, outputs_.length));
    stage_ = next;
  }

  void radix_pass(int shift) {
    const bool is_last = shift + radix_bits == key_bits(problem_);
    const RadixPass pass{stage_, is_last ? outputs_ : next_stage(stage_.length), shift, counts_scratch};
    schedule_.launches.push_back(count_digits(problem_, pass));
    sum_counts();
    add("a digit", distribute(problem_, pass));
    stage_ = pass.to;
  }

  // An ordinary scan, in place, with scratch for its buffers.
  void sum_counts() {
    const ir::Node counts{{.dtype = position_type(problem_), .shape = {lines_, tiles(), radix}}};
    fusion::Optimization sums;
    sums.anchor = sums.graph.add({{.op = ir::Op::CumSum, .dtype = counts.dtype, .axis = 1, .shape = counts.shape},
                                  {sums.graph.add(counts), ir::no_node, ir::no_node}});
    sums.graph.outputs = {sums.anchor};
    reserve(counts_scratch, counts.bytes());

    Schedule summing = scan({sums, problem_.target, problem_.sizes});
    for (const std::int64_t bytes : summing.scratch_bytes) reserve(counts_scratch + 1, bytes);
    for (Launch& launch : summing.launches) {
      for (Argument& argument : launch.arguments) {
        if (argument.kind == Argument::Kind::Scratch) argument.value = counts_scratch + 1;
        if (argument.kind == Argument::Kind::Buffer) argument = {Argument::Kind::Scratch, counts_scratch};
      }
      schedule_.launches.push_back(std::move(launch));
    }
  }

  const Problem& problem_;
  std::int64_t lines_ = operand_lines(problem_).count();
  Stage stage_{operand_lines(problem_).length};
  Stage outputs_{result_lines(problem_).length};
  Schedule schedule_;
};

}  // namespace

Schedule sort(const Problem& problem) { return SortPlanner(problem).plan(); }

}  // namespace ingot::codegen::gpu
