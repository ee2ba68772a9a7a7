#include "runtime/host/backend.hpp"

#include <bit>
#include <cstdlib>
#include <cstring>

#include "ir/fail.hpp"
#include "ir/origin.hpp"
#include "runtime/host/interpreter.hpp"
#include "runtime/host/node_by_node.hpp"

namespace ingot::runtime {
namespace {

using ir::NodeId;
using ir::Op;

struct Free {
  void operator()(std::byte* memory) const { std::free(memory); }
};
using Bytes = std::unique_ptr<std::byte, Free>;

Bytes allocate_for(const ir::Node& node) {
  Bytes bytes(static_cast<std::byte*>(std::malloc(static_cast<std::size_t>(node.bytes()))));
  if (bytes == nullptr) {
    fail(Error::Kind::OutOfMemory, "{}: the host is out of memory: {} needs {} bytes ({})", node.origin.operation,
         ir::to_string(node.dtype, node.shape), node.bytes(), ir::place_of(node.origin));
  }
  return bytes;
}

class Interpreted final : public NodeByNode {
 public:
  Interpreted(std::shared_ptr<const ir::Graph> graph, Hardware& hardware)
      : NodeByNode(std::move(graph)), hardware_(hardware) {}

 private:
  void run_nodes(const Frame& frame, KernelTimer* timer) const override {
    std::vector<Bytes> values(graph().nodes.size());
    walk(values, timer, [&](NodeId id) {
      values[id] = allocate_for(graph()[id]);
      compute(id, values, frame);
    });
    for (const NodeId id : graph().outputs) hardware_.upload(frame.memory[storage.slot_of[id]], bytes_of(id, values));
  }

  std::span<std::byte> bytes_of(NodeId id, const std::vector<Bytes>& values) const {
    return {values[id].get(), static_cast<std::size_t>(graph()[id].bytes())};
  }

  void compute(NodeId id, const std::vector<Bytes>& values, const Frame& frame) const {
    const ir::Node& node = graph()[id];
    const std::span<std::byte> result = bytes_of(id, values);
    if (node.op == Op::Input) {
      hardware_.download(result, frame.memory[storage.slot_of[id]]);
    } else if (ir::is_constant(node.op)) {
      std::memcpy(result.data(), &frame.words[id], result.size());
    } else {
      std::array<const std::byte*, 3> operands{};
      for (int k = 0; k < node.arity(); ++k) operands[k] = values[node.operand_ids[k]].get();
      if (!interpret(graph(), id, operands, result.data())) *std::bit_cast<std::uint32_t*>(frame.words[id]) = 1;
    }
  }

  Hardware& hardware_;
};

class Host final : public Backend, Hardware {
 public:
  Hardware& hardware() override { return *this; }
  std::unique_ptr<Executable> prepare(std::shared_ptr<const ir::Graph> graph, Preparation /*preparation*/,
                                      Counters& /*counters*/) override {
    return prepare_interpreted(std::move(graph), *this);
  }

 private:
  std::string description() const override { return "reference interpreter"; }
  bool accelerates(DType /*dtype*/) const override { return false; }
  void* allocate(std::size_t bytes) override { return std::malloc(bytes); }
  void release(void* memory) noexcept override { std::free(memory); }
  std::uint32_t* allocate_flags(std::size_t count) override { return new std::uint32_t[count]{}; }
  void upload(void* to, std::span<const std::byte> from) override { std::memcpy(to, from.data(), from.size()); }
  void download(std::span<std::byte> to, const void* from) override { std::memcpy(to.data(), from, to.size()); }
  void wait() override {}
  Addresses addresses() const override { return Addresses::Host; }
};

}  // namespace

std::unique_ptr<Backend> make_host_backend() { return std::make_unique<Host>(); }

std::unique_ptr<Executable> prepare_interpreted(std::shared_ptr<const ir::Graph> graph, Hardware& hardware) {
  return std::make_unique<Interpreted>(std::move(graph), hardware);
}

}  // namespace ingot::runtime
