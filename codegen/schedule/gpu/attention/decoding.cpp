// Attention for a few rows, whose time is that of reading the keys and values. They go straight to registers. Each team
// of threads runs a softmax of its own over its share of the keys, and the teams merge at the end.
#include <fmt/core.h>

#include <algorithm>

#include "codegen/kir/folds.hpp"
#include "codegen/schedule/gpu/attention/decoding_layout.hpp"
#include "codegen/schedule/gpu/attention/partials.hpp"
#include "codegen/schedule/gpu/attention/schedules.hpp"
#include "codegen/schedule/gpu/product/arithmetic.hpp"
#include "codegen/schedule/gpu/product/staging.hpp"
#include "codegen/schedule/masks.hpp"

namespace ingot::codegen::gpu {
namespace {

using ir::Op;
using kir::Value;
using kir::Values;

constexpr int max_parts_at_once = 8;

/// A row or a key.
struct Line {
  ir::Index index;
  Value exists;
};

/// A thread's runs of some rows or keys.
using Heads = std::vector<Values>;

/// What a thread has found for a row.
struct Progress {
  RowState state;
  Values sums;
};

Values flatten(const std::vector<Progress>& rows) {
  Values all;
  for (const Progress& row : rows) {
    all.insert(all.end(), {row.state.peak, row.state.total});
    all.insert(all.end(), row.sums.begin(), row.sums.end());
  }
  return all;
}

class Decoding {
 public:
  Decoding(const Problem& problem, const Attention& attention, const DecodingLayout& layout)
      : attention_(attention), layout_(layout), writer_(problem, "decoding", layout.threads) {
    if (layout.is_clustered) b_.kernel().cluster_size = static_cast<int>(layout.splits);
    const Value item = b_.quotient(writer_.workgroup_id(), splits_), blocks = writer_.own_size(row_blocks_);
    batch_ = b_.quotient(item, blocks);
    batch_index_ = writer_.variable(batch_, attention.batches);
    first_row_ = b_.mul(b_.remainder(item, blocks), layout.rows);
    for (int i = 0; i < layout.rows; ++i) {
      const Value row = b_.add(first_row_, i), exists = i == 0 ? Value{} : row_exists(row);
      rows_.push_back({writer_.variable(exists ? b_.select(exists, row, first_row_) : row, attention.rows), {}});
    }
  }

  Schedule write() {
    for (std::size_t i = 0; const Product& score : attention_.scores)
      queries_.push_back(load(score, score.left, layout_.depths[i++], rows_));
    const Partials parts = add_partials(layout_.parts());
    std::vector<Progress> found = sweep();
    for (int row = 0; row < layout_.rows; ++row) leave(parts, row, found[row]);
    b_.barrier();
    layout_.is_clustered ? finish_in_cluster(parts) : finish_alone(parts);

    Schedule schedule = Schedule::of(description(), writer_.finish(attention_.batches * row_blocks_ * layout_.splits));
    if (has_second_launch()) merge_splits(writer_.problem(), attention_, layout_.splits, schedule);
    return schedule;
  }

 private:
  bool has_second_launch() const { return layout_.splits > 1 && !layout_.is_clustered; }
  Value row_exists(Value row) { return writer_.is_within(row, attention_.rows, layout_.rows, Role::Rows); }

  std::string description() const {
    std::string text = fmt::format("{}: decoding, {} rows by {} keys, teams of {}", attention_.description(),
                                   layout_.rows, layout_.step_keys(), layout_.team);
    if (layout_.splits == 1) return text;
    return text + fmt::format(", keys split in {}{}", layout_.is_clustered ? "a cluster of " : "", layout_.splits);
  }

  Heads load(const Product& product, const Factor& factor, const HeadShare& share, const std::vector<Line>& lines) {
    const bool is_values = &product == &attention_.values;
    const std::int64_t extent = is_values ? product.columns : product.depth;
    const int room = share.each() * layout_.team;
    Heads heads(lines.size());
    for (int i = 0; i < share.runs; ++i) {
      const Value run = b_.add(member_, i * layout_.team);
      const ir::Index along = writer_.aligned_run(run, share.lanes, extent);
      const Value is_inside = writer_.is_within(b_.mul(run, share.lanes), extent, room, Role::Count);
      for (auto head = heads.begin(); const Line& line : lines) {
        const Position at{product.factor_index(writer_.indices(), factor, batch_index_, is_values ? along : line.index,
                                               is_values ? line.index : along),
                          {b_.both(line.exists, is_inside)}};
        Evaluator evaluator(writer_);
        head++->push_back(load_factor(writer_, evaluator, product, factor, at, is_values ? layout_.step_keys() : room));
      }
    }
    return heads;
  }

  std::vector<Progress> unflatten(const Values& all) const {
    std::vector<Progress> rows;
    const int each = Partials::state_size + layout_.width.runs;
    for (auto at = all.begin(); at != all.end(); at += each)
      rows.push_back({{at[0], at[1]}, {at + Partials::state_size, at + each}});
    return rows;
  }

