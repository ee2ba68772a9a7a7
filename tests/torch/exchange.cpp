// In a program of its own, since it links LibTorch.
#include <ATen/ops/arange.h>

#include "ingot/ingot.hpp"
#include "ingot/torch.hpp"

// LibTorch's logging has macros of doctest's names.
#undef CHECK
#include <doctest/doctest.h>

#include "tests/support/device.hpp"

namespace ingot::test {
namespace {

at::Tensor counting(std::int64_t rows, std::int64_t columns) {
  const at::Device device = default_device().name().find("cuda") != std::string::npos ? at::kCUDA : at::kCPU;
  return at::arange(rows * columns, at::TensorOptions(device).dtype(at::kFloat)).view({rows, columns});
}

at::Tensor fused_gelu(const at::Tensor& x, const at::Tensor& bias) {
  return ingot::to_torch(ingot::gelu(ingot::from_torch(x) + ingot::from_torch(bias)));
}

TEST_SUITE("LibTorch") {
  TEST_CASE("a function of LibTorch's tensors, written in ingot, agrees with LibTorch") {
    const at::Tensor x = counting(3, 4).div(4), bias = counting(1, 4).neg(), sum = x.add(bias);
    CHECK(fused_gelu(x, bias).allclose(sum.mul(sum.div(std::sqrt(2)).erf().add(1)).div(2), 1e-5, 1e-6));
  }

  TEST_CASE("a tensor goes there and back at one address, with its strides") {
    const at::Tensor theirs = counting(4, 6).t().slice(0, 1, 6, 2);
    const Counter counter;
    const Tensor ours = from_torch(theirs);
    const at::Tensor back = to_torch(ours);
    CHECK(ours.device() == default_device());
    CHECK(back.data_ptr() == theirs.data_ptr());
    CHECK(back.strides().vec() == theirs.strides().vec());
    CHECK(counter.allocations() == 0);
    CHECK(sum(ours, 1).to_vector<int>() == std::vector{40, 48, 56});
  }

  TEST_CASE("each side keeps the other's memory alive, and then lets go") {
    const Counter counter;
    const at::Tensor theirs = counting(2, 2);
    at::Tensor result = to_torch(from_torch(theirs) * 2);
    eval(from_torch(counting(2, 2)) + 1);
    CHECK(result.equal(theirs.mul(2)));
    result.reset();
    default_device().sync();
    CHECK(counter.bytes_in_use() == 0);
    CHECK(theirs.use_count() == 1);
  }

  TEST_CASE("types keep their meaning") {
    using enum DType;
    for (const auto& [type, dtype] :
         {std::pair{at::kBool, Bool}, {at::kChar, I8}, {at::kUInt32, U32}, {at::kHalf, F16}, {at::kBFloat16, BF16}}) {
      const Tensor ours = from_torch(counting(1, 2).to(type));
      CHECK(ours.dtype() == dtype);
      CHECK(ours.to_vector<int>() == std::vector{0, 1});
      CHECK((to_torch(ours).scalar_type() == type));
    }
    CHECK(from_torch(counting(1, 2)._neg_view()).to_vector<int>() == std::vector{0, -1});
    CHECK(to_torch(from_torch(counting(0, 2))).numel() == 0);
    check_fails(Error::Kind::Unsupported, "no type", [] { from_torch(counting(1, 2).to(at::kComplexFloat)); });
    check_fails(Error::Kind::Argument, "from_torch", [] { from_torch(at::Tensor()); });
  }

  TEST_CASE("the caller's autocasting does not reach ingot's products") {
    const at::Tensor theirs = counting(1, 1).add(257);  // which BF16 cannot hold
    const c10::impl::ForceDispatchKeyGuard autocasting(c10::default_included_set, {});
    const Tensor ours = from_torch(theirs);
    CHECK(matmul(ours, ours).item<int>() == 257 * 257);
    CHECK(theirs.matmul(theirs).item().toDouble() != 257 * 257);
  }
}

}  // namespace
}  // namespace ingot::test
