// The passes that expand math and half types, run one element at a time against the host's arithmetic.
#include "codegen/passes/passes.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <random>

#include "tests/codegen/kernels.hpp"

namespace ingot::test {
namespace {

using ir::Bits;
using ir::Op;
using kir::Code;

constexpr double infinity = std::numeric_limits<double>::infinity();

/// Stores one operation on its arguments.
kir::Kernel kernel_of(Op op, DType from, DType to, bool approximate = false) {
  return make_kernel(1, [&](kir::Builder& b) {
    kir::Values operands;
    for (int k = 0; k < ir::info(op).arity; ++k) operands.push_back(b.argument(b.add_parameter({.dtype = from})));
    const kir::Value result = op == Op::Cast ? b.cast(operands[0], to) : b.apply(op, operands, approximate);
    b.store(add_output(b, to, 1), b.integer(DType::I32, 0), result);
  });
}

/// Runs such a kernel.
class Function {
 public:
  explicit Function(kir::Kernel kernel) : kernel_(std::move(kernel)), values_(kernel_.types.size()) {
    kir::verify(kernel_);
  }

  Bits operator()(Bits x, Bits y = 0) {
    arguments_ = {x, y};
    run(kernel_.body);
    return stored_;
  }

  bool has(Op op, DType dtype) const {
    return std::ranges::any_of(kernel_.body.instructions, [&](const kir::Instruction& each) {
      if (each.code != Code::Scalar || each.op != op) return false;
      return kernel_.type(each.results[0]).dtype == dtype || kernel_.type(each.operands[0]).dtype == dtype;
    });
  }

 private:
  void run(const kir::Block& block) {
    for (const kir::Instruction& each : block.instructions) {
      const auto operand = [&](std::size_t k) { return k < each.operands.size() ? values_[each.operands[k].id] : 0; };
      if (each.code == Code::Store) {
        stored_ = operand(0);
      } else if (each.code == Code::If) {
        const kir::Block& side = each.blocks[operand(0) != 0 ? 0 : 1];
        run(side);
        for (std::size_t i = 0; i < side.yields.size(); ++i) values_[each.results[i].id] = values_[side.yields[i].id];
      } else if (each.code == Code::For) {
        run_loop(each);
      } else if (each.code == Code::Scalar) {
        values_[each.results[0].id] =
            ir::apply(each.op, kernel_.type(each.results[0]).dtype, kernel_.type(each.operands.back()).dtype,
                      operand(0), operand(1), operand(2));
      } else {
        values_[each.results[0].id] = each.code == Code::Argument ? arguments_.at(each.immediate) : each.immediate;
      }
    }
  }

  // It has an I32 counter, and carries one value.
  void run_loop(const kir::Instruction& loop) {
    const auto bound = [&](int k) { return static_cast<std::int32_t>(values_[loop.operands[k].id]); };
    const kir::Block& body = loop.blocks[0];
    Bits carried = values_[loop.operands[3].id];
    for (std::int32_t counter = bound(0); counter < bound(1); counter += bound(2)) {
      values_[body.arguments[0].id] = counter;
      values_[body.arguments[1].id] = carried;
      run(body);
      carried = values_[body.yields[0].id];
    }
    values_[loop.results[0].id] = carried;
  }