  // The splits take turns, so that they have equal shares of whatever a mask leaves.
  std::vector<Progress> sweep() {
    const Value zeros = b_.splat(b_.real(attention_.sum_type, 0), layout_.width.lanes);
    const Values initial =
        flatten(std::vector(layout_.rows, Progress{attention_.first_state(b_), Values(layout_.width.runs, zeros)}));
    const auto step = [&](Value first_key, const Values& so_far) {
      const Value hidden =
          is_hidden(writer_, attention_, {batch_, first_row_, first_key, layout_.rows, layout_.step_keys()});
      const auto take = [&] { return flatten(take_keys(first_key, unflatten(so_far))); };
      return hidden ? b_.choose(hidden, [&] { return so_far; }, take) : take();
    };
    const Value begin = b_.mul(split_, layout_.step_keys()), end = writer_.size(attention_.keys, Role::Columns);
    return unflatten(b_.loop(begin, end, b_.mul(splits_, layout_.step_keys()), initial, step));
  }

  std::vector<Progress> take_keys(Value first_key, std::vector<Progress> rows) {
    std::vector<Line> keys;
    for (int i = 0; i < layout_.team_keys; ++i) {
      const Value key =
          b_.add(b_.add(first_key, b_.quotient(thread_, layout_.team)), i * layout_.threads / layout_.team);
      keys.push_back({writer_.variable(key, attention_.keys),
                      writer_.is_within(key, attention_.keys, layout_.step_keys(), Role::Columns)});
    }
    const Heads values = load(attention_.values, attention_.values.rights[0], layout_.width, keys);
    std::vector<Values> scores(keys.size() * rows.size());
    for (std::size_t i = 0; i < attention_.scores.size(); ++i) {
      for (auto score = scores.begin(); const Value sum : score_keys(i, keys)) score++->push_back(sum);
    }
    Evaluator evaluator(writer_);
    for (std::size_t row = 0; row < rows.size(); ++row) {
      Values weights, gates;
      for (const Line& key : keys) {
        const Position at{attention_.score_index(writer_.indices(), batch_index_, rows_[row].index, key.index),
                          {key.exists}};
        const Value weight = attention_.weigh(writer_, evaluator, at, scores[row * keys.size() + weights.size()]);
        weights.push_back(key.exists ? b_.select(key.exists, weight, attention_.nothing(b_)) : weight);
        if (attention_.has_gates()) gates.push_back(attention_.gate(writer_, evaluator, at));
      }
      if (attention_.has_softmax()) exponentiate(weights, rows[row]);
      for (std::size_t key = 0; key < gates.size(); ++key) weights[key] = b_.mul(weights[key], gates[key]);
      add_values(weights, values, rows[row].sums);
    }
    return rows;
  }

  /// In order of their rows and keys. Every member of the team has them all.
  Values score_keys(std::size_t number, const std::vector<Line>& lines) {
    const Product& score = attention_.scores[number];
    const HeadShare& share = layout_.depths[number];
    const Heads keys = load(score, score.rights[0], share, lines);
    const auto element = [&](const Values& head, int i) {
      return b_.extract(b_.cast(head[i / share.lanes], score.sum_type), i % share.lanes);
    };
    Values sums;
    for (const Values& query : queries_[number]) {
      for (const Values& key : keys) {
        Value sum = b_.constant(score.sum_type, 0);
        for (int i = 0; i < share.each(); ++i) {
          const Value x = element(query, i);
          sum = multiply_add(b_, x, element(key, i), sum);
        }
        sums.push_back(sum);
      }
    }
    if (layout_.team > writer_.problem().target.subgroup_size) return add_through_memory(sums);
    for (Value& sum : sums) sum = fold_threads(b_, Op::Add, sum, layout_.team);
    return sums;
  }

  Values add_through_memory(const Values& parts) {
    const DType dtype = b_.type(parts.front()).dtype;
    const kir::Memory array = b_.add_workgroup_array(dtype, std::ssize(parts) * layout_.threads);
    for (int i = 0; const Value part : parts) b_.store(array, b_.add(thread_, i++ * layout_.threads), part);
    b_.barrier();
    const Value first = b_.sub(thread_, member_), end = b_.add(first, layout_.team);
    const Values zeros(parts.size(), b_.constant(dtype, 0));
    Values totals = b_.loop(first, end, writer_.integer(1), zeros, [&](Value member, Values sums) {
      for (int i = 0; Value& sum : sums) sum = b_.add(sum, b_.load(array, b_.add(member, i++ * layout_.threads)));
      return sums;
    });
    b_.barrier();
    return totals;
  }

  void raise_peak(Progress& row, Value peak) {
    const Value scale = fading(b_, attention_, row.state.peak, peak);
    row.state = {peak, b_.mul(row.state.total, scale)};
    for (Value& sum : row.sums) sum = b_.mul(sum, scale);
  }

  void exponentiate(Values& logits, Progress& row) {
    Value peak = row.state.peak;
    for (const Value logit : logits) peak = b_.apply(Op::Max, {peak, logit});
    raise_peak(row, peak);
    for (Value& logit : logits) {
      logit = attention_.exponential(b_, logit, attention_.shift(b_, peak));
      row.state.total = b_.add(row.state.total, logit);
    }
  }

