#include "tests/fuzz/graphs.hpp"

#include "codegen/targets.hpp"
#include "ingot/ingot.hpp"
#include "program/contents.hpp"

namespace ingot::fuzz {
namespace {

// No node has such a number, so replacing one everywhere leaves a graph valid.
constexpr std::int64_t rows = 29, columns = 31;

using Formula = Tensor (*)(const Tensor& x, const Tensor& at);

Program record(Formula formula) {
  Recording recording;
  const Tensor x = recording.input("x", {rows, columns}), at = recording.input("at", {rows, 1}, DType::I32);
  return recording.finish({{"y", formula(x, at)}});
}

}  // namespace

std::vector<Program> sample_programs() {
  return {
      record([](auto& x, auto& at) { return where(x < 2, exp(x), x * astype(at % 3, DType::F32)); }),
      record([](auto& x, auto&) { return argmax(x - sum(x, {1}, keepdims), 0); }),
      record([](auto& x, auto&) { return matmul(x, transpose(x, 0, 1)) + 1; }),
      record([](auto& x, auto&) {
        return concat({flip(x, {1}), reshape(reshape(x, {columns, rows}), {rows, columns})}, 0);
      }),
      record([](auto& x, auto&) { return unfold(cumsum(x, 1), 1, 3, 2); }),
      record([](auto& x, auto& at) { return scatter_add(x, at, take_along_axis(x, at, 1), 1); }),
      record([](auto&, auto& at) { return argsort(at, 0) + arange(columns); }),
      record([](auto& x, auto&) { return x + rand({columns}); }),
      record([](auto& x, auto&) { return x * ones({columns}, {.device = Device("host")}); }),
  };
}

std::vector<ir::Graph> sample_graphs() {
  std::vector<ir::Graph> graphs;
  for (const Program& program : sample_programs()) {
    graphs.push_back(program::graph_to_run(program.contents().definition, program.contents().overwritable));
    for (ir::Node& node : graphs.back().nodes) node.origin = {};
  }
  return graphs;
}

const ir::Target& sample_target() { return codegen::find_target("sm_90a").target; }

fusion::Plan plan(const ir::Graph& graph) {
  return fusion::plan(graph, sample_target(), std::vector(graph.nodes.size(), false));
}

}  // namespace ingot::fuzz
