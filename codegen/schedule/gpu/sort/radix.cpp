// Sorting by digits, the lowest first: within a tile, and over long lines.
#include "codegen/schedule/gpu/sort/steps.hpp"
#include "codegen/schedule/gpu/sort/tile.hpp"

namespace ingot::codegen::gpu {
namespace {

using ir::Op;
using kir::Value;
using kir::Values;

constexpr int half_bits = 16;
// On each processor. With fewer, it idles at barriers; with more, a thread has too few registers for its keys.
constexpr int resident_threads = 768;

/// A tile's pairs in workgroup memory.
class TileSorter {
 public:
  TileSorter(kir::Builder& builder, SortTile& tile) : b_(builder), tile_(tile), shape_(tile.shape()) {
    const Values keys = tile.load_keys(), positions = tile.load_positions();
    b_.kernel().resident_workgroups = resident_threads / shape_.threads;
    keys_ = tile.share(keys);
    positions_ = tile.share(positions);
    counters_ = b_.add_workgroup_array(DType::U32, std::int64_t{counter_words} * shape_.threads);
  }

  /// By `bits` bits of the keys, from `shift` up.
  void sort(Value shift, int bits) {
    b_.barrier();
    b_.repeat(shift, b_.add(shift, bits), tile_digit_bits, [&](Value digit_shift) { sort_by_digit(digit_shift); });
  }

  /// `place` gives where in the line the key in a slot goes.
  void store(Pairs& sink, const std::function<Value(Value slot, Value key)>& place) {
    std::vector<Pairs::Entry> entries;
    for (int item = 0; item < shape_.items; ++item) {
      const Value slot = tile_.striped(item), key = b_.load(keys_, slot);
      entries.push_back({place(slot, key), tile_.is_real(slot), key, b_.load(positions_, slot)});
    }
    sink.store(entries);
  }

 private:
  struct Item {
    Value key;
    Value counter, half;  ///< where its digit is counted: a word, and the shift of 16 bits in it
    Value earlier;        ///< that word before this item was counted
  };

  Value own_counter(Value word) { return b_.add(b_.mul(word, shape_.threads), b_.thread_id()); }

  std::vector<Item> count_items(Value shift) {
    std::vector<Item> items;
    for (int number = 0; number < shape_.items; ++number) {
      const Value key = b_.load(keys_, tile_.blocked(number)), digit = digit_of(b_, key, shift, tile_digit_bits);
      items.push_back({key,
                       own_counter(b_.remainder(digit, counter_words)),
                       b_.cast(b_.mul(b_.quotient(digit, counter_words), half_bits), DType::U32),
                       {}});
    }
    for (int word = 0; word < counter_words; ++word) {
      b_.store(counters_, own_counter(b_.integer(DType::I32, word)), b_.integer(DType::U32, 0));
    }
    for (Item& item : items) {
      item.earlier = b_.load(counters_, item.counter);
      b_.store(counters_, item.counter, b_.add(item.earlier, b_.apply(Op::Shl, {b_.like(item.half, 1), item.half})));
    }
    return items;
  }

  // The counters lie by digit and then by thread, which is the order of the result, with all the high halves last.
  void turn_counts_into_places() {
    const Value first = b_.mul(b_.thread_id(), counter_words);
    const Value loaded = b_.load(counters_, first, counter_words, counter_words);
    Values words;
    for (int word = 0; word < counter_words; ++word) words.push_back(b_.extract(loaded, word));
    Values sums = tile_.sum_before(words);
    const Value low_total = b_.apply(Op::Shl, {sums.back(), b_.like(sums.back(), half_bits)});
    sums.pop_back();
    b_.store(counters_, first, b_.add(b_.pack(sums), low_total), counter_words);
  }

  void sort_by_digit(Value shift) {
    const std::vector<Item> items = count_items(shift);
    b_.barrier();
    turn_counts_into_places();
    b_.barrier();
    Values slots;
    for (const Item& item : items) {
      slots.push_back(digit_of(b_, b_.add(b_.load(counters_, item.counter), item.earlier), item.half, half_bits));
    }
    // Positions move apart from the keys: one more barrier costs less than the registers to hold both.
    Values positions;
    for (int i = 0; i < shape_.items; ++i) b_.store(keys_, slots[i], items[i].key);
    for (int i = 0; i < shape_.items; ++i) positions.push_back(b_.load(positions_, tile_.blocked(i)));
    b_.barrier();
    for (int i = 0; i < shape_.items; ++i) b_.store(positions_, slots[i], positions[i]);
    b_.barrier();
  }

