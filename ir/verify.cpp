// The rules of each Op, as ir/op.hpp states them.
#include "ir/verify.hpp"

#include <algorithm>
#include <functional>

#include "ir/fail.hpp"
#include "ir/fp8.hpp"
#include "ir/scalar.hpp"

namespace ingot::ir {
namespace {

bool broadcasts_to(const Shape& from, const Shape& to) {
  if (from.size() > to.size()) return false;
  const auto fits = [](std::int64_t extent, std::int64_t wanted) { return extent == 1 || extent == wanted; };
  return std::equal(from.begin(), from.end(), to.end() - from.size(), fits);
}

/// Whether `a * b + c * d` lies in [0, extent), however large the terms are.
bool lies_within(std::int64_t extent, std::int64_t a, std::int64_t b, std::int64_t c, std::int64_t d) {
  const __int128_t position = __int128_t{a} * b + __int128_t{c} * d;
  return position >= 0 && position < extent;
}

struct BrokenRule {
  const char* rule;
};

class NodeVerifier {
 public:
  NodeVerifier(const Graph& graph, NodeId id) : graph_(graph), id_(id), node_(graph[id]) {}

  void verify() const {
    require(std::ranges::all_of(node_.shape, [](std::int64_t extent) { return extent > 0; }), "it is empty");
    for (const NodeId operand : node_.operands()) require(operand >= 0 && operand < id_, "an operand is not before it");
    const auto holds_fp8 = [&](NodeId id) { return is_fp8(graph_[id].dtype); };
    require(takes_fp8(node_.op) || std::ranges::none_of(node_.operands(), holds_fp8), "an operand is an 8-bit float");
    switch (info(node_.op).op_class) {
      case OpClass::Source: return verify_source();
      case OpClass::Scalar: return verify_scalar();
      case OpClass::View: return verify_view();
      case OpClass::Move: return node_.op == Op::Concat ? verify_concat() : verify_gather();
      case OpClass::Update: return verify_update();
      case OpClass::Scan: return verify_scan();
      case OpClass::Sort: return verify_sort();
      case OpClass::Product: return verify_product();
      case OpClass::Reduce: return verify_reduction();
      case OpClass::Call: return;
    }
  }

 private:
  const Node& operand(std::size_t i) const { return graph_[node_.operand_ids[i]]; }

  static void require(bool holds, const char* otherwise) {
    if (!holds) throw BrokenRule{otherwise};
  }

  void require_type(const Node& node, DType dtype) const {
    require(node.dtype == dtype, &node == &node_ ? "it has the wrong type" : "an operand has the wrong type");
  }

  void require_axis_of(const Node& input) const {
    require(input.rank() == node_.rank(), "an operand has another rank");
    require(node_.axis < node_.rank(), "its axis is out of range");
  }

  void verify_source() const {
    if (is_constant(node_.op)) require(node_.rank() == 0, "a constant must have rank 0");
    if (node_.op == Op::Iota) require_type(node_, DType::I64);
    if (node_.op == Op::RandomBits && node_.dtype != DType::U16) require_type(node_, DType::U32);
    for (const NodeId id : node_.operands()) {
      require_type(graph_[id], DType::U64);
      require(graph_[id].rank() == 0, "the seed and the draw must have rank 0");
    }
  }

  void verify_scalar() const {
    const DType type = graph_[node_.operands().back()].dtype;
    require(is_defined_on(node_.op, type), "it is not defined on its operands' type");
    for (std::size_t i = 0; i < node_.operands().size(); ++i) {
      require_type(operand(i), node_.op == Op::Select && i == 0 ? DType::Bool : type);
      require(broadcasts_to(operand(i).shape, node_.shape), "an operand does not broadcast to its shape");
    }
    if (node_.op == Op::Bitcast) {
      require(size_of(type) == size_of(node_.dtype), "the types differ in size");
      require(type != DType::Bool && node_.dtype != DType::Bool, "one of the types is bool");
    } else if (node_.op != Op::Cast) {
      require_type(node_, is_comparison(node_.op) ? DType::Bool : type);
    }
  }

  void verify_view() const {
    const Node& input = operand(0);
    require_type(input, node_.dtype);
    switch (node_.op) {
      case Op::Reshape: return require(input.size() == node_.size(), "its operand has another size");
      case Op::Broadcast: return require(broadcasts_to(input.shape, node_.shape), "its operand does not broadcast");
      case Op::Permute: return verify_permute(input);
      case Op::Unfold: return verify_unfold(input);
      case Op::Barrier: return require(input.shape == node_.shape, "its operand has another shape");
      default: return verify_slice(input);
    }
  }

  void verify_permute(const Node& input) const {
    require(input.rank() == node_.rank(), "its operand has another rank");
    unsigned seen = 0;
    for (int i = 0; i < node_.rank(); ++i) seen |= 1U << node_.permuted_axis(i);
    require(seen == (1U << node_.rank()) - 1, "its axes are no permutation");
    for (int i = 0; i < node_.rank(); ++i) {
      require(node_.shape[i] == input.shape[node_.permuted_axis(i)], "its shape is not the permuted one");
    }
  }

  void verify_slice(const Node& input) const {
    require_axis_of(input);
    const std::int64_t length = node_.shape[node_.axis];
    require(with_extent(input.shape, node_.axis, length) == node_.shape, "its operand differs on another axis");
    for (const std::int64_t end : {std::int64_t{0}, length - 1}) {
      require(lies_within(input.shape[node_.axis], 1, node_.start, end, node_.step), "it reaches outside its operand");
    }
  }

