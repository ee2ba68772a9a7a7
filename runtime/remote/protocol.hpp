// What both ends must agree on beside the messages. Each keeps the same account of a client's memory, so the client
// knows whether something fits without asking.
#pragma once
#include <cstdint>
#include <vector>

#include "ir/graph.hpp"
#include "runtime/backend.hpp"

namespace ingot::runtime::remote {

inline constexpr std::uint32_t protocol_version = 1;
inline constexpr const char* token_key = "ingot-token-bin";

/// Large enough that a message's own cost does not show, and small enough that a few in flight are no burden.
inline constexpr std::int64_t chunk_bytes = 1 << 20;
inline constexpr std::int64_t flags_per_block = 1024;

inline constexpr std::int64_t flag_block_cost = 16 * flags_per_block;
constexpr std::int64_t buffer_cost(std::int64_t bytes) { return ir::round_up(bytes, buffer_granule) + buffer_granule; }
/// Of a Prepare of this size. Covers its graph while that is parsed, which is more than the plan takes afterwards.
constexpr std::int64_t plan_cost(std::size_t bytes) { return 32 * static_cast<std::int64_t>(bytes) + 16384; }

/// The nodes that a run binds a word to.
inline std::vector<ir::NodeId> variable_nodes(const ir::Graph& graph) {
  std::vector<ir::NodeId> nodes;
  for (ir::NodeId id = 0; id < graph.size(); ++id) {
    if (graph[id].op == ir::Op::Number || ir::checks_indices(graph[id].op)) nodes.push_back(id);
  }
  return nodes;
}

}  // namespace ingot::runtime::remote
