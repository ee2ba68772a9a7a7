#include <doctest/doctest.h>

#include <cstdlib>
#include <utility>

#include "ingot/ingot.hpp"
#include "tests/support/capabilities.hpp"
#include "tests/support/device.hpp"
#include "tests/support/heap.hpp"
#include "tests/support/values.hpp"

namespace ingot::test {
namespace {

constexpr std::int64_t floats = 1 << 16;
constexpr std::int64_t bytes = floats * sizeof(float);

/// Leaves the default device this much more memory than it is using, until the scope ends.
class Headroom {
 public:
  explicit Headroom(std::int64_t spare) { device_.set_memory_limit(device_.stats().bytes_in_use + spare); }
  ~Headroom() { device_.set_memory_limit(0); }
  Headroom(const Headroom&) = delete;
  Headroom& operator=(const Headroom&) = delete;

 private:
  Device device_ = default_device();
};

TEST_SUITE("runtime: memory") {
  TEST_CASE("a held view of a large buffer does not cut the work on it short") {
    if (!device_is("cpu") && !device_is("cuda")) return say_skipped("this device is too slow for so much");
    const auto large = [] { return contiguous(ones({1 << 13, 1 << 13})); };
    const Tensor view = transpose(large());
    default_device().sync();
    const Counter counter;
    const Tensor total = sum(view * 2);
    CHECK(counter.launches() == 0);
    CHECK(total.item<double>() == 1 << 27);
  }

  TEST_CASE("held views, however many, hide no other input that pending work alone keeps alive") {
    if (!device_is("cpu") && !device_is("cuda")) return say_skipped("this device is too slow for so much");
    const auto large = [] { return contiguous(ones({1 << 13, 1 << 12})); };
    Tensors views{transpose(large())}, inputs{large(), large(), large()};
    views.insert(views.end(), {flatten(views[0]), flip(views[0], 0)});
    default_device().sync();
    const Counter counter;
    Tensor total = sum(views[0]) + sum(views[1]) + sum(views[2]);
    for (Tensor& input : inputs) total = total + sum(std::exchange(input, {}));
    CHECK(counter.launches() > 0);
  }

  TEST_CASE("a freed buffer is used again, until the pool is trimmed") {
    const Device device = default_device();
    device.sync();
    device.trim_memory();
    const Stats start = device.stats();
    CHECK(start.bytes_reserved == start.bytes_in_use);
    for (int i = 0; i < 3; ++i) {
      const Tensor x = stored({floats});
      CHECK(device.stats().bytes_in_use == start.bytes_in_use + bytes);
    }
    CHECK(device.stats().bytes_in_use == start.bytes_in_use);
    CHECK(device.stats().bytes_reserved == start.bytes_reserved + bytes);
    CHECK(device.stats().peak_bytes >= start.bytes_in_use + bytes);
    device.trim_memory();
    CHECK(device.stats().bytes_reserved == start.bytes_reserved);
  }

  TEST_CASE("a read that passes the limit destroys no input, and can be tried again") {
    fused_and_unfused([] {
      Tensor x = tensor({1.F, 2.F});
      x = x + 1;
      const Tensor wide = expand_dims(x, 1) * ones({floats});
      Tensor next = x * 2;
      x = {};
      {
        const Headroom headroom(bytes);
        check_fails(Error::Kind::OutOfMemory, "out of memory", [&] { eval({next, wide}); });
      }
      CHECK(next.to_vector<float>() == std::vector<float>{4, 6});
      CHECK(wide.to_vector<float>().back() == 3);
    });
  }

  TEST_CASE("a result that does not fit spoils no other") {
    const Tensor x = stored({floats});
    const Headroom headroom(bytes / 2);
    const Tensor large = x + 1;
    CHECK((tensor({1, 2}) + 1).to_vector<int>() == std::vector{2, 3});
    check_fails(Error::Kind::OutOfMemory, "limit", [&] { eval(large); });
    check_fails(Error::Kind::OutOfMemory, "limit", [&] { stored({floats}); });
  }

  TEST_CASE("idle buffers make way under a limit") {
    const Headroom headroom(bytes);
    for (const std::int64_t size : {floats, floats / 2, floats / 4 * 3, floats}) CHECK(stored({size}).size() == size);
  }

  TEST_CASE("a tensor larger than any device is refused") {
    const Counter counter;
    const Tensor huge = broadcast_to(tensor({1.F, 2.F}), {std::int64_t{1} << 44, 2});
    check_fails(Error::Kind::OutOfMemory, "out of memory", [&] { huge.to_vector<float>(); });
    CHECK((tensor({1}) + 1).item<int>() == 2);
    CHECK(counter.fallbacks() == 0);  // though no GPU could launch its kernel either
  }

  TEST_CASE("an error for lack of memory gives the sizes") {
    const std::int64_t in_use = default_device().stats().bytes_in_use;
    const Headroom headroom(1000);
    check_fails(Error::Kind::OutOfMemory,
                "262144 bytes are wanted, with " + std::to_string(in_use) + " in use and a limit of " +
                    std::to_string(in_use + 1000),
                [] { stored({floats}); });
  }

  TEST_CASE("persistent tensors have their own size, and leave nothing in the pool") {
    const Device device = default_device();
    device.sync();
    device.trim_memory();
    const Stats start = device.stats();
    const Tensor before = stored({1}) + 1;
    Tensor weight;
    {
      const PersistentScope scope;
      const PersistentScope inner;
      weight = astype(stored({floats + 64}, DType::U8), DType::F32);
    }
    const Tensor after = stored({1});
    const Stats held = device.stats();
    CHECK(held.bytes_persistent == start.bytes_persistent + bytes + 256);
    CHECK(held.bytes_reserved - start.bytes_reserved <= bytes + 1024);
    CHECK(weight.to_vector<float>() == stored({floats + 64}, DType::U8).to_vector<float>());
    const std::int64_t reserved = device.stats().bytes_reserved;
    weight = {};
    CHECK(device.stats().bytes_persistent == start.bytes_persistent);
    CHECK(device.stats().bytes_reserved == reserved - bytes - 256);
  }

  TEST_CASE("a negative limit is refused") {
    check_fails(Error::Kind::Argument, "negative", [] { default_device().set_memory_limit(-1); });
  }

  TEST_CASE("warm recording and dispatch leave the heap alone") {
    const Tensor x = stored({8, 32});
    const Tensor weight = stored({32});
    const auto record = [&] { return softmax(rms_norm(gelu(transpose(reshape(x, {32, 8})) * 2 + 1), weight)); };
    for (int i = 0; i < 20; ++i) eval(record());

    std::int64_t before = heap_allocations();
    const Tensor y = record();
    const std::int64_t in_recording = heap_allocations() - before;
    before = heap_allocations();
    eval(y);
    const std::int64_t in_dispatch = heap_allocations() - before;

    CHECK(heap_allocations() > 0);
    CHECK(in_recording == 0);
    const bool is_interpreted = !generates_kernels() || device_is("sim");
    const bool has_layer = std::getenv("VK_INSTANCE_LAYERS") != nullptr;  // which allocates for each command
    if (!is_interpreted && !has_layer && !device_is("remote")) CHECK(in_dispatch == 0);
  }
}

}  // namespace
}  // namespace ingot::test
