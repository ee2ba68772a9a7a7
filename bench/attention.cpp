#include "attention.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <span>

#include "reference.hpp"

namespace bench {
namespace {

using namespace ingot;

// As in torch_attention.py. The cap is low enough for the check to see it.
constexpr std::int64_t window_length = 1024;
constexpr double score_cap = 4, last_slope_exponent = -8;

constexpr double infinity = std::numeric_limits<double>::infinity();
// More than a tile of any schedule.
constexpr std::int64_t checked_rows = 160;
// By hand, each step on a score rounds it.
constexpr double roundings = 3;

enum class Variant : std::uint8_t { Plain, Window, Alibi, Softcap };

Tensor by_hand(Variant variant, const Tensor& q, const Tensor& k, const Tensor& v) {
  const std::int64_t heads = q.shape()[1];
  const Tensor key = arange(q.shape()[2]), query = expand_dims(key, 1);
  Tensor scores = matmul(q, transpose(k)) * (1 / std::sqrt(q.shape()[3]));
  Tensor visible = query >= key;
  if (variant == Variant::Window) visible = visible & (query - key < window_length);
  if (variant == Variant::Softcap) scores = tanh(scores * (1 / score_cap)) * score_cap;
  if (variant == Variant::Alibi) {
    const Tensor slopes = pow(2, (arange(heads) + 1) * (last_slope_exponent / static_cast<double>(heads)));
    scores = scores + reshape(slopes, {heads, 1, 1}) * (key - query);
  }
  return matmul(astype(softmax(where(visible, scores, -infinity)), v.dtype()), v);
}

Tensors causal(const Tensors& in) { return {attention(in[0], in[1], in[2], {.causal = true})}; }

Tensors causal_by_hand(const Tensors& in) { return {by_hand(Variant::Plain, in[0], in[1], in[2])}; }

Tensors trained(Tensors (*attend)(const Tensors&), const Tensors& in) {
  const Tensors leaves{require_grad(in[0]), require_grad(in[1]), require_grad(in[2])};
  const Tensor result = attend(leaves)[0];
  const Gradients gradients = backward(result, {.seed = in[3]});
  return {result, gradients[leaves[0]], gradients[leaves[1]], gradients[leaves[2]]};
}

/// Some rows of one head, which is counted through the whole batch.
struct Stretch {
  std::int64_t head, first, end;

  std::vector<double> of(const Tensor& x) const {
    return slice(flatten(x, 0, 1), {{head, head + 1}, {first, end}}).to_vector<double>();
  }
};

/// A stretch of the outputs, in f64. The keys' and values' gradients are complete only if it ends with the last row.
class Formula {
 public:
  Formula(Variant variant, const Tensors& inputs, Stretch stretch)
      : variant_(variant),
        stretch_(stretch),
        width_(inputs[0].shape()[3]),
        scale_(1 / std::sqrt(width_)),
        slope_(std::exp2(last_slope_exponent * (stretch.head % inputs[0].shape()[1] + 1) / inputs[0].shape()[1])),
        out_(inputs.size() == 3 ? 1 : 4, std::vector<double>((stretch.end - stretch.first) * width_)) {
    for (const Tensor& input : inputs) in_.push_back(Stretch{stretch.head, 0, stretch.end}.of(input));
    for (std::int64_t query = stretch.first; query < stretch.end; ++query) add_row(query);
  }

  const Values& outputs() const { return out_; }

 private:
  enum Operand : std::uint8_t { Q, K, V, Seed };
  enum Output : std::uint8_t { Result, OfQ, OfK, OfV };

  std::span<const double> in(Operand operand, std::int64_t row) const {
    return std::span(in_[operand]).subspan(row * width_, width_);
  }
  std::span<double> out(Output output, std::int64_t row) {
    return std::span(out_[output]).subspan((row - stretch_.first) * width_, width_);
  }

