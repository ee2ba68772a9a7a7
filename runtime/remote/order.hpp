// What a client asks of every run of a plan. Planning is a pure function of a graph and a target, so the client knows
// where the server's kernels will want their values, and chooses its buffers without waiting.
#pragma once
#include "runtime/backend.hpp"
#include "runtime/remote/protocol.pb.h"

namespace ingot::runtime::remote {

struct Order {
  std::shared_ptr<const ir::Graph> graph;
  fusion::Storage storage;
  Preparation preparation;

  /// Whether a run may write to this slot.
  bool writes(std::size_t slot) const;
  /// Whether an executable that has this storage carries it out, on the same slots and scratch for any after them.
  bool is_met_by(const fusion::Storage& other) const;
};

/// `target` is null for a device that runs each primitive by itself.
Order draw_up_order(std::shared_ptr<const ir::Graph> graph, const ir::Target* target, Preparation preparation);

/// Without the names and lines of the user's code, which a server has no use for.
wire::Request prepare_request(std::uint64_t plan, const Order& order);
/// Throws a File error for what is no graph, and an Argument error for anything else that a client may not send.
Order read_order(const wire::Prepare& request);

}  // namespace ingot::runtime::remote
