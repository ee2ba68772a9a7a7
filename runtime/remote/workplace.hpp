// Where a server prepares and launches one client's graphs, within that client's limit and on its counts.
#pragma once
#include "runtime/remote/holdings.hpp"
#include "runtime/remote/protocol.pb.h"
#include "runtime/remote/server.hpp"

namespace ingot::runtime::remote {

struct Prepared {
  std::unique_ptr<Executable> executable = nullptr;
  std::int64_t hidden_bytes = 0;  ///< that it allocates by itself as it runs, as an interpreter does
};

class Workplace {
 public:
  Workplace(const ServedDevice& device, FlagBlocks& flag_blocks, std::int64_t limit)
      : device_(device), holdings_(device.backend->hardware(), flag_blocks, limit) {}

  Holdings& holdings() { return holdings_; }
  const Holdings& holdings() const { return holdings_; }

  /// Without an executable if the backend has nothing better for a hot graph.
  Prepared prepare(const std::shared_ptr<const ir::Graph>& graph, Preparation preparation);
  /// Gives scratch to each slot whose memory is null. `other_bytes` are the caller's own, and must fit too.
  void add_scratch(const Prepared& prepared, std::span<void*> memory, std::int64_t other_bytes = 0);
  void launch(const Prepared& prepared, const Frame& frame);

  void count_fallback() { ++counters_.fallbacks; }
  void report(wire::Counts& counts) const;

 private:
  const ServedDevice& device_;
  Holdings holdings_;
  Counters counters_;
  std::int64_t allocations_ = 0;
};

}  // namespace ingot::runtime::remote
