// Attention on Hopper. A workgroup stays on its processor and takes tile after tile of rows. Its producer brings their
// queries, and then block after block of keys and values. Each consumer multiplies its own rows by a block, turns the
// scores into weights in the registers where they land, and multiplies from there.
#include <fmt/core.h>

#include "codegen/schedule/gpu/attention/hopper/sweeps.hpp"
#include "codegen/schedule/gpu/attention/hopper/weights.hpp"
#include "codegen/schedule/gpu/attention/schedules.hpp"
#include "codegen/schedule/gpu/product/hopper/feed.hpp"
#include "codegen/schedule/gpu/product/hopper/warpgroup.hpp"

namespace ingot::codegen::gpu {
namespace hopper {
namespace {

using kir::Value;
using kir::Values;
using kir::warpgroup_size;

/// Where a warpgroup is in the two feeds.
struct Turns {
  Turn queries, keys;

  static Turns in(const Values& all) { return {{all[0], all[1]}, {all[2], all[3]}}; }
  Values values() const { return {queries.stage, queries.parity, keys.stage, keys.parity}; }
};

/// What a consumer carries from block to block.
struct Running {
  Turn turn;
  Rows rows;

  Values values() const { return rows.after(turn.values()); }
  /// From the values of one that has as many results.
  Running with(Values all) const { return {Turn::in(all), rows.taken_from(all)}; }
};

/// Has two consumers start their products in turns, so that one's run while the other works out its weights. Left to
/// themselves they can fall in step. Each warp passes it to the one with which it shares a matrix unit.
class Baton {
 public:
  explicit Baton(KernelWriter& writer) : b_(writer.builder()), signals_(b_, warps, 1, 1) {}

  /// `count` is even or odd as the number of earlier takings is.
  void take(Value count) { signals_.wait_until_full({warp(0), b_.remainder(count, 2)}); }
  void pass() {
    b_.when(b_.equal(b_.remainder(b_.thread_id(), warp_size), 0), [&] { signals_.mark_full({warp(warps / 2), {}}); });
  }

 private:
  static constexpr int warps = 2 * warpgroup_size / warp_size;

  Value warp(int ahead) { return b_.remainder(b_.add(b_.quotient(b_.thread_id(), warp_size), ahead), warps); }

  kir::Builder& b_;
  Ring signals_;
};

class KernelBuilder {
 public:
  KernelBuilder(const Problem& problem, const Attention& attention, const Blocking& blocking)
      : attention_(attention),
        blocking_(blocking),
        tiles_(problem, attention, blocking),
        writer_(problem, "hopper", (1 + blocking.consumers) * warpgroup_size),
        b_(writer_.builder()),
        sweeps_(writer_, attention, blocking),
        baton_(takes_turns(problem) ? std::optional<Baton>(std::in_place, writer_) : std::nullopt),
        queries_(writer_, tiles_.queries, {blocking.query_stages, blocking.consumers}),
        keys_(writer_, tiles_.keys,
              {blocking.stages, blocking.consumers, 1, tiles_.helpers(), !tiles_.vectors.empty()}),
        score_tiles_(writer_, attention, tiles_.scores, blocking.stages),
        vectors_(writer_, attention, tiles_.vectors, blocking.keys, blocking.stages) {
    b_.kernel().resident_workgroups = 1;
  }

  Launch write() {
    b_.barrier();
    const RegisterShares registers = share_registers(blocking_, tiles_.gathers());
    const auto role = [&](int share, void (KernelBuilder::*body)()) {
      return [=, this] {
        if (blocking_.consumers > 1) set_registers(b_, share);
        (this->*body)();
        return Values{};
      };
    };
    b_.choose(b_.less(writer_.thread_id(), warpgroup_size), role(registers.producer, &KernelBuilder::produce),
              role(registers.consumer, &KernelBuilder::consume));
    return writer_.finish(sweeps_.workgroups());
  }

 private:
  /// `body` gives the next turn at the keys.
  void for_each_sweep(const std::function<Turn(const Sweep&, const Turns&)>& body) {
    sweeps_.for_each(Turns{queries_.first(), keys_.first()}.values(), [&](const Sweep& sweep, const Values& carried) {
      const Turns turns = Turns::in(carried);
      const Turn keys = body(sweep, turns);
      return Turns{queries_.next(turns.queries), keys}.values();
    });
  }

  // From the last, which is the one that a causal mask cuts, and where a bias for near keys puts the peaks.
  Values for_each_block(const Sweep& sweep, const Values& initial,
                        const std::function<Values(Value, const Values&)>& body) {
    const Value ends = b_.add(b_.add(sweep.first_block, sweep.end_block), -1);
    return b_.loop(sweep.first_block, sweep.end_block, writer_.integer(1), initial,
                   [&](Value counter, const Values& carried) { return body(b_.sub(ends, counter), carried); });
  }

