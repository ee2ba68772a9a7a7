// Graphs as text, for dumps and errors.
#include <fmt/format.h>

#include <string_view>

#include "ir/constant_text.hpp"
#include "ir/graph.hpp"
#include "ir/origin.hpp"

namespace ingot::ir {
namespace {

/// Where the citations start, so that they line up.
constexpr int citation_column = 60;

std::string attributes_text(const Node& node) {
  if (is_constant(node.op)) return " " + constant_text(node.bits, node.dtype);
  if (is_reduction(node.op)) return " axes=" + to_string(node.reduced_axes());
  if (node.op == Op::Permute) return " axes=" + to_string(node.permutation());
  if (node.op == Op::Slice || node.op == Op::Unfold)
    return fmt::format(" axis={} start={} step={}", node.axis, node.start, node.step);
  if (info(node.op).op_class >= OpClass::Move && node.op != Op::Matmul) return fmt::format(" axis={}", node.axis);
  return node.approximate ? " approximate" : "";
}

std::string line_text(const Node& node, NodeId id) {
  std::string text = fmt::format("%{}: {} = {}", id, to_string(node.dtype, node.shape), info(node.op).name);
  for (const NodeId operand : node.operands()) text += fmt::format(" %{}", operand);
  text += attributes_text(node);
  const std::string place = place_of(node.origin);
  if (place.empty()) return text;
  return fmt::format("{:<{}} // {} ({})", text, citation_column, node.origin.operation, place);
}

}  // namespace

std::string to_string(const std::source_location& line) {
  const std::string_view path = line.file_name();
  return fmt::format("{}:{}", path.substr(path.find_last_of('/') + 1), line.line());
}

std::string to_string(const Graph& graph) {
  std::string text;
  for (NodeId id = 0; id < graph.size(); ++id) text += line_text(graph[id], id) + '\n';
  text += "return";
  for (const NodeId output : graph.outputs) text += fmt::format(" %{}", output);
  return text + '\n';
}

}  // namespace ingot::ir
