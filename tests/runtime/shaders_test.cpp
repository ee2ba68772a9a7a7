// What the shader devices have that others lack. The rest of the suite tests what they compute.
#include <doctest/doctest.h>

#include <algorithm>

#include "codegen/glsl/emit.hpp"
#include "codegen/wgsl/emit.hpp"
#include "ingot/ingot.hpp"
#include "runtime/batched_queue.hpp"
#include "runtime/context.hpp"
#include "runtime/hazards.hpp"
#include "tests/codegen/coverage.hpp"
#include "tests/support/device.hpp"
#include "tests/support/process.hpp"

namespace ingot::test {
namespace {

bool runs_shaders() { return device_is("vulkan") || runs_wgsl(); }
bool is_software(const Device& device) { return device.context().hardware().is_software(); }

TEST_CASE("open the default device" * doctest::test_suite("child") * doctest::skip()) {
  CHECK_FALSE(is_software(default_device()));
}

TEST_CASE("leave work in the queue" * doctest::test_suite("child") * doctest::skip()) {
  Tensor x = zeros({1 << 20});
  for (int round = 0; round < 20; ++round) {
    x = tanh(x + 1);
    eval(x);
  }
  CHECK(default_device().stats().launches >= 20);
}

TEST_CASE("add to f64 elements at indices" * doctest::test_suite("child") * doctest::skip()) {
  const Tensor x = astype(tensor({1, 2}), DType::F64), addends = astype(tensor({10, 20, 30}), DType::F64);
  const Counter counter;
  CHECK(scatter_add(x, tensor({1, 0, 1}), addends, 0).to_vector<double>() == std::vector<double>{21, 42});
  CHECK(counter.fallbacks() > 0);
}

/// Six launches, of which the third has the number. Integers wrap, so the result is exact.
Tensor scans_around(int number, Tensor x) {
  for (int step = 0; step < 6; ++step) x = cumsum(step == 2 ? x * number : x, step % 2);
  eval(x);
  return x;
}

/// With no thread of its own, it submits a batch when that is full or waited for.
class FailingQueue final : public runtime::BatchedQueue {
 public:
  std::uint64_t unsubmittable = 0, awaited = 0;
  bool loses_device = false;  ///< which it says once

  void record(int commands) {
    while (commands-- > 0) open_batch().unlock();
  }

