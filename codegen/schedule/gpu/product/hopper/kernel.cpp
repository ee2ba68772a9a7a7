// Products on Hopper. A workgroup stays on its processor and takes tile after tile, and its threads have roles:
//
//   the producer     brings the factors into a ring of stages
//   the consumers    multiply them, and leave each finished tile in workgroup memory
//   the finisher     runs the epilogue over that tile, while the consumers are on the next one
//
// So the tensor cores do not wait for an epilogue. The largest tiles of 8-bit factors leave no room for a finisher.
#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "codegen/schedule/gpu/product/hopper/feed.hpp"
#include "codegen/schedule/gpu/product/hopper/items.hpp"
#include "codegen/schedule/gpu/product/hopper/repack.hpp"
#include "codegen/schedule/gpu/product/hopper/warpgroup.hpp"
#include "codegen/schedule/gpu/product/reducing.hpp"
#include "codegen/schedule/gpu/product/schedules.hpp"
#include "codegen/schedule/gpu/product/split.hpp"

namespace ingot::codegen::gpu {
namespace hopper {
namespace {

using kir::Value;
using kir::Values;
using kir::warpgroup_size;

/// Of a thread, where four warpgroups' even share of 128 is too few for the sums.
struct Registers {
  int producer, finisher, consumer;
};
constexpr int max_sums_in_even_share = 64;
constexpr Registers with_tile_loads{40, 136, 168}, with_gathering{96, 96, 160};
/// Likewise for three warpgroups' share of 168.
constexpr int max_sums_in_share_of_three = 128;
constexpr Registers without_finisher{40, 0, 232};
// The consumers' own epilogue takes this many pairs of sums at once, so that their loads overlap.
constexpr std::size_t pairs_at_once = 32;

/// A consumer's sums from one series of warpgroup products, and where they lie among its rows and the tile's columns.
struct Patch {
  int row, column;
};

// The left factor's, and then the siblings', which so make one wide tile.
std::vector<FactorTile> tiles_of(const Problem& problem, const Product& product, const Tiling& tiling) {
  std::vector<FactorTile> tiles{{&product, product.left, as_mapped(product, product.left), tiling.rows()}};
  for (const Factor& right : product.rights)
    tiles.push_back({&product, right, as_mapped(product, right), tiling.columns, 1, tiling.cluster_size});
  for (FactorTile& tile : tiles) {
    tile.windows = as_windows(problem, product, tile.factor);
    tile.trims_edge = true;
  }
  return tiles;
}

ResultTile result_tile(const Tiling& tiling) {
  return {{}, tiling.rows(), tiling.columns, tiling.width() + result_padding};
}

class KernelBuilder {
 public:
  KernelBuilder(const Problem& problem, const Product& product, const Tiling& tiling, std::span<const FactorTile> tiles)
      : product_(product),
        tiling_(tiling),
        writer_(problem, "hopper", tiling.warpgroups() * warpgroup_size),
        b_(writer_.builder()),
        items_(writer_, product, tiling),
        factors_(writer_, tiles, {tiling.stages, tiling.consumers, tiling.cluster_size}),
        results_(b_, 1, consumer_threads(), std::max(1, tiling.finishers)) {
    b_.kernel().cluster_size = tiling.cluster_size;
    b_.kernel().resident_workgroups = 1;
    for (int block = 0; block < tiling.blocks; ++block) {
      for (int column = 0; column < tiling.width(); column += tiling.patch_width())
        patches_.push_back({block * block_rows, column});
    }
    if (tiling.finishers == 0) return;
    result_ = result_tile(tiling);
    result_.array = b_.add_workgroup_array(product.result_type, std::int64_t{result_.rows} * result_.pitch);
  }

