// An input is what one client sends to a server of the host device. Each part is a request, or else the JSON of a
// graph, which the next request to prepare one takes.
#include <nlohmann/json.hpp>

#include "ir/json.hpp"
#include "runtime/host/backend.hpp"
#include "runtime/remote/protocol.hpp"
#include "runtime/remote/session.hpp"
#include "tests/fuzz/graphs.hpp"
#include "tests/fuzz/target.hpp"

namespace ingot::fuzz {
namespace {

using namespace runtime::remote;

constexpr std::uint64_t plan_id = 1;

/// Never destroyed, like a device.
Offer& offer() {
  static runtime::Backend* const host = runtime::make_host_backend().release();
  static Offer& offer = *new Offer(
      {{.name = "host", .backend = host, .hides_temporaries = [](const runtime::Executable&) { return true; }}},
      {.memory_bytes = Limits::least_memory});
  return offer;
}

class Client {
 public:
  void send(std::string_view part) {
    if (part.starts_with('{')) {
      graph_ = part;
    } else if (wire::Request request; request.ParseFromString(std::string(part)) && request.prepare().has_json()) {
      request.mutable_prepare()->mutable_json()->append(std::exchange(graph_, {}));
      session_.handle(request);
    } else {
      session_.handle(std::as_bytes(std::span(part)));
    }
    require(session_.used_bytes() >= 0 && session_.used_bytes() <= offer().limits.memory_bytes,
            "a client stays within its limit");
  }

  const wire::Reply& reply() const { return reply_; }

 private:
  std::string graph_;
  wire::Reply reply_;
  Session session_{offer(), [this](const wire::Reply& reply) { reply_ = reply; }};
};

/// Writes down what a client that keeps the rules sends to run a graph.
class Script {
 public:
  explicit Script(const ir::Graph& graph) {
    send([](wire::Request& request) { request.mutable_hello()->set_version(protocol_version); });
    send([](wire::Request& request) { request.mutable_add_flags(); });
    send_part(ir::to_json(graph).dump());
    send([](wire::Request& request) {
      request.mutable_prepare()->set_plan(plan_id);
      request.mutable_prepare()->set_json("");
    });
    const wire::Plan plan = client_.reply().plan();
    run(plan);
    const std::uint64_t result = plan.result_slots(0) + 1;
    send([&](wire::Request& request) {
      request.mutable_download()->set_buffer(result);
      request.mutable_download()->set_bytes(plan.slot_bytes(plan.result_slots(0)));
    });
    require(client_.reply().has_data(), "a seed gets its result");
    send([&](wire::Request& request) { request.set_release(result); });
    send([](wire::Request& request) {
      request.mutable_prepare()->set_plan(plan_id + 1);
      request.mutable_prepare()->set_like(plan_id);
    });
    send([](wire::Request& request) { request.set_forget(plan_id); });
    send([](wire::Request& request) { request.mutable_wait(); });
  }

  const std::string& text() const { return text_; }

 private:
  void send_part(const std::string& part) {
    client_.send(part);
    text_.append(text_.empty() ? "" : separator).append(part);
  }

  void send(const std::function<void(wire::Request&)>& fill) {
    wire::Request request;
    fill(request);
    send_part(request.SerializeAsString());
  }

  void upload(std::uint64_t buffer) {
    for (const bool has_more : {true, false}) {
      send([&](wire::Request& request) {
        request.mutable_upload()->set_buffer(buffer);
        request.mutable_upload()->set_data(std::string(4, '\0'));
        request.mutable_upload()->set_has_more(has_more);
      });
    }
  }

  void run(const wire::Plan& plan) {
    wire::Run bindings;
    bindings.set_plan(plan_id);
    for (int slot = 0; slot < plan.slot_bytes_size(); ++slot) {
      send([&](wire::Request& request) {
        request.mutable_allocate()->set_buffer(slot + 1);
        request.mutable_allocate()->set_bytes(plan.slot_bytes(slot));
      });
      if (plan.slot_inputs(slot) != ir::no_node) upload(slot + 1);
      bindings.add_places(slot);
      bindings.add_values(slot + 1);
    }
    send([&](wire::Request& request) { *request.mutable_run() = bindings; });
  }

  Client client_;
  std::string text_;
};

}  // namespace

std::vector<std::string> seeds() {
  std::vector<std::string> all;
  for (const ir::Graph& graph : sample_graphs()) all.push_back(Script(graph).text());
  return all;
}

void read(std::string_view input) {
  Client client;
  for (const std::string_view part : parts_of(input)) client.send(part);
}

}  // namespace ingot::fuzz
