// Turns what the capture device noted into a program.
#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "ingot/quantization.hpp"
#include "ir/json.hpp"
#include "ir/origin.hpp"
#include "program/contents.hpp"
#include "runtime/capture.hpp"
#include "tensor/checks.hpp"

namespace ingot {
namespace {

using ir::NodeId;
using ir::Op;
using program::Terminal;
using runtime::Value;

void check_name(const Call& call, const std::string& name) {
  if (name.size() > ir::max_text_bytes)
    call.refuse("the name {} is longer than {} bytes", ir::in_quotes(name), ir::max_text_bytes);
  if (!ir::is_utf8(name)) call.refuse("the name {} is not valid UTF-8", ir::in_quotes(name));
}

/// The captured values that outputs and effects depend on, in the order of their recording, which barriers rely on.
std::vector<Value*> captured_behind(const NamedTensors& outputs, const runtime::Capture& capture) {
  std::vector<Value*> found;
  std::unordered_set<const Value*> seen;
  const auto visit = [&](Value* value) {
    if (value != nullptr && runtime::is_captured(*value) && seen.insert(value).second) found.push_back(value);
  };
  for (const auto& [name, tensor] : outputs) visit(tensor.value());
  for (const runtime::Reference& effect : capture.effects()) visit(effect.get());
  for (std::size_t next = 0; next < found.size();) std::ranges::for_each(found[next++]->operands, visit);
  std::ranges::sort(found, runtime::is_recorded_before);
  return found;
}

class Assembly {
 public:
  Assembly(const Call& call, const runtime::Capture& capture) : call_(call), capture_(capture) {}

  Program assemble(const NamedTensors& inputs, const NamedTensors& outputs) {
    for (const auto& [name, tensor] : inputs) {
      if (tensor.size() > 0) add(*tensor.value(), {tensor.value()->primitive});
      definition_.inputs.push_back(terminal(name, tensor));
    }
    for (const Value* value : captured_behind(outputs, capture_)) {
      if (!nodes_.contains(value)) add_captured(*value);
    }
    for (const auto& [name, tensor] : outputs) definition_.outputs.push_back(terminal(name, tensor));
    definition_.draws = static_cast<std::int64_t>(capture_.draws());
    program::mark_outputs(definition_);
    ir::verify(definition_.graph);
    eval(constants_);
    return Program(std::make_shared<Program::Contents>(std::move(definition_), std::move(constants_)));
  }

 private:
  NodeId add(const Value& value, const ir::Node& node) { return nodes_[&value] = definition_.graph.add(node); }

  Terminal terminal(const std::string& name, const Tensor& tensor) {
    return {{name, tensor.shape(), tensor.dtype()}, tensor.size() == 0 ? ir::no_node : node_of(*tensor.value())};
  }

  /// What has none yet was not captured, so it is a constant.
  NodeId node_of(Value& value) {
    if (const auto found = nodes_.find(&value); found != nodes_.end()) return found->second;
    const ir::Primitive& like = value.primitive;
    const NodeId node = add(value, {{.dtype = like.dtype, .shape = like.shape, .origin = {"constant"}}});
    definition_.constants.push_back({{std::to_string(constants_.size()), like.shape, like.dtype}, node});
    runtime::retain(&value);
    constants_.push_back(Tensor::adopt(&value));
    return node;
  }

  void add_captured(const Value& value) {
    ir::Node node{value.primitive};
    if (node.op == Op::Input) refuse_stranger(node, "an input");
    for (int k = 0; k < node.arity(); ++k) node.operand_ids[k] = node_of(*value.operands[k]);
    if (node.op == Op::RandomBits) {
      if (value.operands[0]->primitive.bits != capture_.id()) refuse_stranger(node, "a random draw");
      definition_.graph.nodes[node.operand_ids[0]].bits = 0;
    }
    add(value, node);
  }

  [[noreturn]] void refuse_stranger(const ir::Node& node, const char* what) const {
    call_.refuse("an output depends on {} that this recording did not make: {} at {}", what,
                 ir::to_string(node.dtype, node.shape), ir::place_of(node.origin));
  }

  const Call& call_;
  const runtime::Capture& capture_;
  program::Definition definition_;
  std::vector<Tensor> constants_;
  std::unordered_map<const Value*, NodeId> nodes_;
};

}  // namespace

struct Recording::State {
  runtime::Capture capture;
  NamedTensors inputs;
};

Recording::Recording() : state_(std::make_unique<State>()) {}

Recording::~Recording() {
  state_.reset();
  runtime::trim_capture_device();
}

Tensor Recording::input(std::string name, Shape shape, DType dtype, Caller caller) {
  const Call call("input", caller.line);
  if (state_ == nullptr) call.refuse("the recording has finished");
  check_name(call, name);
  check_shape(call, shape);
  if (state_->inputs.contains(name)) call.refuse("there is already an input {}", ir::in_quotes(name));
  Tensor input = call.record(Device(runtime::capture_device()), {.dtype = checked_type(call, dtype), .shape = shape});
  return state_->inputs[std::move(name)] = std::move(input);
}

Program Recording::finish(const NamedTensors& outputs, Caller caller) {
  const Call call("finish", caller.line);
  if (state_ == nullptr) call.refuse("the recording has finished");
  // It would put back a default device from under whatever set one later.
  if (runtime::Capture::active() != &state_->capture) {
    call.refuse("a recording must finish on its own thread, once any later Recording or DeviceScope has ended");
  }
  NamedTensors plain = outputs;
  for (auto& [name, tensor] : plain) {
    check_name(call, name);
    if (!tensor.defined()) call.refuse("the output {} holds nothing", ir::in_quotes(name));
    tensor = dequantize({tensor, caller.line});
  }
  Program program = Assembly(call, state_->capture).assemble(state_->inputs, plain);
  state_.reset();
  return program;
}

}  // namespace ingot
