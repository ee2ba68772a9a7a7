#include "runtime/cuda/graph.hpp"

#include <set>

#include "runtime/cuda/kernel.hpp"

namespace ingot::runtime::cuda {
namespace {

using codegen::cxx::Turn;

const CudaKernel& kernel_of(const Dispatch& dispatch) { return dynamic_cast<const CudaKernel&>(*dispatch.kernel); }

// These hold for other arguments too, since a plan gives each buffer that it writes a role of its own.
std::vector<Turn> choose_turns(std::span<const Dispatch> dispatches) {
  std::vector turns(dispatches.size(), Turn::Waits);
  Hazards hazards;
  std::set<std::uint64_t> written;  // All else was settled before the graph began.
  Turn* leader = nullptr;
  for (std::size_t i = 0; i < dispatches.size(); ++i) {
    const Dispatch& dispatch = dispatches[i];
    if (dispatch.workgroups == 0) continue;
    const std::vector<Use> uses = kernel_of(dispatch).uses(dispatch.arguments);
    if (hazards.needs_barrier(uses) || leader == nullptr) {
      leader = &turns[i];
      const std::span<const int> early = kernel_of(dispatch).early_buffers();
      const auto is_written = [&](int parameter) { return written.contains(dispatch.arguments[parameter]); };
      if (!early.empty() && std::ranges::none_of(early, is_written)) turns[i] = Turn::Early;
    } else {
      *leader = Turn::Leads;
      turns[i] = Turn::Joins;
    }
    for (const auto [buffer, writes] : uses) {
      if (writes) written.insert(buffer);
    }
  }
  return turns;
}

class Graph final : public Replay {
 public:
  Graph(Queue queue, std::span<const Dispatch> dispatches) : queue_(queue) {
    const RelaxedScope scope(queue_.context);
    CUgraph graph = nullptr;
    check(api().cuGraphCreate(&graph, 0), "create a graph");
    graph_.reset(graph);
    for (const Turn turn : choose_turns(dispatches)) append(dispatches[nodes_.size()], turn);
    CUgraphExec instance = nullptr;
    check(api().cuGraphInstantiate(&instance, graph, 0), "instantiate a graph");
    instance_.reset(instance);
  }

  void rebind(std::size_t place, std::span<const std::uint64_t> arguments) override {
    const Node& node = nodes_[place];
    if (node.handle == nullptr) return;
    const ContextScope scope(queue_.context);
    Parameters parameters(node.turn);
    const CUDA_KERNEL_NODE_PARAMS launch = node.kernel->describe(node.workgroups, arguments, parameters);
    check(api().cuGraphExecKernelNodeSetParams(instance_.get(), node.handle, &launch), "update a graph");
  }

  void run() override {
    const ContextScope scope(queue_.context);
    check(api().cuGraphLaunch(instance_.get(), queue_.stream()), "launch a graph");
  }

 private:
  struct Node {
    const CudaKernel* kernel;
    std::int64_t workgroups;
    Turn turn;
    CUgraphNode handle = nullptr;  ///< none with no workgroups
  };

  void append(const Dispatch& dispatch, Turn turn) {
    Node& node = nodes_.emplace_back(Node{&kernel_of(dispatch), dispatch.workgroups, turn});
    if (node.workgroups == 0) return;
    Parameters parameters(node.turn);
    const CUDA_KERNEL_NODE_PARAMS launch = node.kernel->describe(node.workgroups, dispatch.arguments, parameters);
    check(api().cuGraphAddKernelNode(&node.handle, graph_.get(), nullptr, 0, &launch), "add to a graph");
    if (last_ != nullptr) connect(last_, node.handle);
    last_ = node.handle;
  }

  void connect(CUgraphNode from, CUgraphNode to) {
    CUgraphEdgeData edge{};
    if (queue_.overlaps_launches) {
      edge.from_port = CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC;
      edge.type = CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC;
    }
    check(api().cuGraphAddDependencies_v2(graph_.get(), &from, &to, &edge, 1), "add to a graph");
  }

  Queue queue_;
  std::vector<Node> nodes_;
  CUgraphNode last_ = nullptr;
  // Updates name their node in the graph, so it stays. An instance that is still running is freed when it ends.
  std::unique_ptr<CUgraph_st, decltype(Api::cuGraphDestroy)> graph_{nullptr, api().cuGraphDestroy};
  std::unique_ptr<CUgraphExec_st, decltype(Api::cuGraphExecDestroy)> instance_{nullptr, api().cuGraphExecDestroy};
};

}  // namespace

std::unique_ptr<Replay> record_graph(Queue queue, std::span<const Dispatch> dispatches) {
  return std::make_unique<Graph>(queue, dispatches);
}

}  // namespace ingot::runtime::cuda
