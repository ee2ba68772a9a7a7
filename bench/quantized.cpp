#include "quantized.hpp"

#include <fmt/ostream.h>

#include <cmath>
#include <ingot/quantization.hpp>

#include "reference.hpp"

namespace bench {
namespace {

using namespace ingot;

constexpr std::int64_t checked_rows = 4, checked_columns = 29;

struct Layer {
  std::int64_t rows, inputs, outputs;
  std::optional<Scheme> weights = {}, activations = {};
};

/// With the first and the last.
Tensor some_rows(const Tensor& x, std::int64_t count) {
  return take(x, floor_divide(arange(count) * (x.shape()[0] - 1), count - 1), 0);
}

/// From the elements that the factors stand for, in f64.
std::vector<double> expected_sample(const Tensor& x, const Tensor& weight) {
  const auto elements = [](const Tensor& sample) { return to(sample, "host").to_vector<double>(); };
  const std::vector<double> rows = elements(some_rows(x, checked_rows)),
                            columns = elements(some_rows(weight, checked_columns));
  const std::int64_t depth = x.shape()[1];
  std::vector<double> sums;
  sums.reserve(checked_columns * checked_rows);
  for (std::int64_t i = 0; i < checked_columns * checked_rows; ++i)
    sums.push_back(dot(std::span(rows).subspan(i % checked_rows * depth, depth),
                       std::span(columns).subspan(i / checked_rows * depth, depth)));
  return sums;
}

Trial start(const Layer& layer, const Workload& workload, const Tensors& inputs) {
  const auto held = [](const Tensor& x, const std::optional<Scheme>& scheme) {
    return scheme ? quantize(x, *scheme) : x;
  };
  const Tensor plain =
      astype(randn({layer.outputs, layer.inputs}) / std::sqrt(static_cast<double>(layer.inputs)), workload.dtype);
  const Tensor x = held(inputs[0], layer.activations), weight = held(plain, layer.weights);
  eval({x, weight});
  const auto check = [=](const Tensors& outputs) {
    const Tensor sample = some_rows(transpose(some_rows(outputs[0], checked_rows)), checked_columns);
    check_close("the product", sample.to_vector<double>(), expected_sample(x, weight), tolerance(sample.dtype()));
  };
  return {[=] { return Tensors{linear(x, weight)}; }, check};
}

Workload workload_of(std::string name, DType dtype, const Layer& layer) {
  return {.name = std::move(name),
          .dtype = dtype,
          .inputs = {{{layer.rows, layer.inputs}}},
          .start = std::bind_front(start, layer),
          .flops = 2.0 * static_cast<double>(layer.rows * layer.inputs * layer.outputs)};
}

}  // namespace

std::vector<Workload> quantized_workloads(Scale scale) {
  constexpr Scheme int4{Format::I4, per_block(128), false, ScaleType::BF16}, int8{Format::I8, per_axis(0)},
      fp8{Format::F8E4M3, per_axis(0)};
  // On a GPU, a layer of Llama 3 70B. Even at 2 bits it is larger than an H100's cache.
  const std::int64_t inputs = 8192, outputs = scale.size(28672, 16384);
  std::vector<Workload> workloads;
  const auto add = [&](std::string name, const Layer& layer) {
    workloads.push_back(workload_of(std::move(name), scale.activations, layer));
  };
  add(fmt::format("gemv_{}", fmt::streamed(scale.activations)), {1, inputs, outputs});
  add("gemv_int8", {1, inputs, outputs, int8});
  add("gemv_int4", {1, inputs, outputs, int4});
  add("gemv_int4_zero_points", {1, inputs, outputs, Scheme{Format::I4, per_block(32), true, ScaleType::F16}});
  add("gemv_fp4", {1, inputs, outputs, Scheme{Format::F4E2M1, per_block(32), false, ScaleType::E8M0}});
  add("gemv_int2", {1, inputs, outputs, Scheme{Format::I2, per_block(64), true, ScaleType::F16}});
  add("gemv_int4_4_rows", {4, inputs, outputs, int4});
  add("gemv_int4_16_rows", {16, inputs, outputs, int4});
  if (!scale.gpu) return workloads;
  add("gemm_int4", {4096, 4096, 4096, int4});
  add("gemm_fp8", {8192, 8192, 8192, fp8, fp8});
  add("gemm_int8", {8192, 8192, 8192, int8, int8});
  return workloads;
}

}  // namespace bench
