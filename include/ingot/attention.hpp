// Scaled dot-product attention.
#pragma once
#include <optional>

#include "ingot/operand.hpp"

namespace ingot {

struct AttentionOptions {
  bool causal = false;                 ///< the last query sees the last key, as decoding with a cache needs
  std::optional<Tensor> mask = {};     ///< Bool (true attends), or a float added to the scores, to which it broadcasts
  std::optional<double> scale = {};    ///< of the scores; else 1 / sqrt(width)
  std::optional<double> softcap = {};  ///< a scaled score s becomes softcap * tanh(s / softcap), before any mask
};

/// softmax(q @ transpose(k) * scale) @ v, for [..., heads, length, width]. The heads of `q` may be a multiple of the
/// others': neighbours then share their keys and values. A query that sees no key gives zeros.
Tensor attention(Operand q, Operand k, Operand v, AttentionOptions options = {});

}  // namespace ingot
