#include "codegen/schedule/random.hpp"

#include <algorithm>

namespace ingot::codegen {
namespace {

using ir::Op;
using kir::Value;
using Words = std::array<Value, 4>;

// Philox4x32-10, from Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3".
constexpr int philox_rounds = 10, block_bytes = 16;
constexpr std::array<std::int64_t, 2> multipliers{0xD2511F53, 0xCD9E8D57};
constexpr std::array<std::int64_t, 2> key_steps{0x9E3779B9, 0xBB67AE85};

Words philox(kir::Builder& b, Value seed, Value draw, Value block) {
  const auto low = [&](Value wide) { return b.cast(wide, DType::U32); };
  const auto high = [&](Value wide) { return low(b.apply(Op::Shr, {wide, b.like(wide, 32)})); };
  const auto mix = [&](Value x, Value y, Value z) { return b.apply(Op::Xor, {b.apply(Op::Xor, {x, y}), z}); };
  Words words{low(block), high(block), low(draw), high(draw)};
  std::array key{low(seed), high(seed)};
  for (int round = 0; round < philox_rounds; ++round) {
    const Value first = b.mul(b.cast(words[0], DType::U64), multipliers[0]);
    const Value second = b.mul(b.cast(words[2], DType::U64), multipliers[1]);
    words = {mix(high(second), words[1], key[0]), low(second), mix(high(first), words[3], key[1]), low(first)};
    key = {b.add(key[0], key_steps[0]), b.add(key[1], key_steps[1])};
  }
  return words;
}

/// The elements in a block, or in one block for each lane.
kir::Values pieces_of(kir::Builder& b, const Words& words, DType dtype) {
  kir::Values pieces;
  for (const Value word : words) {
    pieces.push_back(b.cast(word, dtype));
    if (dtype == DType::U16) pieces.push_back(b.cast(b.apply(Op::Shr, {word, b.like(word, 16)}), dtype));
  }
  return pieces;
}

}  // namespace

Value random_bits(KernelWriter& writer, DType dtype, Value seed, Value draw, ir::Index index) {
  kir::Builder& b = writer.builder();
  const int lanes = writer.lanes(index), in_block = block_bytes / ir::size_of(dtype);
  const auto pieces_at = [&](Value element, int blocks) {
    const Value first = b.cast(b.quotient(element, in_block), DType::U64);
    return pieces_of(b, philox(b, seed, draw, blocks == 1 ? first : b.add(first, b.ramp(DType::U64, blocks))), dtype);
  };
  // One of every `step` pieces from `first` on, by where `element` lies in its block.
  const auto choose = [&](const kir::Values& pieces, Value element, int first, int step) {
    Value chosen = pieces[first];
    for (int place = step; place < in_block; place += step)
      chosen = b.select(b.equal(b.remainder(element, in_block), place), pieces[place + first], chosen);
    return chosen;
  };

  // Neighbouring lanes share their blocks.
  const int sharing = std::min(lanes, in_block);
  if (lanes >= 4 && writer.indices().lanes(index) == ir::Lanes::Consecutive && writer.alignment(index) >= sharing) {
    const Value element = writer.first_lane(index);
    const kir::Values pieces = pieces_at(element, lanes / sharing);
    kir::Values interleaved;
    for (int lane = 0; lane < lanes; ++lane)
      interleaved.push_back(b.extract(choose(pieces, element, lane % sharing, sharing), lane / sharing));
    return b.pack(interleaved);
  }
  const Value element = writer.value(index);
  return choose(pieces_at(element, 1), element, 0, 1);
}

}  // namespace ingot::codegen