  Launch write() {
    tiling_.cluster_size > 1 ? b_.cluster_barrier() : b_.barrier();
    const Value thread = writer_.thread_id();
    const int first_consumer = b_.kernel().workgroup_size - consumer_threads(),
              first_finisher = first_consumer - tiling_.finishers;
    const Registers registers = tiling_.warpgroups() == 3 ? without_finisher
                                : factors_.gathers()      ? with_gathering
                                                          : with_tile_loads;
    const auto producer = role(registers.producer, [&] { produce(); });
    const auto finisher = role(registers.finisher, [&] { finish(b_.add(thread, -first_finisher)); });
    const auto consumer = role(registers.consumer, [&] { consume(b_.add(thread, -first_consumer)); });
    b_.choose(b_.less(thread, first_finisher), producer, [&] {
      return tiling_.finishers == 0 ? consumer() : b_.choose(b_.less(thread, first_consumer), finisher, consumer);
    });
    // The other member still signals this one.
    if (tiling_.cluster_size > 1) b_.cluster_barrier();
    return writer_.finish(items_.workgroups());
  }

 private:
  int consumer_threads() const { return tiling_.consumers * warpgroup_size; }

  std::function<Values()> role(int registers, std::function<void()> body) {
    return [this, registers, body = std::move(body)] {
      const int even = tiling_.warpgroups() == 4 ? max_sums_in_even_share : max_sums_in_share_of_three;
      if (tiling_.warpgroups() > 2 && tiling_.sums() > even) set_registers(b_, registers);
      body();
      return Values{};
    };
  }

  // A member whose tile lies past the matrix loads the other one's again, which is quicker than filling in zeros.
  Value first_loaded_row(const Item& item) {
    const Value row = item.corner.row, exists = tiling_.cluster_size > 1 ? items_.has_row(row) : Value{};
    return exists ? b_.select(exists, row, b_.add(row, -tiling_.rows())) : row;
  }

  void produce() {
    const Value is_first = b_.equal(writer_.thread_id(), 0);
    b_.when(factors_.gathers() ? Value{} : is_first, [&] {
      items_.for_each(factors_.first().values(), [&](const Item& item, const Values& before) {
        return b_.loop(
            item.first_step, item.end_step, writer_.integer(1), before, [&](Value step, const Values& carried) {
              const Value depth = b_.mul(step, line_length(product_));
              std::vector starts(1 + product_.rights.size(), TileStart{item.corner.batch, item.corner.column, depth});
              starts.front().outer = first_loaded_row(item);
              factors_.fill(Turn::in(carried), starts, factors_.gathers() ? is_first : Value{});
              return factors_.next(Turn::in(carried)).values();
            });
      });
    });
  }

  void consume(Value thread) {
    const Value top = b_.mul(b_.quotient(thread, warpgroup_size), std::int64_t{tiling_.blocks} * block_rows);
    Values initial = factors_.first().values();
    initial.push_back(results_.first().parity);
    items_.for_each(initial, [&](const Item& item, const Values& carried) -> Values {
      if (tiling_.finishers > 0) prefetch_for_tile(writer_, product_, result_, item.corner, thread, consumer_threads());
      Turn turn = Turn::in(carried);
      const Values sums = tiling_.collects ? multiply_and_collect(item, top, turn) : multiply(item, top, turn);
      const Turn handover{results_.first().stage, carried.back()};
      tiling_.finishers == 0 ? deliver_from_registers(item, top, sums) : hand_over(top, sums, handover);
      return {turn.stage, turn.parity, results_.next(handover).parity};
    });
  }

