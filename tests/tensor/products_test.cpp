// Products through the public API. The table of operations has their values and gradients.
#include "tests/schedules/batch.hpp"
#include "tests/support/capabilities.hpp"
#include "tests/tensor/refusals.hpp"

namespace ingot::test {
namespace {

using enum DType;

TEST_SUITE("operations") {
  TEST_CASE("products of ragged, unit and empty sizes agree with the host") {
    const Formula product = OF(matmul(a, b));
    Batch batch;
    for (const DType dtype : {F32, BF16}) batch.add(product, {dtype}, {{67, 35}, {35, 41}});
    batch.add(product, {BF16}, {{1, 130}, {130, 19}});
    batch.add(product, {F32}, {{33, 70}, {70, 1}});
    batch.add(product, {BF16}, {{2, 18, 1}, {1, 23}});
    batch.add(product, {F32}, {{1, 1, 1}, {1, 1}});
    for (const auto& shapes : std::vector<std::vector<Shape>>{
             {{0, 4}, {4, 3}}, {{3, 4}, {4, 0}}, {{2, 3, 0}, {0, 5}}, {{0, 3, 4}, {1, 4, 5}}, {{0}, {0}}}) {
      batch.add(product, {BF16}, shapes);
    }
    batch.check();
  }

  TEST_CASE("products of unaligned, strided and broadcast views agree with the host") {
    Batch batch;
    batch.add(OF(matmul(a, b)), {F16, Values::Whole, exact, Layout::Shifted}, {{32, 64}, {64, 16}});
    batch.add(OF(linear(slice(a, 1, {3, 35}), slice(b, 1, {1, 33}))), {F32}, {{24, 40}, {16, 33}});
    batch.add(OF(matmul(flip(a, 1), slice(b, {{.step = 2}, {.step = -3}}))), {BF16}, {{19, 24}, {48, 50}});
    batch.add(OF(matmul(broadcast_to(a, {20, 32}), transpose(b, 0, 1))), {BF16}, {{32}, {32, 3, 24}});
    batch.check();
  }

  TEST_CASE("a product records one primitive, and its weight's gradient is one more product") {
    const Tensor x = stored({4, 6, 8}), weight = require_grad(stored({8, 16})), seed = stored({4, 6, 16});
    const Counter forward;
    const Tensor y = matmul(x, weight);
    eval(y);
    CHECK(forward.ops() == 1);
    const Counter backwards;
    const Tensor gradient = contiguous(backward(y, {.seed = seed})[weight]);
    if (!generates_kernels()) return;  // it counts each view
    CHECK(backwards.launches() == 1);
    CHECK(backwards.allocations() == 1);
  }

  TEST_CASE("a product's operands promote, and a wider result widens the sums") {
    CHECK(matmul(ones({2}, {F16}), ones({2}, {BF16})).dtype() == F32);
    CHECK(matmul(ones({2}, {U8}), ones({2}, {I8})).dtype() == I16);
    const Tensor hundreds = full({3}, 100, {I8}), truths = ones({256}, {Bool});
    CHECK(matmul(hundreds, hundreds).item<int>() == 30000 % 256);
    CHECK(matmul(hundreds, hundreds, {F32}).item<int>() == 30000);
    CHECK(matmul(truths, truths).item<bool>());
    CHECK(matmul(truths, truths, {I32}).item<int>() == 256);
    const Tensor many = ones({257}, {BF16});
    CHECK(matmul(many, many).item<int>() == 256);
    CHECK(matmul(many, many, {F16}).item<int>() == 257);
  }

  TEST_CASE("an F32 product keeps every bit unless TF32 is asked for") {
    constexpr float fine = 1 + 0x1p-20F;
    const Tensor product = matmul(contiguous(full({64, 64}, fine)), contiguous(eye(64)));
    CHECK(product.to_vector<float>() == std::vector(64UL * 64, fine));
  }

  TEST_CASE("bad products are refused") {
    const Tensor x = ones({32, 768}), weight = ones({512, 10});
    CHECK_REFUSED("matmul: inner sizes differ: f32[32, 768] @ f32[512, 10]", matmul(x, weight));
    CHECK_REFUSED("matmul: inner sizes differ: f32[3] @ f32[512, 10]", matmul(ones({3}), weight));
    CHECK_REFUSED("matmul: an operand has no axes: f32[32, 768] @ f32[]", matmul(x, 2.0));
    CHECK_REFUSED("matmul: the leading axes do not broadcast: f32[2, 1, 1] @ f32[3, 1, 1]",
                  matmul(ones({2, 1, 1}), ones({3, 1, 1})));
    CHECK_REFUSED("matmul: the shape [1073741824, 1073741824] is too large: a tensor has at most 2^56 elements",
                  matmul(ones({1 << 30, 1}), ones({1, 1 << 30})));
    CHECK_REFUSED("linear: the weight f32[512, 10] is not [outputs, inputs] for f32[32, 768]", linear(x, weight));
    CHECK_REFUSED("linear: the bias f32[10] is not [outputs] for the weight f32[512, 10]",
                  linear(ones({10}), weight, ones({10})));
    CHECK_REFUSED("tensordot: cannot sum over 3 axes of f32[32, 768] and f32[512, 10]", tensordot(x, weight, 3));
    CHECK_REFUSED("tensordot: the axes [0] of f32[32, 768] and [1] of f32[512, 10] differ in size",
                  tensordot(x, weight, {0}, {1}));
    CHECK_REFUSED("vecdot: axis -1 of f32[32, 768] and f32[1] differs in size", vecdot(x, ones({1})));
  }
}

}  // namespace
}  // namespace ingot::test
