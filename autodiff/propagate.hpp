// The backward pass: walks a tape from its results, latest step first.
#pragma once
#include <functional>
#include <map>

#include "tensor/call.hpp"
#include "tensor/history.hpp"

namespace ingot::autodiff {

using GradientsByStep = std::map<std::shared_ptr<History>, Tensor>;

struct Walk {
  /// The steps whose gradients are wanted. Rules run only where they lead to one of them.
  std::function<bool(const History&)> is_target;
  /// Steps numbered below this are not looked into.
  std::uint64_t first_number = 0;
  bool keeps_tape = false;
  /// The gradients of targets that are distributed leaves are averaged over the ranks.
  bool averages = false;
  /// Targets that the seeds may not depend on. Those that are distributed leaves are averaged all the same.
  std::vector<std::shared_ptr<History>> named = {};
};

/// The gradients of the targets that the seeded steps depend on. Records in the current GradMode.
GradientsByStep propagate(const Call& call, const GradientsByStep& seeds, const Walk& walk);

/// The steps that `roots` depend on, themselves included, earliest first.
std::vector<std::shared_ptr<History>> steps_behind(std::vector<std::shared_ptr<History>> roots,
                                                   std::uint64_t first_number);

void accumulate(Tensor& total, const Tensor& gradient);

}  // namespace ingot::autodiff
