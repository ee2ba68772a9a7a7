// Callers that are turned away, and either side dying or falling silent.
#include <doctest/doctest.h>

#include <csignal>
#include <future>
#include <thread>

#include "ingot/ingot.hpp"
#include "tests/remote/servers.hpp"

namespace ingot::test {
namespace {

using Kind = Error::Kind;

// More than the sockets and gRPC hold between them, and so much that freeing it gives it back to the system.
constexpr std::int64_t large_bytes = 96 << 20;

Tensor large_tensor(Device device) {
  const std::vector<std::uint8_t> bytes(large_bytes);
  return tensor(bytes, bytes.size(), {.device = device});
}

/// Sends itself SIGNAL once it has moved half of a tensor, which it is then SENDING or receiving.
TEST_CASE("vanish in mid-call" * doctest::test_suite("child") * doctest::skip()) {
  const Device device = variable("SERVED");
  const auto moved = variable("SENDING") == "1" ? &Traffic::bytes_sent : &Traffic::bytes_received;
  std::thread([=] {
    while (traffic(device).*moved < large_bytes / 2) std::this_thread::sleep_for(std::chrono::microseconds(200));
    std::raise(std::stoi(variable("SIGNAL")));
  }).detach();
  for (;;) large_tensor(device).to_vector<std::uint8_t>();
}

Process vanishing_client(const Server& server, int signal, bool is_sending) {
  const VariableScope served("SERVED", server.name), number("SIGNAL", std::to_string(signal)),
      direction("SENDING", is_sending ? "1" : "0");
  return Process({built_program("ingot-remote-tests"), "--no-skip", "--test-case=vanish in mid-call"});
}

void check_survives_client(int signal, bool is_sending) {
  const Server server({"--timeout", "2"});
  const Tensor kept = tensor({4, 5}, {.device = server.name});
  const std::int64_t before = server.process.resident_bytes();
  const Process client = vanishing_client(server, signal, is_sending);

  CHECK(std::stoll(server.process.await("client 2 left, and ")) >= large_bytes);
  CHECK(server.process.resident_bytes() < before + large_bytes / 2);
  CHECK((kept + 1).to_vector<int>() == std::vector{5, 6});
}

TEST_SUITE("remote: failures") {
  TEST_CASE("a wrong token is refused, and others are served") {
    const Server server;
    for (const char* token : {"another", "the token of a tes", "the token of a test "}) {
      const VariableScope wrong("INGOT_TOKEN", token);
      check_fails(Kind::Device, "the token is wrong", [&] { Device{server.name}; });
    }
    {
      const VariableScope none("INGOT_TOKEN", "");
      check_fails(Kind::Argument, "INGOT_TOKEN is not set", [&] { Device{server.name}; });
    }
    check_serves(server.name);
    CHECK(server.process.output().find("the token of") == std::string::npos);
  }

  TEST_CASE("a full server says so") {
    const Server server({"--max-clients", "1", "--device", "cpu"});
    const Device first = server.name;
    check_fails(Kind::Device, "the server is full", [&] { Device("remote://" + server.address + "/cpu"); });
    check_serves(first);
  }

  TEST_CASE("a client that is killed in mid-call has its memory freed, and others are served") {
    SUBCASE("while it sends") { check_survives_client(SIGKILL, true); }
    SUBCASE("while it receives") { check_survives_client(SIGKILL, false); }
  }

  TEST_CASE("so has one that only falls silent") {
    SUBCASE("while it sends") { check_survives_client(SIGSTOP, true); }
    SUBCASE("while it receives") { check_survives_client(SIGSTOP, false); }
  }

  TEST_CASE("Ctrl-C does not wait for a client that has stopped reading") {
    Server server({"--timeout", "1000"});
    const Process client = vanishing_client(server, SIGSTOP, false);
    client.await_frozen();
    server.process.signal(SIGINT);
    server.process.await("client 1 left");
    CHECK(server.process.finish() == 0);
  }

  TEST_CASE("a server that is killed in mid-call is an error, from then on") {
    const Server server;
    const Tensor x = tensor({1, 2}, {.device = server.name});
    server.process.freeze();
    const std::int64_t requests = traffic(x.device()).requests;
    auto reading = std::async(std::launch::async, [&] { return x.to_vector<int>(); });
    wait_until([&] { return traffic(x.device()).requests > requests; }, "the read is sent");
    server.process.signal(SIGKILL);
    const std::string loss = "the server at " + server.address + " is lost";
    check_fails(Kind::Device, loss, [&] { reading.get(); });
    check_fails(Kind::Device, loss, [&] { eval(x + 1); });
    check_fails(Kind::Device, loss, [&] { x.device().sync(); });
    CHECK(x.device().stats().bytes_in_use > 0);
    check_serves("host");
  }

  TEST_CASE("a server that falls silent is an error within the deadline, and its name connects anew") {
    const VariableScope timeout("INGOT_REMOTE_TIMEOUT", "1");
    const Server server;
    const Tensor x = tensor({1, 2}, {.device = server.name});
    server.process.freeze();
    const char* silence = "has not answered for 1 seconds";
    SUBCASE("for a read") {
      check_fails(Kind::Device, silence, [&] { x.to_vector<int>(); });
    }
    SUBCASE("for a staged read") {
      StagingBuffer staging(2 * sizeof(int), x.device());
      staging.read(x);
      check_fails(Kind::Device, silence, [&] { staging.bytes(); });
    }
    SUBCASE("for an upload that fills the socket, and for a new client") {
      check_fails(Kind::Device, silence, [&] { large_tensor(x.device()); });
      check_fails(Kind::Device, silence, [&] { Device{server.name}; });
    }
    server.process.signal(SIGCONT);
    CHECK(Device(server.name) != x.device());
    check_serves(server.name);
  }

  TEST_CASE("a server that is only busy is waited for") {
    const VariableScope timeout("INGOT_REMOTE_TIMEOUT", "1");
    const Server server;
    const Tensor identity = contiguous(eye(128, {.device = server.name}));
    using Clock = std::chrono::steady_clock;
    Clock::duration waited{};
    for (int products = 16; waited < std::chrono::milliseconds(1300); products *= 2) {
      Tensor x = identity;
      for (int i = 0; i < products; ++i) x = matmul(x, identity);
      const Clock::time_point start = Clock::now();
      CHECK(sum(x).item<int>() == 128);
      waited = Clock::now() - start;
    }
  }
}

}  // namespace
}  // namespace ingot::test
