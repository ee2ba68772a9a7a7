// Reduces one row at a time, with vectors that move along it. Later passes find the row in the cache.
#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "codegen/schedule/cpu/kept.hpp"
#include "codegen/schedule/cpu/prefetch.hpp"
#include "codegen/schedule/cpu/schedules.hpp"
#include "codegen/schedule/cpu/streams.hpp"

namespace ingot::codegen::cpu {
namespace {

using kir::Value;
using kir::Values;

// Long sums are added up in blocks of this many terms, so that rounding errors grow slowly.
constexpr std::int64_t block_terms = 256;

bool only_reads(const Stage& stage) { return stage.end_pass() == 1 && stage.pass(0).outputs.empty(); }

class RowWriter {
 public:
  RowWriter(Stage& stage, const Runs& columns)
      : stage_(stage), columns_(columns), sweep_(writer_, columns, true), kept_(stage) {}

  std::int64_t write(std::int64_t tasks, std::int64_t parts) {
    const bool has_passes = stage_.first_pass() < stage_.end_pass();
    const Cut rows = Cut::into(has_passes ? tasks : 1, domain_.rows());
    const Tiling tiling = Tiling::into(has_passes ? parts : 1, columns_.count, columns_.vectors());

    TaskNumber task(writer_);
    const Value part = TaskNumber(writer_).take(tiling.tiles());
    Tile tile = stage_.is_split() ? task.take(tiling)
                                  : Tile{whole(writer_, columns_.count), whole(writer_, columns_.vectors())};
    tile.vectors = sweep_.widen(tile.vectors);
    for_each(writer_, task.take(rows), [&](Value row) { write_row(row, part, tile); });
    return rows.pieces() * tiling.tiles();
  }

  int variants() const {
    const bool has_streams = only_reads(stage_) && columns_.vectors() > block_terms;
    if (has_streams && reads_memory(writer_.problem(), domain_.size())) return Streams::variants;
    return prefetching_pass() && domain_.has_contiguous_rows() ? prefetcher_.variants() : 1;
  }

 private:
  void write_row(Value row, Value part, const Tile& tile) {
    row_ = writer_.variable(row, domain_.rows());
    next_row_ = writer_.variable(writer_.builder().add(row, 1), domain_.rows());
    for (std::size_t pass = 0; pass < stage_.first_pass(); ++pass) {
      stage_.reducer(pass).finish(evaluator_, stage_.load_total(pass, row, 1));
    }
    for (std::size_t pass = stage_.first_pass(); pass < stage_.end_pass(); ++pass) {
      const Values state = write_pass(pass, tile);
      if (stage_.is_split()) {
        stage_.store_part(pass, part, row, state);
      } else {
        stage_.reducer(pass).finish(evaluator_, state);
      }
    }
    const Position at{row_};
    evaluator_.store(stage_.row_outputs(), {&at, 1});
  }

  Values write_pass(std::size_t pass, const Tile& tile) {
    const Reducer& reducer = stage_.reducer(pass);
    const std::span<const ir::NodeId> outputs = stage_.pass(pass).outputs;
    const auto element_at = [&](ir::Indices& indices, ir::Index column) {
      return domain_.element(indices, row_, column);
    };
    const bool fetches_next_row = pass == prefetching_pass();
    const auto visit = [&](const Step& step) {
      if (fetches_next_row) prefetch_next_row(step.point);
      if (only_reads(stage_)) Streams::prefetch(writer_, stage_.roots(pass), step.at.index);
      kept_.exchange(pass, evaluator_, step);
      const Values state = reducer.element(evaluator_, step.at, step.point, columns_.lanes);
      evaluator_.store(outputs, {&step.at, 1});
      return state;
    };
    return reducer.fold_lanes(reduce(reducer, tile.runs, [&](Value run) {
      return reduce(reducer, tile.vectors,
                    [&](Value vector) { return sweep_.visit(run, vector, element_at, outputs, visit); });
    }));
  }

