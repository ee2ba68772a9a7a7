// Runs a program: checks its inputs, and hands its whole graph to the stream, so a call records nothing.
#include <algorithm>

#include "ingot/elementwise.hpp"
#include "ingot/quantization.hpp"
#include "ir/calls.hpp"
#include "ir/json.hpp"
#include "program/contents.hpp"
#include "runtime/capture.hpp"
#include "runtime/context.hpp"
#include "runtime/sharing.hpp"
#include "runtime/stream.hpp"
#include "tensor/checks.hpp"
#include "tensor/draws.hpp"

namespace ingot {
namespace {

using ir::NodeId;
using ir::Op;
using program::Definition;
using program::Terminal;
using runtime::Value;

constexpr std::size_t max_listed_names = 8;

enum class Inputs : std::uint8_t { Borrowed, Given, GivenAndCopied };

std::string list_of_inputs(const Definition& definition) {
  std::string list;
  for (std::size_t i = 0; i < std::min(definition.inputs.size(), max_listed_names); ++i) {
    list += (i == 0 ? "" : ", ") + ir::in_quotes(definition.inputs[i].port.name);
  }
  return list.empty() ? "none" : list + (definition.inputs.size() > max_listed_names ? ", ..." : "");
}

void check_names(const Call& call, const Definition& definition, const NamedTensors& inputs) {
  const auto name_of = [](const Terminal& input) -> const std::string& { return input.port.name; };
  if (std::ranges::equal(definition.inputs, inputs, {}, name_of, &NamedTensors::value_type::first)) return;
  for (const auto& [name, tensor] : inputs) {
    if (std::ranges::binary_search(definition.inputs, name, {}, name_of)) continue;
    call.refuse("it has no input {}: it takes {}", ir::in_quotes(name), list_of_inputs(definition));
  }
  for (const auto& [port, node] : definition.inputs) {
    if (inputs.contains(port.name)) continue;
    call.refuse("the input {}, {}, is missing", ir::in_quotes(port.name), ir::to_string(port.dtype, port.shape));
  }
}

void check_inputs(const Call& call, const Definition& definition, const NamedTensors& inputs) {
  check_names(call, definition, inputs);
  for (auto input = definition.inputs.begin(); const auto& [name, tensor] : inputs) {
    const Port& port = input++->port;
    if (!tensor.defined())
      call.refuse("the input {} holds nothing: it was default-constructed or moved from", ir::in_quotes(name));
    if (tensor.dtype() != port.dtype || tensor.shape() != port.shape) {
      call.refuse("the input {} must be {}, but is {}", ir::in_quotes(name), ir::to_string(port.dtype, port.shape),
                  describe(tensor));
    }
    check_same_device(call, inputs.begin()->second, tensor);
  }
}

void check_runs_on(const Call& call, Device device) {
  if (runtime::is_capture_device(device.context())) call.refuse("nothing runs on the capture device");
}

/// Each node's bits, with the draws of this run.
std::vector<std::uint64_t> draw_bits(const Program::Contents& contents, Device device) {
  const ir::Graph& graph = contents.definition.graph;
  std::vector<std::uint64_t> bits = contents.bits;
  std::vector<runtime::Draw> draws(static_cast<std::size_t>(contents.definition.draws));
  for (runtime::Draw& draw : draws) draw = DrawLog::next(device, nullptr);
  for (const NodeId random : contents.randoms) {
    const NodeId seed = graph[random].operand_ids[0], number = graph[random].operand_ids[1];
    bits[seed] = draws[graph[number].bits].seed;
    bits[number] = draws[graph[number].bits].number;
  }
  return bits;
}

/// By node: the inputs and the constants, and nothing for the rest.
std::vector<Value*> bind(const Definition& definition, const NamedTensors& inputs,
                         const std::vector<Tensor>& constants) {
  std::vector<Value*> values(definition.graph.nodes.size());
  for (auto input = definition.inputs.begin(); const auto& [name, tensor] : inputs) {
    if (const NodeId node = input++->node; node != ir::no_node) values[node] = tensor.value();
  }
  for (std::size_t i = 0; i < constants.size(); ++i) values[definition.constants[i].node] = constants[i].value();
  return values;
}

NamedTensors collect(const Call& call, const Definition& definition, std::span<Value* const> values, Device device) {
  NamedTensors outputs;
  for (const auto& [port, node] : definition.outputs) {
    if (node != ir::no_node) runtime::retain(values[node]);
    outputs.emplace_hint(outputs.end(), port.name,
                         node != ir::no_node ? Tensor::adopt(values[node])
                                             : call.record(device, {.dtype = port.dtype, .shape = port.shape}));
  }
  return outputs;
}

/// Within a recording, a program becomes part of the new one.
NamedTensors capture(const Call& call, const Program::Contents& contents, const NamedTensors& inputs) {
  const Device device = default_device();
  const ir::Graph& graph = contents.definition.graph;
  const auto constants = contents.constants();
  const std::vector<std::uint64_t> bits = draw_bits(contents, device);
  std::vector<Value*> values = bind(contents.definition, inputs, *constants);
  std::vector<Tensor> recorded;
  for (NodeId id = 0; id < graph.size(); ++id) {
    ir::Node node = graph[id];
    if (node.op == Op::Input) continue;
    node.bits = bits[id];
    std::vector<Value*> operands;
    for (const NodeId operand : node.operands()) operands.push_back(values[operand]);
    values[id] = recorded.emplace_back(Tensor::adopt(runtime::record_captured(node, operands))).value();
    if (ir::is_effect(node)) runtime::Capture::active()->add_effect(*values[id]);
  }
  return collect(call, contents.definition, values, device);
}

runtime::Job job_of(const Program::Contents& contents, const std::vector<bool>& may_overwrite) {
  ir::Words key{contents.hash.low, contents.hash.high};
  for (std::size_t i = 0; i < may_overwrite.size(); ++i) {
    if (may_overwrite[i]) key.push_back(static_cast<std::uint64_t>(contents.definition.inputs[i].node));
  }
  return {ir::hash(key), [&] { return program::graph_to_run(contents.definition, may_overwrite); }};
}

/// Stores the inputs, and tells which of them nothing else holds.
std::vector<bool> settle_inputs(const Program::Contents& contents, const NamedTensors& inputs, Inputs kind,
                                Device device) {
  std::vector<Value*> values;
  values.reserve(inputs.size());
  for (const auto& [name, tensor] : inputs) values.push_back(tensor.value());
  runtime::evaluate(values);
  device.context().stream().try_flush();  // pending work lets go of what it reads
  const int own_references = kind == Inputs::GivenAndCopied ? 2 : 1;
  std::vector<bool> is_free(values.size());
  for (std::size_t i = 0; kind != Inputs::Borrowed && i < values.size(); ++i) {
    const Value& input = *values[i];
    is_free[i] = contents.overwritable[i] && input.references <= own_references && input.buffer.is_unique() &&
                 !input.buffer.is_borrowed();
  }
  return is_free;
}

/// The inputs, all on the one device of their card that the work goes to. None if they are on one already.
std::optional<NamedTensors> gathered(const NamedTensors& inputs) {
  const auto devices_differ = [](const auto& a, const auto& b) { return a.second.device() != b.second.device(); };
  if (std::ranges::adjacent_find(inputs, devices_differ) == inputs.end()) return {};
  runtime::Context* context = &inputs.begin()->second.device().context();
  for (const auto& [name, tensor] : inputs) context = &runtime::device_for(*context, std::array{tensor.value()});
  NamedTensors moved;
  for (const auto& [name, tensor] : inputs) moved[name] = to(tensor, Device(*context));
  return moved;
}

NamedTensors run(const Call& call, const Program::Contents& contents, const NamedTensors& inputs, Inputs kind) {
  const Definition& definition = contents.definition;
  check_inputs(call, definition, inputs);
  if (std::ranges::any_of(inputs, is_quantized, &NamedTensors::value_type::second)) {
    NamedTensors plain = inputs;
    for (auto& [name, tensor] : plain) tensor = dequantize({tensor, call.origin().line});
    return run(call, contents, plain, kind == Inputs::Given ? Inputs::GivenAndCopied : kind);
  }
  if (runtime::Capture::active() != nullptr) return capture(call, contents, inputs);
  if (const std::optional<NamedTensors> moved = gathered(inputs)) return run(call, contents, *moved, Inputs::Borrowed);
  const Device device = inputs.empty() ? default_device() : inputs.begin()->second.device();
  check_runs_on(call, device);

  const auto constants = contents.constants_on(device);
  const std::vector<bool> may_overwrite = settle_inputs(contents, inputs, kind, device);
  runtime::Stream& stream = device.context().stream();
  std::vector<Value*> values = bind(definition, inputs, *constants);
  std::vector<Tensor> results;
  results.reserve(definition.graph.outputs.size());
  for (const NodeId output : definition.graph.outputs) {
    values[output] = results.emplace_back(Tensor::adopt(stream.adopt(definition.graph[output], {}))).value();
  }
  std::vector<std::uint64_t> bits = draw_bits(contents, device);
  stream.run(job_of(contents, may_overwrite), definition.graph, values, bits);
  return collect(call, definition, values, device);
}

}  // namespace

void Program::prepare(Device device, Caller caller) const {
  check_runs_on({"prepare", caller.line}, device);
  contents().constants_on(device);
  for (const std::vector<bool>& may_overwrite : usual_overwrites(contents().definition)) {
    device.context().stream().plan(job_of(contents(), may_overwrite));
  }
}

NamedTensors Program::operator()(const NamedTensors& inputs, Caller caller) const {
  return run({"program", caller.line}, contents(), inputs, Inputs::Borrowed);
}

NamedTensors Program::operator()(NamedTensors&& inputs, Caller caller) const {
  NamedTensors outputs = run({"program", caller.line}, contents(), inputs, Inputs::Given);
  NamedTensors(std::move(inputs)).clear();
  return outputs;
}

NamedTensors Program::operator()(std::initializer_list<Input> inputs, Caller caller) const {
  NamedTensors taken;
  for (const Input& input : inputs) {
    if (taken.try_emplace(input.name, std::move(input.tensor)).second) continue;
    Call("program", caller.line).refuse("the input {} is given twice", ir::in_quotes(input.name));
  }
  return (*this)(std::move(taken), caller);
}

}  // namespace ingot
