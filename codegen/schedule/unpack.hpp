// Turns runs of packed codes into floats in registers, faster than their expression's own operations would, and to the
// same bits.
#pragma once
#include <optional>

#include "codegen/schedule/product.hpp"

namespace ingot::codegen {

/// Elements in F32, as a vector times what is as a rule a scalar.
struct Scaled {
  kir::Value levels, scale;
};

/// Of a node that is the root of an ir::Unpacking, if the lanes are an aligned run of its codes.
std::optional<Scaled> unpack(KernelWriter& writer, Evaluator& evaluator, ir::NodeId root, const Position& at);

/// Of an element as it is stored: a code's, if the factor is packed.
int stored_bits(const ir::Graph& graph, const Factor& factor);

/// What holds for some factors whose codes all run along the depth.
struct PackedFactor {
  int bits;
  int run;  ///< a power of two: so many codes in an aligned run share their scale
};
std::optional<PackedFactor> as_packed(const ir::Graph& graph, const Product& product, std::span<const Factor> factors);

/// An aligned run of such a factor, no longer than its `run`, and not rounded to the factor's type.
Scaled unpack_factor(KernelWriter& writer, Evaluator& evaluator, const Factor& factor, const Position& at);
/// Asks the cache for the first of such a run's codes.
void prefetch_codes(KernelWriter& writer, const Factor& factor, ir::Index at);
/// Likewise for their scale and zero point.
void prefetch_scales(KernelWriter& writer, const Factor& factor, ir::Index at);

}  // namespace ingot::codegen
