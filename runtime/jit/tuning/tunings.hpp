// What the tuner has found, in memory and on disk, by size class.
#pragma once
#include <map>
#include <optional>

#include "runtime/driver.hpp"
#include "runtime/jit/blueprint.hpp"
#include "runtime/jit/disk_cache.hpp"

namespace ingot::runtime {

/// Equal for optimizations of one structure whose extents lie in the same octaves and are aligned alike. For a
/// product whose sizes are compiled in, they lie in the same sixteenths of those.
ir::Hash size_class(const ir::Graph& graph, codegen::Sizes sizes);

/// For one thread at a time.
class Tunings {
 public:
  explicit Tunings(const Driver& driver);

  /// The best variant.
  std::optional<int> find(const ir::Hash& size_class);
  void insert(const ir::Hash& size_class, Choice best);

 private:
  DiskCache disk_;
  std::map<ir::Hash, int> variants_;
};

}  // namespace ingot::runtime