  kir::Builder& b_;
  SortTile& tile_;
  const TileShape& shape_;
  kir::Memory keys_, positions_, counters_;
};

/// A pass that touches only scratch takes its sizes as arguments, so that one kernel serves every digit.
Problem for_any_digit(const Problem& problem, bool touches_only_scratch) {
  return {problem.optimization, problem.target, touches_only_scratch ? Sizes::Generic : problem.sizes};
}

/// For each digit: a key's place in its line, less its slot in the sorted tile.
kir::Memory find_offsets(KernelWriter& writer, SortTile& tile, kir::Memory sums) {
  kir::Builder& b = writer.builder();
  const int bins = tile.shape().bins();
  const Value first_bin = b.mul(writer.thread_id(), bins);
  const auto through = [&](Value number, Value exists = {}) {
    const Value row = b.add(b.mul(tile.line(), tile.tiles()), number);
    return b.load(sums, b.add(b.mul(row, radix), first_bin), bins, bins, exists);
  };
  const Value before = through(b.add(tile.number(), -1), b.less(writer.integer(0), tile.number()));
  const Value own = b.sub(through(tile.number()), before);
  const Value in_other_tiles = b.sub(through(b.add(tile.tiles(), -1)), own);
  Values counts;
  for (int bin = 0; bin < bins; ++bin) counts.push_back(b.extract(in_other_tiles, bin));
  Values with_lower_digits = tile.sum_before(counts);
  with_lower_digits.pop_back();
  const kir::Memory offsets = b.add_workgroup_array(writer.index_type(), radix);
  b.store(offsets, first_bin, b.add(b.pack(with_lower_digits), before), bins);
  return offsets;
}

}  // namespace

Launch sort_tiles(const Problem& problem, const Stage& from, const Stage& to) {
  const TileShape shape = TileShape::of(problem, from.length);
  KernelWriter writer(problem, "sort", shape.threads);
  SortTile tile(writer, shape, from);
  Pairs sink(writer, to, Pairs::Use::Write, tile.line());
  TileSorter sorter(writer.builder(), tile);
  sorter.sort(writer.integer(0), key_bits(problem));
  sorter.store(sink, [&](Value slot, Value) { return tile.along(slot); });
  return writer.finish(tile.workgroups());
}

Launch count_digits(const Problem& problem, const RadixPass& pass) {
  const TileShape shape = TileShape::of(problem, pass.from.length);
  const Problem general = for_any_digit(problem, pass.from.scratch.has_value());
  KernelWriter writer(general, "count", shape.threads);
  kir::Builder& b = writer.builder();
  SortTile tile(writer, shape, pass.from);
  const Value shift = writer.own_size(pass.shift);
  Values digits, conditions;
  for (const Value key : tile.load_keys()) {
    conditions.push_back(tile.is_real(tile.striped(std::ssize(digits))));
    digits.push_back(digit_of(b, key, shift, radix_bits));
  }
  const Value counts = b.cast(b.pack(Histogram(b, shape).count(digits, conditions)), writer.index_type());
  b.store(writer.scratch(pass.counts, writer.index_type(), tile.workgroups() * radix, true),
          b.add(b.mul(writer.workgroup_id(), radix), b.mul(writer.thread_id(), shape.bins())), counts, shape.bins());
  return writer.finish(tile.workgroups());
}

Launch distribute(const Problem& problem, const RadixPass& pass) {
  const TileShape shape = TileShape::of(problem, pass.from.length);
  const Problem general = for_any_digit(problem, pass.from.scratch && pass.to.scratch);
  KernelWriter writer(general, "distribute", shape.threads);
  kir::Builder& b = writer.builder();
  SortTile tile(writer, shape, pass.from);
  Pairs sink(writer, pass.to, Pairs::Use::Write, tile.line());
  const Value shift = writer.own_size(pass.shift);
  TileSorter sorter(b, tile);
  const kir::Memory offsets =
      find_offsets(writer, tile, writer.scratch(pass.counts, writer.index_type(), tile.workgroups() * radix, false));
  // Sorted within the tile first, the keys of one digit leave together.
  sorter.sort(shift, radix_bits);
  sorter.store(sink, [&](Value slot, Value key) {
    return b.add(b.load(offsets, digit_of(b, key, shift, radix_bits)), b.cast(slot, writer.index_type()));
  });
  return writer.finish(tile.workgroups());
}

}  // namespace ingot::codegen::gpu
