#include "runtime/remote/link.hpp"

#include <utility>

#include "ir/fail.hpp"
#include "runtime/remote/protocol.hpp"
#include "runtime/remote/server.hpp"

namespace ingot::runtime::remote {

Link::Link(const Address& address, std::string_view device) : connection_(connect(address)) {
  wire::Request request;
  request.mutable_hello()->set_version(protocol_version);
  request.mutable_hello()->set_device(std::string(device));
  Exchange exchange(*this);
  Turn(*this).send(request);
  const wire::Reply reply = exchange.receive();
  throw_if_failed(reply);
  welcome_ = reply.welcome();
  require_of_server(message_limit() >= Limits::least_message && memory_limit() >= Limits::least_memory);
}

// A run is a few bytes, so the sockets alone would let a loop queue hours of work.
void Link::keep_pace() {
  // Up to twice this many are in flight. More would hide a longer round trip, and make a sync wait longer.
  constexpr int runs_per_echo = 16;
  if (++runs_since_answer_ <= runs_per_echo) return;
  const Exchange exchange(*this);
  if (take_echo()) ++round_trips_;
  wire::Request request;
  request.mutable_echo();
  Turn(*this).send(request);
  is_echo_due_ = true;
  runs_since_answer_ = 1;
}

bool Link::take_echo() {
  if (!std::exchange(is_echo_due_, false)) return false;
  require_of_server(connection_->receive().ByteSizeLong() == 0);
  return true;
}

void Link::Turn::send(const wire::Request& request) {
  link_.connection_->send(request);
  ++link_.requests_;
  link_.bytes_sent_ += static_cast<std::int64_t>(request.ByteSizeLong());
}

bool Link::Turn::try_charge(std::int64_t bytes) {
  if (bytes > link_.spare_bytes()) return false;
  link_.used_bytes_ += bytes;
  return true;
}

void Link::Turn::give_up(const wire::Request& request, std::int64_t bytes) noexcept {
  refund(bytes);
  try {
    send(request);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the next use of the device reports the loss
  }
}

wire::Reply Link::Exchange::receive() {
  link_.take_echo();
  wire::Reply reply = link_.connection_->receive();
  link_.runs_since_answer_ = 0;
  if (!std::exchange(has_received_, true)) ++link_.round_trips_;
  link_.bytes_received_ += static_cast<std::int64_t>(reply.ByteSizeLong());
  return reply;
}

void throw_if_failed(const wire::Reply& reply) {
  if (!reply.has_failure()) return;
  const std::uint32_t kind = std::min(reply.failure().kind(), static_cast<std::uint32_t>(Error::Kind::Internal));
  throw Error(static_cast<Error::Kind>(kind), reply.failure().message());
}

void require_of_server(bool holds) {
  if (!holds) fail(Error::Kind::Device, "a remote device's server gave an answer that the protocol does not allow");
}

}  // namespace ingot::runtime::remote
