// Products of a packed factor on Hopper. That is the left operand of the warpgroup products, whichever side it is on,
// since only a left one can come from registers:
//
//   the consumers    each load the codes of 64 lines, unpack them, and multiply
//   the producers    bring the other, plain factor into a ring of stages
//
// A product wants two elements of every eight from a thread, which loads a run of 32. A sum cannot tell in which order
// its terms come, so the threads keep their runs, and the producers put the plain factor in that order.
#include <algorithm>
#include <array>
#include <bit>

#include "codegen/schedule/gpu/product/hopper/ring.hpp"
#include "codegen/schedule/gpu/product/hopper/warpgroup.hpp"
#include "codegen/schedule/gpu/product/staging.hpp"
#include "codegen/schedule/gpu/product/tiling.hpp"
#include "codegen/schedule/gpu/traffic.hpp"
#include "codegen/schedule/unpack.hpp"

namespace ingot::codegen::gpu {
namespace hopper {
namespace {

using kir::Value;
using kir::Values;
using kir::warpgroup_size;

// A step's depth is a run for each thread of a row, and two lines of a tile.
constexpr int run_length = 32, step_depth = run_length * threads_in_a_row;
constexpr int piece_length = 8, pieces_in_a_run = run_length / piece_length, line = step_depth / 2;

/// Where the two elements that a thread has of a line's piece start in its run. This order keeps the producers' stores
/// in different banks.
constexpr int place_in_run(int line_number, int piece) {
  return piece / 2 * piece_length + line_number * 4 + piece % 2 * 2;
}

constexpr int stages = 3, max_consumers = 3, generic_consumers = 2, narrowest = 16, widest = 128;
// Codes have no registers to wait in, so they wait in the cache for this many steps.
constexpr int steps_ahead = 3;
// A thread's registers beside its sums, and those of a processor.
constexpr int working_registers = 64, register_file = 65536;
constexpr std::int64_t min_work = 1 << 17, min_steps_in_a_split = 4;

// Of one step on an H100, in seconds: a consumer's time when it is alone, its share of a busy processor, and what each
// line of the plain factor adds to both.
constexpr double step_latency = 1e-6, unpacking_time = 3.1e-7, multiplying_time_per_line = 1.5e-9;

struct Layout {
  std::span<const Factor> packed;  ///< all on one side
  const Factor* plain;
  int lanes;  ///< of a packed factor that share a scale
  int width;  ///< the plain factor's lines in a tile
  int consumers = 1;

  int lines() const { return consumers * block_rows; }
  /// Each has 8 or 16 loads in flight, within the registers that a consumer needs anyway.
  int producers() const { return width < block_rows ? 2 * width : width; }
  int threads() const { return consumers * warpgroup_size + producers(); }
  int resident_workgroups() const {
    const int sums = static_cast<int>(packed.size()) * width / 2;
    return std::max(1, register_file / (threads() * (sums + working_registers)));
  }
};

class PackedTiles {
 public:
  PackedTiles(const Problem& problem, const Product& product, const Layout& layout, const gpu::Tiling& tiling)
      : product_(product), layout_(layout), tiling_(tiling), writer_(problem, "unpacking", tiling.threads) {
    b_.kernel().resident_workgroups = layout.resident_workgroups();
    stages_ = b_.add_workgroup_array(product.factor_type, std::int64_t{stages} * layout.width * step_depth);
    b_.kernel().workgroup_arrays.back().holds_tiles = true;
    result_ = {{}, tiling.rows, tiling.columns, tiling.columns * product.siblings() + result_padding};
    result_.array = b_.add_workgroup_array(product.sum_type, std::int64_t{result_.rows} * result_.pitch);
  }

  Schedule write() {
    const Value thread = writer_.thread_id();
    const int first_producer = layout_.consumers * warpgroup_size;
    b_.barrier();
    b_.choose(
        b_.less(thread, first_producer), [&] { return consume(); },
        [&] { return produce(b_.add(thread, -first_producer)); });
    b_.barrier();
    finish_tile(writer_, product_, result_, share_.corner, thread, tiling_.threads, share_.split);
    return finish_schedule(writer_, product_, tiling_, "unpacking warpgroups");
  }

 private:
  Values for_each_step(const Values& sums, const std::function<Values(Value, const Turn&, Values)>& body) {
    const auto with_turn = [](const Turn& turn, Values values) {
      values.insert(values.begin(), {turn.stage, turn.parity});
      return values;
    };
    const auto without_turn = [](const Values& carried) { return Values(carried.begin() + 2, carried.end()); };
    const auto take_step = [&](Value step, const Values& carried) {
      const Value depth = b_.add(share_.first_depth, b_.mul(step, step_depth));
      const Values next = body(depth, Turn::in(carried), without_turn(carried));
      return with_turn(ring_.next(Turn::in(carried)), next);
    };
    return without_turn(
        b_.loop(writer_.integer(0), share_.steps, writer_.integer(1), with_turn(ring_.first(), sums), take_step));
  }

