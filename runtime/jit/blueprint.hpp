// Every decision about a graph. Scheduling and compiling, which make it ready to run, decide nothing more.
#pragma once
#include <memory>

#include "codegen/schedule/schedule.hpp"
#include "fusion/plan.hpp"
#include "ir/hash.hpp"

namespace ingot::runtime {

/// Stands for codegen::schedule_unfused among a schedule's variants.
inline constexpr int unfused_variant = -2;

/// Which of its schedules an optimization takes.
struct Choice {
  codegen::Sizes sizes = codegen::Sizes::Exact;
  int variant = 0;
  auto operator<=>(const Choice&) const = default;
};

struct Blueprint {
  std::shared_ptr<const ir::Graph> graph;
  bool fuse = true, is_deterministic = false;
  ir::Target target = {};
  fusion::Plan plan = {};
  std::vector<Choice> choices = {};  ///< one for each optimization

  /// Of the first three fields: what was asked for.
  ir::Hash key() const;
  codegen::Schedule schedule(std::size_t step) const { return schedule(step, choices[step]); }
  /// A missing unfused path is the schedule's first variant.
  codegen::Schedule schedule(std::size_t step, Choice choice) const;
};

/// What a graph does, and at which sizes.
struct GraphKey {
  ir::Hash structure, extents;

  static GraphKey of(const ir::Graph& graph);
  auto operator<=>(const GraphKey&) const = default;
};

}  // namespace ingot::runtime
