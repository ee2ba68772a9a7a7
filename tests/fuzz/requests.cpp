// An input is what one client sends to a server of the host device. Each part is a request, or else the JSON of a
// graph, which the next request to prepare one takes.
#include <utility>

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
    } else if (wire::Request request; request.ParseFromString(std::string(part)) && request.has_prepare()) {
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
  explicit Script(Order order) {
    // So that the graph still fits when a mutation makes it larger.
    constexpr std::int64_t spare_bytes = 32 << 10;
    for (fusion::Storage::Slot& slot : order.storage.slots) slot.bytes += spare_bytes;

    send([](wire::Request& request) { request.mutable_hello()->set_version(protocol_version); });
    send([](wire::Request& request) { request.mutable_add_flags(); });
    wire::Request prepare = prepare_request(plan_id, order);
    send_part(std::exchange(*prepare.mutable_prepare()->mutable_json(), {}));
    send_part(prepare.SerializeAsString());
    run(order.storage);
    const ir::NodeId output = order.graph->outputs[0];
    const std::uint64_t result = order.storage.slot_of[output] + 1;
    send([&](wire::Request& request) {
      request.mutable_download()->set_buffer(result);
      request.mutable_download()->set_bytes((*order.graph)[output].bytes());
    });
    require(client_.reply().has_data(), "a seed gets its result");
    send([&](wire::Request& request) { request.set_release(result); });
    send([](wire::Request& request) { request.mutable_echo(); });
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

  void run(const fusion::Storage& storage) {
    wire::Run bindings;
    bindings.set_plan(plan_id);
    for (int slot = 0; slot < std::ssize(storage.slots); ++slot) {
      send([&](wire::Request& request) {
        request.mutable_allocate()->set_buffer(slot + 1);
        request.mutable_allocate()->set_bytes(storage.slots[slot].bytes);
      });
      if (storage.slots[slot].input != ir::no_node) upload(slot + 1);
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
  for (const ir::Graph& sample : sample_graphs()) {
    const auto graph = std::make_shared<const ir::Graph>(sample);
    all.push_back(Script(draw_up_order(graph, nullptr, {})).text());
    all.push_back(Script(draw_up_order(graph, &sample_target(), {})).text());  // which is not what the host expects
  }
  return all;
}

void read(std::string_view input) {
  Client client;
  for (const std::string_view part : parts_of(input)) client.send(part);
}

}  // namespace ingot::fuzz
