// The cost model: whether a value that is needed more than once is computed again each time, or stored.
#pragma once
#include <vector>

#include "ir/graph.hpp"
#include "ir/target.hpp"

namespace ingot::fusion {

/// How a value would be used if it were computed wherever it is needed.
struct Reuse {
  double evaluations = 0;      ///< of single elements, in all
  int kernels = 0;             ///< that need it
  bool has_own_launch = true;  ///< storing it would take a kernel more, as none of those can write it on the side
};

class Costs {
 public:
  Costs(const ir::Graph& graph, const ir::Target& target);
  bool is_cheaper_to_store(ir::NodeId id, const Reuse& reuse) const;
  /// Of a Concat that pads what a reduction's windows read.
  bool is_cheaper_to_store_padded(ir::NodeId id, std::int64_t evaluations) const;
  /// Whether each element takes random bits.
  bool draws(ir::NodeId id) const { return costs_[id].draws; }
  /// Whether a node is one of two numbers, by a Bool that is as good to store and smaller.
  bool stands_for_bool(ir::NodeId id) const { return costs_[id].stands_for_bool; }

 private:
  /// Of one element, with everything behind it fused in, back to the inputs, the outputs and what needs a schedule.
  struct Cost {
    double instructions = 0, bytes = 0;
    bool draws = false, stands_for_bool = false;
  };

  bool is_function_of_bool(const ir::Node& node) const;

  const ir::Graph& graph_;
  const ir::Target& target_;
  std::vector<Cost> costs_;
};

}  // namespace ingot::fusion