  // One step's products stay in flight while the next step's start, and only then is its stage freed.
  Values multiply(const Item& item, Value top, Turn& turn) {
    constexpr std::ptrdiff_t previous_stage = 2, first_sum = 3;
    Values carried{turn.stage, turn.parity, turn.stage};
    carried.resize(first_sum + patches_.size(), zeros());
    carried =
        b_.loop(item.first_step, item.end_step, writer_.integer(1), carried, [&](Value step, const Values& before) {
          const Turn now = Turn::in(before);
          Values after = factors_.next(now).values();
          after.push_back(now.stage);
          factors_.acquire(now);
          for (const Patch& patch : patches_) after.push_back(multiply_patch(now, top, patch, before[after.size()]));
          wait_for_products(b_, patches_.size());
          b_.when(b_.less(item.first_step, step), [&] { factors_.release(before[previous_stage]); });
          return after;
        });
    Values sums = wait_for_products(b_, 0, {carried.begin() + first_sum, carried.end()});
    factors_.release(carried[previous_stage]);
    turn = Turn::in(carried);
    return sums;
  }

  // While one consumer adds, the other one's products run.
  Values multiply_and_collect(const Item& item, Value top, Turn& turn) {
    constexpr std::size_t part = 2, first_sum = 3;
    Values carried = turn.values();
    carried.resize(first_sum + patches_.size(), zeros());
    carried = b_.loop(item.first_step, item.end_step, writer_.integer(1), carried, [&](Value, Values state) {
      const Turn now = Turn::in(state);
      factors_.acquire(now);
      for (std::size_t i = 0; i < patches_.size(); ++i) {
        state[part] = wait_for_products(b_, 0, {multiply_patch(now, top, patches_[i], state[part])}).front();
        if (i + 1 == patches_.size()) factors_.release(now.stage);
        state[first_sum + i] = b_.add(state[first_sum + i], state[part]);
      }
      std::ranges::copy(factors_.next(now).values(), state.begin());
      return state;
    });
    turn = Turn::in(carried);
    return {carried.begin() + first_sum, carried.end()};
  }

  Value zeros() { return b_.splat(b_.constant(product_.sum_type, 0), tiling_.patch_width() / 2); }

  Value multiply_patch(const Turn& turn, Value top, const Patch& patch, Value sum) {
    const Operand left{factors_.array(), factors_.line(turn, 0, b_.add(top, patch.row)), product_.left.is_turned};
    const Operand right{factors_.array(), factors_.line(turn, 1, writer_.integer(patch.column)),
                        product_.rights[0].is_turned};
    return start_product(b_, left, right, sum, !tiling_.collects);
  }

  /// Calls `visit(y, x, pair)` for each two sums side by side, where x counts from the thread's first column.
  void for_each_pair(Value top, const Values& sums, const std::function<void(Value, int, Value)>& visit) {
    const Value first_row = b_.add(top, first_row_of_thread(writer_));
    for (std::size_t i = 0; i < patches_.size(); ++i) {
      for (int lane = 0; lane < tiling_.patch_width() / 2; lane += 2) {
        visit(b_.add(first_row, patches_[i].row + row_of_lane(lane)), patches_[i].column + column_of_lane(lane),
              b_.extract(sums[i], lane, 2));
      }
    }
  }

  void hand_over(Value top, const Values& sums, const Turn& turn) {
    results_.wait_until_free(turn);
    for_each_pair(top, sums, [&](Value y, int x, Value pair) {
      const Value index = b_.add(b_.add(b_.mul(y, result_.pitch), first_column_of_thread(writer_)), x);
      b_.store(result_.array, index, b_.cast(pair, product_.result_type), 2);
    });
    results_.mark_full(turn);
  }

