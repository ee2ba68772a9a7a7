// The collectives on tensors, with their gradients. Those are of the sum of all ranks' results.
#pragma once
#include "distributed/channel.hpp"
#include "ingot/distributed.hpp"

namespace ingot::distributed {

/// Which channel a call takes, and how long it waits.
struct Route {
  const Channel* channel;
  Seconds timeout;
};

// The tensor is on the channel's device.
Tensor all_reduce(const Call& call, Route route, const Tensor& x, ReduceOp op);
Tensor reduce_scatter(const Call& call, Route route, const Tensor& x, ReduceOp op);
Tensor all_gather(const Call& call, Route route, const Tensor& x);
Tensor broadcast(const Call& call, Route route, const Tensor& x, int root);

}  // namespace ingot::distributed