  // The first warp loads tiles, and the second the vectors.
  void produce() {
    const int threads = tiles_.gathers() ? warpgroup_size : tiles_.vectors.empty() ? warp_size : 2 * warp_size;
    b_.when(b_.less(writer_.thread_id(), threads),
            [&] { for_each_sweep(std::bind_front(&KernelBuilder::produce_sweep, this)); });
  }

  Turn produce_sweep(const Sweep& sweep, const Turns& turns) {
    const Value is_leader = b_.equal(writer_.thread_id(), 0), zero = writer_.integer(0);
    queries_.fill(turns.queries, std::vector(tiles_.queries.size(), TileStart{sweep.batch, sweep.row, zero}),
                  is_leader);
    const auto fill_block = [&](Value block, const Values& carried) {
      const Turn turn = Turn::in(carried);
      const Value key = b_.mul(block, blocking_.keys);
      std::vector starts(tiles_.queries.size(), TileStart{sweep.batch, key, zero});
      starts.resize(tiles_.keys.size(), {sweep.batch, zero, key});
      keys_.fill(turn, starts, is_leader);
      b_.when(is_leader, [&] {
        score_tiles_.fill({sweep.batch, sweep.row, key, blocking_.rows(), blocking_.keys}, keys_.ring(), turn);
      });
      if (!tiles_.vectors.empty()) fill_vectors(sweep.batch, key, turn);
      return keys_.next(turn).values();
    };
    return Turn::in(for_each_block(sweep, turns.keys.values(), fill_block));
  }

  void fill_vectors(Value batch, Value key, const Turn& turn) {
    b_.when(b_.equal(b_.quotient(writer_.thread_id(), warp_size), 1), [&] {
      vectors_.fill(batch, key, turn.stage, [&] { keys_.ring().wait_until_free(turn); });
      keys_.ring().mark_full(turn);
    });
  }

  void consume() {
    top_ = b_.mul(b_.add(warpgroup_number(writer_), -1), block_rows);
    if (baton_) b_.when(b_.equal(top_, block_rows), [&] { baton_->pass(); });
    for_each_sweep(std::bind_front(&KernelBuilder::consume_sweep, this));
  }

  Turn consume_sweep(const Sweep& sweep, const Turns& turns) {
    query_turn_ = turns.queries;
    queries_.acquire(query_turn_);
    const RowState state = attention_.first_state(b_);
    const Running start{turns.keys, {{state, state}, Values(tiles_.values.size(), zeros(tiles_.columns))}};
    const auto see_keys = [&] { return sweep_keys(sweep, start).values(); };
    const auto see_nothing = [&] {
      queries_.release(query_turn_.stage);
      return start.values();
    };
    const Running end = start.with(b_.choose(b_.less(sweep.first_block, sweep.end_block), see_keys, see_nothing));
    const ScoreBlock block = own_block(sweep, sweep.first_block);
    for (int i = 0; const Attention* result : results_of(attention_)) {
      if (sweep.split) {
        store_partial_rows(writer_, *result, block, end.rows.sums[i], end.rows.states,
                           split_partials(writer_, *result, blocking_.splits, true, i), sweeps_.splits(), sweep.split);
      } else {
        finish_rows(writer_, *result, block, end.rows.sums[i], end.rows.states);
      }
      ++i;
    }
    return end.turn;
  }

  // Waiting for only the earlier of two chained products would have ptxas serialise them all.
  Running sweep_keys(const Sweep& sweep, const Running& start) {
    const auto step = [&](Value block, const Values& carried) {
      Running now = start.with(carried);
      const Value follows_another = b_.less(b_.add(block, 1), sweep.end_block);
      const Values started = start_scores(now.turn);
      if (baton_) b_.when(follows_another, [&] { baton_->pass(); });
      const Values scores = wait_for_products(b_, 0, started);
      if (chains()) {
        now.rows.sums = wait_for_products(b_, 0, now.rows.sums);
        b_.when(follows_another, [&] { keys_.release(stage_before(now.turn)); });
      }
      const Weighed weighed = weigh(sweep, block, now, scores);
      if (baton_) baton_->take(b_.add(now.turn.stage, b_.mul(now.turn.parity, blocking_.stages)));
      const Rows rows = start_values(now.turn, weighed);
      return Running{keys_.next(now.turn), chains() ? rows : finish_values(now.turn.stage, rows)}.values();
    };
    const Running end = start.with(for_each_block(sweep, start.values(), step));
    if (baton_) baton_->pass();
    return {end.turn, chains() ? finish_values(stage_before(end.turn), end.rows) : end.rows};
  }

  bool chains() const { return blocking_.keeps_shifts; }
  // In a sweep of two blocks, waiting for the other consumer costs more than it gains.
  bool takes_turns(const Problem& problem) const {
    return chains() && (!problem.is_exact() || attention_.keys > std::int64_t{2} * blocking_.keys);
  }

