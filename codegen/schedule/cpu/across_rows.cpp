// Reduces a strip of neighbouring rows at once, one in each lane. The strip's partial results lie in workgroup memory,
// and take in a few columns at a time, so that memory is read nearly in order. A row whose elements come in short
// pieces may take a lane for each element of a piece.
#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "codegen/schedule/cpu/prefetch.hpp"
#include "codegen/schedule/cpu/schedules.hpp"
#include "codegen/schedule/cpu/stages.hpp"
#include "codegen/schedule/cpu/streams.hpp"
#include "codegen/schedule/cpu/sweep.hpp"

namespace ingot::codegen::cpu {
namespace {

using kir::Value;
using kir::Values;

// The rows of a strip: few enough that their results stay in the L1 cache, and enough to fill pages.
constexpr std::int64_t widest_strip = 4096;
constexpr std::int64_t narrowest_strip = 256;
// A strip of this many elements is still in the L2 cache for the next pass.
constexpr std::int64_t cached_elements = 1 << 16;
// A block of columns is a few streams, which share the sets of the L1 cache, or as much as that cache holds.
constexpr std::int64_t most_block_columns = 256;
constexpr std::int64_t block_elements = 4096;
// More parts would even out the threads, but their partial results are combined by few.
constexpr std::int64_t parts_per_thread = 8;
// Strips are narrowed only to get this many tasks, since short pieces of memory are slow to read.
constexpr std::int64_t least_tasks_per_thread = 4;

bool has_streams(const Problem& problem, const Runs& rows) {
  constexpr std::int64_t least_width = 512;
  return problem.is_exact() && rows.width >= least_width;
}

struct Strips {
  const fusion::Domain& domain;  ///< whose rows are the lanes
  std::int64_t piece;            ///< how many of them make one of the problem's rows
  Runs rows;
  Tiling tiling;  ///< a tile is one strip of each of its runs
  Cut columns;
  std::int64_t capacity;  ///< rows that the arrays have room for
};

class StripWriter {
 public:
  StripWriter(Stage& stage, const Strips& strips) : stage_(stage), strips_(strips) {
    for (std::size_t pass = 0; pass < stage.end_pass(); ++pass) {
      arrays_.emplace_back();
      for (const DType dtype : stage.reducer(pass).dtypes()) {
        arrays_.back().push_back(b_.add_workgroup_array(dtype, strips.capacity));
      }
    }
  }

  std::int64_t write() {
    const bool is_part = stage_.is_split() && stage_.first_pass() < stage_.end_pass();
    const std::int64_t parts = is_part ? strips_.columns.pieces() : 1;
    TaskNumber task(writer_);
    part_ = TaskNumber(writer_).take(parts);
    columns_ = is_part ? task.take(strips_.columns) : whole(writer_, domain_.columns());
    const Tile tile = task.take(strips_.tiling);
    vectors_ = tile.vectors;
    for_each(writer_, tile.runs, [&](Value run) { write_strip(run); });
    return parts * strips_.tiling.tiles();
  }

 private:
  void write_strip(Value run) {
    for (std::size_t pass = 0; pass < stage_.end_pass(); ++pass) {
      const bool is_earlier = pass < stage_.first_pass();
      for_each(writer_, vectors_, [&](Value vector) {
        save(pass, slot(vector), is_earlier ? stage_.load_total(pass, place(run, vector), lanes_) : identity(pass));
      });
      if (!is_earlier) write_pass(pass, run);
      if (is_earlier || !stage_.is_split()) {
        fold_pieces(pass);
        continue;
      }
      for_each(writer_, vectors_, [&](Value vector) {
        stage_.store_part(pass, part_, place(run, vector), restore(pass, slot(vector), lanes_));
      });
    }
    if (strips_.piece > 1) return store_rows_of_pieces(run);
    visit_strip(run, stage_.end_pass(),
                [&](Value /*unused*/, const Step& rows) { evaluator_.store(stage_.row_outputs(), {&rows.at, 1}); });
  }

  /// Visits the slot at which each piece of the strip begins.
  void for_pieces_of_strip(const std::function<void(Value)>& body) {
    const Value end = b_.apply(ir::Op::Min, {b_.mul(vectors_.end, lanes_), writer_.integer(strips_.rows.width)});
    for_steps(writer_, writer_.integer(0), b_.sub(end, b_.mul(vectors_.begin, lanes_)), strips_.piece, body);
  }

