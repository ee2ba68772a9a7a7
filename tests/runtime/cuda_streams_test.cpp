// What only a real CUDA stream or context can show.
#include <doctest/doctest.h>

#include <future>

#include "ingot/ingot.hpp"
#include "tests/support/device.hpp"
#include "tests/support/libcuda.hpp"
#include "tests/support/streams.hpp"

namespace ingot::test {
namespace {

constexpr const char* needs_cuda = "this needs cuda";

void* current_context() {
  void* context = nullptr;
  call_cuda("cuCtxGetCurrent", &context);
  return context;
}

Device on_new_stream() { return open_stream("cuda"); }

/// Compiles, allocates, launches, replays, tunes, copies, times and frees.
void use_in_every_way(Device device) {
  const DeviceScope scope(device);
  Tensor x = tensor({1, 2, 3});
  for (int i = 0; i < 10; ++i) eval(x = flip(cumsum(flip(cumsum(x * 0 + 1, 0), {0}), 0), {0}));
  Profiler profiler;
  StagingBuffer staging(12);
  staging.read(astype(x, DType::I32) + 1);
  CHECK(std::ranges::equal(staging.elements<int>(), std::array{7, 6, 4}));
  CHECK(profiler.finish().kernels.size() == 1);
  device.trim_memory();
}

TEST_SUITE("runtime: cuda streams") {
  TEST_CASE("a thread keeps its CUDA context, or its lack of one") {
    if (!device_is("cuda")) return say_skipped(needs_cuda);
    std::async(std::launch::async, [] {
      use_in_every_way(on_new_stream());
      CHECK(current_context() == nullptr);

      void* own = nullptr;
      call_cuda("cuCtxCreate_v2", &own, 0U, 0);
      use_in_every_way(on_new_stream());
      use_in_every_way("cuda");
      check_fails(Error::Kind::Argument, "primary context", [] { Device::cuda_on_stream(0, new_cuda_stream()); });
      CHECK(current_context() == own);
      call_cuda("cuCtxDestroy_v2", own);
      CHECK(current_context() == nullptr);
    }).get();
  }

  TEST_CASE("a stream has one device, and a device one stream") {
    if (!device_is("cuda")) return say_skipped(needs_cuda);
    const Device card("cuda"), device = on_new_stream();
    CHECK(device != card);
    CHECK(Device::cuda_on_stream(0, device.native_stream()) == device);
    CHECK(Device::cuda_on_stream(0, card.native_stream()) == card);
    CHECK(waits_for(device, [&] { device.sync(); }));
  }

  TEST_CASE("the default streams serve too, also for a tensor that another thread reads") {
    if (!device_is("cuda")) return say_skipped(needs_cuda);
    for (const std::uintptr_t handle : {0, 1, 2}) {  // null, cudaStreamLegacy, cudaStreamPerThread
      const Device device = Device::cuda_on_stream(0, reinterpret_cast<void*>(handle));
      use_in_every_way(device);
      const Tensor pending = tensor({20}, {.device = device}) + 1;
      CHECK(std::async(std::launch::async, [&] { return (pending * 2).item<int>(); }).get() == 42);
    }
  }

  TEST_CASE("tensors may be dropped after their stream is destroyed") {
    if (!device_is("cuda")) return say_skipped(needs_cuda);
    const Counter counter;
    {
      const Device device = on_new_stream();
      const Tensor weight = tensor({1, 2});
      const Tensor y = tensor({3, 4}, {.device = device}) * weight;
      CHECK(y.to_vector<int>() == std::vector{3, 8});
      call_cuda("cuStreamDestroy_v2", device.native_stream());
    }
    default_device().sync();
    CHECK(counter.bytes_in_use() == 0);
  }

  TEST_CASE("a stream that is being captured is refused, and nothing is lost") {
    if (!device_is("cuda")) return say_skipped(needs_cuda);
    const Device device = on_new_stream();
    const Tensor stored = tensor({1, 2}, {.device = device}), y = stored + 1;
    const PrimaryContext context;
    void* graph = nullptr;
    call_cuda("cuStreamBeginCapture_v2", device.native_stream(), 0);
    check_fails(Error::Kind::Unsupported, "being captured", [&] { eval(y); });
    check_fails(Error::Kind::Unsupported, "being captured", [&] { stored.to_vector<int>(); });
    check_fails(Error::Kind::Unsupported, "being captured", [&] { eval(to(stored, "cuda") + 1); });
    call_cuda("cuStreamEndCapture", device.native_stream(), &graph);
    call_cuda("cuGraphDestroy", graph);
    CHECK(y.to_vector<int>() == std::vector{2, 3});
  }

  TEST_CASE("the capture of a stream that is not ingot's disturbs neither side") {
    if (!device_is("cuda")) return say_skipped(needs_cuda);
    constexpr int global_mode = 0;
    const Device device = on_new_stream();
    const PrimaryContext context;
    void *theirs = new_cuda_stream(), *graph = nullptr;
    call_cuda("cuStreamBeginCapture_v2", theirs, global_mode);
    use_in_every_way(device);
    std::async(std::launch::async, [] { use_in_every_way("cuda"); }).get();
    call_cuda("cuStreamEndCapture", theirs, &graph);
    CHECK(graph != nullptr);
    call_cuda("cuGraphDestroy", graph);
  }

  TEST_CASE("a device with no stream, and a GPU that is not there, are named") {
    check_fails(Error::Kind::Unsupported, "host has no CUDA or HIP stream", [] { Device("host").native_stream(); });
    check_fails(Error::Kind::Argument, "negative", [] { Device::cuda_on_stream(-1, nullptr); });
    check_fails(Error::Kind::Device, "not available", [] { Device::cuda_on_stream(1000, nullptr); });
  }
}

}  // namespace
}  // namespace ingot::test