  void verify_unfold(const Node& input) const {
    const int axis = node_.axis;
    require(axis < input.rank() && input.rank() + 1 == node_.rank(), "its rank or its axis does not suit its operand");
    for (int i = 0; i < input.rank(); ++i) {
      require(i == axis || input.shape[i] == node_.shape[i < axis ? i : i + 1], "its operand differs on another axis");
    }
    require(node_.step > 0 && node_.start > 0, "its step or its dilation is not positive");
    require(lies_within(input.shape[axis], node_.shape[axis] - 1, node_.step, node_.shape[axis + 1] - 1, node_.start),
            "it reaches outside its operand");
  }

  void verify_concat() const {
    std::int64_t length = 0;
    for (const NodeId id : node_.operands()) {
      const Node& part = graph_[id];
      require_type(part, node_.dtype);
      require_axis_of(part);
      require(with_extent(part.shape, node_.axis, node_.shape[node_.axis]) == node_.shape,
              "an operand differs on another axis");
      length += part.shape[node_.axis];
    }
    require(length == node_.shape[node_.axis], "its length is not the sum of its operands'");
  }

  void verify_gather() const {
    const Node& source = operand(0);
    const Node& indices = operand(1);
    require_type(source, node_.dtype);
    require(indices.dtype == DType::I32 || indices.dtype == DType::I64, "its indices are not i32 or i64");
    require_axis_of(source);
    require_axis_of(indices);
    require(broadcasts_to(with_extent(source.shape, node_.axis, 1), node_.shape), "its source does not broadcast");
    require(broadcasts_to(indices.shape, node_.shape), "its indices do not broadcast");
  }

  void verify_update() const {
    const Node& indices = operand(1);
    const Node& values = operand(2);
    require_type(operand(0), node_.dtype);
    require_type(values, node_.dtype);
    require(node_.op == Op::Scatter || size_of(node_.dtype) >= 4, "it adds in too narrow a type");
    require(indices.dtype == DType::I32 || indices.dtype == DType::I64, "its indices are not i32 or i64");
    require_axis_of(values);
    require(operand(0).shape == node_.shape, "its base has another shape");
    require(indices.shape == values.shape, "its indices and values differ in shape");
    require(with_extent(values.shape, node_.axis, node_.shape[node_.axis]) == node_.shape,
            "its values differ on another axis");
  }

  void verify_scan() const {
    require_type(operand(0), node_.dtype);
    require_axis_of(operand(0));
    require(!is_half(node_.dtype), "it has a half type");
    require(node_.dtype != DType::Bool || node_.op == Op::CumMin || node_.op == Op::CumMax, "its operand is bool");
    require(operand(0).shape == node_.shape, "its operand has another shape");
    require(node_.shape[node_.axis] > 1, "no two elements meet");
  }

  void verify_sort() const {
    const Node& keys = operand(0);
    require_type(node_, DType::I64);
    require(keys.dtype == DType::U32 || keys.dtype == DType::U64, "its keys are not u32 or u64");
    require_axis_of(keys);
    require(with_extent(node_.shape, node_.axis, keys.shape[node_.axis]) == keys.shape,
            "its operand differs on another axis");
    require(node_.shape[node_.axis] <= keys.shape[node_.axis], "it is longer than its operand");
  }

  void verify_product() const {
    const Node &left = operand(0), &right = operand(1);
    require_type(right, left.dtype);
    require(left.dtype != DType::Bool, "its operands are bool");
    const bool widens = node_.dtype == (left.dtype == DType::I8 ? DType::I32 : DType::F32) &&
                        (left.dtype == DType::I8 || is_half(left.dtype));
    if (!widens) require_type(node_, is_fp8(left.dtype) ? DType::F32 : left.dtype);
    require(std::min({left.rank(), right.rank(), node_.rank()}) >= 2, "it or an operand is no matrix");
    require(left.shape[-1] == right.shape[-2], "the inner sizes differ");
    require(left.shape[-2] == node_.shape[-2] && right.shape[-1] == node_.shape[-1], "the outer sizes differ");
    require(broadcasts_to(with_extent(left.shape, -1, 1), node_.shape) &&
                broadcasts_to(with_extent(right.shape, -2, 1), node_.shape),
            "an operand's batch does not broadcast");
  }

  void verify_reduction() const {
    const Node& input = operand(0);
    require(!is_half(input.dtype), "its operand has a half type");
    require(input.dtype != DType::Bool || (node_.op != Op::Sum && node_.op != Op::Prod), "its operand is bool");
    require_type(node_, is_arg_reduction(node_.op) ? DType::I64 : input.dtype);
    require(node_.bits >> input.rank() == 0, "an axis is out of range");
    Shape reduced = input.shape;
    for (int i = 0; i < input.rank(); ++i) {
      if (node_.reduces(i)) reduced[i] = 1;
    }
    require(reduced == node_.shape, "its shape is not the reduced one");
    require(input.size() > node_.size(), "no two elements meet");
  }

  const Graph& graph_;
  NodeId id_;
  const Node& node_;
};

}  // namespace

const char* broken_rule(const Graph& graph, NodeId id) {
  try {
    NodeVerifier(graph, id).verify();
    return nullptr;
  } catch (const BrokenRule& broken) {
    return broken.rule;
  }
}

void verify(const Graph& graph) {
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (const char* rule = broken_rule(graph, id)) {
      fail(Error::Kind::Internal, "internal error: %{} = {} {} is malformed: {}", id, info(graph[id].op).name,
           to_string(graph[id].dtype, graph[id].shape), rule);
    }
  }
  const auto& outputs = graph.outputs;
  ensure(std::ranges::adjacent_find(outputs, std::greater_equal()) == outputs.end(), "a graph's outputs do not ascend");
  ensure(outputs.empty() || (outputs.front() >= 0 && outputs.back() < graph.size()), "a graph's output is no node");
}

}  // namespace ingot::ir