 private:
  void begin(std::uint64_t /*batch*/) override {}
  void submit(std::uint64_t batch) override {
    if (batch == unsubmittable) throw Error(Error::Kind::OutOfMemory, "no room");
  }
  void await(std::uint64_t batch) override {
    if (std::exchange(loses_device, false)) throw Error(Error::Kind::Device, "lost");
    awaited = batch;
  }
};

TEST_SUITE("runtime: shaders") {
  TEST_CASE("a batch that cannot be submitted does not spare the wait for earlier ones") {
    FailingQueue queue;
    queue.unsubmittable = 2;
    queue.record(FailingQueue::max_commands + 1);
    queue.drain();
    CHECK(queue.awaited == 1);
    check_fails(Error::Kind::OutOfMemory, "no room", [&] { queue.wait(); });
  }

  TEST_CASE("a device stays lost, though it says so only once") {
    FailingQueue queue;
    queue.loses_device = true;
    queue.record(1);
    check_fails(Error::Kind::Device, "lost", [&] { queue.wait(); });
    check_fails(Error::Kind::Device, "lost", [&] { queue.wait(); });
    check_fails(Error::Kind::Device, "lost", [&] { queue.record(1); });
  }

  TEST_CASE("a user's GLSL is refused if it needs what the device has not enabled") {
    if (!device_is("vulkan") || !default_device().usage(DType::F64).arithmetic)
      return say_skipped("this needs vulkan with f64");
    const CustomOperation total("total", [](const auto& inputs, const auto&) { return inputs; });
    set_rule("vulkan", "total",
             KernelRule{"atomicAdd(out0[0], in0[0]);", "#extension GL_EXT_shader_atomic_float : require"});
    check_fails(Error::Kind::Unsupported, "needs atomic addition of f64",
                [&] { total({ones({1}, {DType::F64})})[0].item<double>(); });
    CHECK(remove_rule("vulkan", "total"));
  }

  TEST_CASE("recorded commands follow a number that changes now and then, with earlier runs still queued") {
    if (!device_is("vulkan")) return say_skipped("this needs vulkan");
    constexpr int runs = 40;
    const auto number_of = [](int run) { return 2 + run / 9 + run / 13; };
    const Tensor x = contiguous(reshape(arange(60, {.dtype = DType::I32}), {6, 10})), on_host = to(x, "host");
    Tensor total = contiguous(x), expected = on_host;
    const Counter counter;
    for (int run = 0; run < runs; ++run) {
      eval(total = total + scans_around(number_of(run), x));
      expected = expected + scans_around(number_of(run), on_host);
    }
    CHECK(total.to_vector<int>() == expected.to_vector<int>());
    CHECK(counter.replays() >= runs - 3);
  }

  TEST_CASE("what a device cannot compute runs on the host, and a warning says why") {
    if (!runs_wgsl()) return say_skipped("this needs a device without atomics on f64");
    const Outcome outcome = run_child("add to f64 elements at indices");
    INFO(outcome.output);
    CHECK(outcome.passed());
    CHECK(occurrences(outcome.output, "on the host") == 1);
    CHECK(occurrences(outcome.output, "needs atomics on f64, which this device's shaders lack") == 1);
  }

  TEST_CASE("a program may end while its kernels still run") {
    if (!runs_shaders()) return say_skipped("this needs a shader device");
    const Outcome outcome = run_child("leave work in the queue");
    CHECK_MESSAGE(outcome.passed(), outcome.output);
  }

  TEST_CASE("a software renderer is never the default, and is listed after the CPU") {
    if (!is_software(default_device())) return say_skipped("this needs a software renderer");
    const Outcome outcome = run_child("open the default device", {"INGOT_DEVICE="});
    CHECK_MESSAGE(outcome.passed(), outcome.output);
    std::vector<Device> devices = Device::available();
    devices.pop_back();
    CHECK(std::ranges::is_sorted(devices, {}, is_software));
  }

  TEST_CASE("a machine without a Vulkan driver says so") {
    if (!device_is("vulkan") && !device_is("wgpu")) return say_skipped("this needs a device on Vulkan");
    const Outcome outcome = run_child("open the default device", {"VK_DRIVER_FILES=/dev/null/none.json"});
    const char* cause = device_is("vulkan") ? "no Vulkan driver is installed" : "0 usable adapters";
    CHECK_MESSAGE(outcome.output.find(cause) != std::string::npos, outcome.output);
  }

  TEST_CASE("a kernel takes more numbers than fit its push constants") {
    if (!runs_shaders()) return say_skipped("this needs a shader device");
    constexpr int terms = 100;
    const Tensor start = tensor({0, 1});
    const Counter counter;
    std::vector<Tensor> sums(2, start);
    for (int round = 0; round < 2; ++round) {
      for (int term = 1; term <= terms; ++term) sums[round] = sums[round] + (term + 1000 * round + 1);
      eval(sums[round]);
    }
    CHECK(sums[0].to_vector<int>() == std::vector{5150, 5151});
    CHECK(sums[1].to_vector<int>() == std::vector{105150, 105151});
    CHECK(counter.launches() == 2);
  }

  TEST_CASE("a copy longer than the staging buffer arrives whole") {
    if (!runs_shaders()) return say_skipped("this needs a shader device");
    std::vector<std::uint8_t> bytes((16 << 20) + 4099);
    for (std::size_t i = 0; i < bytes.size(); i += 251) bytes[i] = static_cast<std::uint8_t>(i / 251 % 255 + 1);
    bytes.back() = 7;
    const Tensor copy = from_bytes(std::as_bytes(std::span(bytes)), {std::ssize(bytes)}, DType::U8);
    const bool is_same = copy.to_vector<std::uint8_t>() == bytes;
    CHECK(is_same);
  }

  TEST_CASE("a barrier comes only between commands that share a buffer which one of them writes") {
    using runtime::Use;
    runtime::Hazards hazards;
    const auto copy = [&](std::uint64_t from, std::uint64_t to) {
      return hazards.needs_barrier(std::array{Use{from, false}, Use{to, true}});
    };
    CHECK_FALSE(copy(1, 2));
    CHECK_FALSE(copy(1, 3));
    CHECK(copy(2, 4));
    CHECK_FALSE(copy(3, 1));
    CHECK(copy(5, 2));
    CHECK(copy(6, 2));
    CHECK(hazards.needs_barrier(std::vector(100, Use{7, true})));
    CHECK(copy(7, 8));
  }

  TEST_CASE("a shader names the type that its device lacks, and the limit that it is past") {
    const auto negate = [](kir::Builder& b, kir::Value x) { return b.apply(ir::Op::Neg, {x}); };
    check_fails(Error::Kind::Unsupported, "needs f64",
                [&] { codegen::wgsl::emit(map(DType::F64, negate), {}, codegen::wgsl::features(false)); });
    const ir::Target small{.architecture = "spirv", .max_workgroup_size = 64};
    check_fails(Error::Kind::Unsupported, "at most 64",
                [&] { codegen::glsl::emit(map(DType::F32, negate), small, {}); });
    kir::Kernel padded = map(DType::F32, negate);
    padded.workgroup_arrays = {{DType::U8, 1}, {DType::U8, 31}};
    check_fails(Error::Kind::Unsupported, "48 bytes",
                [&] { codegen::glsl::emit(padded, {.architecture = "spirv", .workgroup_memory_bytes = 32}, {}); });
  }
}

}  // namespace
}  // namespace ingot::test