  // Leaves a row's result in all of its lanes.
  void fold_pieces(std::size_t pass) {
    if (strips_.piece == 1 || arrays_[pass].empty()) return;
    const Reducer& reducer = stage_.reducer(pass);
    for_pieces_of_strip([&](Value first) {
      const Range slots{first, b_.add(first, strips_.piece), strips_.piece};
      const Values total = loop(writer_, slots, reducer.identity(1), [&](Value at, const Values& state) {
        return reducer.combine(state, restore(pass, at, 1));
      });
      for_each(writer_, slots, [&](Value at) { save(pass, at, total); });
    });
  }

  void store_rows_of_pieces(Value run) {
    if (stage_.row_outputs().empty()) return;
    for_pieces_of_strip([&](Value first) {
      for (std::size_t pass = 0; pass < stage_.end_pass(); ++pass)
        stage_.reducer(pass).finish(evaluator_, restore(pass, first, 1));
      const Value lane = b_.add(b_.add(b_.mul(run, strips_.rows.width), b_.mul(vectors_.begin, lanes_)), first);
      const Position row{writer_.variable(b_.quotient(lane, strips_.piece), domain_.rows() / strips_.piece)};
      evaluator_.store(stage_.row_outputs(), {&row, 1});
    });
  }

  void write_pass(std::size_t pass, Value run) {
    const Streams streams(writer_, stage_.roots(pass));
    if (has_streams(writer_.problem(), strips_.rows)) return add_streams(pass, run, streams);
    const std::int64_t block_columns =
        std::clamp(block_elements / strips_.rows.width, streams.count(), most_block_columns);
    const Value step = writer_.own_size(block_columns);
    b_.loop(columns_.begin, columns_.end, step, {}, [&](Value begin, const Values& nothing) {
      const Range block = piece_of(writer_, columns_, begin, step, block_columns);
      add_block(pass, run, [&](const LoopBody& add) { return loop(writer_, block, identity(pass), add); });
      return nothing;
    });
  }

  // The streams lie far apart, so that each runs on from one column into the next.
  void add_streams(std::size_t pass, Value run, const Streams& streams) {
    const Value pitch = b_.quotient(b_.add(length_of(writer_, columns_), streams.count() - 1), streams.count());
    for_steps(writer_, columns_.begin, b_.add(columns_.begin, pitch), 1, [&](Value first) {
      add_block(pass, run,
                [&](const LoopBody& add) { return streams.fold(first, columns_.end, pitch, identity(pass), add); });
    });
  }

  void add_block(std::size_t pass, Value run, const std::function<Values(const LoopBody&)>& fold_columns) {
    visit_strip(run, pass, [&](Value vector, const Step& rows) {
      const Values block =
          fold_columns([&](Value column, const Values& state) { return add_column(pass, rows, column, state); });
      save(pass, slot(vector), stage_.reducer(pass).combine(restore(pass, slot(vector), lanes_), block));
    });
  }

  Values add_column(std::size_t pass, const Step& rows, Value counter, const Values& state) {
    const Reducer& reducer = stage_.reducer(pass);
    const ir::Index column = writer_.variable(counter, domain_.columns());
    const Position at{domain_.element(writer_.indices(), rows.point, column), rows.at.mask};
    Streams::prefetch(writer_, stage_.roots(pass), at.index);
    ir::Indices& indices = writer_.indices();
    const ir::Index in_row = indices.multiply_add(column, strips_.piece, indices.modulo(rows.point, strips_.piece));
    const Values element = reducer.element(evaluator_, at, in_row, lanes_);
    evaluator_.store(stage_.pass(pass).outputs, {&at, 1});
    return reducer.combine(state, element);
  }

  /// Visits each vector of rows, with the results of the passes before `pass` at hand.
  void visit_strip(Value run, std::size_t pass, const std::function<void(Value, const Step&)>& body) {
    for_each(writer_, vectors_, [&](Value vector) {
      for (std::size_t earlier = 0; earlier < pass; ++earlier) {
        stage_.reducer(earlier).finish(evaluator_, restore(earlier, slot(vector), lanes_));
      }
      sweep_.visit(run, vector, same_element, {}, [&](const Step& rows) {
        body(vector, rows);
        return Values{};
      });
    });
  }

  Values identity(std::size_t pass) const { return stage_.reducer(pass).identity(lanes_); }

  /// Of a vector's first row in scratch, where runs are padded to whole vectors.
  Value place(Value run, Value vector) {
    return b_.mul(b_.add(b_.mul(run, writer_.own_size(strips_.rows.vectors())), vector), lanes_);
  }

  Value slot(Value vector) { return b_.mul(b_.sub(vector, vectors_.begin), lanes_); }

