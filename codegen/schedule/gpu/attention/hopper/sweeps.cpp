#include "codegen/schedule/gpu/attention/hopper/sweeps.hpp"

#include "codegen/schedule/masks.hpp"

namespace ingot::codegen::gpu::hopper {
namespace {

using kir::Value;
using kir::Values;

bool may_skip_blocks(KernelWriter& writer, const Attention& attention, const Blocking& blocking) {
  const Value zero = writer.integer(0);
  return static_cast<bool>(
      is_hidden(writer, least_masked(attention), {zero, zero, zero, blocking.rows(), blocking.keys}));
}

}  // namespace

Sweeps::Sweeps(KernelWriter& writer, const Attention& attention, const Blocking& blocking)
    : writer_(writer),
      attention_(attention),
      blocking_(blocking),
      tiles_(ir::ceil_div(attention.rows, blocking.rows())),
      shares_(attention.batches * tiles_ > writer.problem().target.processors &&
                      may_skip_blocks(writer, attention, blocking)
                  ? ir::ceil_div(tiles_, 2)
                  : tiles_),
      workgroups_(
          std::min<std::int64_t>(attention.batches * shares_ * blocking.splits, writer.problem().target.processors)),
      splits_(blocking.splits > 1 ? writer.own_size(blocking.splits) : writer.integer(1)) {}

void Sweeps::for_each(const Values& initial, const std::function<Values(const Sweep&, const Values&)>& body) {
  kir::Builder& b = writer_.builder();
  const Value tiles = writer_.own_size(tiles_), shares = writer_.own_size(shares_), one = writer_.integer(1);
  const auto take_share = [&](Value part, const Values& before) {
    const Value share = b.quotient(part, splits_), split = blocking_.splits > 1 ? b.remainder(part, splits_) : Value{};
    const Value early = b.remainder(share, shares), late = b.sub(b.add(tiles, -1), early);
    const Value is_pair = b.both(b.less(shares, tiles), b.less(early, late));
    const auto take_tile = [&](Value which, const Values& carried) {
      return body(sweep(b.quotient(share, shares), b.select(b.equal(which, 0), late, early), split), carried);
    };
    return b.loop(writer_.integer(0), b.select(is_pair, writer_.integer(2), one), one, before, take_tile);
  };
  b.loop(writer_.workgroup_id(), writer_.own_size(attention_.batches * shares_ * blocking_.splits),
         writer_.own_size(workgroups_), initial, take_share);
}

Sweep Sweeps::sweep(Value batch, Value tile, Value split) {
  kir::Builder& b = writer_.builder();
  const Value row = b.mul(tile, blocking_.rows());
  const auto [first, end] =
      visible_blocks(writer_, least_masked(attention_), {batch, row, {}, blocking_.rows(), blocking_.keys}, warp_size);
  if (!split) return {batch, row, first, end};
  const Value count = b.apply(ir::Op::Max, {b.sub(end, first), writer_.integer(0)});
  const auto start_of = [&](Value number) { return b.add(first, b.quotient(b.mul(count, number), splits_)); };
  return {batch, row, start_of(split), start_of(b.add(split, 1)), split};
}

}  // namespace ingot::codegen::gpu::hopper
