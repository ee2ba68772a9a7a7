#include "workloads.hpp"

#include <fmt/core.h>
#include <fmt/ostream.h>

#include <algorithm>
#include <cstdint>
#include <future>
#include <iterator>
#include <utility>

#include "attention.hpp"
#include "models.hpp"
#include "products.hpp"
#include "quantized.hpp"
#include "resnet50.hpp"
#include "statistics.hpp"
#include "training.hpp"
#include "windows.hpp"

namespace bench {
namespace {

using namespace ingot;

constexpr int small_chain_rounds = 50;
constexpr int record_rounds = 250;
constexpr int record_operations = 4 * record_rounds;

// A tensor is immutable, so a plain copy would be free. Negation moves the same bytes.
Tensors copy(const Tensors& in) { return {-in[0]}; }
Tensors bias_add(const Tensors& in) { return {in[0] + in[1]}; }
Tensors bias_gelu(const Tensors& in) { return {gelu(in[0] + in[1])}; }
Tensors swiglu(const Tensors& in) { return {silu(in[0]) * in[1]}; }
Tensors transpose_add(const Tensors& in) { return {in[0] + transpose(in[1])}; }
Tensors sum_squares(const Tensors& in) { return {sum(in[0] * in[0])}; }
Tensors row_sum(const Tensors& in) { return {sum(in[0], -1)}; }
Tensors column_dot(const Tensors& in) { return {sum(in[0] * in[1], 0)}; }
Tensors scaled_softmax(const Tensors& in) { return {softmax(in[0] * 0.125)}; }
Tensors groupnorm_silu(const Tensors& in) { return {silu(group_norm(in[0], 32, in[1], in[2]))}; }

Tensors adamw(const Tensors& in) {
  const Tensor &p = in[0], &g = in[1];
  const Tensor m = 0.9 * in[2] + 0.1 * g;
  const Tensor v = 0.999 * in[3] + 0.001 * g * g;
  return {p * 0.9999 - 1e-3 * m / (sqrt(v) + 1e-8), m, v};
}

Tensors rope(const Tensors& in) {
  const Tensor &x = in[0], &cosines = in[1], &sines = in[2];
  const Tensors halves = split(x, 2, -1);
  return {x * cosines + concat({-halves[1], halves[0]}, -1) * sines};
}

Tensors add_rmsnorm(const Tensors& in) {
  const Tensor h = in[0] + in[1];
  return {h, rms_norm(h, in[2], 1e-6)};
}

Tensors small_chain(const Tensors& in) {
  Tensor x = in[0];
  const Tensor& y = in[1];
  for (int round = 0; round < small_chain_rounds; ++round) x = tanh(x * y + 0.5) - y;
  return {x};
}

// So little arithmetic that the time is the host's: recording, finding the plan and launching.
Tensors record(const Tensors& in) {
  Tensor x = in[0];
  const Tensor& y = in[1];
  for (int round = 0; round < record_rounds; ++round) x = abs(x - y) * 0.5 + y;
  return {x};
}

/// Threads record side by side over the same inputs, each for long enough to hide its start.
Workload threads_workload(int threads) {
  constexpr int calls = 100;
  const auto run = [threads](const Tensors& in) {
    const auto work = [&] {
      Tensor result;
      for (int call = 0; call < calls; ++call) eval(result = record(in)[0]);
      return result;
    };
    std::vector<std::future<Tensor>> running(threads);
    for (std::future<Tensor>& each : running) each = std::async(std::launch::async, work);
    Tensors results(threads);
    std::ranges::transform(running, results.begin(), &std::future<Tensor>::get);
    return results;
  };
  const auto formula = [threads](const Tensors& in, const Positions& sampled) {
    const std::vector<double> all = record({to(in[0], "host"), to(in[1], "host")})[0].to_vector<double>();
    std::vector<double> sample;
    for (const std::int64_t position : sampled) sample.push_back(all[position]);
    return Values(threads, sample);
  };
  return {.name = fmt::format("record_threads_{}", threads),
          .dtype = DType::F32,
          .inputs = {{16}, {16}},
          .run = run,
          .formula = formula,
          .operations = threads * calls * record_operations};
}

Values sum_squares_formula(const Tensors& in, const Positions& /*sampled*/) {
  double total = 0;
  for (const double x : in[0].to_vector<float>()) total += x * x;
  return {{total}};
}

Tensors row_cumsum(const Tensors& in) { return {cumsum(in[0], -1)}; }
Tensors column_cumsum(const Tensors& in) { return {cumsum(in[0], 0)}; }
Tensors sorted(const Tensors& in) { return {sort(in[0]), argsort(in[0])}; }

template <int k>
Tensors largest(const Tensors& in) {
  const auto [values, indices] = topk(in[0], k);
  return {values, indices};
}

/// The first `count` values, and their positions, when they are in the order of `sign * value`.
Values ordered_formula(const Tensor& x, float sign, std::int64_t count) {
  std::vector<std::pair<float, int>> pairs;
  for (int position = 0; const float value : x.to_vector<float>()) pairs.emplace_back(sign * value, position++);
  std::ranges::nth_element(pairs, pairs.begin() + count);
  pairs.resize(count);
  std::ranges::sort(pairs);
  Values result(2);
  for (const auto& [key, position] : pairs) {
    result[0].push_back(sign * key);
    result[1].push_back(position);
  }
  return result;
}

std::vector<Workload> model_workloads(Scale scale) {
  const DType act = scale.activations, f32 = DType::F32;
  const Input flat{scale.size(1 << 28, 1 << 25)};
  const Input gate{{scale.size(16384, 2048), 8192}};
  const Input parameter{scale.size(1 << 26, 1 << 23)};
  const Shape matrix{scale.size(8192, 4096), scale.size(8192, 4096)};
  const Input angles{{4096, 1, 128}};
  const Input columns{{scale.size(65536, 8192), 2048}, 1};
  const Input residual{{scale.size(32768, 4096), 4096}};
  return {
      {"copy", f32, {flat}, copy},
      {"bias_gelu", act, {{{scale.size(16384, 4096), 8192}}, {8192, whole}}, bias_gelu},
      {"swiglu", act, {gate, gate}, swiglu},
      {.name = "adamw",
       .dtype = f32,
       .inputs = {parameter, parameter, parameter, parameter},
       .run = adamw,
       .positive_inputs = true},
      {"transpose_add", f32, {{matrix, 0}, {matrix, 1}}, transpose_add},
      {.name = "rope",
       .dtype = act,
       .inputs = {{{scale.size(8, 2), 4096, 32, 128}, 1}, angles, angles},
       .run = rope,
       .output_sample_axis = 1},
      {.name = "sum_squares",
       .dtype = f32,
       .inputs = {{flat.shape, whole}},
       .run = sum_squares,
       .output_sample_axis = whole,
       .formula = sum_squares_formula},
      {"column_dot", act, {columns, columns}, column_dot},
      {"softmax", act, {{{scale.size(32768, 8192), 4096}}}, scaled_softmax},
      {"softmax_wide", act, {{{scale.size(1024, 256), 131072}}}, scaled_softmax},
      {"add_rmsnorm", act, {residual, residual, {4096, whole}}, add_rmsnorm},
      {"groupnorm_silu", act, {{{scale.size(64, 16), 512, 64, 64}}, {512, whole}, {512, whole}}, groupnorm_silu},
      {"small_chain", f32, {{1024}, {1024}}, small_chain},
      {.name = "record", .dtype = f32, .inputs = {{16}, {16}}, .run = record, .operations = record_operations},
  };
}

/// Scans and sorts, over many short rows, rows of a layer or of a vocabulary, and one long row.
std::vector<Workload> ordering_workloads(Scale scale) {
  constexpr int long_k = 100;
  const DType f32 = DType::F32;
  const std::int64_t elements = scale.size(1 << 24, 1 << 22);
  const auto rows_of = [&](std::int64_t width, std::int64_t times = 1) {
    return Input{{times * elements / width, width}};
  };
  const Input line{elements, whole};
  return {
      {"cumsum", f32, {rows_of(4096, 4)}, row_cumsum},
      {"cumsum_short", f32, {rows_of(64, 4)}, row_cumsum},
      {"cumsum_wide", f32, {rows_of(50257, 4)}, row_cumsum},
      {"cumsum_long", f32, {line}, row_cumsum, whole},
      {"cumsum_columns", f32, {{rows_of(4096, 4).shape, 1}}, column_cumsum, 1},
      {"sort", f32, {rows_of(4096)}, sorted},
      {"sort_short", f32, {rows_of(64)}, sorted},
      {"sort_wide", f32, {rows_of(50257)}, sorted},
      {.name = "sort_long",
       .dtype = f32,
       .inputs = {line},
       .run = sorted,
       .output_sample_axis = whole,
       .formula = [](const Tensors& in, const Positions&) { return ordered_formula(in[0], 1, in[0].size()); }},
      {"topk", f32, {rows_of(50257, 4)}, largest<50>},
      {"topk_short", f32, {rows_of(128)}, largest<8>},
      {"topk_many", f32, {rows_of(4096)}, largest<1024>},
      {.name = "topk_long",
       .dtype = f32,
       .inputs = {line},
       .run = largest<long_k>,
       .output_sample_axis = whole,
       .formula = [](const Tensors& in, const Positions&) { return ordered_formula(in[0], -1, long_k); }},
  };
}

/// Rows that fill no vector, warp or block evenly.
void add_odd_workloads(std::vector<Workload>& workloads, Scale scale, DType dtype) {
  const std::int64_t elements = scale.size(256 << 20, 128 << 20) / element_bytes(dtype);
  for (const std::int64_t width : {7, 1000, 4097, 50257}) {
    const auto name = [&](const char* work) { return fmt::format("odd_{}_{}_{}", work, fmt::streamed(dtype), width); };
    const Input rows{{elements / width, width}};
    workloads.push_back({name("softmax"), dtype, {rows}, scaled_softmax});
    workloads.push_back({name("sum"), dtype, {rows}, row_sum});
    workloads.push_back({name("bias"), dtype, {rows, {width, whole}}, bias_add});
  }
}

}  // namespace

std::vector<Workload> all_workloads(Device device, std::optional<DType> activations) {
  const bool gpu = is_gpu(device);
  const Scale scale{gpu, activations.value_or(gpu ? DType::BF16 : DType::F32)};
  std::vector<Workload> workloads;
  for (const auto& group : {model_workloads, ordering_workloads, training_workloads, window_workloads,
                            statistics_workloads, product_workloads, quantized_workloads, attention_workloads}) {
    std::ranges::move(group(scale), std::back_inserter(workloads));
  }
  // The largest come last, since a peak of memory shows only if it is the highest so far.
  workloads.push_back(resnet50_workload(scale));
  if (gpu) workloads.insert(workloads.end(), {llama_workload(scale), vit_workload(scale)});
  std::ranges::move(gpt2_workloads(scale), std::back_inserter(workloads));
  for (const int threads : {1, 2, 4, 8, 16}) workloads.push_back(threads_workload(threads));
  if (gpu) std::ranges::move(sweep_workloads(scale.activations), std::back_inserter(workloads));
  if (scale.activations != DType::F32) add_odd_workloads(workloads, scale, scale.activations);
  add_odd_workloads(workloads, scale, DType::F32);
  return workloads;
}

Tensors make_inputs(const Workload& workload) {
  Tensors tensors;
  for (const Input& input : workload.inputs) {
    if (input.indices_below) {
      tensors.push_back(contiguous(randint(0, *input.indices_below, input.shape)));
      continue;
    }
    const Tensor normal = astype(randn(input.shape) * input.deviation + input.mean, workload.dtype);
    tensors.push_back(workload.positive_inputs ? abs(normal) : normal);
    eval(tensors.back());
  }
  return tensors;
}

// A remote device's name ends in that of the server's.
bool is_gpu(Device device) { return !device.name().ends_with("cpu") && !device.name().ends_with("host"); }

int element_bytes(DType dtype) { return dtype == DType::BF16 || dtype == DType::F16 ? 2 : dtype == DType::I64 ? 8 : 4; }

}  // namespace bench