  void add_values(const Values& weights, const Heads& values, Values& sums) {
    for (std::size_t key = 0; key < weights.size(); ++key) {
      for (auto sum = sums.begin(); const Value run : values[key]) {
        *sum = multiply_add(b_, weights[key], b_.cast(run, attention_.sum_type), *sum);
        ++sum;
      }
    }
  }

  Partials add_partials(int parts) {
    const int size = parts * layout_.rows * (layout_.room() + Partials::state_size);
    return {b_.add_workgroup_array(attention_.sum_type, size), writer_.integer(layout_.room())};
  }

  /// Merges neighbouring teams, of which the first leaves a record.
  void leave(const Partials& parts, int row, Progress& found) {
    const auto of_all = [&](Op op, Value value) {
      return fold_threads(b_, op, value, layout_.neighbours, layout_.team);
    };
    const Value record = b_.add(b_.mul(b_.quotient(thread_, layout_.neighbours), layout_.rows), row);
    const Value neighbour = b_.remainder(thread_, layout_.neighbours);
    if (attention_.has_softmax()) {
      if (layout_.neighbours > layout_.team) raise_peak(found, of_all(Op::Max, found.state.peak));
      const RowState state{found.state.peak, of_all(Op::Add, found.state.total)};
      parts.store_state(b_, record, state, b_.equal(neighbour, 0));
    }
    const int lanes = layout_.width.lanes;
    const Value first = parts.index(b_, record, b_.mul(member_, lanes)), is_writer = b_.less(neighbour, layout_.team);
    for (int i = 0; i < layout_.width.each(); ++i) {
      const Value sum = of_all(Op::Add, b_.extract(found.sums[i / lanes], i % lanes));
      b_.store(parts.memory, b_.add(first, i / lanes * lanes * layout_.team + i % lanes), sum, 1, is_writer);
    }
  }

  /// Calls `body` with the row, within the workgroup's, and the column of each element of the result.
  void for_each_element(const std::function<void(Value, Value)>& body) {
    b_.repeat(thread_, writer_.integer(layout_.rows * layout_.room()), layout_.threads, [&](Value element) {
      const Value row = b_.quotient(element, layout_.room()), column = b_.remainder(element, layout_.room());
      const Value is_inside = writer_.is_within(column, attention_.width, layout_.room(), Role::Count);
      b_.when(b_.both(is_inside, row_exists(b_.add(first_row_, row))), [&] { body(row, column); });
    });
  }

  Partial merge_parts(const Partials& parts, Value row, Value column) {
    return merge(
        writer_, attention_, writer_.integer(layout_.parts()), std::min(layout_.parts(), max_parts_at_once),
        [&](Value part) { return parts.load(b_, attention_, b_.add(b_.mul(part, layout_.rows), row), column); });
  }

  void finish_alone(const Partials& parts) {
    for_each_element([&](Value place, Value column) {
      const Partial merged = merge_parts(parts, place, column);
      const Value row = b_.add(first_row_, place);
      if (!has_second_launch()) return finish_element(writer_, attention_, batch_, row, column, merged);
      const Value record = split_record(writer_, attention_, batch_, row, splits_, split_);
      split_partials(writer_, attention_, layout_.splits, true).store(b_, record, column, merged);
    });
  }

  // The members share out the rows.
  void finish_in_cluster(const Partials& parts) {
    const Partials own = add_partials(1);
    for_each_element([&](Value row, Value column) { own.store(b_, row, column, merge_parts(parts, row, column)); });
    b_.cluster_barrier();
    for_each_element([&](Value row, Value column) {
      b_.when(b_.equal(b_.remainder(row, splits_), split_), [&] {
        const Partial whole = merge(writer_, attention_, splits_, static_cast<int>(layout_.splits),
                                    [&](Value rank) { return own.load(b_, attention_, row, column, rank); });
        finish_element(writer_, attention_, batch_, b_.add(first_row_, row), column, whole);
      });
    });
    b_.cluster_barrier();
  }

  const Attention& attention_;
  const DecodingLayout& layout_;
  KernelWriter writer_;
  kir::Builder& b_ = writer_.builder();
  std::int64_t row_blocks_ = ir::ceil_div(attention_.rows, layout_.rows);
  Value thread_ = writer_.thread_id(), member_ = b_.remainder(thread_, layout_.team);
  Value splits_ = has_second_launch() ? writer_.own_size(layout_.splits) : writer_.integer(layout_.splits);
  Value split_ = b_.remainder(writer_.workgroup_id(), splits_);
  Value batch_, first_row_;
  ir::Index batch_index_;
  std::vector<Line> rows_;      // the first stands in for those past the last
  std::vector<Heads> queries_;  // for each score
};

}  // namespace

Candidates decoding_attention(const Problem& problem, const Attention& attention) {
  Candidates candidates;
  for (const DecodingLayout& layout : decoding_layouts(problem, attention))
    candidates.emplace_back([&problem, &attention, layout] { return Decoding(problem, attention, layout).write(); });
  return candidates;
}

}  // namespace ingot::codegen::gpu
