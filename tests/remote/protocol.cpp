// Requests that ingot's own client would never send.
#include "runtime/remote/protocol.hpp"

#include <doctest/doctest.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/generic/generic_stub.h>

#include <future>

#include "ingot/ingot.hpp"
#include "runtime/context.hpp"
#include "runtime/host/backend.hpp"
#include "runtime/remote/connection.hpp"
#include "runtime/remote/session.hpp"
#include "tests/remote/servers.hpp"

namespace ingot::test {
namespace {

using namespace runtime::remote;
using namespace std::string_literals;
using Kind = Error::Kind;
using Requests = std::vector<wire::Request>;

const std::string negation = R"({"outputs":[1],"nodes":[{"id":0,"op":"input","dtype":"i8","shape":[2]},)"
                             R"({"id":1,"op":"neg","operands":[0],"dtype":"i8","shape":[2]}]})";

std::string replaced(std::string text, const std::string& part, const std::string& by) {
  return text.replace(text.find(part), part.size(), by);
}

wire::Request hello(std::uint32_t version = protocol_version) {
  wire::Request request;
  request.mutable_hello()->set_version(version);
  return request;
}

wire::Request allocate(std::uint64_t buffer, std::uint64_t bytes) {
  wire::Request request;
  request.mutable_allocate()->set_buffer(buffer);
  request.mutable_allocate()->set_bytes(bytes);
  return request;
}

wire::Request release(std::uint64_t buffer) {
  wire::Request request;
  request.set_release(buffer);
  return request;
}

wire::Request upload(std::uint64_t buffer, const std::string& data, bool has_more = false) {
  wire::Request request;
  request.mutable_upload()->set_buffer(buffer);
  request.mutable_upload()->set_data(data);
  request.mutable_upload()->set_has_more(has_more);
  return request;
}

wire::Request download(std::uint64_t buffer, std::uint64_t bytes) {
  wire::Request request;
  request.mutable_download()->set_buffer(buffer);
  request.mutable_download()->set_bytes(bytes);
  return request;
}

wire::Request prepare(std::uint64_t plan, const std::string& json, const std::vector<fusion::Storage::Slot>& slots,
                      const std::map<int, int>& result_slots, bool overwrites_inputs = false) {
  wire::Request request;
  request.mutable_prepare()->set_plan(plan);
  request.mutable_prepare()->set_json(json);
  wire::Storage& storage = *request.mutable_prepare()->mutable_storage();
  for (const auto& [bytes, input] : slots) {
    storage.add_slot_bytes(bytes);
    storage.add_slot_inputs(input);
  }
  for (const auto& [result, slot] : result_slots) {
    storage.add_results(result);
    storage.add_result_slots(slot);
  }
  storage.set_overwrites_inputs(overwrites_inputs);
  return request;
}

/// Of a graph of two nodes, with the slots that the host gives it: its output, and its input.
wire::Request prepare(std::uint64_t plan, const std::string& json, std::int64_t bytes = 2) {
  return prepare(plan, json, {{bytes}, {bytes, 0}}, {{1, 0}});
}

wire::Request run(std::uint64_t plan, const std::vector<std::uint64_t>& bindings) {
  wire::Request request;
  request.mutable_run()->set_plan(plan);
  for (std::uint32_t place = 0; const std::uint64_t value : bindings) {
    request.mutable_run()->add_places(place++);
    request.mutable_run()->add_values(value);
  }
  return request;
}

/// Opens a call that sends exactly these bytes, and returns why it ended.
std::string send_raw(const Server& server, const std::string& bytes, bool has_token = true) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  grpc::GenericStub stub(grpc::CreateCustomChannel(server.address, grpc::InsecureChannelCredentials(), arguments));
  grpc::ClientContext call;
  if (has_token) call.AddMetadata(token_key, variable("INGOT_TOKEN"));
  const grpc::Slice slice(bytes);
  grpc::ByteBuffer request(&slice, 1), reply;
  std::promise<std::string> end;
  stub.UnaryCall(&call, "/ingot.wire.Device/Open", {}, &request, &reply,
                 [&](const grpc::Status& status) { end.set_value(status.error_message()); });
  return end.get_future().get();
}

/// Sends the requests as a new client, which the server must then drop.
void check_dropped(const Server& server, const Requests& requests, const std::string& cause) {
  const std::unique_ptr<Connection> connection = connect(Address::parse(server.address).value(), [](wire::Reply&) {});
  check_fails(Kind::Device, cause, [&] {
    connection->send(hello());
    for (const wire::Request& request : requests) connection->send(request);
    connection->await([] { return false; });
  });
}

/// The host's interpreter, on memory that a test can use up, and with a compiler that it can break.
struct ScarceHost final : runtime::Backend, runtime::Hardware {
  Hardware& hardware() override { return *this; }
  std::unique_ptr<runtime::Executable> prepare(std::shared_ptr<const ir::Graph> graph, runtime::Preparation /*how*/,
                                               runtime::Counters& /*counters*/) override {
    if (is_broken) throw Error(Kind::Device, "the test refuses this graph");
    return runtime::prepare_interpreted(std::move(graph), *this);
  }

