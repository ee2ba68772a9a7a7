// A client's order on the server: bound to the client's buffers, built at its first run, and tuned once it is hot.
#pragma once
#include "runtime/remote/detour.hpp"

namespace ingot::runtime::remote {

class ServedPlan {
 public:
  explicit ServedPlan(Order order);

  void bind(std::uint32_t place, std::uint64_t value);
  /// Throws an Argument error for a wrong binding. Any other failure is left in the buffers of the results that it
  /// concerns. `number` is new with each run.
  void run(Workplace& workplace, std::int64_t number);

 private:
  void find_buffers(Holdings& holdings, std::int64_t number);
  void find_words(Holdings& holdings);
  bool has_spoiled_input() const;
  void build(Workplace& workplace);
  void improve(Workplace& workplace);
  /// All that can fail before a launch. False if the run must take the detour.
  bool try_getting_ready(Workplace& workplace);
  Failure try_launch(Workplace& workplace);

  Order order_;
  Prepared prepared_;
  bool is_planned_otherwise_ = false;  // than the client expects
  std::int64_t runs_ = 0;
  Detour detour_;
  std::vector<ir::NodeId> variables_;
  std::vector<std::uint64_t> bindings_, words_;
  std::vector<ClientBuffer*> buffers_;  // by slot, during a run
  std::vector<void*> memory_;
};

}  // namespace ingot::runtime::remote
