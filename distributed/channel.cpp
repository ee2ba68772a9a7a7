#include "distributed/channel.hpp"

#include <map>

#include "distributed/host_transport.hpp"
#include "runtime/context.hpp"
#include "runtime/plug_in.hpp"
#include "tensor/calls.hpp"

namespace ingot::distributed {
namespace {

using runtime::Transport;

bool uses_nccl(Device device) {
  const runtime::Hardware& hardware = device.context().hardware();
  return hardware.addresses() == runtime::Hardware::Addresses::Cuda && hardware.native_stream() != nullptr;
}

const char* carrier_of(Device device) { return uses_nccl(device) ? "NCCL" : "MPI"; }

Transport* open_transport(Device device) {
  runtime::Hardware& hardware = device.context().hardware();
  if (!uses_nccl(device)) return make_host_transport(hardware).release();
  World& world = World::get();
  const auto share = [&](std::span<std::byte> bytes) {
    world.run(
        {.kind = Transfer::Kind::Broadcast, .count = std::ssize(bytes), .from = bytes.data(), .to = bytes.data()});
  };
  const auto open = reinterpret_cast<decltype(&ingot_open_nccl)>(runtime::find_in_plug_in("cuda", "ingot_open_nccl"));
  return open(hardware, world.rank(), world.size(), share);
}

/// A transfer that fails leaves the ranks out of step.
void attempt(const auto& action) try { action(); } catch (const std::exception& error) {
  World::get().note_failure(error.what());
  throw;
}

std::array<ir::Bits, 3> constants_of(const Transfer& how) {
  return {static_cast<ir::Bits>(how.kind), static_cast<ir::Bits>(how.fold), static_cast<ir::Bits>(how.root)};
}

Transfer transfer_of(const runtime::CallFrame& frame) {
  const runtime::CallFrame::Array &input = frame.inputs[0], &result = frame.results[0];
  return {.kind = static_cast<Transfer::Kind>(frame.constants[0]),
          .fold = static_cast<Transfer::Fold>(frame.constants[1]),
          .root = static_cast<int>(frame.constants[2]),
          .dtype = input.dtype,
          .count = std::min(ir::element_count(input.shape), ir::element_count(result.shape)),
          .from = input.memory,
          .to = result.memory};
}

ir::Bits add_callee(Transport* transport, void (Transport::*method)(const Transfer&), std::size_t kept_inputs) {
  const auto run = [transport, method](const runtime::CallFrame& frame) {
    const Transfer transfer = transfer_of(frame);
    if (transfer.count > 0) attempt([&] { (transport->*method)(transfer); });
  };
  return runtime::add_callee({run, kept_inputs});
}

}  // namespace

Channel::Channel(Device device, Transport* transport)
    : device_(device),
      transport_(transport),
      run_(add_callee(transport, &Transport::run, 0)),
      start_(add_callee(transport, &Transport::start, 1)) {}

Channel& Channel::open(Meeting& meeting, Device device, const std::string& purpose) {
  static auto& channels = *new std::map<runtime::Context*, Channel*>;  // the meeting guards them
  if (uses_nccl(device)) reinterpret_cast<void (*)()>(runtime::find_in_plug_in("cuda", "ingot_require_nccl"))();
  Channel*& channel = channels[&device.context()];
  const bool joins_nccl = channel == nullptr && uses_nccl(device);
  meeting.agree(fmt::format("{} over {}{}", purpose, carrier_of(device), joins_nccl ? ", on a new device" : ""));
  meeting.commit();
  if (channel == nullptr) channel = new Channel(device, open_transport(device));
  meeting.conclude();
  return *channel;
}

const char* Channel::carrier() const { return carrier_of(device_); }

void Channel::check_count(const Call& call, std::int64_t count) const {
  if (count <= runtime::Network::max_count || uses_nccl(device_)) return;
  call.fail(Error::Kind::Unsupported, "MPI takes {} elements at once, not {}", runtime::Network::max_count, count);
}

Tensor Channel::transfer(Meeting& meeting, const Transfer& how, const Tensor& x, const Shape& result_shape) const {
  meeting.hold(x);
  return submit(meeting, run_, how, x, result_shape);
}

Tensor Channel::start_sum(Meeting& meeting, Tensor x) const {
  const Shape shape = x.shape();
  return submit(meeting, start_, {Transfer::Kind::AllReduce}, std::move(x), shape);
}

void Channel::finish() const {
  attempt([&] { transport_->finish(); });
}

// Left to the next flush, the call would keep the other ranks waiting for as long as this one reads nothing.
Tensor Channel::submit(Meeting& meeting, ir::Bits callee, const Transfer& how, Tensor x,
                       const Shape& result_shape) const {
  const std::array constants = constants_of(how);
  const ir::Primitive like{.dtype = x.dtype(), .shape = result_shape};
  const runtime::CallRecord record{
      .callee = callee, .origin = {}, .has_effects = true, .constants = constants, .results = {&like, 1}};
  const Tensor result = record_call(meeting.call(), device_, record, {&x, 1})[0];
  x = {};
  meeting.hold(result);
  device_.flush();
  return result;
}

}  // namespace ingot::distributed
