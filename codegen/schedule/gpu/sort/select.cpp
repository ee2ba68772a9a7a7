// Finds a tile's k-th lowest key digit by digit, the highest first, and keeps the keys up to it.
#include "codegen/schedule/gpu/sort/steps.hpp"
#include "codegen/schedule/gpu/sort/tile.hpp"

namespace ingot::codegen::gpu {
namespace {

using ir::Op;
using kir::Value;
using kir::Values;

// A thread's counts of lower and of equal keys share a word, and so one scan.
constexpr std::int64_t one_tie = 1 << 16;
// On each processor, so that some load their tiles while others count.
constexpr int resident_threads = 1024;

struct Threshold {
  Value key;
  Value ties;  ///< how many keys equal to it are kept
};

class Selector {
 public:
  Selector(KernelWriter& writer, SortTile& tile)
      : writer_(writer), b_(writer.builder()), tile_(tile), shared_keys_(tile.share(tile.load_keys())) {
    b_.barrier();
    for (int item = 0; item < tile.shape().items; ++item) keys_.push_back(b_.load(shared_keys_, tile.blocked(item)));
  }

  Threshold find_threshold(Value kept) {
    const int bits = key_bits(writer_.problem());
    const auto integer = [&](int value) { return b_.integer(DType::I32, value); };
    const Values found = b_.loop(integer(0), integer(bits), integer(radix_bits), {b_.like(keys_[0], 0), kept},
                                 [&](Value done, const Values& so_far) {
                                   const Threshold next =
                                       refine({so_far[0], so_far[1]}, b_.sub(integer(bits - radix_bits), done));
                                   return Values{next.key, next.ties};
                                 });
    return {found[0], found[1]};
  }

  /// The slots of the kept keys, in their order.
  kir::Memory list_kept(const Threshold& threshold) {
    const auto weight = [&](Value key) {
      const Value zero = b_.like(threshold.ties, 0);
      return b_.select(b_.less(key, threshold.key), b_.like(zero, 1),
                       b_.select(b_.equal(key, threshold.key), b_.like(zero, one_tie), zero));
    };
    Values weights;
    for (const Value key : keys_) weights.push_back(weight(key));
    const Values sums = tile_.sum_before(weights);
    const kir::Memory slots = b_.add_workgroup_array(DType::I32, tile_.shape().size());
    for (int item = 0; item < tile_.shape().items; ++item) {
      const Value ties = b_.quotient(sums[item], one_tie);
      const Value is_kept_tie = b_.both(b_.equal(keys_[item], threshold.key), b_.less(ties, threshold.ties));
      b_.store(slots, b_.add(b_.remainder(sums[item], one_tie), b_.apply(Op::Min, {ties, threshold.ties})),
               tile_.blocked(item), 1, b_.apply(Op::Or, {b_.less(keys_[item], threshold.key), is_kept_tie}));
    }
    b_.barrier();
    return slots;
  }

  Value key(Value slot) { return b_.load(shared_keys_, slot); }

 private:
  /// Of the keys that have the threshold's digits above `shift`, `ties` are kept. Adds the next digit.
  Threshold refine(const Threshold& known, Value shift) {
    const Value amount = shift_for(b_, known.key, shift);
    Values digits, conditions;
    for (const Value key : keys_) {
      const Value rest = b_.apply(Op::Shr, {b_.apply(Op::Xor, {key, known.key}), amount});
      digits.push_back(b_.cast(rest, DType::I32));
      conditions.push_back(b_.less(rest, radix));
    }
    const Values counts = histogram_.count(digits, conditions), sums = tile_.sum_before(counts);
    for (int number = 0; number < std::ssize(counts); ++number) {
      const Value left = b_.sub(known.ties, sums[number]);
      const Value holds_it = b_.both(b_.less(b_.like(left, 0), left), b_.apply(Op::Le, {left, counts[number]}));
      b_.store(verdict_, b_.like(left, 0), b_.add(b_.mul(left, radix), histogram_.bin(number)), 1, holds_it);
    }
    b_.barrier();
    const Value verdict = b_.load(verdict_, b_.integer(DType::I32, 0));
    const Value digit = b_.cast(b_.remainder(verdict, radix), b_.type(known.key).dtype);
    return {b_.apply(Op::Or, {known.key, b_.apply(Op::Shl, {digit, amount})}), b_.quotient(verdict, radix)};
  }

  KernelWriter& writer_;
  kir::Builder& b_;
  SortTile& tile_;
  kir::Memory shared_keys_;
  kir::Memory verdict_ = b_.add_workgroup_array(DType::I32, 1);
  Histogram histogram_{b_, tile_.shape()};
  Values keys_;
};

}  // namespace

// A line's last tile may keep some padding, which stays behind all its real keys.
Launch select_keys(const Problem& problem, const Stage& from, const Stage& to, std::int64_t kept) {
  const TileShape shape = TileShape::of(problem, from.length);
  KernelWriter writer(problem, "select", shape.threads);
  kir::Builder& b = writer.builder();
  SortTile tile(writer, shape, from);
  Pairs sink(writer, to, Pairs::Use::Write, tile.line());
  b.kernel().resident_workgroups = resident_threads / shape.threads;
  const Value count = writer.own_size(kept);
  Selector selector(writer, tile);
  const kir::Memory slots = selector.list_kept(selector.find_threshold(b.cast(count, DType::I32)));
  b.repeat(writer.thread_id(), count, shape.threads, [&](Value number) {
    const Value slot = b.load(slots, number);
    const Value position = tile.source().position(tile.along(slot), tile.is_real(slot));
    sink.store(std::array{Pairs::Entry{b.add(b.mul(tile.number(), count), number), {}, selector.key(slot), position}});
  });
  return writer.finish(tile.workgroups());
}

}  // namespace ingot::codegen::gpu
