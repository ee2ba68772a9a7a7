// Numbers: inputs that have broken other tensor runtimes.
#include <doctest/doctest.h>

#include <clocale>
#include <fstream>
#include <limits>
#include <locale>

#include "ingot/ingot.hpp"
#include "tests/support/array.hpp"
#include "tests/support/capabilities.hpp"
#include "tests/support/device.hpp"
#include "tests/support/fresh_device.hpp"
#include "tests/support/process.hpp"

namespace ingot::test {
namespace {

using enum DType;
using Floats = std::vector<float>;

constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();
constexpr int lowest_int = std::numeric_limits<int>::min();
constexpr int highest_int = std::numeric_limits<int>::max();

/// Numbers as a German program prints them, in C++ streams and in C.
class DecimalCommas {
 public:
  DecimalCommas() : outer_(std::locale::global(std::locale(std::locale::classic(), new Punctuation))) {
    // Few servers have such a locale installed, so this builds one.
    const TemporaryFolder folder;
    std::ofstream(folder.path() / "source")
        << "LC_NUMERIC\ndecimal_point \",\"\nthousands_sep \".\"\ngrouping 3\nEND LC_NUMERIC\n";
    run_program({"localedef", "--force", "--inputfile", folder.path() / "source", folder.path() / "commas"});
    const VariableScope path("LOCPATH", folder.path());
    if (std::setlocale(LC_NUMERIC, "commas") == nullptr) say_skipped("C's printf, for localedef built no locale");
  }
  ~DecimalCommas() { std::locale::global(outer_); }
  DecimalCommas(const DecimalCommas&) = delete;
  DecimalCommas& operator=(const DecimalCommas&) = delete;

 private:
  struct Punctuation : std::numpunct<char> {
    char do_decimal_point() const override { return ','; }
    char do_thousands_sep() const override { return '.'; }
    std::string do_grouping() const override { return "\3"; }
  };

