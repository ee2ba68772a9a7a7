// Index errors. A kernel cannot throw, so it raises a flag, which is looked at once the work is known to be done.
#pragma once
#include <atomic>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "ingot/error.hpp"
#include "ir/graph.hpp"

namespace ingot::runtime {

class CheckLog;
class Hardware;

/// What may have spoiled the results of one flush: its gathers, and the checks of its inputs.
class Checks {
 public:
  struct Gather {
    ir::NodeId node;
    ir::Origin origin;
    std::uint32_t* flag = nullptr;
  };
  struct Input {
    ir::NodeId node;
    std::shared_ptr<Checks> checks;
    ir::NodeId node_there;
  };

  std::shared_ptr<const ir::Graph> graph;
  std::vector<Gather> gathers;
  std::vector<Input> inputs;
  std::optional<Error> failure;  ///< of the run itself, which spoils every result
  std::vector<std::pair<ir::NodeId, Error>> failed_calls;
  ir::NodeId apart = ir::no_node;  ///< a result in the user's memory, which no read will ask about

  bool is_resolved() const { return resolved_.load(std::memory_order_acquire); }
  bool is_known_clean() const { return is_resolved() && errors_.empty(); }
  /// Once resolved: what reading this node's value throws, if anything.
  const Error* error(ir::NodeId node) const;
  /// Needs the work done and the inputs' checks resolved. Lets go of them.
  void resolve();
  /// For a caller who knows that the work is done. Waits for nothing.
  void resolve_when_done() const;

 private:
  friend class CheckLog;

  CheckLog* log_ = nullptr;   // the first that it was added to
  std::uint64_t number_ = 0;  // there, from 1
  std::map<ir::NodeId, Error> errors_;
  std::atomic<bool> resolved_ = false;
};

/// A device's unresolved checks, in the order of their work, and the flags that they use.
class CheckLog {
 public:
  explicit CheckLog(Hardware& hardware) : hardware_(hardware) {}

  /// Gives each gather a flag, before the work is queued.
  void assign_flags(Checks& checks);
  /// After the work is queued, or for another device's, after this queue was made to follow it.
  void add(std::shared_ptr<Checks> checks);
  /// Waits for the device, and resolves all that was added.
  void resolve();
  /// Throws, once, the first error that has spoiled a result in the user's memory.
  void throw_unread();
  /// Resolves the first that were ever added, whose work is known to be done.
  void resolve_first(std::uint64_t count);

 private:
  Hardware& hardware_;
  std::mutex mutex_;
  std::deque<std::shared_ptr<Checks>> unresolved_;
  std::uint64_t resolved_ = 0;  // how many came before those
  std::vector<std::uint32_t*> free_flags_;
  std::optional<Error> unread_;
};

}  // namespace ingot::runtime