  double score(std::int64_t query, std::int64_t key) const {
    if (variant_ == Variant::Window && query - key >= window_length) return -infinity;
    const double scaled = dot(in(Q, query), in(K, key)) * scale_;
    if (variant_ == Variant::Softcap) return score_cap * std::tanh(scaled / score_cap);
    return variant_ == Variant::Alibi ? scaled + slope_ * static_cast<double>(key - query) : scaled;
  }

  // Normal numbers are too small to overflow, so this subtracts no peak.
  void add_row(std::int64_t query) {
    std::vector<double> powers;
    for (std::int64_t key = 0; key <= query; ++key) powers.push_back(std::exp(score(query, key)));
    const double total = std::reduce(powers.begin(), powers.end());
    for (std::int64_t key = 0; key <= query; ++key) add_multiple(out(Result, query), powers[key] / total, in(V, key));
    if (out_.size() == 1) return;
    const double delta = dot(in(Seed, query), out(Result, query));
    for (std::int64_t key = 0; key <= query; ++key) {
      const double weight = powers[key] / total;
      const double slope = weight * (dot(in(Seed, query), in(V, key)) - delta) * scale_;
      add_multiple(out(OfQ, query), slope, in(K, key));
      if (key < stretch_.first) continue;
      add_multiple(out(OfK, key), slope, in(Q, query));
      add_multiple(out(OfV, key), weight, in(Seed, query));
    }
  }

  Variant variant_;
  Stretch stretch_;
  std::int64_t width_;
  double scale_, slope_;
  Values in_, out_;
};

/// The check covers the first rows of the first head, and the last rows of the last.
Trial checked(Variant variant, const Workload& workload, const Tensors& inputs) {
  const Shape& shape = inputs[0].shape();
  const Stretch start{0, 0, checked_rows}, end{shape[0] * shape[1] - 1, shape[2] - checked_rows, shape[2]};
  const auto check = [=](const Tensors& outputs) {
    const double relative = roundings * tolerance(inputs[0].dtype());
    for (const Stretch& stretch : {start, end}) {
      const Formula formula(variant, inputs, stretch);
      const std::size_t complete = stretch.end == end.end ? outputs.size() : std::min<std::size_t>(outputs.size(), 2);
      for (std::size_t i = 0; i < complete; ++i) {
        check_close(fmt::format("output {} of head {}", i, stretch.head), stretch.of(outputs[i]), formula.outputs()[i],
                    relative);
      }
    }
  };
  return {[&workload, inputs] { return workload.run(inputs); }, check};
}

}  // namespace

std::vector<Workload> attention_workloads(Scale scale) {
  constexpr std::int64_t heads = 16, width = 128;
  const std::int64_t batch = scale.size(4, 1), length = scale.size(4096, 2048);
  const auto workload = [&](const char* name, Variant variant, std::function<Tensors(const Tensors&)> run = {}) {
    const std::int64_t unseen = variant == Variant::Window ? length - window_length : 0;
    return Workload{
        .name = name,
        .dtype = scale.activations,
        .inputs = std::vector<Input>(3, {{batch, heads, length, width}}),
        .run = run ? std::move(run) : [=](const Tensors& in) { return Tensors{by_hand(variant, in[0], in[1], in[2])}; },
        .start = std::bind_front(checked, variant),
        .flops = static_cast<double>(2 * batch * heads * (length * length - unseen * unseen) * width)};
  };
  // The backward pass needs five products where the forward one has two.
  const auto training = [&](const char* name, Tensors (*attend)(const Tensors&)) {
    Workload train = workload(name, Variant::Plain, std::bind_front(trained, attend));
    train.inputs.push_back(train.inputs.front());
    train.flops *= 3.5;
    return train;
  };
  return {workload("attention_by_hand", Variant::Plain),
          workload("attention", Variant::Plain, causal),
          training("attention_train", causal),
          training("attention_by_hand_train", causal_by_hand),
          workload("attention_window", Variant::Window),
          workload("attention_alibi", Variant::Alibi),
          workload("attention_softcap", Variant::Softcap)};
}

}  // namespace bench
