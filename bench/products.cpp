#include "products.hpp"

#include <fmt/core.h>

#include <array>
#include <cmath>

namespace bench {
namespace {

using namespace ingot;

/// `batches` times [rows, depth] @ [depth, columns]. A `t` in the layout is an operand that is stored transposed.
struct Gemm {
  std::string_view layout;
  std::int64_t rows, columns, depth, batches = 1;

  double flops() const { return 2.0 * static_cast<double>(batches * rows * columns * depth); }
};

constexpr auto sweep = std::to_array<Gemm>({
    // Every layout
    {"nn", 4096, 4096, 4096},
    {"nt", 4096, 4096, 4096},
    {"tn", 4096, 4096, 4096},
    {"tt", 4096, 4096, 4096},
    // GPT-2's layers on 16,384 tokens: forward, the input's gradient, and the weight's
    {"nt", 16384, 2304, 768},
    {"nt", 16384, 768, 768},
    {"nt", 16384, 768, 3072},
    {"nn", 16384, 768, 2304},
    {"nn", 16384, 3072, 768},
    {"tn", 2304, 768, 16384},
    {"tn", 768, 768, 16384},
    {"tn", 768, 3072, 16384},
    // Its vocabulary, whose rows are not aligned
    {"nt", 4096, 50257, 768},
    {"nn", 4096, 768, 50257},
    {"tn", 50257, 768, 4096},
    // Llama's layers on 2,048 tokens
    {"nt", 2048, 11008, 4096},
    {"nn", 2048, 4096, 11008},
    {"tn", 11008, 4096, 2048},
    // Decoding, and short prompts
    {"nt", 1, 11008, 4096},
    {"nn", 1, 4096, 11008},
    {"nt", 1, 50257, 768},
    {"nt", 2, 12288, 4096},
    {"nt", 4, 4096, 11008},
    {"nn", 8, 11008, 4096},
    {"nt", 16, 4096, 4096},
    {"nt", 16, 50257, 768},
    {"nt", 128, 4096, 4096},
    {"nt", 512, 4096, 4096},
    // Attention's scores, its values and their gradient, and experts
    {"nt", 1024, 1024, 64, 96},
    {"nn", 1024, 64, 1024, 96},
    {"tn", 1024, 64, 1024, 96},
    {"nt", 512, 2048, 1024, 8},
    // Sizes that fill the card badly, or no tile evenly
    {"nn", 1536, 1536, 1536},
    {"tt", 3000, 2000, 1000},
});

/// Keeps a product's elements about as large as its left operand's.
double deviation_for(std::int64_t depth) { return 1 / std::sqrt(static_cast<double>(depth)); }

/// [outputs, inputs]
Input weight(std::int64_t outputs, std::int64_t inputs) {
  return {.shape = {outputs, inputs}, .sample_axis = whole, .column_axis = 0, .deviation = deviation_for(inputs)};
}

/// The same, where each result needs all of it.
Input whole_weight(std::int64_t outputs, std::int64_t inputs) {
  return {.shape = {outputs, inputs}, .sample_axis = whole, .deviation = deviation_for(inputs)};
}

Workload gemm_workload(std::string name, DType dtype, const Gemm& gemm) {
  const bool turns_left = gemm.layout[0] == 't', turns_right = gemm.layout[1] == 't';
  const auto stored = [&](std::int64_t rows, std::int64_t columns, bool is_turned) {
    if (is_turned) std::swap(rows, columns);
    return gemm.batches == 1 ? Shape{rows, columns} : Shape{gemm.batches, rows, columns};
  };
  const bool is_batched = gemm.batches > 1;
  const Input left{stored(gemm.rows, gemm.depth, turns_left), !is_batched && turns_left ? 1 : 0};
  const Input right{.shape = stored(gemm.depth, gemm.columns, turns_right),
                    .sample_axis = is_batched ? 0 : whole,
                    .column_axis = turns_right ? -2 : -1,
                    .deviation = deviation_for(gemm.depth)};
  const auto run = [=](const Tensors& in) -> Tensors {
    return {matmul(turns_left ? transpose(in[0]) : in[0], turns_right ? transpose(in[1]) : in[1])};
  };
  return {.name = std::move(name), .dtype = dtype, .inputs = {left, right}, .run = run, .flops = gemm.flops()};
}

Tensors linear_gelu(const Tensors& in) { return {gelu(linear(in[0], in[1], in[2]))}; }
Tensors narrow_mlp(const Tensors& in) { return {in[0] + linear(gelu(linear(in[0], in[1], in[2])), in[3])}; }
Tensors best_match(const Tensors& in) { return {max(linear(in[0], in[1]), {1})}; }
Tensors log_partition(const Tensors& in) { return {logsumexp(linear(in[0], in[1]), {1})}; }
Tensors gated_mlp(const Tensors& in) { return {silu(linear(in[0], in[2])) * linear(in[0], in[1])}; }

Tensors lstm_steps(const Tensors& in) {
  Tensor h = in[1], c = in[2];
  for (const Tensor& x : unstack(in[0])) {
    const Tensors gates = split(matmul(concat({x, h}, 1), in[3]) + in[4], 4, 1);
    c = sigmoid(gates[1]) * c + sigmoid(gates[0]) * tanh(gates[2]);
    h = sigmoid(gates[3]) * tanh(c);
  }
  return {h, c};
}

Workload lstm_workload(DType dtype) {
  constexpr std::int64_t steps = 32, batch = 16, width = 256;
  const Input state{{batch, width}};
  const Input gates{.shape = {2 * width, 4 * width}, .sample_axis = whole, .deviation = deviation_for(2 * width)};
  return {.name = "lstm_steps",
          .dtype = dtype,
          .inputs = {{{steps, batch, width}, 1}, state, state, gates, {4 * width, whole}},
          .run = lstm_steps,
          .flops = steps * Gemm{"nn", batch, 4 * width, 2 * width}.flops()};
}

}  // namespace

std::vector<Workload> product_workloads(Scale scale) {
  const std::int64_t tokens = scale.size(16384, 4096), gated_tokens = scale.size(8192, 1024);
  const std::int64_t pixels = scale.size(64, 8) * 56 * 56, vectors = scale.size(16384, 4096);
  const Gemm large{"nn", 4096, 4096, 4096};
  std::vector<Workload> workloads{
      gemm_workload("gemm_f32", DType::F32, {"nn", 2048, 2048, 2048}),
      {.name = "linear_gelu",
       .dtype = scale.activations,
       .inputs = {{{tokens, 768}}, weight(3072, 768), {.shape = 3072, .sample_axis = whole, .column_axis = 0}},
       .run = linear_gelu,
       .flops = Gemm{"nt", tokens, 3072, 768}.flops()},
      {.name = "gated_mlp",
       .dtype = scale.activations,
       .inputs = {{{gated_tokens, 2048}}, weight(5632, 2048), weight(5632, 2048)},
       .run = gated_mlp,
       .flops = 2 * Gemm{"nt", gated_tokens, 5632, 2048}.flops()},
      lstm_workload(scale.activations),
      {.name = "narrow_mlp",
       .dtype = scale.activations,
       .inputs = {{{pixels, 96}}, whole_weight(384, 96), {384, whole}, whole_weight(96, 384)},
       .run = narrow_mlp,
       .flops = 2 * Gemm{"nt", pixels, 384, 96}.flops()},
      {.name = "narrow_max",
       .dtype = scale.activations,
       .inputs = {{{vectors, 128}}, whole_weight(vectors, 128)},
       .run = best_match,
       .flops = Gemm{"nt", vectors, vectors, 128}.flops()},
      {.name = "narrow_logsumexp",
       .dtype = scale.activations,
       .inputs = {{{vectors, 256}}, whole_weight(vectors, 256)},
       .run = log_partition,
       .flops = Gemm{"nt", vectors, vectors, 256}.flops()},
  };
  if (scale.gpu) {
    workloads.insert(workloads.begin(), {gemm_workload("gemm_4096", scale.activations, large),
                                         gemm_workload("gemm_f16", DType::F16, large)});
  }
  return workloads;
}

std::vector<Workload> sweep_workloads(DType dtype) {
  std::vector<Workload> workloads;
  for (const Gemm& gemm : sweep) {
    const std::string batches = gemm.batches == 1 ? "" : fmt::format("{}x", gemm.batches);
    workloads.push_back(gemm_workload(
        fmt::format("gemm_sweep_{}_{}{}x{}x{}", gemm.layout, batches, gemm.rows, gemm.columns, gemm.depth), dtype,
        gemm));
    workloads.back().batching = brief_batches;
    workloads.back().is_rehearsed = true;
  }
  return workloads;
}

}  // namespace bench
