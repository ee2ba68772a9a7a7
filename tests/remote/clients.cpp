// A remote device in ordinary use, and the command that serves it.
#include <doctest/doctest.h>

#include <algorithm>
#include <csignal>
#include <numeric>

#include "examples/gpt2/model.hpp"
#include "ingot/ingot.hpp"
#include "runtime/remote/address.hpp"
#include "tests/remote/servers.hpp"

namespace ingot::test {
namespace {

using Kind = Error::Kind;
using runtime::remote::Address;

Traffic traffic_of(const std::function<void()>& work) {
  const Traffic before = traffic(default_device());
  work();
  const Traffic after = traffic(default_device());
  return {after.requests - before.requests, after.round_trips - before.round_trips,
          after.bytes_sent - before.bytes_sent, after.bytes_received - before.bytes_received};
}

/// As deep as the real one, so that its graph and its bindings are as long.
NamedTensors narrow_gpt2() {
  constexpr std::int64_t layers = 12, width = gpt2::head_width, context = 32, vocabulary = 96;
  const DeviceScope scope("host");
  default_device().seed(1);
  NamedTensors weights{{"wte.weight", randn({vocabulary, width})}, {"wpe.weight", randn({context, width})}};
  const auto add = [&](const std::string& name, const Shape& shape) {
    weights[name + ".weight"] = randn(shape) * 0.2 + (shape.size() == 1 ? 1 : 0);
    weights[name + ".bias"] = randn({shape[0]}) * 0.1;
  };
  for (int i = 0; i < layers; ++i) {
    const std::string h = "h." + std::to_string(i) + ".";
    add(h + "ln_1", {width});
    add(h + "attn.c_attn", {3 * width, width});
    add(h + "attn.c_proj", {width, width});
    add(h + "ln_2", {width});
    add(h + "mlp.c_fc", {width, width});
    add(h + "mlp.c_proj", {width, width});
  }
  add("ln_f", {width});
  return weights;
}

struct Decoding {
  std::vector<std::int64_t> tokens{0};
  Traffic first{}, last{};
};

Decoding decode(NamedTensors weights, Device device, int steps) {
  const DeviceScope scope(device);
  for (auto& [name, weight] : weights) weight = to(weight, device);
  const gpt2::Model model(weights, DType::F32);
  gpt2::Cache cache = model.empty_cache();
  device.sync();
  Decoding decoding;
  for (int step = 0; step < steps; ++step) {
    (step == 0 ? decoding.first : decoding.last) = traffic_of([&] {
      const Tensor token = tensor(std::span(decoding.tokens).last(1), {1, 1});
      const Tensor logits = model.logits(model.features(token, arange(1) + step, &cache));
      decoding.tokens.push_back(argmax(flatten(logits), 0).item<std::int64_t>());
    });
  }
  return decoding;
}

/// The server stands still meanwhile, so work that waited for it would fail.
void check_waits_for_nothing(const Server& server, const std::function<void()>& work) {
  server.process.freeze();
  CHECK(traffic_of(work).round_trips == 0);
  server.process.signal(SIGCONT);
}

/// An interpreter stores the range, which takes 8 MiB.
Tensor long_sum() { return sum(arange(1 << 20)); }

Outcome try_serving(const Words& options, const std::string& token) {
  Words command{"timeout", "30", built_program("ingot"), "serve", "--device", "host"};
  command.insert(command.end(), options.begin(), options.end());
  return run_program(command, {"INGOT_TOKEN=" + token});
}

void check_refused(const Outcome& outcome, int status, const std::string& cause) {
  INFO(outcome.output);
  CHECK(outcome.status == status);
  CHECK(outcome.output.find(cause) != std::string::npos);
}

/// It signs itself, for 127.0.0.1.
struct Certificate {
  Certificate() {
    const Outcome outcome =
        run_program({"openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
                     "-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1", "-out", file, "-keyout", key});
    REQUIRE_MESSAGE(outcome.status == 0, outcome.output);
  }