  kir::Kernel kernel_;
  std::vector<Bits> values_;
  std::array<Bits, 2> arguments_{};
  Bits stored_ = 0;
};

/// How many floats apart two are. Any NaN is as good as another, but the zeros differ.
double distance(Bits a, Bits b, DType dtype) {
  const bool a_is_nan = std::isnan(ir::to_double(a, dtype));
  if (a_is_nan != std::isnan(ir::to_double(b, dtype))) return infinity;
  return a_is_nan ? 0 : static_cast<double>(std::max(a, b) - std::min(a, b));
}

std::vector<Bits> special_values(DType dtype) {
  std::vector<Bits> values;
  for (const double x : {0.0,   0.5,   1.0,    2.0,    3.0,   1e-45,  1e-40,  5e-324,  1e-310,   88.72,       88.73,
                         103.9, 104.0, 709.78, 709.79, 745.1, 0x1p24, 3.4e38, 1.7e308, infinity, std::nan("")}) {
    values.insert(values.end(), {ir::from_double(x, dtype), ir::from_double(-x, dtype)});
  }
  return values;
}

/// All pairs of special values, then pairs of any bits and of moderate numbers.
std::vector<std::array<Bits, 2>> samples(DType dtype) {
  constexpr int rounds = 1000;
  std::vector<std::array<Bits, 2>> pairs;
  const std::vector<Bits> special = special_values(dtype);
  for (const Bits x : special) {
    for (const Bits y : special) pairs.push_back({x, y});
  }
  std::mt19937_64 random(1);  // NOLINT(bugprone-random-generator-seed): every run tries the same values
  const auto any_bits = [&] { return random() >> (64 - 8 * ir::size_of(dtype)); };
  for (int round = 0; round < rounds; ++round) {
    pairs.push_back({any_bits(), any_bits()});
    for (const double bound : {1.0, 11.0, 110.0, 1e5, 2e9}) {
      std::uniform_real_distribution<double> within(-bound, bound);
      pairs.push_back({ir::from_double(within(random), dtype), ir::from_double(within(random), dtype)});
    }
  }
  return pairs;
}

void check_within(double bound, Function function, Op op, DType dtype) {
  INFO(std::string(ir::info(op).name), " on ", std::string(ir::name(dtype)));
  CHECK_FALSE(function.has(op, dtype));
  for (const auto [x, y] : samples(dtype)) {
    const double error = distance(function(x, y), ir::apply(op, dtype, dtype, x, y), dtype);
    if (error > bound) FAIL("off by ", error, " at ", ir::to_double(x, dtype), ", ", ir::to_double(y, dtype));
  }
}

struct Accuracy {
  Op op;
  double f32, f64;  ///< in ULP, as docs/cpu.md has them. Zero where the operation is not expanded
};

constexpr auto accuracies = std::to_array<Accuracy>({
    {Op::Rsqrt, 1, 1},
    {Op::Exp, 1, 1},
    {Op::Expm1, 2, 2},
    {Op::Log, 1, 1},
    {Op::Log1p, 1, 2},
    {Op::Tanh, 3, 4},
    {Op::Sin, 3, 2},
    {Op::Cos, 3, 2},
    {Op::Erf, 1, 0},
    {Op::Erfc, 7, 0},
    {Op::Pow, 1, 0},
    {Op::Atan2, 3, 3},
});

TEST_SUITE_BEGIN("codegen");

TEST_CASE("expanded math keeps its documented accuracy, and C's special values") {
  for (const auto [op, f32, f64] : accuracies) {
    check_within(f32, Function(codegen::expand_math(kernel_of(op, DType::F32, DType::F32))), op, DType::F32);
    if (f64 == 0) continue;
    check_within(f64, Function(codegen::expand_math(kernel_of(op, DType::F64, DType::F64))), op, DType::F64);
  }
}

TEST_CASE("expanded fmod is exact, also where the quotient rounds up to a whole number") {
  for (const DType dtype : {DType::F32, DType::F64}) {
    Function fmod(codegen::expand_math(kernel_of(Op::Fmod, dtype, dtype)));
    check_within(0, fmod, Op::Fmod, dtype);
    for (const auto [factor, y] : samples(dtype)) {
      const Bits whole = ir::apply(Op::Trunc, dtype, dtype, factor);
      const Bits multiple = ir::apply(Op::Abs, dtype, dtype, ir::apply(Op::Mul, dtype, dtype, whole, y));
      for (const Bits x : {multiple, std::max<Bits>(multiple, 1) - 1}) {
        if (distance(fmod(x, y), ir::apply(Op::Fmod, dtype, dtype, x, y), dtype) > 0)
          FAIL("wrong at ", ir::to_double(x, dtype), ", ", ir::to_double(y, dtype));
      }
    }
  }
}

TEST_CASE("approximate math is within 2^-13") {
  constexpr double least_ulps_in_bound = 1 << (23 - 13);
  for (const Accuracy& each : accuracies) {
    const kir::Kernel kernel = kernel_of(each.op, DType::F32, DType::F32, true);
    check_within(least_ulps_in_bound, Function(codegen::expand_math(kernel)), each.op, DType::F32);
  }
}

TEST_CASE("exp on a GPU's instruction loses one ULP more than that does") {
  const kir::Kernel kernel = codegen::expand_math(kernel_of(Op::Exp, DType::F32, DType::F32), true);
  Function exp(kernel);
  CHECK(exp.has(Op::Pow, DType::F32));
  for (const auto [x, unused] : samples(DType::F32)) {
    const Bits exact = ir::apply(Op::Exp, DType::F32, DType::F32, x);
    const bool may_be_flushed = ir::to_double(exact, DType::F32) < std::numeric_limits<float>::min();
    if (!may_be_flushed && distance(exp(x), exact, DType::F32) > 1) FAIL("wrong at ", ir::to_double(x, DType::F32));
  }
}

TEST_CASE("expanded arithmetic on half types rounds as the host's does") {
  for (const DType half : {DType::F16, DType::BF16}) {
    for (const Op op : {Op::Neg, Op::Add, Op::Mul, Op::Div, Op::Sqrt, Op::Max, Op::Round}) {
      check_within(0, Function(codegen::expand_half_types(kernel_of(op, half, half, true), false)), op, half);
    }
  }
}

TEST_CASE("expanded casts are exact for every half value, and around every tie") {
  for (const DType half : {DType::F16, DType::BF16}) {
    Function widen(codegen::expand_half_types(kernel_of(Op::Cast, half, DType::F32), false));
    Function narrow(codegen::expand_half_types(kernel_of(Op::Cast, DType::F32, half), false));
    CHECK_FALSE(widen.has(Op::Cast, half));
    CHECK_FALSE(narrow.has(Op::Cast, half));
    const auto narrows = [&](Bits x) { return distance(narrow(x), ir::convert(x, DType::F32, half), half) == 0; };
    for (Bits bits = 0; bits < 0xffff; ++bits) {
      const Bits wide = ir::convert(bits, half, DType::F32);
      const Bits tie = ir::from_double((ir::to_double(bits, half) + ir::to_double(bits + 1, half)) / 2, DType::F32);
      const bool is_right = distance(widen(bits), wide, DType::F32) == 0 && narrows(wide) && narrows(tie) &&
                            narrows(tie | 1) && narrows(std::max<Bits>(tie, 1) - 1);
      if (!is_right) FAIL(std::string(ir::name(half)), " is wrong near the bits ", bits);
    }
  }
}

TEST_SUITE_END();

}  // namespace
}  // namespace ingot::test
