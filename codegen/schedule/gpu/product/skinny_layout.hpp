// How the threads of a skinny product lie over its big factor.
#pragma once
#include "codegen/schedule/gpu/product/tiling.hpp"

namespace ingot::codegen::gpu {

/// Each thread has `runs` of `lanes` elements, between which lie those of all the other threads.
struct SkinnyAxis {
  int threads = 1, lanes = 1, runs = 1;

  int each() const { return lanes * runs; }
  int size() const { return threads * each(); }
  bool operator==(const SkinnyAxis&) const = default;
};

struct SkinnyLayout {
  bool is_left_big = false;
  bool is_turned = false;  ///< as the big factor is: neighbouring threads lie along its outer axis
  SkinnyAxis big = {}, small = {}, depth = {};
  int neighbours = 1;  ///< threads of one subgroup that lie along the depth
  Tiling tiling = {};
  /// Left to aim at as many as can be, the compiler saves registers by keeping few loads in flight.
  int resident_workgroups = 1;
  bool is_packed = false;  ///< every big factor is, with one scale for a piece

  /// Of each thread.
  int sums(const Product& product) const { return product.siblings() * small.each() * big.each(); }
  int groups() const { return depth.threads / neighbours; }
  /// What the groups of neighbours leave in workgroup memory.
  int partial_sums(const Product& product) const { return groups() * big.threads * sums(product); }
};

/// The likeliest first, and none if the product is not skinny.
std::vector<SkinnyLayout> skinny_layouts(const Problem& problem, const Product& product);

}  // namespace ingot::codegen::gpu
