// A task sorts one line after another in its own scratch: it drops the keys that cannot be among those wanted, and
// picks a few from the rest one by one, or orders them by rank if they are few, or else digit by digit.
#include "codegen/schedule/sort.hpp"
#include "codegen/kir/folds.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "codegen/schedule/cpu/line_sweep.hpp"
#include "codegen/schedule/cpu/schedules.hpp"

namespace ingot::codegen::cpu {
namespace {

using ir::Op;
using kir::Value;
using kir::Values;

constexpr int radix_bits = 8, radix = 1 << radix_bits;
// Up to this many vectors, comparing each key with all the others beats going through the digits' counts.
constexpr std::int64_t max_ranked_vectors = 12;
// The lowest keys of smaller groups let too many others through.
constexpr std::int64_t min_group_size = 8;
// A pass over the keys for each wanted one beats ordering them all, if the wanted ones are few, and a small share.
constexpr std::int64_t max_picked = 16, min_keys_for_each_pick = 4;
// Where those passes would read more vectors than this, the keys are sifted first.
constexpr std::int64_t max_unsifted_vectors = 512;
// The instructions for one key.
constexpr double sorting_cost = 60;
// Each task has scratch of its own.
constexpr std::int64_t max_tasks_per_thread = 2;

/// Keys and their positions, in one of the two halves of a task's scratch.
struct Pairs {
  Value first, count;
};

class LineSorter {
 public:
  LineSorter(const Problem& problem, const Cut& lines) : problem_(problem), lines_(lines) {}

  Schedule write() {
    for_each(writer_, TaskNumber(writer_).take(lines_), [&](Value line) { store(line, order(load(line))); });
    Schedule result{
        fmt::format("sort, {} tasks", lines_.pieces()),
        {},
        {scratch_size() * ir::size_of(key_type(problem_)), scratch_size() * ir::size_of(writer_.index_type())}};
    result.launches.push_back(writer_.finish(lines_.pieces()));
    return result;
  }

 private:
  std::int64_t max_ranked() const { return max_ranked_vectors * lanes_; }
  /// This and the three ways that it chooses from return where the sorted positions begin.
  Value order(Pairs pairs) {
    const bool picks = to_.length <= max_picked && min_keys_for_each_pick * to_.length <= from_.length;
    if (picks && to_.length * ir::ceil_div(from_.length, lanes_) <= max_unsifted_vectors) return pick(pairs);
    if (from_.length >= min_group_size * ir::round_up(to_.length, lanes_)) pairs = sift(pairs);
    if (picks) return pick(pairs);
    if (2 * to_.length < from_.length && from_.length > max_ranked()) pairs = select(pairs);
    if (problem_.is_exact() && from_.length <= max_ranked()) return rank(pairs);
    const auto ranked = [&] { return Values{rank(pairs)}; };
    const auto distributed = [&] { return Values{sort_by_digits(pairs)}; };
    return b_.choose(b_.less(pairs.count, max_ranked() + 1), ranked, distributed)[0];
  }

  /// With room for a vector past the last key.
  std::int64_t half_size() const { return ir::round_up(from_.length, lanes_) + lanes_; }
  std::int64_t scratch_size() const { return 2 * half_size() * lines_.pieces(); }
  // Several tasks' scratch may pass what a narrow index reaches.
  Value wide(Value index) { return b_.cast(index, DType::I64); }
  Value at(Value first, Value i) { return b_.add(first, wide(i)); }
  Value other_half(Value first) { return b_.sub(b_.add(b_.mul(start_, 2), half_), first); }

  Values count_up(Value count, int step, const Values& initial, const LoopBody& body) {
    return b_.loop(writer_.integer(0), count, writer_.integer(step), initial, body);
  }
  void each(Value count, int step, const std::function<void(Value)>& body) {
    b_.repeat(writer_.integer(0), count, step, body);
  }
  void move(Value key, Value from, Value to) {
    const Value position = b_.load(positions_, from);
    b_.store(keys_, to, key);
    b_.store(positions_, to, position);
  }

  Pairs load(Value line) {
    LineSweep sweep(writer_, from_, lanes_);
    for_each(writer_, whole(writer_, sweep.vectors()), [&](Value vector) {
      const Value first = b_.mul(vector, lanes_);
      const Values keys = sweep.visit(line, vector, [&](const Step& step) {
        return Values{b_.splat(Evaluator(writer_).evaluate(keys_of(problem_), step.at), lanes_)};
      });
      b_.store(keys_, at(start_, first), keys[0], lanes_);
      b_.store(positions_, at(start_, first), b_.add(first, b_.ramp(writer_.index_type(), lanes_)), lanes_);
    });
    return {start_, writer_.own_size(from_.length)};
  }

  void store(Value line, Value sorted) {
    LineSweep sweep(writer_, to_, lanes_);
    for_each(writer_, whole(writer_, sweep.vectors()), [&](Value vector) {
      const Value positions = b_.load(positions_, at(sorted, b_.mul(vector, lanes_)), lanes_, lanes_);
      sweep.visit(line, vector, [&](const Step& step) {
        Evaluator evaluator(writer_);
        store_outputs(writer_, evaluator, {&step.at, 1}, {positions});
        return Values{};
      });
    });
  }

