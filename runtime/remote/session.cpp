#include "runtime/remote/session.hpp"

#include <nlohmann/json.hpp>
#include <utility>

#include "ir/fail.hpp"
#include "ir/target_json.hpp"
#include "runtime/remote/protocol.hpp"

namespace ingot::runtime::remote {
namespace {

/// A client only chooses among these, so it never makes the server open a device.
std::size_t find_device(const std::vector<ServedDevice>& devices, const std::string& name) {
  std::string names;
  for (std::size_t i = 0; i < devices.size(); ++i) {
    if (name.empty() || devices[i].name == name || devices[i].name == name + ":0") return i;
    names += (i == 0 ? "" : ", ") + devices[i].name;
  }
  fail(Error::Kind::Device, "the server offers {}, and not {}", names, ir::in_quotes(name));
}

void describe(const ServedDevice& device, const Limits& limits, wire::Welcome& welcome) {
  const Hardware& hardware = device.backend->hardware();
  welcome.set_device(device.name);
  welcome.set_description(hardware.description());
  if (device.target != nullptr) welcome.set_target(ir::to_text(ir::to_json(*device.target)));
  welcome.set_is_software(hardware.is_software());
  for (unsigned bit = 0; bit <= static_cast<unsigned>(DType::F64); ++bit) {
    const auto dtype = static_cast<DType>(bit);
    if (hardware.computes(dtype)) welcome.set_computed_types(welcome.computed_types() | 1U << bit);
    if (hardware.accelerates(dtype)) welcome.set_accelerated_types(welcome.accelerated_types() | 1U << bit);
  }
  welcome.set_memory_limit(limits.memory_bytes);
  welcome.set_message_limit(limits.message_bytes);
}

}  // namespace

Offer::Offer(std::vector<ServedDevice> served_devices, Limits client_limits)
    : devices(std::move(served_devices)), limits(client_limits) {
  for (const ServedDevice& device : devices) flag_blocks.emplace_back(device.backend->hardware());
}

void Session::handle(const wire::Request& request) {
  using Request = wire::Request;
  if (request.has_hello() == workplace_.has_value())
    fail(Error::Kind::Argument, "a hello must come first, and only once");
  switch (request.kind_case()) {
    case Request::kHello: return greet(request.hello());
    case Request::kDownload: return download(request.download());
    case Request::kWait: return answer([&](wire::Reply& reply) { settle(reply); });
    case Request::kEcho: return answer([](wire::Reply& /*reply*/) {});
    case Request::kAllocate: return holdings().add_buffer(request.allocate().buffer(), request.allocate().bytes());
    case Request::kRelease: return holdings().remove_buffer(request.release());
    case Request::kUpload:
      return holdings().write_chunk(request.upload().buffer(), request.upload().data(), request.upload().has_more());
    case Request::kPrepare: return prepare(request.prepare());
    case Request::kRun: return run(request.run());
    case Request::kForget:
      holdings().refund(entry(request.forget()).cost);
      plans_.erase(request.forget());
      return;
    case Request::kAddFlags: return holdings().add_flags();
    case Request::KIND_NOT_SET: break;
  }
  fail(Error::Kind::Argument, "a request is of no kind that this server knows");
}

void Session::handle(std::span<const std::byte> bytes) {
  if (std::ssize(bytes) > offer_.limits.message_bytes) {
    fail(Error::Kind::Argument, "a request has {} bytes, and the limit is {}", bytes.size(),
         offer_.limits.message_bytes);
  }
  wire::Request request;
  if (!request.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) {
    fail(Error::Kind::Argument, "a request is malformed");
  }
  handle(request);
}

void Session::answer(const std::function<void(wire::Reply&)>& fill) {
  wire::Reply reply;
  try {
    fill(reply);
  } catch (const Error& error) {
    reply.mutable_failure()->set_kind(static_cast<std::uint32_t>(error.kind()));
    reply.mutable_failure()->set_message(error.what());
  }
  workplace_->report(*reply.mutable_counts());
  send_(reply);
}

void Session::greet(const wire::Hello& hello) {
  if (hello.version() != protocol_version) {
    fail(Error::Kind::Device, "the server speaks version {} of the protocol, and the client {}", protocol_version,
         hello.version());
  }
  const std::size_t chosen = find_device(offer_.devices, hello.device());
  const ServedDevice& device = offer_.devices[chosen];
  workplace_.emplace(device, offer_.flag_blocks[chosen], offer_.limits.memory_bytes);
  answer([&](wire::Reply& reply) { describe(device, offer_.limits, *reply.mutable_welcome()); });
}

Session::Entry& Session::entry(std::uint64_t plan) {
  const auto found = plans_.find(plan);
  if (found == plans_.end()) fail(Error::Kind::Argument, "this client has no plan {}", plan);
  return found->second;
}

void Session::prepare(const wire::Prepare& request) {
  if (plans_.contains(request.plan())) fail(Error::Kind::Argument, "{} cannot be the id of a new plan", request.plan());
  const std::int64_t cost = plan_cost(request.ByteSizeLong());
  holdings().charge(cost);
  plans_.emplace(request.plan(), Entry{ServedPlan(read_order(request)), cost});
}

void Session::run(const wire::Run& request) {
  ServedPlan& plan = entry(request.plan()).plan;
  if (request.places_size() != request.values_size()) {
    fail(Error::Kind::Argument, "a run has {} places for {} values", request.places_size(), request.values_size());
  }
  for (int i = 0; i < request.places_size(); ++i) plan.bind(request.places(i), request.values(i));
  plan.run(*workplace_, ++runs_);
}

void Session::settle(wire::Reply& reply) {
  for (const std::uint32_t flag : holdings().settle()) reply.add_raised_flags(flag);
}

void Session::download(const wire::Download& request) {
  ClientBuffer& buffer = holdings().buffer(request.buffer(), request.bytes());
  if (request.bytes() == 0) fail(Error::Kind::Argument, "a download from buffer {} asks for no data", request.buffer());
  answer([&](wire::Reply& reply) {
    settle(reply);
    // The last chunk stays in the reply.
    holdings().read(buffer, static_cast<std::int64_t>(request.bytes()), [&](std::string chunk) {
      if (reply.has_data()) send_(std::exchange(reply, {}));
      reply.set_data(std::move(chunk));
    });
  });
}

}  // namespace ingot::runtime::remote