  void save(std::size_t pass, Value at, const Values& state) {
    for (std::size_t i = 0; i < state.size(); ++i) b_.store(arrays_[pass][i], at, state[i], b_.type(state[i]).lanes);
  }

  Values restore(std::size_t pass, Value at, int lanes) {
    Values state;
    for (const kir::Memory array : arrays_[pass]) state.push_back(b_.load(array, at, lanes, lanes));
    return state;
  }

  Stage& stage_;
  const Strips& strips_;
  KernelWriter& writer_ = stage_.writer();
  kir::Builder& b_ = writer_.builder();
  const fusion::Domain& domain_ = strips_.domain;
  int lanes_ = strips_.rows.lanes;
  Evaluator evaluator_{writer_};
  Sweep sweep_{writer_, strips_.rows, false};
  std::vector<std::vector<kir::Memory>> arrays_;  // for each pass, one for each value of its state
  Value part_;
  Range columns_{}, vectors_{};
};

Strips cut_strips(const Problem& problem, const fusion::Domain& domain, const Runs& rows) {
  const std::int64_t tasks = tasks_for(problem, rows.cost * static_cast<double>(domain.size()));
  const std::int64_t threads = problem.target.processors;
  const std::int64_t piece = domain.rows() / problem.optimization.domain->rows();
  // A strip is a multiple of this, so that no piece lies in two.
  const std::int64_t unit = std::lcm(piece, rows.lanes);
  const std::int64_t capacity = strip_capacity(problem) / unit * unit;
  const bool rereads = order_passes(problem.optimization).passes.size() > 1;
  const std::int64_t cached_width = cached_elements / domain.columns();
  const std::int64_t width = rereads && cached_width >= narrowest_strip ? cached_width : capacity;
  const std::int64_t strips = ir::ceil_div(rows.vectors(), std::min(width, capacity) / rows.lanes);

  // A part of few columns would spend its time on partial results, so then strips are narrowed instead.
  const std::int64_t most_parts =
      std::clamp(domain.columns() / most_block_columns, std::int64_t{1}, parts_per_thread * threads);
  // Where even the narrowest strips leave threads idle, it is a strip that must fit the cache for its passes to stay
  // whole.
  const bool has_few_strips = rows.count * ir::ceil_div(rows.width, narrowest_strip) < threads;
  const std::int64_t rows_at_once = has_few_strips ? ir::ceil_div(std::min(rows.width, narrowest_strip), piece) : 1;
  const std::int64_t parts = std::min(parts_for(problem, tasks, rows.count * strips, rows_at_once), most_parts);
  Tiling tiling = Tiling::into(ir::ceil_div(tasks, parts), rows.count, rows.vectors());
  const std::int64_t wanted_strips =
      std::min({tiling.vectors.pieces(), threads, ir::ceil_div(rows.width, narrowest_strip),
                ir::ceil_div(least_tasks_per_thread * threads, parts * rows.count)});
  tiling.vectors = Cut::into(ir::round_up(strips, wanted_strips), rows.vectors());
  tiling.vectors.step = ir::round_up(tiling.vectors.step, unit / rows.lanes);
  return {domain, piece, rows, tiling, Cut::into(parts, domain.columns()), capacity};
}

}  // namespace

std::int64_t strip_capacity(const Problem& problem) {
  constexpr std::int64_t most_state_bytes = 16;  // an extreme and its column
  const auto reductions = std::ranges::count_if(problem.graph().nodes, ir::is_reduction, &ir::Node::op);
  std::int64_t capacity = widest_strip;
  while (capacity * reductions * most_state_bytes > problem.target.workgroup_memory_bytes) capacity /= 2;
  return capacity;
}

Schedule schedule_across_rows(const Problem& problem, const fusion::Domain& domain, const Runs& rows) {
  const Strips strips = cut_strips(problem, domain, rows);
  const Stage::Layout layout{strips.columns.pieces(), rows.count * rows.vectors() * rows.lanes};
  Schedule result =
      schedule_stages(problem, "columns", layout, [&](Stage& stage) { return StripWriter(stage, strips).write(); });
  if (has_streams(problem, rows) && reads_memory(problem, problem.optimization.domain->size())) {
    result.variants = Streams::variants;
  }
  result.description =
      fmt::format("across {} runs of {} rows{}, in strips of {} vectors of {} lanes and {} parts; {} tasks", rows.count,
                  rows.width, strips.piece > 1 ? fmt::format(" that join {} at a time", strips.piece) : "",
                  strips.tiling.vectors.step, rows.lanes, layout.parts, result.launches[0].workgroups);
  return result;
}

}  // namespace ingot::codegen::cpu