  void count_digits(const Pairs& pairs, const std::function<Value(Value key)>& digit) {
    each(writer_.integer(radix), lanes_,
         [&](Value bin) { b_.store(counts_, bin, b_.splat(writer_.integer(0), lanes_), lanes_); });
    each(pairs.count, 1, [&](Value i) { next_place(digit(b_.load(keys_, at(pairs.first, i)))); });
  }

  /// A digit's count, which then goes up by one.
  Value next_place(Value digit) {
    const Value place = b_.load(counts_, digit);
    b_.store(counts_, digit, b_.add(place, 1));
    return place;
  }

  /// Of the pairs from `begin` to `end`, appends those with no higher key to the first `kept`. Returns their new count.
  Value keep_up_to(Value highest, Value first, Value begin, Value end, Value kept) {
    return b_.loop(begin, end, writer_.integer(1), {kept}, [&](Value i, const Values& so_far) {
      const Value key = b_.load(keys_, at(first, i));
      move(key, at(first, i), at(first, so_far[0]));
      return Values{b_.add(so_far[0], b_.cast(b_.apply(Op::Le, {key, highest}), writer_.index_type()))};
    })[0];
  }

  /// With as many groups as keys are wanted, no wanted key is above the lowest of every group. A lane is a group.
  Value find_bound(Value first) {
    const std::int64_t runs = ir::ceil_div(to_.length, lanes_);
    const Value run = writer_.own_size(from_.length / lanes_ / runs * lanes_);
    const auto lowest_from = [&](Value begin) {
      return count_up(run, lanes_, {b_.splat(highest_key(writer_), lanes_)}, [&](Value i, const Values& lowest) {
        return Values{b_.apply(Op::Min, {lowest[0], b_.load(keys_, at(first, b_.add(begin, i)), lanes_, lanes_)})};
      })[0];
    };
    const Value nothing = b_.splat(b_.integer(key_type(problem_), 0), lanes_);
    return fold_lanes(b_, Op::Max,
                      count_up(writer_.own_size(runs), 1, {nothing}, [&](Value number, const Values& bound) {
                        return Values{b_.apply(Op::Max, {bound[0], lowest_from(b_.mul(number, run))})};
                      })[0]);
  }

  /// Drops most unwanted keys a vector at a time.
  Pairs sift(const Pairs& all) {
    const Value bound = find_bound(all.first);
    const Values kept = count_up(all.count, lanes_, {writer_.integer(0)}, [&](Value i, const Values& so_far) {
      const Value has_some = b_.any_lane(b_.apply(Op::Le, {b_.load(keys_, at(all.first, i), lanes_, lanes_), bound}));
      const Value end = b_.apply(Op::Min, {b_.add(i, lanes_), all.count});
      const auto some = [&] { return Values{keep_up_to(bound, all.first, i, end, so_far[0])}; };
      return b_.choose(has_some, some, [&] { return so_far; });
    });
    return {all.first, kept[0]};
  }

  /// Finds the highest wanted key digit by digit, dropping the keys above it, until few are left.
  Pairs select(const Pairs& all) {
    const int bits = key_bits(problem_);
    const Value wanted = writer_.own_size(to_.length);
    const Value few = b_.apply(Op::Max, {b_.mul(wanted, 2), writer_.integer(max_ranked() / 2)});
    const Values left =
        count_up(writer_.integer(bits), radix_bits, {all.count, b_.integer(key_type(problem_), 0)},
                 [&](Value done, const Values& known) {
                   const Value shift = b_.sub(writer_.integer(bits - radix_bits), done);
                   const auto narrowed = [&] { return narrow({all.first, known[0]}, known[1], shift, wanted); };
                   return b_.choose(b_.less(few, known[0]), narrowed, [&] { return known; });
                 });
    return {all.first, left[0]};
  }

  /// `prefix` has the digits above `shift` of the highest wanted key. Returns the new count and the new prefix.
  Values narrow(const Pairs& pairs, Value prefix, Value shift, Value wanted) {
    count_digits(pairs, [&](Value key) { return digit_of(b_, b_.apply(Op::Max, {key, prefix}), shift, radix_bits); });
    const Value zero = writer_.integer(0);
    const Value digit = count_up(writer_.integer(radix), 1, {zero, zero}, [&](Value bin, const Values& so_far) {
      const Value total = b_.add(so_far[1], b_.load(counts_, bin));
      return Values{b_.add(so_far[0], b_.cast(b_.less(total, wanted), writer_.index_type())), total};
    })[0];
    const Value unit = b_.apply(Op::Shl, {b_.like(prefix, 1), shift_for(b_, prefix, shift)});
    const Value longer = b_.add(prefix, b_.mul(b_.cast(digit, key_type(problem_)), unit));
    const Value highest = b_.add(longer, b_.sub(unit, b_.like(unit, 1)));
    return {keep_up_to(highest, pairs.first, zero, pairs.count, zero), longer};
  }

