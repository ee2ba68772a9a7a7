// The launches from which a sort is put together. Each keeps equal keys in their order.
#pragma once
#include "codegen/schedule/gpu/sort/pairs.hpp"

namespace ingot::codegen::gpu {

/// Past this length, comparing each key with every other takes longer than sorting by digits.
inline constexpr std::int64_t max_ranked_length = 64;

/// Sorts short lines: a key's place is the number of keys that come before it.
Launch rank_keys(const Problem& problem, const Stage& from, const Stage& to);

/// Whether `to` is so few keys of so short a line that finding them one by one beats any sort.
bool takes_few_keys(const Problem& problem, const Stage& from, const Stage& to);
Launch take_few_keys(const Problem& problem, const Stage& from, const Stage& to);

/// Sorts lines of one tile, digit by digit.
Launch sort_tiles(const Problem& problem, const Stage& from, const Stage& to);

/// Keeps the lowest `kept` keys of each tile, unsorted.
Launch select_keys(const Problem& problem, const Stage& from, const Stage& to, std::int64_t kept);

/// One pass of a radix sort over long lines, by the digit at `shift`.
struct RadixPass {
  Stage from, to;
  int shift;
  int counts;  ///< a scratch buffer of the position type, [lines, tiles, radix]
};
/// Counts each tile's digits.
Launch count_digits(const Problem& problem, const RadixPass& pass);
/// Moves the pairs to their places, once the counts are summed up along the tiles.
Launch distribute(const Problem& problem, const RadixPass& pass);

}  // namespace ingot::codegen::gpu