  // Partial sums if there are splits, and else the epilogue of a product that has no sibling.
  void deliver_from_registers(const Item& item, Value top, const Values& sums) {
    const int lanes = lanes_dividing(product_.columns, 2);
    const ir::Index batch = writer_.variable(item.corner.batch, product_.batches);
    const Value first_run = b_.quotient(b_.add(item.corner.column, first_column_of_thread(writer_)), lanes);
    std::map<int, ir::Index> rows, columns;  // by value, so that results share what they load
    std::vector<Position> positions;
    std::vector<Values> results;
    for_each_pair(top, sums, [&](Value y, int x, Value pair) {
      const Value row = b_.add(item.corner.row, y);
      for (int lane = 0; lane < 2; lane += lanes) {
        const Value run = b_.add(first_run, (x % tiling_.columns + lane) / lanes);
        const ir::Index column =
            columns.try_emplace(run.id, writer_.aligned_run(run, lanes, product_.columns)).first->second;
        const ir::Index row_index = rows.try_emplace(row.id, writer_.variable(row, product_.rows)).first->second;
        const Value has_column =
            writer_.is_within(b_.mul(run, lanes), product_.columns, tiling_.columns, Role::Columns);
        const Position at{product_.result_index(writer_.indices(), batch, row_index, column),
                          {b_.both(items_.has_row(row), has_column)}};
        const Value sum = b_.extract(pair, lane, lanes);
        if (tiling_.splits > 1) {
          store_partial_sums(writer_, product_, tiling_.splits, item.split, x / tiling_.columns, at, sum);
          continue;
        }
        positions.push_back(at);
        results.push_back({sum});
      }
    });
    Evaluator evaluator(writer_);
    for (std::size_t first = 0; first < positions.size(); first += pairs_at_once) {
      product_.store(writer_, evaluator, std::span(positions).subspan(first, pairs_at_once),
                     std::span(results).subspan(first, pairs_at_once));
    }
  }

  void finish(Value thread) {
    items_.for_each(results_.first().values(), [&](const Item& item, const Values& carried) {
      const Turn turn = Turn::in(carried);
      results_.wait_until_full(turn);
      b_.when(tiling_.cluster_size > 1 ? items_.has_row(item.corner.row) : Value{},
              [&] { finish_tile(writer_, product_, result_, item.corner, thread, tiling_.finishers); });
      results_.mark_free(turn.stage);
      return results_.next(turn).values();
    });
  }

  const Product& product_;
  const Tiling& tiling_;
  KernelWriter writer_;
  kir::Builder& b_;
  Items items_;
  Feed factors_;
  Ring results_;
  ResultTile result_;
  std::vector<Patch> patches_;
};

Schedule write(const Problem& problem, const Product& product, const Tiling& tiling) {
  Schedule schedule;
  schedule.description =
      fmt::format("{} on warpgroups: tiles of {} x {}, {} stages, clusters of {}, ", product.description(),
                  tiling.rows(), tiling.columns, tiling.stages, tiling.cluster_size);
  schedule.description +=
      tiling.splits > 1 ? fmt::format("{} splits", tiling.splits) : fmt::format("{} finishers", tiling.finishers);
  const std::vector<FactorTile> tiles = tiles_of(problem, product, tiling);
  if (std::ranges::any_of(tiles, [](const FactorTile& tile) { return tile.windows.has_value(); }))
    schedule.description += ", loading windows";
  repack(problem, product, product.left, schedule);
  for (const Factor& right : product.rights) repack(problem, product, right, schedule);
  schedule.launches.push_back(KernelBuilder(problem, product, tiling, tiles).write());
  if (tiling.splits > 1) combine_partial_sums(problem, product, tiling.splits, schedule);
  if (product.is_reduced()) combine_tiles(problem, product, result_tile(tiling), tiling.finishers, schedule);
  return schedule;
}

}  // namespace
}  // namespace hopper

Candidates hopper_products(const Problem& problem, const Product& product) {
  // Siblings are multiplied as one wide tile, so they all lie the way that the first does.
  // Tiles of bytes must run along the depth.
  Product aligned = product;
  const bool may_turn = ir::size_of(product.factor_type) > 1;
  aligned.left.is_turned &= may_turn;
  for (Factor& right : aligned.rights) right.is_turned = may_turn && product.rights[0].is_turned;
  Candidates candidates;
  for (const hopper::Tiling& tiling : hopper::choose_tilings(problem, aligned)) {
    candidates.emplace_back([&problem, aligned, tiling] { return hopper::write(problem, aligned, tiling); });
  }
  return candidates;
}

}  // namespace ingot::codegen::gpu