  // Memory would idle while later passes work on the row in the cache, so one of them asks for the next row:
  // the first, unless another takes far longer.
  std::optional<std::size_t> prefetching_pass() const {
    if (stage_.is_split() || stage_.end_pass() == 1 || domain_.rows() == 1) return std::nullopt;
    const auto cost = [&](std::size_t pass) { return arithmetic_cost(writer_.problem().graph(), stage_.roots(pass)); };
    std::size_t longest = 1;
    for (std::size_t pass = 2; pass < stage_.end_pass(); ++pass) {
      if (cost(pass) > 2 * cost(longest)) longest = pass;
    }
    return longest;
  }

  void prefetch_next_row(ir::Index columns) {
    const ir::Index elements = domain_.element(writer_.indices(), next_row_, columns);
    if (domain_.has_contiguous_rows()) return prefetcher_.fetch_beyond(elements);
    prefetcher_.fetch(elements);
  }

  /// Combines the states that `term` gives for the points of a range.
  Values reduce(const Reducer& reducer, const Range& range, const std::function<Values(Value)>& term) {
    if (range.most == 1) return term(range.begin);
    const Values identity = reducer.identity(columns_.lanes);
    const LoopBody add_term = [&](Value point, const Values& state) { return reducer.combine(state, term(point)); };
    const auto in_order = [&](const Range& block) { return loop(writer_, block, identity, add_term); };
    if (identity.empty() || (writer_.problem().is_exact() && range.most <= block_terms)) return in_order(range);
    return only_reads(stage_) ? in_streams(reducer, range, add_term) : in_blocks(reducer, range, block_terms, in_order);
  }

  Values in_blocks(const Reducer& reducer, const Range& range, std::int64_t length,
                   const std::function<Values(const Range&)>& reduce_block) {
    const Value step = writer_.integer(length);
    return writer_.builder().loop(
        range.begin, range.end, step, reducer.identity(columns_.lanes), [&](Value begin, const Values& state) {
          return reducer.combine(state, reduce_block(piece_of(writer_, range, begin, step, length)));
        });
  }

  // Each stream is as long as it can be, since the processor takes a while to follow a new one.
  Values in_streams(const Reducer& reducer, const Range& range, const LoopBody& add_term) {
    kir::Builder& b = writer_.builder();
    const Streams streams(writer_, stage_.roots(0));
    const std::int64_t steps = block_terms / streams.count();
    const Value share = b.add(b.quotient(length_of(writer_, range), streams.count()), 1);
    const Value pitch = b.apply(ir::Op::Max, {share, writer_.integer(steps)});
    return in_blocks(reducer, piece_of(writer_, range, range.begin, pitch, range.most), steps, [&](const Range& block) {
      return loop(writer_, block, reducer.identity(columns_.lanes), [&](Value first, const Values& state) {
        return streams.fold(first, range.end, pitch, state, add_term);
      });
    });
  }

  Stage& stage_;
  KernelWriter& writer_ = stage_.writer();
  const fusion::Domain& domain_ = *writer_.problem().optimization.domain;
  Evaluator evaluator_{writer_};
  Runs columns_;
  Sweep sweep_;
  KeptValues kept_;
  Prefetcher prefetcher_{writer_, stage_.roots(0)};
  ir::Index row_, next_row_;
};

}  // namespace

Schedule schedule_along_rows(const Problem& problem, const Runs& columns) {
  const fusion::Domain& domain = *problem.optimization.domain;
  const std::int64_t tasks = tasks_for(problem, columns.cost * static_cast<double>(domain.size()));
  const std::int64_t wanted_parts = parts_for(problem, tasks, domain.rows());
  const std::int64_t parts = Tiling::into(wanted_parts, columns.count, columns.vectors()).tiles();
  int variants = 1;
  Schedule result = schedule_stages(problem, "rows", {parts, domain.rows()}, [&](Stage& stage) {
    RowWriter writer(stage, columns);
    variants = std::max(variants, writer.variants());
    return writer.write(tasks, wanted_parts);
  });
  result.variants = variants;
  result.description =
      fmt::format("along {} rows, each {} runs of {} in {} lanes and {} parts; {} tasks", domain.rows(), columns.count,
                  columns.width, columns.lanes, parts, result.launches[0].workgroups);
  return result;
}

}  // namespace ingot::codegen::cpu
