// Steps of training at the sizes of real models, which reach schedules that nothing small enough to run here does.
#include <doctest/doctest.h>

#include "fusion/plan.hpp"
#include "ingot/ingot.hpp"
#include "program/contents.hpp"
#include "tests/schedules/limits.hpp"

namespace ingot::test {
namespace {

using enum DType;

/// Records a loss over weights that it makes as they are asked for.
class Learner {
 public:
  Tensor input(const Shape& shape, DType dtype) { return recording_.input(std::to_string(inputs_++), shape, dtype); }
  Tensor weight(const Shape& shape) {
    return weights_.emplace(std::to_string(weights_.size()), require_grad(input(shape, F32))).first->second;
  }

  Tensor norm(const Tensor& x) {
    const Tensor gain = weight(x.shape()[-1]);
    return layer_norm(x, gain, weight(x.shape()[-1]));
  }
  Tensor dense(const Tensor& x, std::int64_t width) {
    const Tensor matrix = weight({width, x.shape()[-1]});
    return linear(astype(x, BF16), astype(matrix, BF16), astype(weight(width), BF16));
  }
  Tensor convolved(const Tensor& x, std::int64_t channels, std::int64_t window) {
    const Tensor y = conv(x, astype(weight({channels, x.shape()[1], window, window}), BF16), {.padding = window / 2});
    return batch_norm_training(y, zeros(channels), ones(channels), weight(channels)).output;
  }

  Program step(const Tensor& features, std::int64_t classes) {
    const Tensor logits = reshape(astype(dense(features, classes), F32), {-1, classes});
    NamedTensors updated = grad(cross_entropy(logits, input(logits.shape()[0], I64)), weights_);
    for (auto& [name, gradient] : updated) gradient = detach(weights_.at(name)) - 0.1 * gradient;
    return recording_.finish(updated);
  }

 private:
  Recording recording_;
  NamedTensors weights_;
  int inputs_ = 0;
};

Program transformer(std::int64_t batch, std::int64_t tokens, bool is_causal, std::int64_t classes) {
  constexpr std::int64_t width = 768, head_width = 64;
  Learner net;
  Tensor x = take(net.weight({classes, width}), net.input({batch, tokens}, I64), 0);
  const Tensor projected = reshape(net.dense(net.norm(x), 3 * width), {batch, tokens, 3, -1, head_width});
  const std::vector<Tensor> qkv = unstack(permute(projected, {2, 0, 3, 1, 4}));
  x = x + net.dense(flatten(transpose(attention(qkv[0], qkv[1], qkv[2], {.causal = is_causal}), 1, 2), 2), width);
  x = x + net.dense(gelu(net.dense(net.norm(x), 4 * width)), width);
  return net.step(net.norm(x), classes);
}

Program residual_network() {
  Learner net;
  const Tensor stem = relu(net.convolved(net.input({64, 3, 112, 112}, BF16), 256, 7));
  const Tensor x = max_pool(stem, {3, 3}, {.stride = 2, .padding = 1});
  const Tensor narrow = relu(net.convolved(relu(net.convolved(x, 64, 1)), 64, 3));
  return net.step(mean(relu(x + net.convolved(narrow, 256, 1)), {2, 3}), 1000);
}

TEST_SUITE("size classes") {
  TEST_CASE("whole steps of training have schedules within each target's limits") {
    if (!is_first_device()) return;
    for (const Program& program :
         {transformer(16, 1024, true, 50304), transformer(64, 197, false, 1000), residual_network()}) {
      const ir::Graph& graph = program.contents().definition.graph;
      for (const char* name : {"sm_90a", "sm_80", "gfx942", "spirv"}) {
        const ir::Target& target = codegen::find_target(name).target;
        for (const fusion::Optimization& step :
             fusion::plan(graph, target, std::vector(graph.nodes.size(), false)).optimizations) {
          check_variants_fit(target, codegen::Sizes::Exact, [&](const ir::Target&, codegen::Sizes sizes, int variant) {
            return codegen::schedule({step, target, sizes, variant});
          });
        }
      }
    }
  }
}

}  // namespace
}  // namespace ingot::test
