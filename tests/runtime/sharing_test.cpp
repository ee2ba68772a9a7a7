// Devices on callers' streams, which share their card's tensors.
#include <doctest/doctest.h>

#include "ingot/ingot.hpp"
#include "ingot/quantization.hpp"
#include "runtime/context.hpp"
#include "tests/support/device.hpp"
#include "tests/support/process.hpp"
#include "tests/support/streams.hpp"

namespace ingot::test {
namespace {

using Floats = std::vector<float>;

Tensor on(Device device, const Floats& elements) {
  return tensor(elements, {std::ssize(elements)}, {.device = device});
}

Counter counter_of(Device device) {
  const DeviceScope scope(device);
  return {};
}

struct TwoStreams {
  Device card = open_card();
  Device stream = open_stream(card);
  Tensor weight = on(card, {1, 2, 3});
  Tensor x = on(stream, {10, 20, 30});
};

TEST_SUITE("kernels here: callers' streams") {
  TEST_CASE_FIXTURE(TwoStreams, "work with a card's weights goes to the caller's stream, fused and with no copy") {
    const Tensor rows = tensor({{3.F, 3.F, 3.F}, {-2.F, -2.F, -2.F}}, {.device = stream});
    const Tensor half = astype(weight, DType::F16);
    eval(half);
    const Counter on_card = counter_of(card), on_stream = counter_of(stream);
    const Tensor y = (weight + 1) * round(rms_norm(rows, half));
    CHECK(y.device() == stream);
    CHECK(stream.name() == card.name());
    CHECK(y.to_vector<float>() == Floats{2, 6, 12, -2, -6, -12});
    CHECK(on_stream.launches() == 1);
    CHECK(on_stream.allocations() == 1);
    CHECK(on_card.launches() == 0);
    CHECK(on_card.allocations() == 0);
  }

  TEST_CASE_FIXTURE(TwoStreams, "a pending weight is not computed anew for every use") {
    const Tensor pending = weight * weight;
    for (int use = 0; use < 3; ++use) CHECK((x + pending).to_vector<float>() == Floats{11, 24, 39});
    const Counter on_card = counter_of(card);
    eval(pending);
    CHECK(on_card.launches() == 0);
  }

  TEST_CASE_FIXTURE(TwoStreams, "a stream uses the kernels that another has compiled") {
    eval(sin(x) * x);
    const Device other = open_stream(card);
    const Counter counter = counter_of(other);
    const Tensor y = on(other, {1, 2, 3});
    eval(sin(y) * y);
    CHECK(counter.launches() == 1);
    CHECK(counter.compiles() == 0);
  }

  TEST_CASE_FIXTURE(TwoStreams, "a stream follows another's work, and the host waits for neither") {
    const Device other = open_stream(card);
    const Tensor zeros = on(other, {0, 0, 0});
    Tensor y;
    check_does_not_wait(card, [&](int round) { eval(y = zeros + cumsum(x + cumsum(weight + round, 0), 0)); });
    CHECK(y.device() == other);
    CHECK(y.to_vector<float>() == Floats{12, 37, 76});
  }

  TEST_CASE_FIXTURE(TwoStreams, "memory is not used again while another stream has yet to read it") {
    const Counter on_card = counter_of(card);
    Tensor y;
    check_does_not_wait(stream, [&](int /*round*/) {
      Tensor shared = on(card, {1, 2, 3});
      eval(y = x + shared);
      eval(shared = shared * 2);
      shared = {};
      const std::array others{on(card, {7, 7, 7}), on(card, {7, 7, 7})};
      card.sync();
    });
    CHECK(y.to_vector<float>() == Floats{11, 22, 33});
    stream.sync();
    CHECK(on_card.bytes_in_use() == 0);
  }

  TEST_CASE_FIXTURE(TwoStreams, "short of memory, a device waits for what it has lent") {
    const Floats large(1 << 16, 1);
    const Tensor one = on(stream, {1});
    card.sync();
    card.set_memory_limit(card.stats().bytes_in_use + std::ssize(large) * 6);
    Tensor y = one + on(card, large);
    eval(y);
    CHECK_NOTHROW(on(card, large));
    card.set_memory_limit(0);
    CHECK(y.to_vector<float>() == Floats(large.size(), 2));
  }

  TEST_CASE_FIXTURE(TwoStreams, "to() between them copies nothing, and the result is never written") {
    const Counter on_stream = counter_of(stream);
    Tensor moved = to(weight, stream);
    CHECK(moved.device() == stream);
    CHECK(moved.to_vector<float>() == Floats{1, 2, 3});
    CHECK(on_stream.allocations() == 0);
    CHECK(on_stream.launches() == 0);
    moved = moved + 1;
    CHECK(to(moved, card).to_vector<float>() == Floats{2, 3, 4});
    CHECK(weight.to_vector<float>() == Floats{1, 2, 3});
    CHECK(to(flip(weight, {0}), stream).to_vector<float>() == Floats{3, 2, 1});
    CHECK(concat({on(card, {}), x, weight}).to_vector<float>() == Floats{10, 20, 30, 1, 2, 3});
  }

  TEST_CASE_FIXTURE(TwoStreams, "gradients, programs and custom operations take tensors of both") {
    const Tensor leaf = require_grad(weight);
    CHECK(backward(sum(leaf * leaf * x))[leaf].to_vector<float>() == Floats{20, 80, 180});

    Recording recording;
    const Program program = recording.finish({{"y", recording.input("a", {3}) * recording.input("b", {3}) + weight}});
    const Tensor y = program({{"a", weight}, {"b", x}}).at("y");
    CHECK(y.device() == stream);
    CHECK(y.to_vector<float>() == Floats{11, 42, 93});

    const CustomOperation dot("test.dot_of_two_streams", [](auto&, auto&) { return std::vector<TensorType>(1); });
    set_rule("*", "test.dot_of_two_streams", HostRule{[](const Invocation& call) {
               const auto floats = [](const Buffer& buffer) { return static_cast<float*>(buffer.data); };
               const float *a = floats(call.inputs[0]), *b = floats(call.inputs[1]);
               *floats(call.outputs[0]) = a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
             }});
    const Tensor product = dot({weight, x})[0];
    CHECK(product.device() == stream);
    CHECK(product.item<float>() == 140);
    remove_rule("*", "test.dot_of_two_streams");
  }

  TEST_CASE_FIXTURE(TwoStreams, "quantized weights are shared as they are") {
    const Tensor table = quantize(tensor({{127.F, 1.F, 2.F}, {3.F, 4.F, 5.F}}, {.device = card}));
    eval(table);
    const Counter on_card = counter_of(card);
    CHECK((table + x).to_vector<float>() == Floats{137, 21, 32, 13, 24, 35});
    CHECK(is_quantized(to(table, stream)));
    StagingBuffer staging(12, stream);
    staging.read(take(table, tensor({1}, {.device = stream}), 0));
    CHECK(std::ranges::equal(staging.elements<float>(), Floats{3, 4, 5}));
    CHECK(on_card.launches() == 0);
  }

  TEST_CASE_FIXTURE(TwoStreams, "an index out of range spoils what another stream makes of it") {
    const Tensor spoiled = take(weight, tensor({0, 1, 3}, {.device = card}));
    const Tensor sound = take(weight, tensor({2, 1, 0}, {.device = card}));
    const Tensor bad = x + spoiled, good = x + sound;
    check_fails(Error::Kind::Index, "out of range", [&] { bad.to_vector<float>(); });
    CHECK(good.to_vector<float>() == Floats{13, 22, 31});
  }

  TEST_CASE_FIXTURE(TwoStreams, "the owner of a stream refills and reads its memory around a flush, with no wait") {
    runtime::Hardware& hardware = stream.context().hardware();
    if (hardware.addresses() == runtime::Hardware::Addresses::Opaque) return say_skipped("this device borrows nothing");
    const Buffer in{hardware.allocate(256), {3}, DType::F32, stream},
        out{hardware.allocate(256), {3}, DType::F32, stream};
    StagingBuffer pinned(12 * sizeof(float), stream);
    const std::span<float> host = pinned.elements<float>();
    std::ranges::copy(Floats{1, 1, 1, 2, 2, 2, 9, 9, 9}, host.begin());
    Tensor kept;
    check_does_not_wait(stream, [&](int round) {
      hardware.queue_upload(in.data, std::as_bytes(host.subspan(round == 0 ? 0 : 3, 3)));
      kept = borrow(in) * 2;
      eval_into(kept * weight, out);
      stream.flush();
      hardware.queue_upload(in.data, std::as_bytes(host.subspan(6, 3)));
      hardware.queue_download(std::as_writable_bytes(host.last(3)), out.data);
    });
    CHECK(kept.to_vector<float>() == Floats{4, 4, 4});
    CHECK(Floats(host.begin() + 9, host.end()) == Floats{4, 8, 12});
    for (const Buffer& buffer : {in, out}) hardware.release(buffer.data);
  }

  TEST_CASE_FIXTURE(TwoStreams, "threads share weights, each on its own stream") {
    constexpr std::size_t threads = 8;
    constexpr int steps = 20;
    std::vector<Device> streams;
    while (streams.size() < threads) streams.push_back(open_stream(card));
    const Tensor pending = cumsum(weight, 0);
    std::vector<Floats> results(threads);
    in_parallel(threads, threads, [&](std::size_t thread) {
      Tensor total = on(streams[thread], {0, 0, 0});
      for (int i = 0; i < steps; ++i) eval(total = total + pending - weight);
      results[thread] = total.to_vector<float>();
    });
    CHECK(results == std::vector(threads, Floats{0, steps, 3 * steps}));
  }

  TEST_CASE_FIXTURE(TwoStreams, "staged copies wait for nothing, and reading them for no later work") {
    StagingBuffer in(12, stream), out(12, stream);
    CHECK(in.is_pinned());
    check_does_not_wait(stream, [&](int round) {
      std::ranges::fill(in.elements<float>(), round + 1);
      out.read(take(in.upload({3}, DType::F32) * weight, 2 - arange(3, {.device = stream})));
      if (round == 1) CHECK_FALSE(out.is_ready());
    });
    CHECK_FALSE(waits_for(stream, [&] { CHECK(std::ranges::equal(out.elements<float>(), Floats{6, 4, 2})); }));
    CHECK(out.is_ready());
  }
}

}  // namespace
}  // namespace ingot::test
