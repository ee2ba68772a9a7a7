// The narrow floats of the OCP specifications: the host against ml_dtypes, and every other device against the host.
#include <cmath>
#include <numeric>

#include "tests/operations/table.hpp"
#include "tests/quantized/schemes.hpp"
#include "tests/support/python.hpp"
#include "tests/tensor/refusals.hpp"

namespace ingot::test {
namespace {

using enum DType;

Array every_code(std::int64_t count = 256) {
  Array codes{U8, {count}, std::vector<ir::Bits>(static_cast<std::size_t>(count))};
  std::iota(codes.elements.begin(), codes.elements.end(), 0);
  return codes;
}

/// Each float of five digits from 2^-19 to 2^18, which has all values and ties of these types, with its neighbours.
Array probes() {
  Array all{F32, {}, {0, 0x00800000, 0x7f7fffff, 0x7f800000, 0x7fc00000}};
  for (ir::Bits bits = ir::from_double(0x1p-19, F32); bits <= ir::from_double(0x1p18, F32); bits += 1 << 19) {
    all.elements.insert(all.elements.end(), {bits - 1, bits, bits + 1});
  }
  for (const ir::Bits bits : std::vector(all.elements)) all.elements.push_back(bits | 0x80000000);
  all.shape = {all.elements.size()};
  return all;
}

/// Those that E2M1 spans. The greatest is 6, so their scale is 1.
Array fp4_probes() {
  Array some = probes();
  std::erase_if(some.elements, [](ir::Bits bits) { return !(std::abs(ir::to_double(bits, F32)) <= 6); });
  some.shape = {some.elements.size()};
  return some;
}

Tensor fp4_values(const Tensor& codes) {
  const Tensor pairs = slice(codes, 0, {.step = 2}) | (slice(codes, 0, {1, {}, 2}) << 4);
  return dequantize(from_parts({{Format::F4E2M1}, codes.shape(), pairs, ones({1})}));
}

Tensor e8m0_values(const Tensor& codes) {
  const Scheme each{Format::I8, per_block(1), false, ScaleType::E8M0};
  return dequantize(from_parts({each, codes.shape(), ones(codes.shape(), {I8}), codes}));
}

Tensor nearest_fp4(const Tensor& x) { return dequantize(quantize(x, {Format::F4E2M1, {}, false, ScaleType::E8M0})); }

struct Outside : OneFile {
  NamedTensors answers_for(const Array& floats) const {
    save(path, {{"probes", upload(floats)}});
    run_python("tests/quantized/reference.py", {"codes", path, folder.path() / "answers"});
    return load(folder.path() / "answers");
  }
};

TEST_SUITE("host: narrow floats") {
  TEST_CASE_FIXTURE(Outside, "every code of FP8 and E8M0 converts as ml_dtypes has it") {
    if (!can_run_python()) return;
    const NamedTensors expected = answers_for(probes());
    for (const DType dtype : {F8E4M3, F8E5M2}) {
      const std::string name(ir::name(dtype));
      check_same(astype(bitcast(upload(every_code()), dtype), F32), expected.at(name + " values"), name);
      check_same(astype(upload(probes()), dtype), bitcast(expected.at(name + " codes"), dtype), name);
    }
    check_same(e8m0_values(upload(every_code())), expected.at("e8m0 values"), "e8m0");
  }

  TEST_CASE_FIXTURE(Outside, "every code of FP4 converts as ml_dtypes has it") {
    if (!can_run_python()) return;
    const NamedTensors expected = answers_for(fp4_probes());
    const Tensor values = expected.at("f4e2m1 values");
    check_same(fp4_values(upload(every_code(16))), values, "from codes");
    check_same(nearest_fp4(upload(fp4_probes())), take(values, expected.at("f4e2m1 codes")), "to codes");
  }

  TEST_CASE("each operation takes 8-bit floats or says why not, and none fails later") {
    for (const Section section : all_sections()) {
      for (const Row& row : rows(section)) {
        INFO(row.expression.text);
        Tensors x;
        for (const Input& input : row.inputs) {
          const DType dtype = input.dtype.value_or(row.dtypes.front());
          const Array array = make_array(dtype, input.shape, input.values, x.size());
          x.push_back(upload(ir::is_float(dtype) ? converted(array, F8E4M3) : array));
        }
        x.resize(3);
        try {
          const DType dtype = ir::is_float(row.dtypes.front()) ? F8E4M3 : row.dtypes.front();
          eval(row.expression.evaluate({x[0], x[1], x[2], dtype, row.gives.value_or(dtype)}));
        } catch (const Error& error) {
          CHECK_MESSAGE(
              (error.kind() == Error::Kind::Argument && text_of(error.what()).find("f8e4m3") != std::string::npos),
              text_of(error.what()));
        }
      }
    }
  }
}

TEST_SUITE("quantized: narrow floats") {
  TEST_CASE("every code converts as on the host") {
    Samples samples{{"from FP4", {every_code(16)}, [](const Tensors& x) { return Tensors{fp4_values(x[0])}; }},
                    {"to FP4", {fp4_probes()}, [](const Tensors& x) { return Tensors{nearest_fp4(x[0])}; }},
                    {"from E8M0", {every_code()}, [](const Tensors& x) { return Tensors{e8m0_values(x[0])}; }}};
    for (const DType dtype : {F8E4M3, F8E5M2}) {
      const auto widen = [=](const Tensors& x) {
        const Tensor y = bitcast(x[0], dtype);
        return Tensors{astype(y, F32), astype(y, F16),  astype(y, BF16),
                       astype(y, I32), astype(y, Bool), astype(y, dtype == F8E4M3 ? F8E5M2 : F8E4M3)};
      };
      const auto narrow = [=](const Tensors& x) {
        return Tensors{astype(x[0], dtype), astype(x[1], dtype), astype(x[2], dtype)};
      };
      samples.push_back({"from " + text_of(dtype), {every_code()}, widen});
      samples.push_back(
          {"to " + text_of(dtype), {probes(), converted(probes(), BF16), converted(probes(), I32)}, narrow});
    }
    check_against_host(samples, {Mode::Fused});
  }

  TEST_CASE("8-bit floats move like any other type") {
    const Array matrix = converted(make_array(F32, {70, 66}), F8E4M3);
    const auto move = [](const Tensors& x) {
      const Tensor rows = tensor({3, 0, 69});
      return Tensors{transpose(x[0]), concat({x[0], flip(x[0], {1})}), take(x[0], rows),
                     where(arange(66) < 9, x[0], 1.5), scatter(x[0], reshape(rows, {3, 1}), slice(x[0], 0, {0, 3}), 0)};
    };
    check_against_host({{"moves", {matrix}, move}}, {Mode::Fused});
  }

  TEST_CASE("8-bit floats multiply as matrices, into f32") {
    const Array a = converted(make_array(F32, {5, 48}, Values::Whole), F8E5M2);
    const Array b = converted(make_array(F32, {48, 7}, Values::Whole, 1), F8E5M2);
    check_same(matmul(upload(a), upload(b)),
               matmul(upload(converted(a, F32), "host"), upload(converted(b, F32), "host")), "the product");
  }

  TEST_CASE("8-bit floats have no arithmetic of their own") {
    const Tensor x = astype(tensor({1.5F, -2.0F}), F8E4M3);
    const std::string advice = "it is not defined on f8e4m3, which is only for storage: convert with astype()";
    CHECK_REFUSED("add: " + advice, x + x);
    CHECK_REFUSED("sum: " + advice, sum(x));
    CHECK_REFUSED("require_grad: f8e4m3[2] is only for storage, and has no gradient", require_grad(x));
    CHECK((x * tensor({2.0F, 2.0F})).to_vector<float>() == std::vector<float>{3, -4});
    CHECK(text_of(x).starts_with("[1.5,  -2] f8e4m3[2]"));
  }
}

}  // namespace
}  // namespace ingot::test