  Value stage_before(const Turn& turn) {
    return b_.add(b_.select(b_.equal(turn.stage, 0), b_.like(turn.stage, blocking_.stages), turn.stage), -1);
  }

  Value zeros(int columns) { return b_.splat(b_.constant(DType::F32, 0), columns / 2); }

  ScoreBlock own_block(const Sweep& sweep, Value block) {
    return {sweep.batch, b_.add(sweep.row, top_), b_.mul(block, blocking_.keys), block_rows, blocking_.keys};
  }

  /// Those of a line that have some of this depth.
  int quarters_of(std::int64_t depth, std::int64_t step) const {
    constexpr std::int64_t all = kir::WarpgroupForm::quarters_in_a_line;
    const std::int64_t left = ir::ceil_div(depth * all, line_length(attention_.values)) - step * all;
    return static_cast<int>(writer_.problem().is_exact() ? std::min(left, all) : all);
  }

  Values start_scores(const Turn& turn) {
    keys_.acquire(turn);
    Values scores;
    for (std::size_t i = 0; i < tiles_.queries.size(); ++i) {
      Value sum = zeros(blocking_.keys);
      for (std::int64_t step = 0; step < tiles_.queries[i].steps; ++step) {
        const Operand query{queries_.array(), queries_.line(query_turn_, i, b_.add(top_, step * blocking_.rows())),
                            tiles_.queries[i].factor.is_turned};
        const Operand key{keys_.array(), keys_.line(turn, i, writer_.integer(step * blocking_.keys)),
                          tiles_.keys[i].factor.is_turned};
        sum = start_product(b_, query, key, sum, step > 0, quarters_of(attention_.scores[i].depth, step));
      }
      scores.push_back(sum);
    }
    return scores;
  }

  // The last scores free the queries, so that the next ones load meanwhile.
  Weighed weigh(const Sweep& sweep, Value block, const Running& now, const Values& scores) {
    b_.when(b_.equal(block, sweep.first_block), [&] { queries_.release(query_turn_.stage); });
    const Scored scored{own_block(sweep, block), scores, vectors_, score_tiles_, now.turn.stage, top_};
    return weigh_block(writer_, attention_, scored, now.rows, blocking_.keeps_shifts);
  }

  Rows start_values(const Turn& turn, const Weighed& weighed) {
    Values sums = weighed.rows.sums;
    const int line = line_length(attention_.values);
    auto left = weighed.weights.begin();
    for (std::size_t i = 0; i < sums.size(); ++i) {
      const std::size_t tile = tiles_.values[i];
      const bool are_keys = tile < tiles_.queries.size();
      for (std::int64_t step = 0; step < blocking_.keys / line; ++step) {
        const Operand right{keys_.array(),
                            keys_.line(turn, tile, writer_.integer(step * (are_keys ? line : tiles_.width))),
                            are_keys || tiles_.keys[tile].factor.is_turned, are_keys ? blocking_.keys : 0};
        sums[i] = start_product(b_, {keys_.array(), *left++}, right, sums[i]);
      }
    }
    return {weighed.rows.states, sums};
  }

  Rows finish_values(Value stage, Rows rows) {
    rows.sums = wait_for_products(b_, 0, rows.sums);
    keys_.release(stage);
    return rows;
  }

  const Attention& attention_;
  const Blocking& blocking_;
  AttentionTiles tiles_;
  KernelWriter writer_;
  kir::Builder& b_;
  Sweeps sweeps_;
  std::optional<Baton> baton_;  // its signals come first, to share the room that aligning the first tile leaves
  Feed queries_, keys_;
  ScoreTiles score_tiles_;
  KeyVectors vectors_;
  Turn query_turn_;  // a consumer's, in the current sweep
  Value top_;        // a consumer's first row in a tile
};

}  // namespace
}  // namespace hopper

Candidates hopper_attention(const Problem& problem, const Attention& attention) {
  Candidates candidates;
  for (const hopper::Blocking& blocking : hopper::choose_blockings(problem, attention)) {
    candidates.emplace_back([&problem, &attention, blocking] {
      Schedule schedule = Schedule::of(
          fmt::format("{} on warpgroups: blocks of {} x {}, {} stages{}", attention.description(), blocking.rows(),
                      blocking.keys, blocking.stages, blocking.keeps_shifts ? ", keeping shifts" : ""),
          hopper::KernelBuilder(problem, attention, blocking).write());
      for (const Attention* result : hopper::results_of(attention)) {
        if (blocking.splits > 1) merge_splits(problem, *result, blocking.splits, schedule);
      }
      return schedule;
    });
  }
  return candidates;
}

}  // namespace ingot::codegen::gpu
