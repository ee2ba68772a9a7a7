// The slow way to carry out an order, which assumes nothing of how the server plans: results are computed in scratch,
// and copied to the client's buffers through the host. It serves where the server's plan is not the one that the client
// expects, and where only some of the results can be had.
#pragma once
#include "runtime/remote/order.hpp"
#include "runtime/remote/workplace.hpp"

namespace ingot::runtime::remote {

class Detour {
 public:
  struct Run {
    Workplace& workplace;
    const Order& order;
    std::span<ClientBuffer* const> buffers;  ///< by slot
    std::span<const std::uint64_t> words;    ///< by node
  };

  /// Leaves each result in its buffer, or else the reason why not.
  void run(const Run& run);

 private:
  using Contents = std::map<ir::NodeId, std::string>;

  /// Adds all of these results to the contents, or throws.
  void compute(const Run& run, const std::vector<ir::NodeId>& results, Contents& contents);

  std::shared_ptr<const ir::Graph> graph_;  // the last that it ran, with the results as its outputs
  Prepared prepared_;
};

}  // namespace ingot::runtime::remote
