// A client's graph on the server: verified, prepared, and bound to the client's buffers.
#pragma once
#include "runtime/remote/holdings.hpp"
#include "runtime/remote/server.hpp"

namespace ingot::runtime::remote {

/// Throws a File error for what is no graph, and an Argument error for one that a client may not send.
ir::Graph read_graph(std::string_view json);

class ServedPlan {
 public:
  /// Without an executable if the backend has nothing better for a hot graph. `limit` is of the client's memory.
  ServedPlan(const ServedDevice& device, std::shared_ptr<const ir::Graph> graph, Preparation preparation,
             std::int64_t limit, Counters& counters);

  const std::shared_ptr<const ir::Graph>& graph() const { return graph_; }
  const Executable* executable() const { return executable_.get(); }
  /// The executable's, and perhaps one more that stands for the temporaries that it hides.
  std::span<const fusion::Storage::Slot> slots() const { return slots_; }

  void bind(std::uint32_t place, std::uint64_t value);
  /// Throws an Argument error for a wrong binding. Any other failure is left in the buffers that it should have
  /// written. `number` is new with each run.
  void run(Holdings& holdings, std::int64_t number);

 private:
  bool writes(const fusion::Storage::Slot& slot) const;
  void find_buffers(Holdings& holdings, std::int64_t number);
  void find_words(Holdings& holdings);
  std::shared_ptr<const Error> try_launch(Holdings& holdings);

  std::shared_ptr<const ir::Graph> graph_;
  std::unique_ptr<Executable> executable_;
  std::vector<fusion::Storage::Slot> slots_;
  std::vector<ir::NodeId> variables_;
  std::vector<std::uint64_t> bindings_, words_;
  std::vector<ClientBuffer*> buffers_;  // by slot, during a run
  std::vector<void*> memory_;
};

}  // namespace ingot::runtime::remote
