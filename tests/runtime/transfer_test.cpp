// Staging buffers, and tensors that go from one device to another.
#include <doctest/doctest.h>

#include "ingot/ingot.hpp"
#include "tests/support/device.hpp"
#include "tests/support/values.hpp"

namespace ingot::test {
namespace {

using enum DType;

TEST_SUITE("runtime: transfers") {
  TEST_CASE("a tensor goes to another device and back, bit for bit") {
    std::vector<Device> others{"host"};
    if (!device_is("host")) others.push_back(default_device());
    if (device_is("cuda")) others = Device::available();
    for (const Device from : others) {
      for (const Device there : others) {
        for (const DType dtype : {Bool, U8, BF16, F64}) {
          for (const Shape& shape : {Shape{}, Shape{0, 3}, Shape{7, 5}}) {
            INFO(from << " to " << there << ": " << dtype << shape);
            const Array array = make_array(dtype, shape, Values::Edges);
            const Tensor moved = to(upload(array, from), there);
            CHECK(moved.device() == there);
            CHECK(difference(download(moved), array) == "");
          }
        }
      }
    }
  }

  TEST_CASE("a view, pending work and an index error all go along") {
    const Tensor x = tensor({{1, 2}, {3, 4}});
    CHECK(to(transpose(x), "host").to_vector<int>() == std::vector{1, 3, 2, 4});
    CHECK((to(to(x * 2, "host") + 1, default_device()) - x).to_vector<int>() == std::vector{2, 3, 4, 5});
    check_fails(Error::Kind::Index, "out of range", [&] { to(take(x, tensor({2}), 0), "host").to_vector<int>(); });
    const Tensor spoiled = take(to(x, "host"), tensor({2}, {.device = "host"}), 0);
    check_fails(Error::Kind::Index, "out of range", [&] { to(spoiled, default_device()).to_vector<int>(); });
  }

  TEST_CASE("a staging buffer is filled again while the tensors from it live on") {
    StagingBuffer staging(4 * sizeof(int));
    CHECK(staging.size() == 16);
    Tensors uploads;
    for (int round = 1; round <= 3; ++round) {
      std::ranges::fill(staging.elements<int>(), round);
      uploads.push_back(staging.upload({3}, I32));
    }
    staging.read(uploads[0] * 100 + uploads[1] * 10 + uploads[2]);
    CHECK(std::ranges::equal(staging.elements<int>(), std::array{123, 123, 123, 3}));
    CHECK(staging.is_ready());
    staging.read(transpose(tensor({{1, 2}, {3, 4}})));
    CHECK(staging.upload({2, 2}, I32).to_vector<int>() == std::vector{1, 3, 2, 4});
  }

  TEST_CASE("a staging buffer takes empty tensors, and may go before its copy is done") {
    StagingBuffer none(0);
    none.read(none.upload({0, 2}, F32));
    CHECK(none.bytes().empty());
    Tensor x;
    {
      StagingBuffer staging(3);
      std::ranges::copy(std::array{0, 1, 7}, staging.elements<std::uint8_t>().begin());
      x = staging.upload({3}, Bool);
    }
    CHECK(astype(x, I32).to_vector<int>() == std::vector{0, 1, 1});
  }

  TEST_CASE("a staged read of a spoiled tensor throws, once") {
    StagingBuffer staging(sizeof(int));
    staging.read(take(tensor({1, 2}), tensor({2})));
    check_fails(Error::Kind::Index, "out of range", [&] { staging.bytes(); });
    staging.read(take(tensor({1, 2}), tensor({1})));
    CHECK(staging.elements<int>()[0] == 2);
  }

  TEST_CASE("what a staging buffer cannot do is refused") {
    const auto refuses = [](const char* text, const auto& action) { check_fails(Error::Kind::Argument, text, action); };
    StagingBuffer staging(8);
    refuses("negative", [] { StagingBuffer(-1).size(); });
    refuses("f32[3] has 12 bytes, and the staging buffer only 8", [&] { staging.upload({3}, F32); });
    refuses("f32[3] has 12 bytes", [&] { staging.read(ones({3})); });
    refuses("negative extent", [&] { staging.upload({-1}, F32); });
    refuses("holds nothing", [&] { staging.read(Tensor()); });
    if (!device_is("host")) refuses("is on host", [&] { staging.read(ones({1}, {.device = "host"})); });
    check_fails(Error::Kind::OutOfMemory, "bytes", [] { StagingBuffer(std::int64_t{1} << 60).size(); });
    const StagingBuffer taker = std::move(staging);
    refuses("moved from", [&] { staging.bytes(); });  // NOLINT(bugprone-use-after-move)
  }
}

}  // namespace
}  // namespace ingot::test
