// Checks of each variant that a GPU schedule offers the tuner.
#pragma once
#include <doctest/doctest.h>

#include "ingot/ingot.hpp"
#include "runtime/testing.hpp"
#include "tests/schedules/batch.hpp"

namespace ingot::test {

inline constexpr int most_variants = 6, most_generic_variants = 3;

inline void for_each_variant(int variants, const std::function<void(int)>& test) {
  struct Restore {
    ~Restore() { runtime::use_variant(default_device(), -1); }
  } const restore;
  for (int variant = 0; variant < variants; ++variant) {
    CAPTURE(variant);
    runtime::use_variant(default_device(), variant);
    test(variant);
  }
}

inline Tensors pending_results(const Sample& sample) {
  Tensors inputs;
  for (const Array& array : sample.inputs) inputs.push_back(upload(array));
  return sample.compute(inputs);
}

/// What `explain` says of a sample whose sizes are compiled in.
inline std::string exact_plan(const Sample& sample) {
  const ModeScope scope(Mode::Exact);
  return explain(pending_results(sample));
}

/// Lavapipe takes seconds to compile a large kernel.
inline bool runs_variants() {
  const bool is_slow = device_is("cpu") || is_described_as("simulated CPU") || is_described_as("llvmpipe");
  if (is_slow) say_skipped("the variants of GPU schedules run on GPUs, and on their simulators");
  return !is_slow;
}

/// NVRTC is slow too, so CTest runs `sim` again without it.
inline void check_every_variant(const Batch& batch) {
  if (!runs_variants()) return;
  const std::vector<Arrays> expected = run(batch.samples(), "host");
  if (is_described_as("with NVRTC")) return check_against(expected, batch.samples(), {Mode::Exact});
  for_each_variant(most_variants, [&](int variant) {
    check_against(expected, batch.samples(), {Mode::Exact});
    if (variant < most_generic_variants) check_against(expected, batch.samples(), {Mode::Generic});
  });
}

}  // namespace ingot::test
