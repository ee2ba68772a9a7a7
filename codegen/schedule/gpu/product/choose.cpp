#include <algorithm>

#include "codegen/schedule/gpu/product/schedules.hpp"
#include "codegen/schedule/gpu/schedules.hpp"
#include "ir/fail.hpp"

namespace ingot::codegen::gpu {
namespace {

constexpr std::size_t max_candidates = 6;
// Up to this many rows or columns, a skinny kernel's arithmetic hides behind its loads.
constexpr std::int64_t max_memory_bound = 4, max_packed_memory_bound = 3, max_f32_memory_bound = 8;
// A result with no longer side would leave nearly all of a tile empty.
constexpr std::int64_t max_tiny_side = 8;

/// The last places go to the rival kind.
Candidates with_rivals(Candidates favourites, const Candidates& rivals, std::size_t places) {
  places = favourites.empty() ? rivals.size() : std::min(places, rivals.size());
  favourites.resize(std::min(favourites.size(), max_candidates - places));
  std::copy_n(rivals.begin(), places, std::back_inserter(favourites));
  return favourites;
}

/// Only the tuner asks for the fragments that rival warpgroups, and fitting them takes as long as writing a kernel.
Candidates large_products(const Problem& problem, const Product& product, const Candidates& warpgroups) {
  if (warpgroups.empty()) return fragment_tiles(problem, product);
  const auto rival = [&problem, &product, favourite = warpgroups.front()] {
    const Candidates fragments = fragment_tiles(problem, product);
    return fragments.empty() ? favourite() : fragments.front()();
  };
  return with_rivals(warpgroups, {rival}, 1);
}

// Threads that lie along the big factor's depth read a small one that is turned in scattered pieces.
bool scatters_small_factor(const Product& product) {
  const bool is_left_big = product.rows > product.columns;
  return product.left.is_turned != is_left_big && product.rights.front().is_turned == is_left_big;
}

Candidates candidates_for(const Problem& problem, const Product& product) {
  if (product.is_reduced()) return large_products(problem, product, hopper_products(problem, product));
  if (has_norm_in_front(problem.optimization)) return skinny_products(problem, product);
  if (Candidates direct = direct_products(problem, product); !direct.empty()) return direct;
  const Candidates skinny = skinny_products(problem, product);
  const Candidates packed = hopper_packed_products(problem, product);
  const Candidates large =
      large_products(problem, product, packed.empty() ? hopper_products(problem, product) : packed);
  const Candidates matrix =
      packed.empty() ? with_rivals(deep_fragment_tiles(problem, product), large, max_candidates - 1) : large;
  const Candidates tiles = matrix.empty() ? register_tiles(problem, product) : matrix;
  const bool streams_f32 = product.factor_type == DType::F32 && !scatters_small_factor(product);
  const std::int64_t memory_bound = !packed.empty() ? max_packed_memory_bound
                                    : streams_f32   ? max_f32_memory_bound
                                                    : max_memory_bound;
  const bool is_tiny = std::max(product.rows, product.columns) <= max_tiny_side;
  const bool favours_skinny = is_tiny || std::min(product.rows, product.columns) <= memory_bound ||
                              (matrix.empty() && !scatters_small_factor(product));
  return favours_skinny ? with_rivals(skinny, tiles, 1) : with_rivals(tiles, skinny, 1);
}

}  // namespace

Schedule write_variant(const Problem& problem, const Candidates& candidates) {
  ensure(!candidates.empty(), "no schedule suits a product");
  Schedule schedule = candidates[std::min<std::size_t>(problem.variant, candidates.size() - 1)]();
  schedule.variants = static_cast<int>(candidates.size());
  return schedule;
}

Schedule products(const Problem& problem) {
  const Product product(problem);
  return write_variant(problem, candidates_for(problem, product));
}

}  // namespace ingot::codegen::gpu