  std::string description() const override { return real.description(); }
  bool accelerates(DType dtype) const override { return real.accelerates(dtype); }
  void* allocate(std::size_t bytes) override { return is_full ? nullptr : real.allocate(bytes); }
  void release(void* memory) noexcept override { real.release(memory); }
  std::uint32_t* allocate_flags(std::size_t count) override { return real.allocate_flags(count); }
  void upload(void* to, std::span<const std::byte> from) override { real.upload(to, from); }
  void download(std::span<std::byte> to, const void* from) override { real.download(to, from); }
  void wait() override {}

  Hardware& real = Device("host").context().hardware();
  bool is_full = false, is_broken = false;
};

/// A session with no socket.
struct Served {
  ScarceHost host;
  Offer offer{{{"host", &host, nullptr, [](const runtime::Executable&) { return true; }}},
              {.memory_bytes = Limits::least_memory}};
  std::vector<wire::Reply> replies;
  Session session{offer, [this](const wire::Reply& reply) { replies.push_back(reply); }};

  const wire::Reply& handle(const Requests& requests) {
    for (const wire::Request& request : requests) session.handle(request);
    return replies.back();
  }
};

void check_breaks_rule(const Requests& requests, const std::string& cause, Kind kind = Kind::Argument) {
  Served served;
  served.handle({hello(), allocate(1, 2), allocate(2, 2), prepare(1, negation)});
  check_fails(kind, cause, [&] { served.handle(requests); });
}

TEST_SUITE("remote: protocol") {
  TEST_CASE("another client's ids mean nothing, and that client goes on") {
    const Server server;
    const Tensor secret = tensor({7, 8}, {.device = server.name});  // its buffer 1
    eval(secret + 1);                                               // its plan 1
    for (const wire::Request& request : {download(1, 8), upload(1, "12345678"), release(1)}) {
      check_dropped(server, {request}, "this client has no buffer 1");
    }
    check_dropped(server, {run(1, {})}, "this client has no plan 1");
    check_dropped(server, {prepare(1, negation), run(1, {2, 1})}, "this client has no buffer 2");
    CHECK(secret.to_vector<int>() == std::vector{7, 8});
  }

  TEST_CASE("an oversized or malformed request ends only its own client") {
    const Server server({"--message-limit", "64KiB"});
    const Tensor kept = tensor({7, 8}, {.device = server.name});
    check_dropped(server, {allocate(1, 1 << 20), upload(1, std::string(1 << 17, 'x'))}, "larger than max");
    check_dropped(server, {wire::Request()}, "of no kind that this server knows");
    CHECK(send_raw(server, "\x0a\xff\xff\xff") == "the requests ended, or one was malformed");
    CHECK(send_raw(server, hello().SerializeAsString(), /*has_token=*/false).starts_with("the token is wrong"));
    CHECK((kept + 1).to_vector<int>() == std::vector{8, 9});
  }

  TEST_CASE("new memory shows nothing of its last owner") {
    constexpr int bytes = 4096;
    Served().handle({hello(), allocate(1, bytes), upload(1, std::string(bytes, 'x'))});
    CHECK((Served().handle({hello(), allocate(1, bytes), download(1, bytes)}).data() == std::string(bytes, '\0')));
  }

  TEST_CASE_FIXTURE(Served, "a device that is full spoils only the values that depend on it") {
    handle({hello(), allocate(1, 2), allocate(2, 2), allocate(4, 2), prepare(1, negation)});
    handle({upload(4, "\x05\x06")});
    host.is_full = true;
    handle({upload(2, "\x01\x02")});
    host.is_full = false;
    const wire::Failure failure = handle({run(1, {1, 2}), download(1, 2)}).failure();
    CHECK(static_cast<Kind>(failure.kind()) == Kind::OutOfMemory);
    CHECK(failure.message().starts_with("the server's device is out of memory"));
    CHECK(handle({run(1, {1, 4}), download(1, 2)}).data() == "\xfb\xfa");
  }

  TEST_CASE_FIXTURE(Served, "a graph that cannot be built spoils its result, and is tried again at its next run") {
    handle({hello(), allocate(1, 2), allocate(2, 2), upload(2, "\x05\x06"), prepare(1, negation)});
    host.is_broken = true;
    CHECK(handle({run(1, {1, 2}), download(1, 2)}).failure().message() == "the test refuses this graph");
    CHECK(handle({download(2, 2)}).data() == "\x05\x06");
    host.is_broken = false;
    CHECK(handle({run(1, {}), download(1, 2)}).data() == "\xfb\xfa");
    CHECK(replies.back().counts().fallbacks() == 0);
  }

  TEST_CASE_FIXTURE(Served, "results go where the client expects them, even if the server plans otherwise") {
    // The host would store only the last node, and not over the input.
    const std::string cube =
        R"({"outputs":[2],"nodes":[{"id":0,"op":"input","dtype":"i8","shape":[2],"disposable":true},)"
        R"({"id":1,"op":"mul","operands":[0,0],"dtype":"i8","shape":[2],"held":true},)"
        R"({"id":2,"op":"mul","operands":[1,0],"dtype":"i8","shape":[2]}]})";
    handle({hello(), allocate(1, 2), allocate(2, 2), prepare(1, cube, {{2, 0}, {2}}, {{1, 0}, {2, 1}}, true)});
    handle({upload(1, "\x01\x02"), run(1, {1, 2}), run(1, {})});
    CHECK(handle({download(1, 2)}).data() == "\x01\x10");
    CHECK(handle({download(2, 2)}).data() == "\x01\x40");
    CHECK(replies.back().counts().fallbacks() == 1);
  }

  TEST_CASE("each rule of the protocol is held") {
    check_fails(Kind::Argument, "a hello must come first", [] { Served().session.handle(allocate(1, 1)); });
    check_fails(Kind::Device, "speaks version 1", [] { Served().session.handle(hello(2)); });
    check_breaks_rule({hello()}, "only once");
    check_breaks_rule({allocate(1, 2)}, "1 cannot be the id of a new buffer");
    check_breaks_rule({allocate(4, 1 << 20)}, "a limit of 1048576", Kind::OutOfMemory);
    check_breaks_rule({allocate(4, UINT64_MAX)}, "a limit of 1048576", Kind::OutOfMemory);
    check_breaks_rule({download(1, 257)}, "has 256 bytes, not 257");
    check_breaks_rule({download(1, 0)}, "asks for no data");
    check_breaks_rule({upload(1, std::string(256, 'x'), true), upload(1, "x")}, "has 256 bytes, not 257");
    check_breaks_rule({upload(1, "x", true), upload(2, "x")}, "before that to 1 has ended");
    check_breaks_rule({prepare(1, negation)}, "1 cannot be the id of a new plan");
    check_breaks_rule({run(1, {1, 2, 1})}, "has none at 2");
    check_breaks_rule({run(1, {1, 1})}, "bound twice");
    check_breaks_rule({run(1, {1, 2}), release(2), run(1, {})}, "no buffer 2");
    check_breaks_rule({prepare(2, replaced(replaced(negation, "[2]", "[300]"), "[2]", "[300]"), 300), run(2, {1, 2})},
                      "has 256 bytes, not 300");
    const std::string gather = R"({"outputs":[1],"nodes":[{"id":0,"op":"input","dtype":"i32","shape":[1]},)"
                               R"({"id":1,"op":"gather","operands":[0,0],"axis":0,"dtype":"i32","shape":[1]}]})";
    check_breaks_rule({prepare(2, gather, 4), run(2, {1, 2, 5})}, "no flag 5");
    check_breaks_rule({prepare(2, negation, 1)}, "a slot is too small");
    check_breaks_rule({prepare(2, negation, -1)}, "a slot is too large");
    check_breaks_rule({prepare(2, negation, {{2}, {2, 0}}, {})}, "an output has no slot");
    check_breaks_rule({prepare(2, negation, {{2}, {2, 0}}, {{1, 2}})}, "no such node or slot");
    check_breaks_rule({prepare(2, negation, {{2}, {2, 2}}, {{1, 0}})}, "no such node or slot");
    check_breaks_rule({prepare(2, negation, {{2}, {2, 1}}, {{1, 1}})}, "what is no input");
    check_breaks_rule({prepare(2, negation, {{2}, {2, 0}, {2, 0}}, {{1, 0}})}, "a node has two slots");
  }

  TEST_CASE("a graph is verified, and can hold no code") {
    const auto check_refused = [&](const std::string& part, const std::string& by, const std::string& cause,
                                   Kind kind = Kind::File) {
      check_breaks_rule({prepare(2, replaced(negation, part, by))}, cause, kind);
    };
    check_refused("]}]}", "", "parse error");
    check_refused("[2]", "[3]", "does not broadcast");
    check_refused("[0]", "[1]", "no cycle");
    check_refused(R"("outputs":[1])", R"("outputs":[])", "no outputs", Kind::Argument);
    check_refused(R"("neg")", R"("call")", "there is no operation");
    check_refused(R"("neg")", R"("neg","source":"int x;")", "source");
    check_refused(R"("neg")", R"("neg","call":"*/ int x;")", R"(takes no "call")");
    check_refused("[2]}]", "[1099511627776,2]}]", "a slot is too small", Kind::Argument);
    CHECK_NOTHROW(Served().handle({hello(), prepare(1, replaced(negation, R"("neg")", R"("neg","apart":true)"))}));
  }

  TEST_CASE_FIXTURE(Served, "the sample of version 1 is served") {
    const auto send = [&](const std::string& bytes) { session.handle(std::as_bytes(std::span(bytes))); };
    REQUIRE(negation.size() == 132);
    // Two slots of 2 bytes, of which the second brings node 0. Node 1 goes to the first.
    const std::string storage = "\x0a\x02\x02\x02\x12\x02\x01\x00\x1a\x01\x01\x22\x01\x00"s;
    send("\x0a\x02\x08\x01");                                                    // hello: version 1
    send("\x42\x99\x01\x08\x01\x12\x84\x01" + negation + "\x1a\x0e" + storage);  // prepare: plan 1
    for (const char id : {'\1', '\2'}) send("\x2a\x04\x08"s + id + "\x10\x40");  // allocate: 64 bytes
    send("\x3a\x06\x08\x02\x12\x02\x01\xfe");                                    // upload: to buffer 2, {1, -2}
    send("\x4a\x0a\x08\x01\x12\x02\x00\x01\x1a\x02\x01\x02"s);                   // run: plan 1, on buffers 1 and 2
    send("\x12\x04\x08\x01\x10\x02");                                            // download: 2 bytes of buffer 1
    // The data, and the counts: one launch, with 4 bytes of scratch.
    CHECK(replies.back().SerializeAsString() == "\x1a\x02\xff\x02\x2a\x04\x28\x01\x38\x04");
    check_fails(Kind::Argument, "malformed", [&] { send("\x0a\x05"); });
  }
}

}  // namespace
}  // namespace ingot::test
