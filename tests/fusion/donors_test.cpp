// Which input gives its buffer to which output. No result shows that, so these ask the planner.
#include <doctest/doctest.h>

#include "fusion/plan.hpp"

namespace ingot::test {
namespace {

using ir::NodeId;
using ir::Op;

struct OneKernel {
  ir::Graph graph;

  NodeId input(bool is_disposable) {
    return graph.add({{.shape = {64}}, {ir::no_node, ir::no_node, ir::no_node}, false, is_disposable});
  }
  NodeId output(Op op, NodeId a, NodeId b, DType dtype = DType::F32) {
    return graph.outputs.emplace_back(graph.add({{.op = op, .dtype = dtype, .shape = {64}}, {a, b}}));
  }

  /// The input whose buffer an output gets, if any.
  NodeId donor_of(NodeId id) const {
    const ir::Target gpu{.architecture = "sm_90a", .processors = 132};
    const fusion::Plan plan = fusion::plan(graph, gpu, std::vector<bool>(graph.nodes.size()));
    REQUIRE(plan.optimizations.size() == 1);
    return plan.storage.slots[plan.storage.slot_of[id]].input;
  }
};

TEST_SUITE("donors") {
  TEST_CASE_FIXTURE(OneKernel, "an optimizer's state and its weight each keep their own buffer") {
    const NodeId weight = input(true), mean = input(true), gradient = input(false);
    const NodeId new_mean = output(Op::Add, mean, gradient), new_weight = output(Op::Sub, weight, new_mean);
    CHECK(donor_of(new_mean) == mean);
    CHECK(donor_of(new_weight) == weight);
  }

  TEST_CASE_FIXTURE(OneKernel, "an output with a choice of buffers leaves another its only one") {
    const NodeId a = input(true), b = input(true);
    const NodeId sum = output(Op::Add, a, b), square = output(Op::Mul, a, a);
    CHECK(donor_of(sum) == b);
    CHECK(donor_of(square) == a);
  }

  TEST_CASE_FIXTURE(OneKernel, "an output gets no buffer of an input that it is not made from") {
    const NodeId dying = input(true), kept = input(false);
    output(Op::Lt, dying, kept, DType::Bool);
    CHECK(donor_of(output(Op::Mul, kept, kept)) == ir::no_node);
  }
}

}  // namespace
}  // namespace ingot::test
