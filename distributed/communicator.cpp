#include <atomic>
#include <cmath>

#include "distributed/averaging.hpp"
#include "runtime/context.hpp"
#include "tensor/checks.hpp"
#include "tensor/primitives.hpp"
#include "tensor/promotion.hpp"

namespace ingot {
namespace {

using distributed::Route;
using distributed::Seconds;
using distributed::World;

Tensor input_of(const Call& call, const Operand& x, Device device) {
  device.context().require_usable();
  if (x.is_number()) return constant(call, x.number(), default_type(x.number().dtype), device);
  const Tensor& tensor = call.input(x);
  if (are_one_device(tensor.device(), device)) return tensor;
  call.refuse("{} is on {}, but the communicator on {}", describe(tensor), tensor.device().name(), device.name());
}

/// Ranks mark their leaves in the same order, so a mark's number names the same leaf on all.
Tensor marked_leaf(const Call& call, const Tensor& x, distributed::Mark mark) {
  static std::atomic<std::int64_t> count = 0;
  Tensor leaf = new_leaf(call, x);
  mark.label = fmt::format("parameter {}{}", count++, mark.label);
  leaf.history()->mark = std::make_shared<distributed::Mark>(std::move(mark));
  return leaf;
}

}  // namespace

Communicator::Communicator(CommunicatorOptions options, Caller caller)
    : bucket_bytes_(options.bucket_bytes), timeout_seconds_(options.timeout_seconds) {
  const Call call("Communicator", caller.line);
  if (bucket_bytes_ < 1) call.refuse("a bucket cannot have {} bytes", bucket_bytes_);
  if (std::isnan(timeout_seconds_) || timeout_seconds_ <= 0) call.refuse("{} s is no timeout", timeout_seconds_);
  distributed::Meeting meeting(call, Seconds(timeout_seconds_));
  channel_ = &distributed::Channel::open(meeting, device_or_default(options.device),
                                         fmt::format("a new Communicator with buckets of {} bytes", bucket_bytes_));
}

int Communicator::local_rank() { return World::get().local_rank(); }
int Communicator::rank() const { return World::get().rank(); }
int Communicator::size() const { return World::get().size(); }
Device Communicator::device() const { return channel_->device(); }
Route Communicator::route() const { return {channel_, Seconds(timeout_seconds_)}; }

Tensor Communicator::all_reduce(Operand x, ReduceOp op) const {
  const Call call("all_reduce", x.line());
  return distributed::all_reduce(call, route(), input_of(call, x, device()), op);
}

Tensor Communicator::all_gather(Operand x) const {
  const Call call("all_gather", x.line());
  return distributed::all_gather(call, route(), input_of(call, x, device()));
}

Tensor Communicator::reduce_scatter(Operand x, ReduceOp op) const {
  const Call call("reduce_scatter", x.line());
  return distributed::reduce_scatter(call, route(), input_of(call, x, device()), op);
}

Tensor Communicator::broadcast(Operand x, int root) const {
  const Call call("broadcast", x.line());
  return distributed::broadcast(call, route(), input_of(call, x, device()), root);
}

Tensor Communicator::require_grad(Operand x) const {
  const Call call("require_grad", x.line());
  return marked_leaf(call, input_of(call, x, device()), {"", route(), bucket_bytes_});
}

NamedTensors Communicator::distribute(NamedTensors parameters, Caller caller) const {
  const Call call("distribute", caller.line);
  const auto agree = [&](const std::string& text) { distributed::Meeting(call, route().timeout).agree(text); };
  agree(fmt::format("distribute({} parameters)", parameters.size()));
  for (auto& [name, parameter] : parameters) {
    const Tensor own = input_of(call, parameter, device()).with_history({});
    agree(fmt::format("distribute({:?} as {})", name, describe(own)));
    const Tensor of_first = distributed::broadcast(call, route(), own, 0);
    parameter = marked_leaf(call, of_first, {fmt::format(" ({:?})", name), route(), bucket_bytes_});
  }
  return parameters;
}

}  // namespace ingot