  /// `outer` counts from the tile's corner.
  Position position(const Factor& factor, Value outer, Value depth, int lanes) {
    outer = b_.add(outer, factor.is_left ? share_.corner.row : share_.corner.column);
    const Value in_outer = factor.is_left ? writer_.is_within(outer, factor.outer, tiling_.rows, Role::Rows)
                                          : writer_.is_within(outer, factor.outer, tiling_.columns, Role::Columns);
    return {product_.factor_index(writer_.indices(), factor, batch_, writer_.variable(outer, factor.outer),
                                  writer_.aligned_run(b_.quotient(depth, lanes), lanes, product_.depth)),
            {b_.both(in_outer, writer_.is_within(depth, product_.depth, step_depth, Role::Count))}};
  }

  Value tile_start(const Turn& turn, int line_number) {
    const Value stage = b_.mul(b_.cast(turn.stage, writer_.index_type()), layout_.width * step_depth);
    return b_.add(stage, line_number * layout_.width * line);
  }

  // A thread takes the same piece of each run, from a few of the plain factor's lines.
  Values produce(Value thread) {
    const Value piece = b_.remainder(thread, pieces_in_a_run), first = b_.quotient(thread, pieces_in_a_run);
    return for_each_step({}, [&](Value depth, const Turn& turn, const Values&) {
      Evaluator evaluator(writer_);
      std::vector<std::pair<Value, Values>> loaded;
      for (int i = 0; i < layout_.width; i += layout_.producers() / pieces_in_a_run) {
        auto& [outer, pieces] = loaded.emplace_back(b_.add(first, i), Values{});
        for (int run = 0; run < step_depth; run += run_length) {
          const Value start = b_.add(b_.add(depth, b_.mul(piece, piece_length)), run);
          const Position at = position(*layout_.plain, outer, start, piece_length);
          pieces.push_back(load_factor(writer_, evaluator, product_, *layout_.plain, at, step_depth));
        }
      }
      ring_.wait_until_free(turn);
      for (const auto& [outer, pieces] : loaded) store_interleaved(turn, outer, piece, pieces);
      b_.append({.code = kir::Code::TileFence});
      ring_.mark_full(turn);
      return Values{};
    });
  }

  void store_interleaved(const Turn& turn, Value outer, Value piece, const Values& pieces) {
    for (int line_number = 0; line_number < 2; ++line_number) {
      for (int odd = 0; odd < 2; ++odd) {
        Values elements;
        for (int i = 0; i < piece_length; ++i)
          elements.push_back(b_.extract(pieces[i / 2], place_in_run(line_number, odd) + i % 2));
        const Value index = swizzled(b_, outer, b_.mul(b_.add(b_.mul(piece, 2), odd), piece_length), line);
        b_.store(stages_, b_.add(tile_start(turn, line_number), index), b_.pack(elements), piece_length);
      }
    }
  }

  // While one consumer loads and unpacks, the others' products run.
  Values consume() {
    const Value thread = writer_.thread_id();
    const Value top = b_.add(b_.mul(b_.quotient(thread, warpgroup_size), block_rows), first_row_of_thread(writer_));
    const Value run = b_.mul(b_.remainder(thread, threads_in_a_row), run_length);
    const Values zeros(layout_.packed.size(), b_.splat(b_.constant(product_.sum_type, 0), layout_.width / 2));
    const Values totals = for_each_step(zeros, [&](Value depth, const Turn& turn, Values sums) {
      for (std::size_t i = 0; i < sums.size(); ++i) {
        const std::array rows{unpack_run(layout_.packed[i], top, b_.add(depth, run)),
                              unpack_run(layout_.packed[i], b_.add(top, row_of_lane(2)), b_.add(depth, run))};
        const std::array operands{operand(rows, 0), operand(rows, 1)};
        if (i == 0) ring_.wait_until_full(turn);
        for (int number = 0; const Value left : operands)
          sums[i] = start_product(b_, {stages_, left}, {stages_, tile_start(turn, number++)}, sums[i]);
        sums[i] = wait_for_products(b_, 0, {sums[i]}).front();
      }
      b_.when(b_.equal(b_.remainder(thread, warp_size), 0), [&] { ring_.mark_free(turn.stage); });
      return sums;
    });
    for (int sibling = 0; const Value sums : totals) leave_sums(top, sibling++, sums);
    return {};
  }

  /// In F32. Past the depth they are anything finite, which meets the plain factor's zeros.
  Values unpack_run(const Factor& factor, Value outer, Value depth) {
    Evaluator evaluator(writer_);
    Values elements;
    for (int first = 0; first < run_length; first += layout_.lanes) {
      const Position at = position(factor, outer, b_.add(depth, first), layout_.lanes);
      const auto [levels, scale] = unpack_factor(writer_, evaluator, factor, at);
      for (int lane = 0; lane < layout_.lanes; ++lane) elements.push_back(b_.mul(b_.extract(levels, lane), scale));
    }
    const Value ahead = b_.add(depth, steps_ahead * step_depth);
    b_.when(b_.less(ahead, writer_.size(product_.depth, Role::Count)), [&] {
      const ir::Index next = position(factor, outer, ahead, layout_.lanes).index;
      prefetch_codes(writer_, factor, next);
      prefetch_scales(writer_, factor, next);
    });
    return elements;
  }