  std::locale outer_;
};

TEST_SUITE("traps: numbers") {
  TEST_CASE("NaN is the maximum") {
    fused_and_unfused([] {
      const Tensor x = tensor({3.F, not_a_number, 1.F, 5.F});
      const Tensor position = argmax(x);
      const Tensor largest = max(x);
      CHECK(position.item<int>() == 1);
      CHECK(std::isnan(largest.item<float>()));
    });
  }

  TEST_CASE("softmax of huge scaled scores") {
    fused_and_unfused(
        [] { CHECK(softmax(tensor({1e10F, 2e10F, 3e10F}) / 0.7).to_vector<float>() == Floats{0, 0, 1}); });
  }

  TEST_CASE("activations far from zero") {
    fused_and_unfused([] {
      Tensors results;
      for (const DType dtype : {F32, F16, BF16, F64}) {
        const Options options{dtype};
        results.insert(results.end(), {gelu(tensor({-13.24}, options)), gelu_tanh(tensor({-13.24}, options)),
                                       tanh(tensor({100.0}, options)) - 1, sigmoid(tensor({-200.0}, options))});
      }
      for (const Tensor& result : results) CHECK(std::abs(result.item<double>()) < 1e-30);
    });
  }

  TEST_CASE("integer division rounds down") {
    fused_and_unfused([] {
      const Tensor a = tensor({-7, 7});
      const Tensor b = tensor({2, -2});
      const Tensors results{floor_divide(a, b), a % b, floor_divide(a, 2), a % 2, a % -2};
      const std::vector<std::vector<int>> expected{{-4, -4}, {1, -1}, {-4, 3}, {1, 1}, {-1, -1}};
      for (std::size_t i = 0; i < results.size(); ++i) CHECK(results[i].to_vector<int>() == expected[i]);
    });
  }

  TEST_CASE("powers of negative numbers and of zero") {
    fused_and_unfused([] {
      const Tensor powers = pow(tensor({-1.F, -2.F, 0.F}), tensor({1.F, 3.F, 0.F}));
      const Tensors with_numbers{pow(tensor({-1.F}), 1.0), pow(tensor({-2.F}), 3.0), pow(tensor({0.F}), 0.0)};
      CHECK(powers.to_vector<float>() == Floats{-1, -8, 1});
      CHECK(concat(with_numbers).to_vector<float>() == Floats{-1, -8, 1});
    });
  }

  TEST_CASE("a narrow integer wraps before it is widened") {
    fused_and_unfused([] { CHECK(astype(tensor({200}, {U8}) + 100, F32).item<float>() == 44); });
  }

  TEST_CASE("64-bit integers keep every digit") {
    fused_and_unfused([] {
      const std::vector<std::int64_t> found = (arange(10) * 1'000'000'000).to_vector<std::int64_t>();
      for (std::int64_t i = 0; const std::int64_t value : found) CHECK(value == i++ * 1'000'000'000);
    });
  }

  TEST_CASE("the mean of many halves does not overflow") {
    fused_and_unfused([] { CHECK(mean(tensor(Floats(100'000, 100), {100'000}, {F16})).item<float>() == 100); });
  }

  TEST_CASE("a half type rounds between operations") {
    fused_and_unfused([] { CHECK((tensor({256}, {BF16}) + 1 == 256).item<bool>()); });
  }

  TEST_CASE("a number keeps its digits with an F64 tensor") {
    fused_and_unfused([] { CHECK((tensor({0.0}) + 0.1234567890123456).item<double>() == 0.1234567890123456); });
  }

  TEST_CASE("decimal commas change no kernel and no file") {
    const TemporaryFolder folder;
    const Tensor x = tensor(Floats(1234, -1.5), {1234});
    const auto saved = [&] {
      save_npy(folder.path() / "x.npy", x);
      save(folder.path() / "x.safetensors", {{"x", x}});
      return read_file(folder.path() / "x.npy") + read_file(folder.path() / "x.safetensors");
    };
    const std::string with_points = saved();
    const DecimalCommas commas;
    CHECK((saved() == with_points));
    CHECK(load_npy(folder.path() / "x.npy").shape() == x.shape());
    fused_and_unfused(
        [&] { CHECK(max(hardsigmoid(x) * 2.5 + gelu_tanh(x)).item<float>() == doctest::Approx(0.5245716)); });
  }

  TEST_CASE("a sum over more than 2^32 elements") {
    if (!generates_kernels() || device_is("sim")) return say_skipped("an interpreter would take minutes");
    constexpr std::int64_t rows = (std::int64_t{1} << 22) + 3;
    constexpr std::int64_t columns = 1024;
    const Tensor row = contiguous(arange(columns));
    fused_and_unfused([&] {
      CHECK(sum(broadcast_to(row, {rows, columns})).item<std::int64_t>() == rows * (columns * (columns - 1) / 2));
    });
  }

  TEST_CASE("positions past 2^32 in a view") {
    if (!generates_kernels()) return say_skipped("this device stores ranges and reshaped views");
    constexpr std::int64_t last = std::int64_t{1} << 33;
    const Tensor repeated = reshape(broadcast_to(tensor({1, 2, 3}), {last, 3}), {-1});
    CHECK(slice(repeated, 0, {-4}).to_vector<int>() == std::vector{3, 1, 2, 3});
    CHECK(slice(arange(last + 1), 0, {-2}).to_vector<std::int64_t>() == std::vector{last - 1, last});
  }

  TEST_CASE("the ends of the integers") {
    fused_and_unfused([] {
      const Tensor lowest = tensor({lowest_int});
      const Tensor highest = tensor({highest_int});
      const Tensors results{floor_divide(lowest, tensor({-1})), floor_divide(lowest, -1), lowest % -1,
                            astype(highest + 1 > highest, I32), astype(tensor({not_a_number}), I32)};
      CHECK(concat(results).to_vector<int>() == std::vector{lowest_int, lowest_int, 0, 0, 0});
    });
  }

  TEST_CASE("no draw of a half type rounds up to 1") {
    fused_and_unfused([] {
      const Tensor highest = max(rand({1'000'000}, {BF16}));
      CHECK(highest.item<float>() < 1);
      CHECK(highest.item<float>() > 0.99);
    });
  }
}

}  // namespace
}  // namespace ingot::test