  TemporaryFolder folder;
  std::string file = folder.path() / "certificate.pem", key = folder.path() / "key.pem";
};

TEST_SUITE("remote: clients") {
  TEST_CASE("a warm GPT-2 decode step is one round trip, and under 2 KB") {
    constexpr int steps = 14;  // past the run at which a plan is tuned
    const VariableScope no_tuning("INGOT_TUNING_SECONDS", "0");
    const Server server({}, "cpu");
    const NamedTensors weights = narrow_gpt2();
    const Decoding remote = decode(weights, server.name, steps);
    CHECK(remote.tokens == decode(weights, "host", steps).tokens);
    CHECK(remote.first.bytes_sent > 20'000);
    CHECK(remote.first.round_trips == 1);
    CHECK(remote.last.round_trips == 1);
    CHECK(remote.last.bytes_sent < 2000);
    MESSAGE("the first step sends ", remote.first.bytes_sent, " bytes, and a warm one ", remote.last.bytes_sent, " in ",
            remote.last.requests, " requests");
  }

  TEST_CASE("new graphs wait for nothing, nor does a plan that turns hot and is tuned") {
    const VariableScope budget("INGOT_TUNING_SECONDS", "100");
    const Server server({}, "cpu");
    const DeviceScope scope(server.name);
    constexpr int rows = 2048, width = 16, steps = 12;
    Tensor x, picked;
    check_waits_for_nothing(server, [&] {
      const Tensor twice = eye(width) * 2;
      eval({twice, x = ones({rows, width}) + tensor({0.F})});
      for (int step = 0; step < steps; ++step) eval(x = matmul(x, twice));
      eval(picked = take(flatten(x), tensor({7})));
    });
    CHECK(picked.item<int>() == 1 << steps);
    CHECK((x.to_vector<int>() == std::vector(rows * width, 1 << steps)));
    const Stats stats = default_device().stats();
    CHECK(stats.tunings == 1);
    CHECK(stats.fallbacks == 0);
  }

  TEST_CASE("a staging buffer waits only when its bytes are asked for") {
    const Server server;
    const DeviceScope scope(server.name);
    StagingBuffer in(sizeof(int)), out(2 * sizeof(int));
    check_waits_for_nothing(server, [&] {
      Tensor total = tensor({0, 100});
      for (int i = 1; i <= 3; ++i) {
        in.elements<int>()[0] = i;
        out.read(total += in.upload({1}, DType::I32));
      }
      CHECK(in.is_ready());
      CHECK_FALSE(out.is_ready());
    });
    CHECK(traffic_of([&] { CHECK(std::ranges::equal(out.elements<int>(), std::array{6, 106})); }).round_trips == 1);
  }

  TEST_CASE("a staged read that nobody waits for holds up no later request") {
    const Server server;
    const DeviceScope scope(server.name);
    const std::vector<std::uint8_t> sevens(32 << 20, 7);  // more than the connection holds, either way
    StagingBuffer staging(std::ssize(sevens));
    staging.read(tensor(sevens, sevens.size()));
    const Tensor later = tensor(sevens, sevens.size());
    default_device().sync();
    CHECK(staging.is_ready());
    CHECK(staging.elements<std::uint8_t>().back() == 7);
  }

  TEST_CASE("what the server cannot compute is an error when it is read, and spoils only what depends on it") {
    const Server server({"--memory-limit", "4MiB"});
    const DeviceScope scope(server.name);
    const char* cause = "the server is out of memory";
    for (const int companions : {1, 20}) {
      Tensor failed, dependent, later;
      std::vector<Tensor> beside;
      check_waits_for_nothing(server, [&] {
        failed = long_sum();
        for (int i = 0; i < companions; ++i) beside.push_back(tensor({i}) * 2);
        default_device().flush();
        eval({dependent = failed + 1, later = beside[0] + 5});
      });
      for (int i = 0; i < companions; ++i) CHECK(beside[i].item<int>() == 2 * i);
      CHECK(later.item<int>() == 5);
      for (const Tensor& x : {failed, dependent}) check_fails(Kind::OutOfMemory, cause, [&] { x.item<int>(); });
    }
    StagingBuffer staging(sizeof(std::int64_t));
    staging.read(long_sum());
    check_fails(Kind::OutOfMemory, cause, [&] { staging.bytes(); });
    staging.read(long_sum());
    check_fails(Kind::OutOfMemory, cause, [&] { staging.upload({}, DType::I64); });
    staging.read(sum(arange(4)));
    CHECK(staging.elements<std::int64_t>()[0] == 6);
  }

  TEST_CASE("idle buffers make way for the server's scratch") {
    const Server server({"--memory-limit", "4MiB"});
    const DeviceScope scope(server.name);
    constexpr std::int64_t count = 1 << 15;  // an interpreter takes 24 bytes for each
    const std::vector<std::uint8_t> bytes(7 << 19);
    for (int run = 0; run < 2; ++run) {
      tensor(bytes, bytes.size());
      CHECK(sum(arange(count)).item<std::int64_t>() == count * (count - 1) / 2);
    }
  }

  TEST_CASE("a tensor and its gradient go between any devices") {
    const Server first, second;
    const Tensor x = require_grad(tensor({1.F, 2.F}, {.device = first.name}));
    const Tensor y = to(to(to(x * 2, second.name) * 3, "cpu") * 5, first.name);
    CHECK(y.to_vector<int>() == std::vector{30, 60});
    CHECK(backward(sum(y))[x].to_vector<int>() == std::vector{30, 30});
  }

  TEST_CASE("a known graph is only named, and waits for nothing") {
    const Server server;
    const DeviceScope scope(server.name);
    Tensor x = tensor({1, 2});
    const auto step = [&] { eval(x = x + tensor({10, 20})); };
    step();
    server.process.freeze();
    const Traffic unread = traffic_of([&] {
      for (int i = 0; i < 9; ++i) step();
    });
    server.process.signal(SIGCONT);
    CHECK(unread.round_trips == 0);
    CHECK(unread.bytes_sent < 9 * 64);
    CHECK(traffic_of([] { default_device().sync(); }).round_trips == 1);
    CHECK(x.to_vector<int>() == std::vector{101, 202});
  }

  TEST_CASE("a loop that never reads gets only so far ahead of its server") {
    const VariableScope timeout("INGOT_REMOTE_TIMEOUT", "1");
    const Server server;
    Tensor x = tensor({0}, {.device = server.name});
    for (int i = 0; i < 100; ++i) eval(x += 1);
    CHECK(x.item<int>() == 100);
    server.process.freeze();
    int flushes = 0;
    check_fails(Kind::Device, "has not answered", [&] {
      for (; flushes < 100; ++flushes) eval(x += 1);
    });
    CHECK(flushes == 32);
  }

  TEST_CASE("an index out of range is reported for its own value, and leaves the reader's memory alone") {
    const Server server;
    const DeviceScope scope(server.name);
    const Tensor table = tensor({5, 6}), wrong = take(table, tensor({2})), right = take(table, tensor({1}));
    std::vector out{-1};
    check_fails(Kind::Index, "clients.cpp:", [&] { wrong.copy_to(out); });
    CHECK(out == std::vector{-1});
    CHECK(right.item<int>() == 6);
  }

  TEST_CASE("a tensor larger than a message travels in chunks") {
    // The simulator's memory has no addresses, so there the server gathers the chunks.
    const VariableScope no_compiler("INGOT_SIM_NVRTC", "0");
    for (const char* served : {"host", "sim"}) {
      const Server server({"--message-limit", "64KiB"}, served);
      std::vector<int> values(700'001);
      std::iota(values.begin(), values.end(), 0);
      const Tensor x = tensor(values, values.size(), {.device = server.name});
      CHECK(traffic(x.device()).requests > 40);
      CHECK((x.to_vector<int>() == values));
    }
  }

  TEST_CASE("a graph larger than a message is refused, and the client goes on") {
    const Server server({"--message-limit", "64KiB"});
    Tensor x = tensor({1.F}, {.device = server.name});
    for (int i = 0; i < 2000; ++i) x = sin(x);
    check_fails(Kind::Unsupported, "--message-limit", [&] { eval(x); });
    check_serves(server.name);
  }

  TEST_CASE("each client has a memory limit of its own") {
    const Server server({"--memory-limit", "4MiB", "--device", "cpu"});
    const Device first = server.name, second = "remote://" + server.address + "/cpu";
    const auto mebibytes = [](std::int64_t count, Device device) {
      const std::vector<std::uint8_t> bytes(count << 20);
      return tensor(bytes, bytes.size(), {.device = device});
    };
    Tensor held = mebibytes(3, first);
    check_fails(Kind::OutOfMemory, "a limit of 4194304", [&] { mebibytes(2, first); });
    first.set_memory_limit(0);
    check_fails(Kind::OutOfMemory, "out of memory", [&] { mebibytes(2, first); });
    CHECK(mebibytes(3, second).to_vector<std::uint8_t>().size() == 3 << 20);
    held = {};
    CHECK(mebibytes(2, first).to_vector<std::uint8_t>().size() == 2 << 20);
  }

  TEST_CASE("plans make way for each other under the limit") {
    const Server server({"--memory-limit", "1MiB"});
    for (int size = 2; size < 100; ++size) {
      CHECK(sum(arange(size, {.device = server.name})).item<int>() == size * (size - 1) / 2);
    }
  }

  TEST_CASE("a host rule runs in the client, and nothing else of a user's reaches the server's memory") {
    const Server server;
    const DeviceScope scope(server.name);
    const CustomOperation swap("remote.swap", [](const auto& inputs, const auto& /*numbers*/) { return inputs; });
    const auto run = [](const Invocation& call) {
      const auto* from = static_cast<const int*>(call.inputs[0].data);
      std::reverse_copy(from, from + 2, static_cast<int*>(call.outputs[0].data));
    };
    const auto swapped = [&] { return (swap({tensor({1, 2}) * 3})[0] + 1).to_vector<int>(); };
    set_rule("remote", "remote.swap", HostRule{run});
    CHECK(swapped() == std::vector{7, 4});
    set_rule("remote", "remote.swap", NativeRule{run});
    check_fails(Kind::Unsupported, "has no addresses", swapped);
    set_rule("remote", "remote.swap", KernelRule{"out0[index] = 0;"});
    check_fails(Kind::Unsupported, "runs no kernel source", swapped);

    int memory = 0;
    const Buffer buffer{&memory, {1}, DType::I32, default_device()};
    check_fails(Kind::Unsupported, server.name + " cannot share memory", [&] { borrow(buffer); });
    check_fails(Kind::Unsupported, server.name + " cannot share memory", [&] { eval_into(tensor({1}), buffer); });
    check_fails(Kind::Unsupported, server.name, [&] { to_dlpack(tensor({1})); });
  }

  TEST_CASE("a name chooses among the devices on offer") {
    const Server server;
    CHECK(Device("remote://" + server.address) == Device(server.name));
    check_fails(Kind::Device, R"(offers host, and not "cuda:0")",
                [&] { Device("remote://" + server.address + "/cuda:0"); });
    for (const std::string& name :
         {"remote:" + server.address, "remote://secret@" + server.address, server.name + "/..",
          std::string("remote://127.0.0.1/host"), std::string("remote://127.0.0.1:0")}) {
      check_fails(Kind::Device, "remote://HOST:PORT/DEVICE", [&] { Device{name}; });
    }
  }

  TEST_CASE("TLS serves a client that trusts the certificate, and no other") {
    const Certificate own, other;
    const Server server({"--tls-certificate", own.file, "--tls-key", own.key});
    for (const std::string& authority : {std::string(), other.file}) {
      const VariableScope trust("INGOT_TLS_CA", authority);
      check_fails(Kind::Device, "is not available", [&] { Device{server.name}; });
    }
    const VariableScope trust("INGOT_TLS_CA", own.file);
    check_serves(server.name);
    check_refused(try_serving({"--listen", "127.0.0.1:0", "--tls-certificate", own.file, "--tls-key", other.key}, "x"),
                  1, "the key does not fit the certificate");
  }
}

TEST_SUITE("remote: the command") {
  TEST_CASE("only loopback does without TLS") {
    for (const char* text : {"127.0.0.1:1", "127.9.9.9:1", "[::1]:1", "LocalHost:1"}) {
      CHECK_NOTHROW(require_protected(Address::parse(text).value(), false));
      CHECK_FALSE(uses_tls(Address::parse(text).value(), false));
    }
    for (const char* text : {"0.0.0.0:1", "[::]:1", "192.0.2.1:1", "127.0.0.1.invalid:1", "localhost.invalid:1"}) {
      check_fails(Kind::Argument, "needs TLS", [&] { require_protected(Address::parse(text).value(), false); });
      CHECK(uses_tls(Address::parse(text).value(), false));
    }
    // Without a token, it would not listen there even if that check were lost.
    check_refused(try_serving({"--listen", "0.0.0.0:0"}, ""), 1, "0.0.0.0:0 is no loopback address, so it needs TLS");
  }

  TEST_CASE("wrong arguments are refused") {
    const Server server;
    const auto with = [](Words options) {
      options.insert(options.end(), {"--listen", "127.0.0.1:0"});
      return try_serving(options, "x");
    };
    check_refused(try_serving({"--listen", "127.0.0.1:0"}, ""), 1, "INGOT_TOKEN is not set");
    check_refused(try_serving({"--listen", "127.0.0.1"}, "x"), 1, "must be HOST:PORT");
    check_refused(try_serving({"--listen", server.address}, "x"), 1, "the port is taken");
    check_refused(with({"--tls-key", "key.pem"}), 2, "requires --tls-certificate");
    check_refused(with({"--tls-key", "/dev/null", "--tls-certificate", "/dev/null"}), 1, "/dev/null is no PEM file");
    check_refused(with({"--memory-limit", "1KiB"}), 2, "--memory-limit");
    check_refused(with({"--device", "abacus"}), 1, "there is no device");
  }

  TEST_CASE("with --json it announces its devices as JSON") {
    const VariableScope token("INGOT_TOKEN", "a token"), authority("INGOT_TLS_CA", "");
    const Process server({built_program("ingot"), "serve", "--device", "host", "--listen", "127.0.0.1:0", "--json"});
    const std::string rest = server.await(R"("devices": [")");
    check_serves(rest.substr(0, rest.find('"')));
  }

  TEST_CASE("Ctrl-C ends it cleanly, and its clients learn of that") {
    Server server;
    const Tensor x = tensor({1}, {.device = server.name});
    x.device().sync();
    server.process.signal(SIGINT);
    server.process.await("client 1 left");
    CHECK(server.process.finish() == 0);
    check_fails(Kind::Device, "is lost", [&] { x.item<int>(); });
  }
}

}  // namespace
}  // namespace ingot::test