  Value operand(const std::array<Values, 2>& rows, int line_number) {
    Values lanes;
    for (int lane = 0; lane < run_length; ++lane)
      lanes.push_back(rows[lane / 2 % 2][place_in_run(line_number, lane / 4) + lane % 2]);
    return b_.cast(b_.pack(lanes), product_.factor_type);
  }

  void leave_sums(Value top, int sibling, Value sums) {
    for (int lane = 0; lane < layout_.width / 2; ++lane) {
      Value y = b_.add(top, row_of_lane(lane)), x = b_.add(first_column_of_thread(writer_), column_of_lane(lane));
      if (layout_.plain->is_left) std::swap(y, x);
      const Value index = b_.add(b_.add(b_.mul(y, result_.pitch), x), sibling * result_.columns);
      b_.store(result_.array, index, b_.extract(sums, lane));
    }
  }

  const Product& product_;
  const Layout& layout_;
  const gpu::Tiling& tiling_;
  KernelWriter writer_;
  kir::Builder& b_ = writer_.builder();
  Share share_ = find_share(writer_, product_, tiling_);
  ir::Index batch_ = writer_.variable(share_.corner.batch, product_.batches);
  Ring ring_{b_, stages, layout_.producers(), layout_.consumers * warpgroup_size / warp_size};
  kir::Memory stages_;
  ResultTile result_;
};

/// If both sides are packed, the larger stays in registers.
std::optional<Layout> find_layout(const Problem& problem, const Product& product) {
  const auto with = [&](std::span<const Factor> packed, const Factor& plain) -> std::optional<Layout> {
    const std::optional<PackedFactor> packing = as_packed(problem.graph(), product, packed);
    if (!packing || packing->run < piece_length) return std::nullopt;
    const auto most = static_cast<std::int64_t>(std::bit_floor(widest / packed.size()));
    const auto width = static_cast<int>(std::clamp<std::int64_t>(power_of_two_above(plain.outer), narrowest, most));
    return Layout{packed, &plain, std::min(packing->run, run_length), width};
  };
  const std::optional<Layout> right = with(product.rights, product.left);
  const std::optional<Layout> left =
      product.siblings() == 1 ? with({&product.left, 1}, product.rights[0]) : std::nullopt;
  return left && (!right || product.rows > product.columns) ? left : right;
}

// Splits fill the places that the tiles leave empty.
gpu::Tiling tiling_for(const Problem& problem, const Product& product, const Layout& layout) {
  gpu::Tiling tiling{layout.lines(), layout.width, step_depth, layout.threads(), stages};
  if (layout.plain->is_left) std::swap(tiling.rows, tiling.columns);
  const std::int64_t places = std::int64_t{problem.target.processors} * layout.resident_workgroups();
  const std::int64_t parts = std::min(places / tiling.tiles(product), tiling.steps(product) / min_steps_in_a_split);
  if (parts > 1 && may_split(product)) tiling.split(product, parts);
  return tiling;
}

double likely_seconds(const ir::Target& target, const Product& product, const Layout& layout,
                      const gpu::Tiling& tiling) {
  const auto real = [](std::int64_t count) { return static_cast<double>(count); };
  const std::int64_t turns = ir::ceil_div(tiling.workgroups(product), target.processors);
  const double multiplying = layout.width * multiplying_time_per_line;
  const double working = real(turns * layout.consumers) * (unpacking_time + multiplying);
  const double waiting = real(ir::ceil_div(turns, layout.resident_workgroups())) * (step_latency + multiplying);
  const double scratch = real(product.size() * tiling.splits * product.siblings() * ir::size_of(product.sum_type));
  return real(tiling.steps(product) * std::ssize(layout.packed)) * std::max(working, waiting) +
         (tiling.splits == 1 ? 0 : target.launch_seconds + 2 * scratch / target.bytes_per_second);
}

}  // namespace
}  // namespace hopper

Candidates hopper_packed_products(const Problem& problem, const Product& product) {
  if (!problem.target.has_warpgroups || !ir::is_half(product.factor_type)) return {};
  std::optional<hopper::Layout> layout = hopper::find_layout(problem, product);
  if (!layout || product.size() < hopper::min_work / product.depth) return {};
  std::vector<Estimate> estimates;
  for (layout->consumers = hopper::max_consumers; layout->consumers > 0; --layout->consumers) {
    if (!problem.is_exact() && layout->consumers != hopper::generic_consumers) continue;
    const Tiling tiling = hopper::tiling_for(problem, product, *layout);
    estimates.push_back({hopper::likely_seconds(problem.target, product, *layout, tiling),
                         [&problem, &product, layout = *layout, tiling] {
                           return hopper::PackedTiles(problem, product, layout, tiling).write();
                         }});
  }
  return quickest(std::move(estimates));
}

}  // namespace ingot::codegen::gpu
