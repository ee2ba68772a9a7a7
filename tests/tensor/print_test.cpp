#include <doctest/doctest.h>

#include <algorithm>
#include <limits>
#include <sstream>

#include "ingot/ingot.hpp"
#include "tests/support/capabilities.hpp"
#include "tests/support/device.hpp"

namespace ingot::test {
namespace {

using enum DType;

/// Without the device, which is checked here.
std::string printed(const Tensor& x) {
  std::ostringstream out;
  out << x;
  const std::string text = out.str();
  const std::string device = " on " + x.device().name();
  REQUIRE(text.ends_with(device));
  return text.substr(0, text.size() - device.size());
}

TEST_SUITE("tensor: printing") {
  TEST_CASE("a small tensor prints whole, in columns") {
    CHECK(printed(full({}, 2.5)) == "2.5 f32[]");
    CHECK(printed(zeros({2, 0})) == "[] f32[2, 0]");
    CHECK(printed(tensor({true, false})) == "[ true, false] bool[2]");
    CHECK(printed(tensor({{1, -20}, {300, 4}})) == "[[  1, -20],\n [300,   4]] i32[2, 2]");
    CHECK(printed(tensor({{{1, 2}}, {{3, 4}}}, {U8})) == "[[[1, 2]],\n\n [[3, 4]]] u8[2, 1, 2]");
  }

  TEST_CASE("an element has the digits that tell it from its neighbours") {
    constexpr double infinity = std::numeric_limits<double>::infinity();
    CHECK(printed(tensor({0.1F, 1e-20F})) == "[  0.1, 1e-20] f32[2]");
    CHECK(printed(tensor({0.1 + 0.2})) == "[0.30000000000000004] f64[1]");
    CHECK(printed(tensor({0.1, 1032.0}, {BF16})) == "[0.1001,   1032] bf16[2]");
    CHECK(printed(tensor({-infinity, infinity - infinity, -0.0}, {F16})) == "[-inf,  nan,   -0] f16[3]");
    CHECK(printed(tensor({-1}, {U64})) == "[18446744073709551615] u64[1]");
    CHECK(printed(tensor({-128}, {I8})) == "[-128] i8[1]");
  }

  TEST_CASE("a long row wraps") {
    std::istringstream lines(printed(tensor(std::vector<int>(90, 1234), {90})));
    int count = 0;
    for (std::string line; std::getline(lines, line); ++count) CHECK(line.size() <= 100);
    CHECK(count == 6);
  }

  TEST_CASE("a large tensor prints its edges") {
    CHECK(printed(arange(1001)) == "[   0,    1,    2, ...,  998,  999, 1000] i64[1001]");
    CHECK(printed(reshape(arange(2000), {1000, 2})) ==
          "[[   0,    1],\n [   2,    3],\n [   4,    5],\n ...,\n [1994, 1995],\n [1996, 1997],\n [1998, 1999]] "
          "i64[1000, 2]");
  }

  TEST_CASE("many axes do not make the edges endless") {
    const std::string text = printed(ones({6, 6, 6, 6, 6, 6}, {U8}));
    CHECK(std::ranges::count(text, '1') == 64);
  }

  TEST_CASE("only the edges are computed") {
    if (!generates_kernels()) return say_skipped("this device stores every intermediate");
    CHECK(printed(arange(std::int64_t{1} << 40) % 10) == "[0, 1, 2, ..., 3, 4, 5] i64[1099511627776]");
  }

  TEST_CASE("a tensor that holds nothing is refused") {
    check_fails(Error::Kind::Argument, "holds nothing", [] { printed(Tensor()); });
  }
}

}  // namespace
}  // namespace ingot::test
