// Combines the lanes of a vector, or the values of neighbouring threads.
#pragma once
#include "codegen/kir/builder.hpp"

namespace ingot::kir {

inline Value fold_lanes(Builder& b, ir::Op op, Value vector) {
  for (int half = b.type(vector).lanes / 2; half > 0; half /= 2) {
    vector = b.apply(op, {b.extract(vector, 0, half), b.extract(vector, half, half)});
  }
  return vector;
}

/// Over every `spacing`-th among `threads` neighbours of one subgroup. All of them get the result.
inline Value fold_threads(Builder& b, ir::Op op, Value value, int threads, int spacing = 1) {
  for (int distance = spacing; distance < threads; distance *= 2) {
    value = b.apply(op, {value, b.shuffle_xor(value, distance)});
  }
  return value;
}

}  // namespace ingot::kir
