// Gives stored values their buffers.
#pragma once
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "fusion/optimization.hpp"

namespace ingot::fusion {

struct Rewritten;

/// The buffers that running a graph takes. One slot may serve several values in turn.
struct Storage {
  static constexpr int no_slot = -1;

  struct Slot {
    std::int64_t bytes = 0;
    ir::NodeId input = ir::no_node;  ///< the Input that brings the buffer; with none, it is allocated
  };

  std::vector<Slot> slots;
  std::vector<int> slot_of;         ///< for each node
  std::vector<ir::NodeId> results;  ///< what the slots hold at the end: the outputs, and held values written anyway
  bool overwrites_inputs = false;

  int add_slot(const Slot& slot) {
    slots.push_back(slot);
    return static_cast<int>(slots.size()) - 1;
  }
};

/// The slots that hold nothing at a step.
class FreeSlots {
 public:
  void add(int slot, std::int64_t bytes) { by_bytes_.emplace(bytes, slot); }
  /// The smallest that fits, unless it is more than half as large again.
  std::optional<int> take(std::int64_t bytes);

 private:
  std::multimap<std::int64_t, int> by_bytes_;
};

/// `holder` names, for each node, the node that has the same bytes and stands for it in the optimizations.
Storage assign_storage(const Rewritten& rewritten, std::span<const ir::NodeId> holder,
                       std::span<const Optimization> optimizations);

}  // namespace ingot::fusion
