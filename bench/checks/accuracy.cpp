// Measures each function's largest error against the C library in long double, and prints the tables of
// docs/numerics.md.
#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <cmath>
#include <ingot/ingot.hpp>
#include <random>

namespace {

using ingot::DType;
using ingot::Tensor;
using Exact = long double;

struct Function {
  const char* name;
  Tensor (*measured)(const Tensor&, const Tensor&);
  Exact (*exact)(Exact, Exact);
};

#define FORMULA(name, call, formula)                                                     \
  Function {                                                                             \
    name, [](const Tensor& x, [[maybe_unused]] const Tensor& y) { return ingot::call; }, \
        [](Exact x, [[maybe_unused]] Exact y) -> Exact { return formula; }               \
  }
#define UNARY(name) FORMULA(#name, name(x), std::name(x))
#define BINARY(name) FORMULA(#name, name(x, y), std::name(x, y))

const std::vector<Function> functions{
    UNARY(sqrt),   FORMULA("rsqrt", rsqrt(x), 1 / std::sqrt(x)),
    UNARY(exp),    UNARY(expm1),
    UNARY(log),    UNARY(log1p),
    UNARY(log2),   UNARY(log10),
    BINARY(pow),   BINARY(hypot),
    UNARY(sin),    UNARY(cos),
    UNARY(tan),    UNARY(asin),
    UNARY(acos),   UNARY(atan),
    BINARY(atan2), UNARY(sinh),
    UNARY(cosh),   UNARY(tanh),
    UNARY(asinh),  UNARY(acosh),
    UNARY(atanh),  UNARY(erf),
    UNARY(erfc),   FORMULA("sigmoid", sigmoid(x), 1 / (1 + std::exp(-x))),
};

struct Format {
  const char* name;
  DType dtype;
  int digits, min_exponent, max_exponent;  ///< of the smallest normal number, and of the first power that overflows

  Exact spacing_at(Exact x) const { return std::ldexp(Exact{1}, std::max(std::ilogb(x), min_exponent) + 1 - digits); }
  /// Where a device may flush.
  bool is_tiny(Exact x) const {
    return dtype != DType::F16 && x != 0 && std::abs(x) < std::ldexp(Exact{1}, min_exponent);
  }

  /// Infinity counts as the number after the largest.
  double error(Exact found, Exact exact) const {
    if (std::isnan(found) || std::isnan(exact)) return std::isnan(found) == std::isnan(exact) ? 0 : HUGE_VAL;
    const Exact top = std::ldexp(Exact{1}, max_exponent);
    exact = std::clamp(exact, -top, top);
    return static_cast<double>(std::abs(std::clamp(found, -top, top) - exact) / spacing_at(exact));
  }
};
constexpr std::array<Format, 4> formats{{{"F32", DType::F32, 24, -126, 128},
                                         {"F64", DType::F64, 53, -1022, 1024},
                                         {"F16", DType::F16, 11, -14, 16},
                                         {"BF16", DType::BF16, 8, -126, 128}}};

/// On the host. Every value of a half type, in some order; or a third of any magnitude, and the rest from 2^-8 to 2^8.
Tensor samples(const Format& format, std::int64_t count, std::mt19937_64& random) {
  if (format.digits < 16) {
    std::vector<std::uint16_t> bits(1 << 16);
    std::iota(bits.begin(), bits.end(), 0);
    std::ranges::shuffle(bits, random);
    return ingot::bitcast(ingot::tensor(bits, {std::ssize(bits)}, {.device = "host"}), format.dtype);
  }
  std::uniform_real_distribution<double> fraction(1, 2);
  std::uniform_int_distribution<int> any(format.min_exponent, format.max_exponent - 1), usual(-8, 7);
  std::vector<double> values;
  for (std::int64_t i = 0; i < count; ++i) {
    const double size = std::ldexp(fraction(random), i % 3 == 0 ? any(random) : usual(random));
    values.push_back(random() % 2 == 0 ? size : -size);
  }
  return ingot::tensor(values, {count}, {format.dtype, "host"});
}

void print_table(const Format& format, const std::vector<std::string>& devices, std::int64_t count, bool with_places) {
  fmt::print("\n| {} |", format.name);
  for (const std::string& device : devices) fmt::print(" `{}` |", device);
  fmt::print("\n|---|");
  for (std::size_t i = 0; i < devices.size(); ++i) fmt::print("---|");

  std::mt19937_64 random(0);  // NOLINT(bugprone-random-generator-seed): every run takes the same samples
  const Tensor first = samples(format, count, random), second = samples(format, count, random);
  const std::vector<double> x = first.to_vector<double>(), y = second.to_vector<double>();
  for (const Function& function : functions) {
    fmt::print("\n| `{}` |", function.name);
    std::vector<Exact> exact(x.size());
    std::ranges::transform(x, y, exact.begin(), function.exact);
    for (const std::string& device : devices) {
      const auto found =
          ingot::to(function.measured(to(first, device), to(second, device)), "host").to_vector<double>();
      std::pair<double, std::size_t> worst{};
      for (std::size_t i = 0; i < x.size(); ++i) {
        if (format.is_tiny(x[i]) || format.is_tiny(y[i]) || format.is_tiny(exact[i])) continue;
        worst = std::max(worst, {format.error(found[i], exact[i]), i});
      }
      fmt::print(" {:.1f}", std::ceil(10 * worst.first) / 10);
      if (with_places) fmt::print(" at ({}, {})", x[worst.second], y[worst.second]);
      fmt::print(" |");
    }
  }
  fmt::print("\n");
}

}  // namespace

int main(int argc, char** argv) try {
  std::vector<std::string> devices;
  std::int64_t count = 1 << 18;
  bool with_places = false;
  CLI::App app("Prints each function's largest error, in ULP, on some devices.", "ingot-accuracy");
  app.add_option("DEVICE", devices, "Such as cpu or cuda")->required();
  app.add_option("--samples", count, "For F32 and F64")->check(CLI::PositiveNumber)->capture_default_str();
  app.add_flag("--places", with_places, "Also print the operands of each largest error");
  CLI11_PARSE(app, argc, argv);
  for (const Format& format : formats) print_table(format, devices, count, with_places);
} catch (const std::exception& error) {
  fmt::print(stderr, "ingot-accuracy: {}\n", error.what());
  return EXIT_FAILURE;
}
