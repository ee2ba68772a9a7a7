// Graphs as text, for dumps and errors.
#include <fmt/format.h>

#include <string_view>

#include "ir/graph.hpp"

namespace ingot::ir {
namespace {

/// Where the citations start, so that they line up.
constexpr int citation_column = 60;

std::string constant_text(Bits bits, DType dtype) {
  if (dtype == DType::Bool) return bits != 0 ? "true" : "false";
  if (is_unsigned(dtype)) return fmt::format("{}", bits);
  if (is_signed(dtype)) return fmt::format("{}", to_integer(bits, dtype));
  const double value = to_double(bits, dtype);
  return dtype == DType::F64 ? fmt::format("{}", value) : fmt::format("{}", static_cast<float>(value));
}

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
  if (node.origin.line.line() == 0) return text;
  return fmt::format("{:<{}} // {} ({})", text, citation_column, node.origin.operation, to_string(node.origin.line));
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
