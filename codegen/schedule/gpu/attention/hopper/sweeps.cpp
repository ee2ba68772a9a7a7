#include "codegen/schedule/gpu/attention/hopper/sweeps.hpp"

#include "codegen/schedule/masks.hpp"

namespace ingot::codegen::gpu::hopper {
namespace {

using kir::Value;
using kir::Values;

// Of keys and values: what the half of an H100's L2 cache that a processor reads from can spare.
constexpr std::int64_t cached_bytes = 20 << 20;
// So few idle places in the last round cost less than reading keys from memory again does.
constexpr std::int64_t pairs_for_each_idle = 16;

}  // namespace

Sweeps::Sweeps(KernelWriter& writer, const Attention& attention, const Blocking& blocking)
    : writer_(writer),
      attention_(attention),
      blocking_(blocking),
      tiles_(ir::ceil_div(attention.rows, blocking.rows())),
      strips_(attention.batches * blocking.splits),
      workgroups_(std::min<std::int64_t>(strips_ * tiles_, writer.problem().target.processors)),
      splits_(blocking.splits > 1 ? writer.own_size(blocking.splits) : writer.integer(1)) {}

void Sweeps::for_each(const Values& initial, const Body& body) {
  kir::Builder& b = writer_.builder();
  const Value tiles = writer_.own_size(tiles_), zero = writer_.integer(0);
  const ScoreBlock corner{zero, b.mul(b.add(tiles, -1), blocking_.rows()), zero, blocking_.rows(), blocking_.keys};
  if (const Value ends_short = is_hidden(writer_, least_masked(attention_), corner))
    return for_each_masked(tiles, ends_short, initial, body);
  b.loop(writer_.workgroup_id(), writer_.own_size(strips_ * tiles_), writer_.own_size(workgroups_), initial,
         [&](Value number, const Values& carried) {
           return body(sweep(b.quotient(number, tiles), b.remainder(number, tiles)), carried);
         });
}

// All but two to four rounds' worth. Or all, if they fill their last round and the rest would crowd the cache.
std::int64_t Sweeps::count_paired_strips() const {
  const std::int64_t pairs = strips_ * tiles_ / 2;
  const std::int64_t rounds_of_pairs = std::max<std::int64_t>(pairs / workgroups_ - 1, 0);
  const std::int64_t paired = rounds_of_pairs * workgroups_ / tiles_ * 2;  // even, so that no tile lacks a partner
  const std::int64_t bytes = (strips_ - paired) * attention_.keys * 2 * attention_.width *
                             ir::size_of(attention_.values.factor_type) / blocking_.splits;
  const std::int64_t idle = ir::round_up(pairs, workgroups_) - pairs;
  const bool pairs_suffice = strips_ * tiles_ % 2 == 0 && idle * pairs_for_each_idle <= pairs;
  return pairs_suffice && bytes > cached_bytes ? strips_ : paired;
}

// A tile's rank counts from the end of its strip that sees the most keys. The first strips go out as pairs of tiles
// from opposite ends, which a causal mask leaves all alike, and which find each other's keys in the cache. The rest are
// single tiles by rank, dealt to and fro, so that the short ones even out the end.
void Sweeps::for_each_masked(Value tiles, Value ends_short, const Values& initial, const Body& body) {
  kir::Builder& b = writer_.builder();
  const std::int64_t paired = count_paired_strips(), singles = (strips_ - paired) * tiles_;
  const Value workgroups = writer_.own_size(workgroups_);
  const Value me = writer_.workgroup_id(), mirrored = b.sub(b.add(workgroups, -1), me);
  const auto if_odd = [&](Value number, Value odd, Value even) {
    return b.select(b.equal(b.remainder(number, 2), 0), even, odd);
  };
  const auto from_end = [&](Value place) { return b.sub(b.add(tiles, -1), place); };

  const auto in_pair = [&](Value turn) {
    const Value number = b.add(b.mul(b.add(b.mul(b.quotient(turn, 2), workgroups), me), 2), b.remainder(turn, 2));
    const Value strip = b.quotient(number, tiles), within = b.remainder(number, tiles);
    const Value place = if_odd(strip, from_end(within), within);  // so that odd tiles in the middle meet
    return Values{strip, if_odd(place, from_end(b.quotient(place, 2)), b.quotient(place, 2))};
  };
  const auto single = [&](Value round) {
    const Value number = b.add(b.mul(round, workgroups), if_odd(round, me, mirrored));
    const Value strips = writer_.own_size(std::max<std::int64_t>(strips_ - paired, 1));
    return Values{b.add(writer_.own_size(paired), b.remainder(number, strips)), b.quotient(number, strips)};
  };

  const Value in_pairs = b.mul(b.quotient(b.add(writer_.own_size(paired * tiles_ / 2), mirrored), workgroups), 2);
  const Value whole_rounds = writer_.own_size(singles / workgroups_);
  const Value has_one_more = b.less(if_odd(whole_rounds, me, mirrored), writer_.own_size(singles % workgroups_));
  const Value turns = b.add(b.add(in_pairs, whole_rounds), b.cast(has_one_more, writer_.index_type()));
  b.loop(writer_.integer(0), turns, writer_.integer(1), initial, [&](Value turn, const Values& carried) {
    const Values found =
        b.choose(b.less(turn, in_pairs), [&] { return in_pair(turn); }, [&] { return single(b.sub(turn, in_pairs)); });
    return body(sweep(found[0], b.select(ends_short, found[1], from_end(found[1]))), carried);
  });
}

Sweep Sweeps::sweep(Value strip, Value tile) {
  kir::Builder& b = writer_.builder();
  const Value batch = b.quotient(strip, splits_), split = blocking_.splits > 1 ? b.remainder(strip, splits_) : Value{};
  const Value row = b.mul(tile, blocking_.rows());
  const auto [first, end] =
      visible_blocks(writer_, least_masked(attention_), {batch, row, {}, blocking_.rows(), blocking_.keys}, warp_size);
  if (!split) return {batch, row, first, end};
  const Value count = b.apply(ir::Op::Max, {b.sub(end, first), writer_.integer(0)});
  const auto start_of = [&](Value number) { return b.add(first, b.quotient(b.mul(count, number), splits_)); };
  return {batch, row, start_of(split), start_of(b.add(split, 1)), split};
}

}  // namespace ingot::codegen::gpu::hopper
