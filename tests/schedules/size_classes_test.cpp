// The planner and the schedules are pure, so these ask them about tensors too large to run, for a GPU that may be
// absent.
#include <doctest/doctest.h>

#include <cmath>
#include <set>

#include "codegen/kir/hash.hpp"
#include "codegen/schedule/schedule.hpp"
#include "fusion/plan.hpp"

namespace ingot::test {
namespace {

using codegen::Sizes;
using ir::Op;

const ir::Target hopper{.architecture = "sm_90a", .processors = 132, .max_cluster_size = 8};

ir::Graph softmax_graph(const Shape& shape, int axis) {
  Shape reduced = shape;
  reduced[axis] = 1;
  const ir::Bits mask = ir::Bits{1} << axis;
  ir::Graph graph;
  const ir::NodeId x = graph.add({{.shape = shape}});
  const ir::NodeId peak = graph.add({{.op = Op::ReduceMax, .bits = mask, .shape = reduced}, {x}});
  const ir::NodeId shifted = graph.add({{.op = Op::Sub, .shape = shape}, {x, peak}});
  const ir::NodeId weights = graph.add({{.op = Op::Exp, .shape = shape}, {shifted}});
  const ir::NodeId total = graph.add({{.op = Op::Sum, .bits = mask, .shape = reduced}, {weights}});
  graph.outputs = {graph.add({{.op = Op::Div, .shape = shape}, {weights, total}})};
  return graph;
}

std::vector<ir::Hash> launches_of(const ir::Graph& graph, Sizes sizes) {
  std::vector<ir::Hash> kernels;
  const fusion::Plan plan = fusion::plan(graph, hopper, std::vector<bool>(graph.nodes.size()));
  for (const fusion::Optimization& optimization : plan.optimizations) {
    const codegen::Schedule schedule = codegen::schedule({optimization, hopper, sizes});
    for (const codegen::Launch& launch : schedule.launches) kernels.push_back(kir::hash(launch.kernel));
  }
  return kernels;
}

/// Over lengths from 2 to 131,072 that crowd toward the short end, as the size classes do.
std::size_t kernels_for_200_lengths(std::int64_t rows) {
  std::set<ir::Hash> kernels;
  for (int i = 0; i < 200; ++i) {
    const std::int64_t length = i + 1 + std::llround(std::pow(131072 - 200, i / 199.0));
    const Sizes sizes = i == 0 ? Sizes::Exact : Sizes::Generic;
    for (const ir::Hash& kernel : launches_of(softmax_graph({rows, length}, 1), sizes)) kernels.insert(kernel);
  }
  return kernels.size();
}

/// The schedules that sum a transposed matrix, by itself or times one that is not.
std::vector<std::string> transposed_sum(const ir::Target& target, bool is_mixed, ir::Bits axes) {
  const Shape square{4096, 4096};
  ir::Graph graph;
  const ir::NodeId x = graph.add({{.shape = square}}), y = graph.add({{.shape = square}});
  const ir::NodeId turned =
      graph.add({{.op = Op::Permute, .bits = ir::permutation_bits({1, 0}), .shape = square}, {x}});
  const ir::NodeId product = graph.add({{.op = Op::Mul, .shape = square}, {turned, is_mixed ? y : turned}});
  graph.outputs = {graph.add({{.op = Op::Sum, .bits = axes, .shape = {axes == 3 ? 1 : 4096, 1}}, {product}})};
  std::vector<std::string> descriptions;
  for (const auto& optimization : fusion::plan(graph, target, std::vector<bool>(graph.nodes.size())).optimizations)
    descriptions.push_back(codegen::schedule({optimization, target, Sizes::Exact}).description);
  return descriptions;
}

TEST_SUITE("size classes") {
  TEST_CASE("a transposed matrix is summed in its own order, or in tiles if another lies across it") {
    const auto has = [](const std::vector<std::string>& all, const char* words) {
      return all.front().find(words) != std::string::npos;
    };
    const ir::Target cpu{
        .kind = ir::Target::Kind::Cpu, .architecture = "", .vector_bytes = 32, .workgroup_memory_bytes = 1 << 20};
    CHECK_FALSE(has(transposed_sum(hopper, false, 3), "tiles"));
    CHECK(has(transposed_sum(hopper, true, 3), "in tiles of 64 lines"));
    CHECK(has(transposed_sum(hopper, true, 2), "64 teams of 4 threads"));
    CHECK(transposed_sum(cpu, false, 3).size() == 1);
    CHECK(has(transposed_sum(cpu, true, 3), "tiles of a transposed"));
  }

  TEST_CASE("200 row lengths make at most 10 kernels") {
    for (const std::int64_t rows : {1, 8, 64, 256, 1024, 8192}) {
      CAPTURE(rows);
      CHECK(kernels_for_200_lengths(rows) <= 10);
    }
  }

  TEST_CASE("200 row lengths make at most 10 kernels even across 2^31 elements") {
    CHECK(kernels_for_200_lengths(32768) <= 10);
  }

  TEST_CASE("a large softmax over any axis takes one launch") {
    for (const Shape& shape : {Shape{32768, 4096}, {1024, 131072}, {8192, 50257}, {100'000, 7}, {64, 512, 1000}}) {
      for (int axis = 0; axis < std::ssize(shape); ++axis) {
        INFO(shape, " over axis ", axis);
        CHECK(launches_of(softmax_graph(shape, axis), Sizes::Exact).size() == 1);
        CHECK(launches_of(softmax_graph(shape, axis), Sizes::Generic).size() == 1);
      }
    }
  }
}

}  // namespace
}  // namespace ingot::test
