#include <doctest/doctest.h>

#include "ingot/ingot.hpp"
#include "runtime/host/philox.hpp"
#include "runtime/record.hpp"
#include "tests/support/sample.hpp"

namespace ingot::test {
namespace {

using runtime::philox;
using runtime::PhiloxBlock;

Tensor random_bits(std::uint64_t seed, std::uint64_t draw, std::int64_t count, DType dtype = DType::U32) {
  const Tensors operands{full({}, seed, {DType::U64}), full({}, draw, {DType::U64})};
  const ir::Primitive primitive{.op = ir::Op::RandomBits, .dtype = dtype, .shape = {count}};
  return Tensor::adopt(
      runtime::record(default_device().context(), primitive, std::array{operands[0].value(), operands[1].value()}));
}

TEST_SUITE("runtime: randoms") {
  // From the file kat_vectors of Random123, the implementation by Philox's authors.
  TEST_CASE("Philox gives its known answers") {
    constexpr std::uint64_t ones = ~std::uint64_t{0};
    CHECK(philox(0, 0, 0) == PhiloxBlock{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8});
    CHECK(philox(ones, ones, ones) == PhiloxBlock{0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd});
    CHECK(philox(0x299f31d0'a4093822, 0x85a308d3'243f6a88, 0x03707344'13198a2e) ==
          PhiloxBlock{0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1});
  }

  TEST_CASE("a device's random bits are Philox's") {
    constexpr std::uint64_t seed = 0x299f31d0'a4093822;
    constexpr std::uint64_t draw = 0x03707344'13198a2e;
    constexpr std::int64_t count = 1003;
    std::vector<std::uint32_t> expected;
    expected.reserve(count);
    for (std::uint64_t i = 0; i < count; ++i) expected.push_back(philox(seed, i / 4, draw)[i % 4]);
    fused_and_unfused([&] { CHECK(random_bits(seed, draw, count).to_vector<std::uint32_t>() == expected); });

    // A wider result has fewer lanes than a block has halves.
    for (const std::int64_t halves : {2 * count, 2 * count - 6}) {
      std::vector<double> pieces(halves);
      for (std::int64_t i = 0; i < halves; ++i) pieces[i] = expected[i / 2] >> i % 2 * 16 & 0xffff;
      for (const DType wider : {DType::U16, DType::F32, DType::F64}) {
        const Tensor found = contiguous(astype(random_bits(seed, draw, halves, DType::U16), wider));
        CHECK(astype(found, DType::F64).to_vector<double>() == pieces);
      }
    }
  }

  TEST_CASE("a draw is the same through any view, and when computed again") {
    const auto compute = [](const Tensors&) {
      const Tensor x = rand({13, 7});
      return Tensors{transpose(x), slice(x, 1, {1, {}, 2}) * 2, x - max(x, {0}, keepdims), take(x, tensor({3, 3, -1}))};
    };
    check_against_host({{"views of rand", {}, compute}});
  }

  TEST_CASE("a seed, and a saved state, repeat the draws") {
    const Device device = default_device();
    const auto draw = [] { return rand({8}).to_vector<float>(); };
    device.seed(7);
    const std::vector<float> first = draw();
    const std::vector<std::byte> state = device.rng_state();
    const std::vector<float> second = draw();
    device.seed(8);
    CHECK(draw() != first);
    device.restore_rng_state(state);
    CHECK(device.current_seed() == 7);
    CHECK(draw() == second);
    device.seed(7);
    CHECK(draw() == first);
  }

  TEST_CASE("bytes that are no saved state are refused") {
    const Device device = default_device();
    std::vector<std::byte> state(device.rng_state().size());
    check_fails(Error::Kind::Argument, "did not come from rng_state", [&] { device.restore_rng_state(state); });
    state.pop_back();
    check_fails(Error::Kind::Argument, "bytes", [&] { device.restore_rng_state(state); });
  }
}

}  // namespace
}  // namespace ingot::test
