// The cpu device on processors with narrower vectors than this one's, and on threads with other float settings.
#include <doctest/doctest.h>

#include <cfenv>

#include "ingot/ingot.hpp"
#include "tests/support/process.hpp"
#include "tests/support/sample.hpp"
#include "tests/support/values.hpp"

namespace ingot::test {
namespace {

constexpr const char* child = "compute on the cpu and save the transcendentals";

Tensors exact_work(const Tensors& in) {
  const Tensor &x = in[0], &y = in[1];
  return {x + transpose(y), x - sum(x, {1}, keepdims), argmax(x, 0), pad(x, {0, 1}, {0, 2}), astype(x, DType::I8) % 3};
}

Tensor transcendentals(const Tensor& x) {
  return concat({exp(x), log(x), sin(x), tanh(x), erfc(x), pow(x, flip(x, {0}))});
}

TEST_CASE(child* doctest::test_suite("child") * doctest::skip()) {
  Samples samples;
  for (const DType dtype : {DType::F16, DType::F32}) {
    const Arrays inputs{make_array(dtype, {67, 131}, Values::Whole), make_array(dtype, {131, 67}, Values::Whole)};
    samples.push_back({"exact work", inputs, exact_work});
  }
  check_against_host(samples, {Mode::Exact, Mode::Generic});
  const Tensor results = transcendentals(upload(make_array(DType::F32, {1001}, Values::Edges)));
  save_npy(variable("RESULTS"), where(isnan(results), 0, results));
}

TEST_SUITE("kernels here: cpu") {
  TEST_CASE("narrower vectors give the same bits") {
    if (!device_is("cpu")) return say_skipped("only the cpu device has this setting");
    const TemporaryFolder folder;
    const auto results_with = [&](const std::string& bits) {
      const std::filesystem::path file = folder.path() / (bits + ".npy");
      const Outcome outcome = run_child(child, {"INGOT_CPU_VECTOR_BITS=" + bits, "RESULTS=" + file.string()});
      CHECK_MESSAGE(outcome.passed(), outcome.output);
      if (bits == "128") CHECK(outcome.output.find("128-bit vectors") != std::string::npos);
      return read_file(file);
    };
    const std::string widest = results_with("512");
    CHECK((results_with("256") == widest));
    CHECK((results_with("128") == widest));
  }

  TEST_CASE("kernels round to nearest whatever the calling thread does, and leave its setting alone") {
    if (!device_is("cpu")) return say_skipped("only the cpu device runs on the caller's threads");
    const Tensor sum = tensor({1.F}) + tensor({0x1p-30F});
    std::fesetround(FE_UPWARD);
    const auto result = sum.item<float>();
    const int mode = std::fegetround();
    std::fesetround(FE_TONEAREST);
    CHECK(result == 1.F);
    CHECK(mode == FE_UPWARD);
  }

  TEST_CASE("a vector width that no processor has is refused") {
    if (!device_is("cpu")) return say_skipped("only the cpu device has this setting");
    const Outcome outcome = run_child(child, {"INGOT_CPU_VECTOR_BITS=100"});
    CHECK(outcome.output.find("must be 128, 256 or 512") != std::string::npos);
    CHECK_MESSAGE(run_child(child, {"INGOT_CPU_VECTOR_BITS=100", "INGOT_DEVICE="}).output.find("Testing host") ==
                      std::string::npos,
                  "it passes for a missing device");
  }
}

}  // namespace
}  // namespace ingot::test
