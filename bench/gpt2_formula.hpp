// GPT-2 in loops over f64, which take a second where the host device would take a minute.
#pragma once
#include "gpt2/model.hpp"
#include "workloads.hpp"

namespace bench {

/// The logits after each of `tokens`. They follow the first `known` positions of the cache.
Values gpt2_formula(const ingot::NamedTensors& weights, const std::vector<std::int64_t>& tokens,
                    const gpt2::Cache& cache = {}, std::int64_t known = 0);

}  // namespace bench
