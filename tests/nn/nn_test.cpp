// What the table of operations leaves out: refusals, empty and extreme inputs, and what a composite records.
#include <algorithm>
#include <cmath>
#include <limits>

#include "runtime/value.hpp"
#include "tests/tensor/refusals.hpp"

namespace ingot::test {
namespace {

using enum DType;
using Floats = std::vector<float>;
constexpr float infinity = std::numeric_limits<float>::infinity();

const ir::Primitive& last_primitive(const Tensor& x) { return x.value()->primitive; }

TEST_SUITE("nn") {
  TEST_CASE("bad arguments are refused in the name of the function called") {
    const Tensor x = zeros({2, 6, 3});
    const Tensor row = zeros({4});
    CHECK_REFUSED("softmax: axis 3 is out of range for f32[2, 6, 3]", softmax(x, 3));
    CHECK_REFUSED("glu: axis -1 of f32[2, 6, 3] does not divide into 2 equal parts", glu(x));
    CHECK_REFUSED("hardtanh: [1, -1] is not a range", hardtanh(x, 1, -1));
    CHECK_REFUSED("dropout: the probability 2 is not in [0, 1]", dropout(x, 2));
    CHECK_REFUSED("layer_norm: axis -1 is out of range for f32[]", layer_norm(1.0));
    CHECK_REFUSED("layer_norm: the bias for f32[2, 6, 3] must have the shape [3], but is f32[4]",
                  layer_norm(x, {}, row));
    CHECK_REFUSED("rms_norm: eps is -1, but must be finite and not negative", rms_norm(x, {}, -1));
    CHECK_REFUSED("group_norm: f32[4] is not [batch, channels, ...]", group_norm(row, 2));
    CHECK_REFUSED("group_norm: the 6 channels of f32[2, 6, 3] do not divide into 4 groups", group_norm(x, 4));
    CHECK_REFUSED("group_norm: the 6 channels of f32[2, 6, 3] do not divide into 0 groups", group_norm(x, 0));
    CHECK_REFUSED("group_norm: the weight for f32[2, 6, 3] must have the shape [6], but is f32[4]",
                  group_norm(x, 2, row));
  }

  TEST_CASE("a composite's name and accuracy end with it, also when it throws") {
    const Tensor x = zeros({2});
    CHECK(std::string(last_primitive(silu(x)).origin.operation) == "silu");
    CHECK(last_primitive(silu(x)).origin.line.line() == __LINE__);
    CHECK_FALSE(last_primitive(silu(x)).approximate);
    CHECK_THROWS_AS(dropout(astype(x, BF16), 2), Error);
    CHECK(std::string(last_primitive(exp(x)).origin.operation) == "exp");
    CHECK_FALSE(last_primitive(exp(x)).approximate);
  }

  TEST_CASE("empty tensors keep their shape") {
    for (const Shape& shape : {Shape{0, 4, 3}, Shape{2, 4, 0}, Shape{2, 0, 3}}) {
      const Tensor x = zeros(shape, {BF16});
      for (const Tensor& y :
           {softmax(x), log_softmax(x), layer_norm(x), rms_norm(x), group_norm(x, 2), dropout(x, 0.5)}) {
        CHECK(y.shape() == shape);
        CHECK(y.dtype() == BF16);
        CHECK(y.to_vector<float>().empty());
      }
    }
  }

  TEST_CASE("softmax ignores masked scores") {
    const Tensor scores = tensor({-infinity, 1000.0F, -infinity, 1000.0F});
    CHECK(softmax(scores).to_vector<float>() == Floats{0, 0.5, 0, 0.5});
    CHECK(log_softmax(scores).to_vector<float>().front() == -infinity);
  }

  TEST_CASE("norms survive a large mean, and squares past the range of F16") {
    const Floats centred = layer_norm(tensor({9999.0F, 10001.0F}), {}, {}, 0).to_vector<float>();
    CHECK(centred[0] == doctest::Approx(-1));
    CHECK(centred[1] == doctest::Approx(1));
    CHECK(rms_norm(tensor({60000, -60000}, {F16})).to_vector<float>() == Floats{1, -1});
    CHECK(layer_norm(tensor(Floats(49, 3), {49})).to_vector<float>() == Floats(49, 0));
  }

  TEST_CASE("dropout zeroes its share and scales the rest") {
    constexpr std::int64_t count = 10'000;
    default_device().seed(1);
    const Tensor x = full({count}, 3.0);
    const Floats thinned = dropout(x, 0.25).to_vector<float>();
    const std::int64_t dropped = std::ranges::count(thinned, 0);
    CHECK(std::ranges::count(thinned, 4) == count - dropped);
    CHECK(std::abs(static_cast<double>(dropped) - count * 0.25) < 5 * std::sqrt(count * 0.25 * 0.75));
    // Fewer than one in 2^16.
    CHECK(std::abs(count_nonzero(dropout(ones({1 << 20}), 0x1p-18) == 0).item<double>() - 4) < 4);
    CHECK(dropout(x, 0).to_vector<float>() == Floats(count, 3));
    CHECK(dropout(x, 1).to_vector<float>() == Floats(count, 0));
  }

  TEST_CASE("a new eps, slope or probability compiles nothing") {
    const Tensor x = tensor({{1.0F, -2.0F, 3.0F}, {4.0F, 5.0F, -6.0F}});
    const auto step = [&](double value) {
      eval(dropout(elu(leaky_relu(layer_norm(x, {}, {}, value), value), value), value));
    };
    step(0.1);
    const Counter counter;
    step(0.2);
    step(0.3);
    CHECK(counter.compiles() == 0);
    CHECK(counter.plans() == 0);
  }
}

}  // namespace
}  // namespace ingot::test
