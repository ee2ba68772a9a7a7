#include "program/contents.hpp"

#include "ingot/elementwise.hpp"
#include "runtime/capture.hpp"
#include "runtime/context.hpp"

namespace ingot {

Program::Contents::Contents(program::Definition from, Tensors constants)
    : definition(std::move(from)),
      overwritable(program::overwritable_inputs(definition)),
      originals_(std::make_shared<Tensors>(std::move(constants))) {
  const ir::Graph& graph = definition.graph;
  ir::Words words(graph.outputs.begin(), graph.outputs.end());
  words.push_back(graph.nodes.size());
  for (ir::NodeId id = 0; id < graph.size(); ++id) {
    const ir::Node& node = graph[id];
    ir::append_structure(words, node, node.op, node.operand_ids);
    ir::append_sizes(words, node, node.op);
    bits.push_back(node.bits);
    if (node.op == ir::Op::RandomBits) randoms.push_back(id);
  }
  hash = ir::hash(words);
}

Program::Contents::~Contents() {
  originals_.reset();
  runtime::trim_capture_device();
}

std::shared_ptr<const Program::Contents::Tensors> Program::Contents::constants_on(Device device) const {
  // Callers' streams share their card's copy.
  const Device card(device.context().card());
  const std::shared_ptr<const Tensors> on_card = card != device ? constants_on(card) : nullptr;
  const std::scoped_lock lock(mutex_);
  std::shared_ptr<const Tensors>& copy = copies_[&device.context()];
  if (copy != nullptr) return copy;
  Tensors moved;
  for (const Tensor& constant : on_card ? *on_card : *originals_) moved.push_back(to(constant, device));
  copy = std::make_shared<Tensors>(std::move(moved));
  // The copy takes the originals' place, so that weights from a file do not stay in the host's memory too.
  if (!on_card) originals_ = copy;
  runtime::trim_capture_device();
  return copy;
}

std::shared_ptr<const Program::Contents::Tensors> Program::Contents::constants() const {
  const std::scoped_lock lock(mutex_);
  return originals_;
}

const Program::Contents& Program::contents() const {
  if (contents_ == nullptr) fail(Error::Kind::Argument, "the program holds nothing: it was moved from");
  return *contents_;
}

namespace {

std::vector<Port> ports_of(const std::vector<program::Terminal>& terminals) {
  std::vector<Port> ports;
  ports.reserve(terminals.size());
  for (const program::Terminal& terminal : terminals) ports.push_back(terminal.port);
  return ports;
}

}  // namespace

std::vector<Port> Program::inputs() const { return ports_of(contents().definition.inputs); }
std::vector<Port> Program::outputs() const { return ports_of(contents().definition.outputs); }

}  // namespace ingot
