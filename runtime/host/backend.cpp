#include "runtime/host/backend.hpp"

#include <bit>
#include <cstdlib>
#include <cstring>

#include "ir/fail.hpp"
#include "ir/origin.hpp"
#include "runtime/host/interpreter.hpp"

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

class Interpreted final : public Executable {
 public:
  Interpreted(std::shared_ptr<const ir::Graph> shared_graph, Hardware& hardware)
      : graph_(std::move(shared_graph)), hardware_(hardware), last_use_(graph_->nodes.size(), ir::no_node) {
    const ir::Graph& graph = *graph_;
    storage.results = graph.outputs;
    storage.slot_of.assign(graph.nodes.size(), fusion::Storage::no_slot);
    for (const NodeId output : graph.outputs) {
      storage.slot_of[output] = storage.add_slot({graph[output].bytes()});
      last_use_[output] = graph.size();
    }
    for (NodeId id = graph.size() - 1; id >= 0; --id) {
      const ir::Node& node = graph[id];
      if (last_use_[id] == ir::no_node) continue;
      if (node.op == Op::Input) storage.slot_of[id] = storage.add_slot({node.bytes(), id});
      if (is_launch(node.op)) ++launches;
      for (const NodeId operand : node.operands()) last_use_[operand] = std::max(last_use_[operand], id);
    }
  }

  void run(const Frame& frame) const override { run(frame, nullptr); }
  void run_timed(const Frame& frame, KernelTimer& timer) const override { run(frame, &timer); }

 private:
  static bool is_launch(ir::Op op) { return op != Op::Input && !ir::is_constant(op); }

  void run(const Frame& frame, KernelTimer* timer) const {
    const ir::Graph& graph = *graph_;
    std::vector<Bytes> values(graph.nodes.size());
    for (NodeId id = 0; id < graph.size(); ++id) {
      if (last_use_[id] == ir::no_node) continue;
      values[id] = allocate_for(graph[id]);
      if (timer != nullptr && is_launch(graph[id].op)) {
        timer->time(ir::info(graph[id].op).name, graph[id].origin, [&] { compute(id, values, frame); });
      } else {
        compute(id, values, frame);
      }
      for (const NodeId operand : graph[id].operands()) {
        if (last_use_[operand] == id) values[operand].reset();
      }
    }
    for (const NodeId id : graph.outputs) hardware_.upload(frame.memory[storage.slot_of[id]], bytes_of(id, values));
  }

  std::span<std::byte> bytes_of(NodeId id, const std::vector<Bytes>& values) const {
    return {values[id].get(), static_cast<std::size_t>((*graph_)[id].bytes())};
  }

  void compute(NodeId id, const std::vector<Bytes>& values, const Frame& frame) const {
    const ir::Node& node = (*graph_)[id];
    const std::span<std::byte> result = bytes_of(id, values);
    if (node.op == Op::Input) {
      hardware_.download(result, frame.memory[storage.slot_of[id]]);
    } else if (ir::is_constant(node.op)) {
      std::memcpy(result.data(), &frame.words[id], result.size());
    } else {
      std::array<const std::byte*, 3> operands{};
      for (int k = 0; k < node.arity(); ++k) operands[k] = values[node.operand_ids[k]].get();
      if (!interpret(*graph_, id, operands, result.data())) *std::bit_cast<std::uint32_t*>(frame.words[id]) = 1;
    }
  }

  std::shared_ptr<const ir::Graph> graph_;
  Hardware& hardware_;
  std::vector<NodeId> last_use_;  // none for dead nodes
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
