#include "runtime/remote/session.hpp"

#include <algorithm>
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

void describe(const ServedPlan& plan, wire::Plan& message) {
  const Executable& executable = *plan.executable();
  for (const fusion::Storage::Slot& slot : plan.slots()) {
    message.add_slot_bytes(slot.bytes);
    message.add_slot_inputs(slot.input);
  }
  for (const ir::NodeId result : executable.storage.results) {
    message.add_results(result);
    message.add_result_slots(executable.storage.slot_of[result]);
  }
  message.set_overwrites_inputs(executable.storage.overwrites_inputs);
  message.set_launches(executable.launches);
  message.set_is_provisional(executable.is_provisional);
}

Preparation read_preparation(const wire::Prepare& request, std::int64_t spare_bytes) {
  if (request.specialization() > static_cast<std::uint32_t>(Specialization::Never)) {
    fail(Error::Kind::Argument, "there is no specialization {}", request.specialization());
  }
  return {.fuse = request.fuse(),
          .specialization = static_cast<Specialization>(request.specialization()),
          .is_deterministic = request.is_deterministic(),
          .forced_variant = request.forced_variant(),
          .is_hot = request.is_hot(),
          .spare_bytes = static_cast<std::int64_t>(std::min<std::uint64_t>(request.spare_bytes(), spare_bytes))};
}

void move_counts(Counters& from, wire::Reply& to) {
  if (from.compiles + from.cache_loads + from.fallbacks + from.tunings == 0) return;
  wire::Counts& counts = *to.mutable_counts();
  counts.set_compiles(from.compiles.exchange(0));
  counts.set_cache_loads(from.cache_loads.exchange(0));
  counts.set_fallbacks(from.fallbacks.exchange(0));
  counts.set_tunings(from.tunings.exchange(0));
}

}  // namespace

Offer::Offer(std::vector<ServedDevice> served_devices, Limits client_limits)
    : devices(std::move(served_devices)), limits(client_limits) {
  for (const ServedDevice& device : devices) flag_blocks.emplace_back(device.backend->hardware());
}

void Session::handle(const wire::Request& request) {
  using Request = wire::Request;
  if (request.has_hello() == holdings_.has_value())
    fail(Error::Kind::Argument, "a hello must come first, and only once");
  switch (request.kind_case()) {
    case Request::kHello: return greet(request.hello());
    case Request::kPrepare: return prepare(request.prepare());
    case Request::kDownload: return download(request.download());
    case Request::kWait: return wait();
    case Request::kAllocate: return holdings_->add_buffer(request.allocate().buffer(), request.allocate().bytes());
    case Request::kRelease: return holdings_->remove_buffer(request.release());
    case Request::kUpload:
      return holdings_->write_chunk(request.upload().buffer(), request.upload().data(), request.upload().has_more());
    case Request::kRun: return run(request.run());
    case Request::kForget:
      holdings_->refund(entry(request.forget()).cost);
      plans_.erase(request.forget());
      return;
    case Request::kAddFlags: return holdings_->add_flags();
    case Request::kEcho: return send_({});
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
  move_counts(counters_, reply);
  send_(reply);
}

void Session::greet(const wire::Hello& hello) {
  if (hello.version() != protocol_version) {
    fail(Error::Kind::Device, "the server speaks version {} of the protocol, and the client {}", protocol_version,
         hello.version());
  }
  const std::size_t chosen = find_device(offer_.devices, hello.device());
  device_ = &offer_.devices[chosen];
  holdings_.emplace(device_->backend->hardware(), offer_.flag_blocks[chosen], offer_.limits.memory_bytes);
  answer([&](wire::Reply& reply) { describe(*device_, offer_.limits, *reply.mutable_welcome()); });
}

Session::Entry& Session::entry(std::uint64_t plan) {
  const auto found = plans_.find(plan);
  if (found == plans_.end()) fail(Error::Kind::Argument, "this client has no plan {}", plan);
  return found->second;
}

void Session::prepare(const wire::Prepare& request) {
  if (plans_.contains(request.plan())) fail(Error::Kind::Argument, "{} cannot be the id of a new plan", request.plan());
  const Entry* like = request.has_like() ? &entry(request.like()) : nullptr;
  answer([&](wire::Reply& reply) { add_plan(request, like, reply); });
}

void Session::add_plan(const wire::Prepare& request, const Entry* like, wire::Reply& reply) {
  const std::int64_t cost = like != nullptr ? like->cost : plan_cost(std::ssize(request.json()));
  holdings_->require_room(cost);
  const Preparation preparation = read_preparation(request, holdings_->spare_bytes() - cost);
  auto graph = like != nullptr ? like->plan.graph() : std::make_shared<const ir::Graph>(read_graph(request.json()));
  ServedPlan plan(*device_, std::move(graph), preparation, offer_.limits.memory_bytes, counters_);
  if (plan.executable() == nullptr) return;
  describe(plan, *reply.mutable_plan());
  holdings_->charge(cost);
  plans_.emplace(request.plan(), Entry{std::move(plan), cost});
}

void Session::run(const wire::Run& request) {
  ServedPlan& plan = entry(request.plan()).plan;
  if (request.places_size() != request.values_size()) {
    fail(Error::Kind::Argument, "a run has {} places for {} values", request.places_size(), request.values_size());
  }
  for (int i = 0; i < request.places_size(); ++i) plan.bind(request.places(i), request.values(i));
  plan.run(*holdings_, ++runs_);
}

void Session::settle(wire::Reply& reply) {
  for (const std::uint32_t flag : holdings_->settle()) reply.add_raised_flags(flag);
}

void Session::wait() {
  answer([&](wire::Reply& reply) { settle(reply); });
}

void Session::download(const wire::Download& request) {
  ClientBuffer& buffer = holdings_->buffer(request.buffer(), request.bytes());
  if (request.bytes() == 0) fail(Error::Kind::Argument, "a download from buffer {} asks for no data", request.buffer());
  answer([&](wire::Reply& reply) {
    settle(reply);
    // The last chunk stays in the reply.
    holdings_->read(buffer, static_cast<std::int64_t>(request.bytes()), [&](std::string chunk) {
      if (reply.has_data()) send_(std::exchange(reply, {}));
      reply.set_data(std::move(chunk));
    });
  });
}

}  // namespace ingot::runtime::remote
