// Decides which kernels have their sizes compiled in.
#pragma once
#include <map>
#include <mutex>

#include "runtime/backend.hpp"
#include "runtime/jit/blueprint.hpp"

namespace ingot::runtime {

/// The choices with sizes compiled in, for a plan that has proved hot. The same ones if that would save nothing.
std::vector<Choice> specialized(const Blueprint& blueprint);

class SizeHistory {
 public:
  /// Sizes are compiled in until they are seen to vary: only the first that come with a structure are Exact. The
  /// deterministic mode looks at no history, since sizes may change the order of a sum.
  codegen::Sizes choose(const fusion::Optimization& optimization, const Preparation& preparation);

 private:
  std::mutex mutex_;
  std::map<ir::Hash, ir::Hash> first_extents_;
};

}  // namespace ingot::runtime
