// Keeps what each window was planned into, so that a repeated one goes straight to its launches.
#pragma once
#include <map>
#include <mutex>

#include "ir/hash.hpp"
#include "runtime/backend.hpp"
#include "runtime/pool.hpp"

namespace ingot::runtime {

struct BoundPlan {
  std::shared_ptr<const ir::Graph> graph;
  std::unique_ptr<Executable> executable;  ///< none if the graph has no outputs
  std::vector<ir::NodeId> gathers, inputs;
  std::vector<Want> wants;         ///< for the slots that neither an input nor the user brings
  ir::NodeId apart = ir::no_node;  ///< the output that goes to the user's memory
  std::atomic<std::int64_t> runs = 0;
};

class PlanCache {
 public:
  /// Null if there is none.
  std::shared_ptr<BoundPlan> find(const ir::Hash& key);
  /// Replaces any plan under this key. When the cache is full, the plans that went unused longest leave.
  void insert(const ir::Hash& key, std::shared_ptr<BoundPlan> plan);
  std::vector<std::shared_ptr<BoundPlan>> all();
  void clear();

 private:
  struct Entry {
    std::shared_ptr<BoundPlan> plan;
    std::int64_t last_use = 0;
  };

  void evict_older_half();

  std::mutex mutex_;
  std::map<ir::Hash, Entry> entries_;
  std::int64_t clock_ = 0, nodes_ = 0;
};

}  // namespace ingot::runtime
