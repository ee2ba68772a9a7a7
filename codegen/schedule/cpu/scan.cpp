// Scans, with a vector either along one line or across several.
#include "codegen/schedule/scan.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "codegen/schedule/cpu/line_sweep.hpp"
#include "codegen/schedule/cpu/schedules.hpp"

namespace ingot::codegen::cpu {
namespace {

using kir::Value;
using kir::Values;

// The instructions that scan one vector.
constexpr double scanning_cost = 12;
// The totals of this many vectors of lines stay in the first cache.
constexpr std::int64_t max_vectors_across = 128;

int element_cost(const Problem& problem) {
  return arithmetic_cost(problem.graph(), fusion::roots_of_size(problem.graph(), operand_lines(problem).size()));
}

// A vector that is always masked costs more than a few single elements, unless there is much else to do.
int choose_lanes(const Problem& problem) {
  constexpr int max_scalar_cost = 10;
  const Lines lines = operand_lines(problem);
  const int native = native_lanes(problem);
  const bool is_short = lines.inner == 1 ? lines.length < 2 * native : lines.inner < native;
  const bool is_masked = (lines.inner == 1 ? lines.length : lines.inner) % native != 0;
  return problem.is_exact() && is_short && is_masked && element_cost(problem) <= max_scalar_cost ? 1 : native;
}

struct ScanKernel {
  ScanKernel(const Problem& problem, std::string_view suffix) : writer(problem, suffix, 1) {}

  /// Lanes that are off hold the identity.
  Value terms(Evaluator& evaluator, const Position& at) {
    const Value found = evaluator.evaluate(anchor.operand_ids[0], at);
    return b.splat(accumulator.keep_if(at.mask.finest(), found), lanes);
  }

  Value scan_lanes(Value vector) {
    for (int distance = 1; distance < lanes; distance *= 2) {
      Values shifted(distance, accumulator.identity());
      for (int lane = distance; lane < lanes; ++lane) shifted.push_back(b.extract(vector, lane - distance));
      vector = accumulator.combine(b.pack(shifted), vector);
    }
    return vector;
  }

  KernelWriter writer;
  kir::Builder& b = writer.builder();
  const ir::Node& anchor = anchor_of(writer.problem());
  Lines lines = operand_lines(writer.problem());
  int lanes = choose_lanes(writer.problem());
  Accumulator accumulator{b, anchor.op, anchor.dtype};
};

/// Each task has some lines, or one part of a line.
class AlongLines : ScanKernel {
 public:
  AlongLines(const Problem& problem, std::string_view suffix, const Tiling& tiling)
      : ScanKernel(problem, suffix), tiling_(tiling) {}

  Launch write_totals() {
    const Value sums =
        loop(writer, tile_.vectors, {b.splat(accumulator.identity(), lanes)}, [&](Value vector, const Values& so_far) {
          return sweep_.visit(tile_.runs.begin, vector, [&](const Step& step) {
            Evaluator evaluator(writer);
            return Values{accumulator.combine(so_far[0], terms(evaluator, step.at))};
          });
        })[0];
    b.store(totals(true), writer.workgroup_id(), b.extract(scan_lanes(sums), lanes - 1));
    return writer.finish(tiling_.tiles());
  }

  Launch write_results() {
    const Value start = tiling_.vectors.pieces() > 1 ? earlier_parts() : accumulator.identity();
    for_each(writer, tile_.runs, [&](Value line) {
      loop(writer, tile_.vectors, {start}, [&](Value vector, const Values& carry) {
        return sweep_.visit(line, vector, [&](const Step& step) { return Values{scan_vector(step.at, carry[0])}; });
      });
    });
    return writer.finish(tiling_.tiles());
  }

 private:
  kir::Memory totals(bool written) { return writer.scratch(0, anchor.dtype, tiling_.tiles(), written); }

  Value earlier_parts() {
    const Value task = writer.workgroup_id();
    const Value first = b.sub(task, b.remainder(task, writer.own_size(tiling_.vectors.pieces())));
    return b.loop(first, task, writer.integer(1), {accumulator.identity()}, [&](Value part, const Values& so_far) {
      return Values{accumulator.combine(so_far[0], b.load(totals(false), part))};
    })[0];
  }

