// What a mistake is answered with: the operation, the cause with its types and shapes, and the caller's line.
#include <limits>

#include "tests/tensor/refusals.hpp"

namespace ingot::test {
namespace {

using enum DType;
constexpr std::int64_t large = std::int64_t{1} << 40;
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

struct Operands {
  Tensor x = zeros({2, 3});
  Tensor row = zeros({4});
  Tensor bytes = zeros({2}, {U8});
  Tensor mask = zeros({2}, {Bool});
};

// Where `{}` would silently mean axis 0, it does not compile.
template <class T>
constexpr bool takes_empty_braces =
    requires(T x) { argmax(x, {}); } || requires(T x) { argmin(x, {}, keepdims); } || requires(T x) { squeeze(x, {}); };
template <class T>
constexpr bool takes_an_axis_in_braces = requires(T x) {
  argmax(x, {0});
  squeeze(x, {0});
  squeeze(x, Dims{});
};
static_assert(!takes_empty_braces<Tensor> && takes_an_axis_in_braces<Tensor>);

TEST_SUITE("tensor: errors") {
  TEST_CASE_FIXTURE(Operands, "an error cites the exact line, also from within a composite") {
    const std::string here = "errors_test.cpp:";
    check_fails(Error::Kind::Argument, here + std::to_string(__LINE__) + ")", [&] { x + row; });
    check_fails(Error::Kind::Argument, here + std::to_string(__LINE__) + ")", [&] { x += row; });
    check_fails(Error::Kind::Argument, here + std::to_string(__LINE__) + ")", [&] { clip(x, row); });
    check_fails(Error::Kind::Argument, here + std::to_string(__LINE__) + ")", [&] { sum(x, {5}); });
    CHECK(x.shape() == Shape{2, 3});
  }

  TEST_CASE_FIXTURE(Operands, "elementwise operations") {
    CHECK_REFUSED("add: the shapes do not broadcast: f32[2, 3] and f32[4]", x + row);
    CHECK_REFUSED("hypot: the shapes do not broadcast: f32[2, 3] and u8[2]", hypot(x, bytes));
    CHECK_REFUSED("where: the shapes do not broadcast: bool[2], f32[4] and 0.5", where(mask, row, 0.5));
    CHECK_REFUSED("where: the condition must be bool, not f32[2, 3]", where(x, x, x));
    CHECK_REFUSED("subtract: it is not defined on bool: bool[2] and bool[2]", mask - mask);
    CHECK_REFUSED("negative: it is not defined on bool: bool[2]", -mask);
    CHECK_REFUSED("bitwise_and: it is defined only on integers and bool: f32[2, 3] and 1", x & 1);
    CHECK_REFUSED("bitwise_left_shift: it is defined only on integers: u8[2] and 1.0", bytes << 1.0);
    CHECK_REFUSED("add: 256 is out of range for u8", bytes + 256);
    CHECK_REFUSED("multiply: -1 is out of range for u8", -1 * bytes);
    CHECK_REFUSED("bitcast: the elements of f32[4] differ in size from i64", bitcast(row, I64));
    CHECK_REFUSED("bitcast: it is not defined on bool: u8[2] to bool", bitcast(bytes, Bool));
    CHECK_REFUSED("astype: 99 is not a DType", astype(x, static_cast<DType>(99)));
  }

  TEST_CASE_FIXTURE(Operands, "a tensor that holds nothing") {
    const Tensor none;
    const std::string cause = ": the tensor holds nothing: it was default-constructed or moved from";
    CHECK_REFUSED("add" + cause, x + none);
    CHECK_REFUSED("gelu" + cause, gelu(none));
    CHECK_REFUSED("sum" + cause, sum(none));
    CHECK_REFUSED("concat" + cause, concat({x, none}));
    CHECK_REFUSED("take" + cause, take(x, none));
    CHECK_REFUSED("pad" + cause, pad(row, 1, 1, none));
    CHECK_REFUSED("eval" + cause, eval({x, none}));
    CHECK_REFUSED("to_vector" + cause, none.to_vector<float>());
    CHECK_REFUSED("item" + cause, none.item<float>());
    check_fails(Error::Kind::Argument, "shape" + cause, [&] { none.shape(); });
  }

  TEST_CASE_FIXTURE(Operands, "creating and reading") {
    const std::vector<float> five(5);
    std::vector<float> room(5);
    CHECK_REFUSED("zeros: the shape [2, -1] has a negative extent", zeros({2, -1}));
    CHECK_REFUSED("tensor: the shape [2, 3] takes 6 elements, but 5 were given", tensor(five, {2, 3}));
    CHECK_REFUSED("tensor: the lists are ragged: along axis 1, one has 2 entries and another 1", tensor({{1, 2}, {3}}));
    CHECK_REFUSED("from_bytes: f64[2] takes 16 bytes, but 20 were given",
                  from_bytes(as_bytes(std::span(five)), 2, F64));
    CHECK_REFUSED("full: 128 is out of range for i8", full({2}, 128, {I8}));
    CHECK_REFUSED("full: f32[4] does not broadcast to [2, 3]", full({2, 3}, row));
    CHECK_REFUSED("arange: the step is 0", arange(0, 5, 0));
    CHECK_REFUSED("arange: the range from 0 to nan by 1 is not finite", arange(not_a_number));
    CHECK_REFUSED("eye: 2.5 is not an integer", eye(2.5));
    CHECK_REFUSED("linspace: the shape [-3] has a negative extent", linspace(0, 1, -3));
    CHECK_REFUSED("item: f32[2, 3] has 6 elements, not 1", x.item<float>());
    CHECK_REFUSED("copy_to: f32[2, 3] has 6 elements, not 5", x.copy_to(room));
  }

  TEST_CASE_FIXTURE(Operands, "views") {
    CHECK_REFUSED("reshape: f32[2, 3] has 6 elements, but the shape [4] takes 4", reshape(x, {4}));
    CHECK_REFUSED("reshape: the shape [-1, -1] has more than one -1", reshape(x, {-1, -1}));
    CHECK_REFUSED("reshape: the shape [-2, -3] has a negative extent", reshape(x, {-2, -3}));
    CHECK_REFUSED("reshape: no single extent for -1 gives [4, -1] the 6 elements of f32[2, 3]", reshape(x, {4, -1}));
    CHECK_REFUSED("reshape: no single extent for -1 gives [0, -1] the 0 elements of f32[0]",
                  reshape(zeros(0), {0, -1}));
    CHECK_REFUSED("permute: [0] does not name each axis of f32[2, 3] once", permute(x, {0}));
    CHECK_REFUSED("permute: the axes [1, -1] name axis 1 of f32[2, 3] twice", permute(x, {1, -1}));
    CHECK_REFUSED("transpose: axis -2 is out of range for f32[4]", transpose(row));
    CHECK_REFUSED("broadcast_to: f32[2, 3] does not broadcast to [3]", broadcast_to(x, {3}));
    CHECK_REFUSED("expand_dims: axis 3 is out of range for f32[2, 3]", expand_dims(x, 3));
    CHECK_REFUSED("squeeze: axis 0 of f32[2, 3] does not have extent 1", squeeze(x, 0));
    CHECK_REFUSED("slice: the step along axis 1 of f32[2, 3] is 0", slice(x, 1, {.step = 0}));
    CHECK_REFUSED("slice: 2 slices were given for f32[4]", slice(row, {{0, 1}, {0, 1}}));
    CHECK_REFUSED("split: axis 1 of f32[2, 3] does not divide into 2 equal parts", split(x, 2, 1));
    CHECK_REFUSED("split: axis 0 of f32[2, 3] does not divide into 0 equal parts", split(x, 0));
  }

  TEST_CASE_FIXTURE(Operands, "joining and picking") {
    const Tensor indices = zeros({3, 1}, {I32});
    CHECK_REFUSED("concat: there are no tensors to join", concat({}));
    CHECK_REFUSED("concat: the shapes may differ only along axis 0: f32[2, 3] and f32[4]", concat({x, row}));
    CHECK_REFUSED("stack: the shapes differ: f32[4] and u8[2]", stack({row, bytes}));
    CHECK_REFUSED("pad: the widths [1] do not have one entry for each axis of f32[2, 3]", pad(x, 1, 1));
    CHECK_REFUSED("pad: the widths [-1] for f32[4] have a negative entry", pad(row, 1, -1));
    CHECK_REFUSED("pad: the fill must be one value, not f32[2, 3]", pad(row, 1, 1, x));
    CHECK_REFUSED("take: the indices must be integers, not f32[4]", take(x, row));
    CHECK_REFUSED("take: the indices must be integers, not bool[2]", take(x, mask));
    CHECK_REFUSED("take_along_axis: the indices u8[2] do not have the rank of f32[2, 3]", take_along_axis(x, bytes, 0));
    CHECK_REFUSED("take_along_axis: apart from axis 1, the shapes do not broadcast: f32[2, 3] and i32[3, 1]",
                  take_along_axis(x, indices, 1));
    check_fails(Error::Kind::Index, "take: every index is out of range", [&] { take(zeros({0, 3}), indices); });
  }

  TEST_CASE_FIXTURE(Operands, "reductions") {
    CHECK_REFUSED("sum: axis 2 is out of range for f32[2, 3]", sum(x, {2}));
    CHECK_REFUSED("mean: the axes [0, -2] name axis 0 of f32[2, 3] twice", mean(x, {0, -2}));
    CHECK_REFUSED("max: there are no elements to choose from in f32[2, 0]", max(zeros({2, 0}), {1}));
    CHECK_REFUSED("argmin: there are no elements to choose from in f32[0]", argmin(zeros({0})));
    CHECK_REFUSED("var: the correction nan is not finite", var(x, {0}, {}, not_a_number));
  }

  TEST_CASE("sizes past the limits") {
    const Tensor wide = zeros({large});
    const Tensor longest = zeros({std::int64_t{1} << 56});
    const Tensor deep = zeros({1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1});
    const auto refuses = [](const char* text, const std::function<void()>& action) {
      check_fails(Error::Kind::Argument, text, action);
    };
    refuses("at most 2^56 elements", [&] { zeros({large, large}); });
    refuses("at most 2^56 elements", [&] { zeros({large, 0, large}); });
    refuses("at most 2^56 elements", [&] { wide + expand_dims(wide, 1); });
    refuses("at most 2^56 elements", [&] { concat({longest, wide}); });
    refuses("at most 2^56 elements", [&] { pad(wide, std::numeric_limits<std::int64_t>::max(), 1); });
    refuses("at most 2^56 elements", [&] { take(expand_dims(wide, 0), astype(wide, I64)); });
    refuses("at most 2^56 elements", [&] { eye(large); });
    refuses("more than 2^56 elements", [] { arange(std::numeric_limits<std::int64_t>::min(), large); });
    refuses("more than 2^56 elements", [] { arange(0, 1, 1e-300); });
    refuses("expand_dims: the result would have 13 axes", [&] { expand_dims(deep, 0); });
    refuses("stack: the result would have 13 axes", [&] { stack({deep, deep}); });
    refuses("take: the result would have 13 axes", [&] { take(deep, zeros({1, 1}, {I32})); });
  }

  TEST_CASE_FIXTURE(Operands, "every operation on two tensors wants them on one device") {
    if (device_is("host")) return say_skipped("this needs a device beside the host");
    const Tensor other = zeros({3}, {I32, "host"});
    for (const std::function<void()>& action : std::initializer_list<std::function<void()>>{
             [&] { multiply(x, other); }, [&] { hypot(x, other); }, [&] { where(x > 0, 1, other); },
             [&] { take(x, other); }, [&] { concat({row, other}); }, [&] { pad(row, 1, 1, max(other)); },
             [&] { rms_norm(x, other); }}) {
      check_fails(Error::Kind::Argument, "is on host; move one with to()", action);
    }
  }
}

}  // namespace
}  // namespace ingot::test