  /// Lets a vector be read past the last key.
  void pad(const Pairs& pairs) {
    b_.store(keys_, at(pairs.first, pairs.count), b_.splat(highest_key(writer_), lanes_));
  }

  /// The lowest key that comes after the one at `last_place`, and its first place.
  Values find_next(const Pairs& pairs, Value last_key, Value last_place) {
    const Value end = b_.mul(b_.quotient(b_.add(pairs.count, -1), lanes_), lanes_);
    const Values nothing{b_.splat(highest_key(writer_), lanes_), b_.splat(pairs.count, lanes_)};
    // Backwards, so that the first of equal keys is left.
    const Values lowest = count_up(pairs.count, lanes_, nothing, [&](Value done, const Values& so_far) {
      const Value first = b_.sub(end, done), places = b_.add(first, b_.ramp(writer_.index_type(), lanes_));
      const Value keys = b_.load(keys_, at(pairs.first, first), lanes_, lanes_);
      const Value follows_tie = b_.both(b_.equal(keys, last_key), b_.less(last_place, places));
      const Value follows = b_.apply(Op::Or, {b_.less(last_key, keys), follows_tie});
      const Value wins = b_.both(follows, b_.apply(Op::Le, {keys, so_far[0]}));
      return Values{b_.select(wins, keys, so_far[0]), b_.select(wins, places, so_far[1])};
    });
    const Value key = fold_lanes(b_, Op::Min, lowest[0]);
    return {key, fold_lanes(b_, Op::Min, b_.select(b_.equal(lowest[0], key), lowest[1], pairs.count))};
  }

  Value pick(const Pairs& pairs) {
    pad(pairs);
    const Values none{b_.integer(key_type(problem_), 0), writer_.integer(-1)};
    count_up(writer_.own_size(to_.length), 1, none, [&](Value i, const Values& last) {
      Values next = find_next(pairs, last[0], last[1]);
      b_.store(positions_, at(other_half(pairs.first), i), b_.load(positions_, at(pairs.first, next[1])));
      return next;
    });
    return other_half(pairs.first);
  }

  Value rank(const Pairs& pairs) {
    const DType index = writer_.index_type();
    pad(pairs);
    each(pairs.count, 1, [&](Value i) {
      const Value key = b_.load(keys_, at(pairs.first, i));
      const Value before =
          count_up(pairs.count, lanes_, {b_.splat(writer_.integer(0), lanes_)}, [&](Value j, const Values& so_far) {
            const Value others = b_.load(keys_, at(pairs.first, j), lanes_, lanes_);
            const Value ties = b_.both(b_.equal(others, key), b_.less(b_.add(j, b_.ramp(index, lanes_)), i));
            return Values{b_.add(so_far[0], b_.cast(b_.apply(Op::Or, {b_.less(others, key), ties}), index))};
          })[0];
      b_.store(positions_, at(other_half(pairs.first), fold_lanes(b_, Op::Add, before)),
               b_.load(positions_, at(pairs.first, i)));
    });
    return other_half(pairs.first);
  }

  Value sort_by_digits(const Pairs& pairs) {
    return count_up(writer_.integer(key_bits(problem_)), radix_bits, {pairs.first},
                    [&](Value shift, const Values& from) {
                      const auto digit = [&](Value key) { return digit_of(b_, key, shift, radix_bits); };
                      const Value to = other_half(from[0]);
                      count_digits({from[0], pairs.count}, digit);
                      count_up(writer_.integer(radix), 1, {writer_.integer(0)}, [&](Value bin, const Values& before) {
                        const Value count = b_.load(counts_, bin);
                        b_.store(counts_, bin, before[0]);
                        return Values{b_.add(before[0], count)};
                      });
                      each(pairs.count, 1, [&](Value i) {
                        const Value key = b_.load(keys_, at(from[0], i));
                        move(key, at(from[0], i), at(to, next_place(digit(key))));
                      });
                      return Values{to};
                    })[0];
  }

  const Problem& problem_;
  Cut lines_;
  Lines from_ = operand_lines(problem_), to_ = result_lines(problem_);
  int lanes_ = native_lanes(problem_);
  KernelWriter writer_{problem_, "sort", 1};
  kir::Builder& b_ = writer_.builder();
  kir::Memory keys_ = writer_.scratch(0, key_type(problem_), scratch_size(), true);
  kir::Memory positions_ = writer_.scratch(1, writer_.index_type(), scratch_size(), true);
  kir::Memory counts_ = b_.add_workgroup_array(writer_.index_type(), radix);
  Value half_ = wide(writer_.own_size(half_size()));
  Value start_ = b_.mul(b_.mul(wide(writer_.workgroup_id()), half_), 2);
};

}  // namespace

Schedule schedule_sort(const Problem& problem) {
  const Lines lines = operand_lines(problem);
  const std::int64_t tasks = std::min(tasks_for(problem, sorting_cost * static_cast<double>(lines.size())),
                                      max_tasks_per_thread * problem.target.processors);
  return LineSorter(problem, Cut::into(tasks, lines.count())).write();
}

}  // namespace ingot::codegen::cpu
