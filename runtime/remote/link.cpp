#include "runtime/remote/link.hpp"

#include <algorithm>
#include <utility>

#include "ir/fail.hpp"
#include "runtime/remote/protocol.hpp"
#include "runtime/remote/server.hpp"

namespace ingot::runtime::remote {
namespace {

// More would hide a longer round trip, and make a sync wait longer.
constexpr std::int64_t most_runs_in_flight = 32;

void require_of_server(bool holds) {
  if (!holds) fail(Error::Kind::Device, "a remote device's server gave an answer that the protocol does not allow");
}

void throw_if_failed(const wire::Reply& reply) {
  if (!reply.has_failure()) return;
  const std::uint32_t kind = std::min(reply.failure().kind(), static_cast<std::uint32_t>(Error::Kind::Internal));
  throw Error(static_cast<Error::Kind>(kind), reply.failure().message());
}

}  // namespace

Link::Link(const Address& address, std::string_view device)
    : connection_(connect(address, [this](wire::Reply& reply) { receive(reply); })) {
  wire::Request request;
  request.mutable_hello()->set_version(protocol_version);
  request.mutable_hello()->set_device(std::string(device));
  const std::shared_ptr<Answer> answer = ask(std::move(request));
  await(*answer);
  welcome_ = answer->last_reply.welcome();
  require_of_server(message_limit() >= Limits::least_message && memory_limit() >= Limits::least_memory);
}

std::shared_ptr<Answer> Link::ask(wire::Request request, std::span<std::byte> room) {
  Turn turn(*this);
  if (request.has_download()) ++work_;
  auto answer = std::make_shared<Answer>(room, request.has_download() || request.has_wait(), runs_, work_);
  if (const std::scoped_lock lock(receiving_); !is_lost()) due_.push_back(answer);
  turn.send(std::move(request));
  runs_asked_after_ = answer->runs;
  return answer;
}

std::shared_ptr<Answer> Link::ask_for_echo() {
  wire::Request request;
  request.mutable_echo();
  return ask(std::move(request));
}

void Link::receive(wire::Reply& reply) {
  const std::scoped_lock lock(receiving_);
  bytes_received_ += static_cast<std::int64_t>(reply.ByteSizeLong());
  require_of_server(!due_.empty());
  Answer& answer = *due_.front();
  for (const std::uint32_t number : reply.raised_flags()) require_of_server(flags_.try_raising(number));
  if (!reply.has_failure() && !answer.room.empty()) {
    require_of_server(!reply.data().empty() && reply.data().size() <= answer.room.size());
    std::ranges::copy(std::as_bytes(std::span(reply.data())), answer.room.begin());
    answer.room = answer.room.subspan(reply.data().size());
    reply.clear_data();
    if (!answer.room.empty()) return;
  }
  counts_ = reply.counts();
  runs_answered_ = answer.runs;
  if (answer.settles && !reply.has_failure()) work_settled_ = answer.work;
  answer.last_reply = std::move(reply);
  answer.has_come = true;
  due_.pop_front();
}

void Link::await(Answer& answer) {
  if (std::exchange(answer.was_awaited, true)) return;
  connection_->await([&] { return answer.has_come.load(); });
  ++round_trips_;
  throw_if_failed(answer.last_reply);
}

void Link::settle() {
  if (work_settled_ == work_ && !is_lost()) return;  // as after a download
  wire::Request request;
  request.mutable_wait();
  await(*ask(std::move(request)));
}

void Link::catch_up() try {
  if (runs_answered_ != runs_) await(*ask_for_echo());
} catch (const Error&) {  // NOLINT(bugprone-empty-catch): the next use of the device reports the loss
}

// A run is a few bytes, so the sockets alone would let a loop queue hours of work.
void Link::keep_pace() {
  const std::int64_t runs = runs_;
  if (runs - runs_asked_after_ >= most_runs_in_flight / 2) ask_for_echo();
  const auto is_near = [&] { return runs - runs_answered_ < most_runs_in_flight; };
  if (is_near()) return;
  connection_->await(is_near);
  ++round_trips_;
}

wire::Counts Link::counts() const {
  const std::scoped_lock lock(receiving_);
  return counts_;
}

void Link::Turn::send(wire::Request request) {
  const auto bytes = static_cast<std::int64_t>(request.ByteSizeLong());
  if (request.has_run()) ++link_.runs_;
  if (request.has_run() || request.has_upload()) ++link_.work_;
  link_.connection_->send(std::move(request));
  ++link_.requests_;
  link_.bytes_sent_ += bytes;
}

bool Link::Turn::try_charge(std::int64_t bytes) {
  if (bytes > link_.spare_bytes()) return false;
  link_.used_bytes_ += bytes;
  return true;
}

void Link::Turn::give_up(wire::Request request, std::int64_t bytes) noexcept {
  link_.used_bytes_ -= bytes;
  try {
    send(std::move(request));
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the next use of the device reports the loss
  }
}

}  // namespace ingot::runtime::remote