  // Only the last step depends on the carry, so the scans of several vectors overlap.
  Value scan_vector(const Position& at, Value carry) {
    Evaluator evaluator(writer);
    const Value running = scan_lanes(terms(evaluator, at));
    store_outputs(writer, evaluator, {&at, 1}, {accumulator.combine(carry, running)});
    return accumulator.combine(carry, b.extract(running, lanes - 1));
  }

  Tiling tiling_;
  LineSweep sweep_{writer, lines, lanes};
  Tile tile_ = TaskNumber(writer).take(tiling_);
};

Schedule along_lines(const Problem& problem, std::int64_t tasks) {
  const Lines lines = operand_lines(problem);
  // Cutting a line means reading it twice, which pays only when half the threads would be idle.
  const bool is_cut = 2 * lines.count() <= problem.target.processors;
  const Tiling tiling = Tiling::into(is_cut ? tasks : std::min(tasks, lines.count()), lines.count(),
                                     ir::ceil_div(lines.length, choose_lanes(problem)));
  Schedule result{
      fmt::format("scan along lines in {} parts, {} tasks", tiling.vectors.pieces(), tiling.tiles()), {}, {}};
  if (tiling.vectors.pieces() > 1) {
    result.scratch_bytes = {tiling.tiles() * ir::size_of(anchor_of(problem).dtype)};
    result.launches.push_back(AlongLines(problem, "totals", tiling).write_totals());
  }
  result.launches.push_back(AlongLines(problem, "scan", tiling).write_results());
  return result;
}

/// Each task goes through a strip of lines row by row, as they lie in memory.
Schedule across_lines(const Problem& problem, std::int64_t tasks) {
  ScanKernel kernel(problem, "scan");
  KernelWriter& writer = kernel.writer;
  kir::Builder& b = kernel.b;
  const Runs runs{kernel.lines.outer * kernel.lines.length, kernel.lines.inner, kernel.lanes};
  Tiling tiling =
      Tiling::into(std::min<std::int64_t>(tasks, std::max<std::int64_t>(kernel.lines.outer, problem.target.processors)),
                   kernel.lines.outer, runs.vectors());
  tiling.vectors.step = std::min(tiling.vectors.step, max_vectors_across);
  const Tile tile = TaskNumber(writer).take(tiling);
  const kir::Memory totals = b.add_workgroup_array(kernel.anchor.dtype, max_vectors_across * runs.lanes);
  const auto slot = [&](Value vector) { return b.mul(b.sub(vector, tile.vectors.begin), runs.lanes); };
  const Value length = writer.own_size(kernel.lines.length);
  Sweep sweep(writer, runs, false);

  const auto scan_row = [&](Value row) {
    for_each(writer, tile.vectors, [&](Value vector) {
      sweep.visit(row, vector, same_element, {}, [&](const Step& step) {
        Evaluator evaluator(writer);
        const Value before = b.load(totals, slot(vector), runs.lanes, runs.lanes);
        const Value total = kernel.accumulator.combine(before, kernel.terms(evaluator, step.at));
        b.store(totals, slot(vector), total, runs.lanes);
        store_outputs(writer, evaluator, {&step.at, 1}, {total});
        return Values{};
      });
    });
  };
  for_each(writer, tile.runs, [&](Value block) {
    const Value nothing = b.splat(kernel.accumulator.identity(), runs.lanes), first = b.mul(block, length);
    for_each(writer, tile.vectors, [&](Value vector) { b.store(totals, slot(vector), nothing, runs.lanes); });
    for_each(writer, {first, b.add(first, length), kernel.lines.length}, scan_row);
  });
  Schedule result{fmt::format("scan across lines, {} tasks", tiling.tiles()), {}, {}};
  result.launches.push_back(writer.finish(tiling.tiles()));
  return result;
}

}  // namespace

Schedule schedule_scan(const Problem& problem) {
  const Lines lines = operand_lines(problem);
  const double cost = scanning_cost + element_cost(problem);
  const std::int64_t tasks = tasks_for(problem, cost * static_cast<double>(lines.size()) / native_lanes(problem));
  return lines.inner == 1 ? along_lines(problem, tasks) : across_lines(problem, tasks);
}

}  // namespace ingot::codegen::cpu
