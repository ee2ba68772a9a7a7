// Random tensors. The bits depend on the seed and the order of the calls, never on fusion or the device.
#pragma once
#include <cstdint>

#include "ingot/creation.hpp"

namespace ingot {

/// A random sequence apart from the device's. A copy repeats the original's draws. For one thread at a time.
class Generator {
 public:
  explicit Generator(std::uint64_t seed) : seed_(seed) {}

  std::uint64_t current_seed() const { return seed_; }

#ifndef INGOT_INSIDE
 private:
#endif
  std::uint64_t next_draw() { return draws_++; }

 private:
  std::uint64_t seed_;
  std::uint64_t draws_ = 0;
};

// These are F32 by default.
Tensor rand(Shape shape, Options options = {}, Caller = {});                              ///< in [0, 1)
Tensor uniform(double low, double high, Shape shape, Options options = {}, Caller = {});  ///< in [low, high)
Tensor randn(Shape shape, Options options = {}, Caller = {});
Tensor normal(double mean, double deviation, Shape shape, Options options = {}, Caller = {});

/// Integers in [low, high). I64 by default.
Tensor randint(std::int64_t low, std::int64_t high, Shape shape, Options options = {}, Caller = {});

/// True with the given probability, which broadcasts to the shape. Bool by default.
Tensor bernoulli(Operand probability, Shape shape, Options options = {});
/// One draw for each probability. A template, so that `{}` means a shape.
template <class = void>
Tensor bernoulli(Operand probability, Options options = {}) {
  const Shape shape = probability.tensor().shape();
  return bernoulli(std::move(probability), shape, options);
}

}  // namespace ingot
