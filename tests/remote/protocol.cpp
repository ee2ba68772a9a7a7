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

wire::Request prepare(std::uint64_t plan, const std::string& json) {
  wire::Request request;
  request.mutable_prepare()->set_plan(plan);
  request.mutable_prepare()->set_json(json);
  return request;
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
  const std::unique_ptr<Connection> connection = connect(Address::parse(server.address).value());
  check_fails(Kind::Device, cause, [&] {
    connection->send(hello());
    for (const wire::Request& request : requests) connection->send(request);
    for (;;) connection->receive();
  });
}

/// The host's interpreter, on memory that a test can use up.
struct ScarceHost final : runtime::Backend, runtime::Hardware {
  Hardware& hardware() override { return *this; }
  std::unique_ptr<runtime::Executable> prepare(std::shared_ptr<const ir::Graph> graph, runtime::Preparation /*how*/,
                                               runtime::Counters& /*counters*/) override {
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
  bool is_full = false;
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
  // The negation's slots on the host are its output, its input and its temporaries.
  served.handle({hello(), allocate(1, 2), allocate(2, 2), allocate(3, 256), prepare(1, negation)});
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
    check_dropped(server, {prepare(1, negation), run(1, {2, 1, 3})}, "this client has no buffer 2");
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
    handle({hello(), allocate(1, 2), allocate(2, 2), allocate(3, 256), allocate(4, 2), prepare(1, negation)});
    handle({upload(4, "\x05\x06")});
    host.is_full = true;
    handle({upload(2, "\x01\x02")});
    host.is_full = false;
    const wire::Failure failure = handle({run(1, {1, 2, 3}), download(1, 2)}).failure();
    CHECK(static_cast<Kind>(failure.kind()) == Kind::OutOfMemory);
    CHECK(failure.message().starts_with("the server's device is out of memory"));
    CHECK(handle({run(1, {1, 4, 3}), download(1, 2)}).data() == "\xfb\xfa");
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
    check_breaks_rule({run(1, {1, 2, 3, 1})}, "has none at 3");
    check_breaks_rule({run(1, {1, 1, 3})}, "bound twice");
    check_breaks_rule({run(1, {1, 2, 3}), release(2), run(1, {})}, "no buffer 2");
    check_breaks_rule({prepare(2, replaced(replaced(negation, "[2]", "[300]"), "[2]", "[300]")), run(2, {1, 2, 3})},
                      "has 256 bytes, not 300");
    const std::string gather = R"({"outputs":[1],"nodes":[{"id":0,"op":"input","dtype":"i32","shape":[1]},)"
                               R"({"id":1,"op":"gather","operands":[0,0],"axis":0,"dtype":"i32","shape":[1]}]})";
    check_breaks_rule({prepare(2, gather), run(2, {1, 2, 3, 5})}, "no flag 5");
  }

  TEST_CASE_FIXTURE(Served, "a graph is verified, and can hold no code") {
    handle({hello()});
    const auto check_refused = [&](const std::string& part, const std::string& by, const std::string& cause) {
      const std::string message = handle({prepare(1, replaced(negation, part, by))}).failure().message();
      CHECK_MESSAGE(message.find(cause) != std::string::npos, message);
    };
    check_refused("]}]}", "", "parse error");
    check_refused("[2]", "[3]", "does not broadcast");
    check_refused("[0]", "[1]", "no cycle");
    check_refused(R"("outputs":[1])", R"("outputs":[])", "no outputs");
    check_refused(R"("neg")", R"("call")", "there is no operation");
    check_refused(R"("neg")", R"("neg","source":"int x;")", "source");
    check_refused(R"("neg")", R"("neg","call":"*/ int x;")", R"(takes no "call")");
    check_refused("[2]}]", "[1099511627776,2]}]", "out of memory");
    CHECK(handle({prepare(1, replaced(negation, R"("neg")", R"("neg","apart":true)"))}).has_plan());
  }

  TEST_CASE_FIXTURE(Served, "the sample of version 1 is served") {
    const auto send = [&](const std::string& bytes) { session.handle(std::as_bytes(std::span(bytes))); };
    REQUIRE(negation.size() == 132);
    send("\x0a\x02\x08\x01");                                                          // hello: version 1
    send("\x12\x89\x01\x08\x01\x12\x84\x01" + negation);                               // prepare: plan 1
    for (const char id : {'\1', '\2', '\3'}) send("\x2a\x04\x08"s + id + "\x10\x40");  // allocate: 64 bytes
    send("\x3a\x06\x08\x02\x12\x02\x01\xfe");                                          // upload: to buffer 2, {1, -2}
    send("\x42\x0c\x08\x01\x12\x03\x00\x01\x02\x1a\x03\x01\x02\x03"s);  // run: plan 1, on buffers 1, 2 and 3
    send("\x1a\x04\x08\x01\x10\x02");                                   // download: 2 bytes of buffer 1
    CHECK(replies.back().SerializeAsString() == "\x22\x02\xff\x02");
    check_fails(Kind::Argument, "malformed", [&] { send("\x0a\x05"); });
  }
}

}  // namespace
}  // namespace ingot::test
