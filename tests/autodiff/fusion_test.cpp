// What backward passes cost: launches, buffers and memory.
#include <doctest/doctest.h>

#include <ingot/ingot.hpp>
#include <regex>

#include "tests/codegen/kernels.hpp"
#include "tests/support/array.hpp"
#include "tests/support/capabilities.hpp"
#include "tests/support/fresh_device.hpp"

namespace ingot::test {
namespace {

using Tensors = std::vector<Tensor>;

Tensor stored_normal(const Shape& shape, DType dtype = DType::F32) {
  return contiguous(randn(shape, {.dtype = dtype}));
}

void check_close(const Tensor& actual, const Tensor& expected, double tolerance) {
  const Tensor error = abs(astype(to(actual, expected.device()), DType::F64) - astype(expected, DType::F64));
  CHECK(max(error).item<double>() <= tolerance * max(abs(expected)).item<double>());
}

/// The result of `function` on all but the last input, and their gradients with the last as the seed.
Tensors with_gradients(const std::function<Tensor(const Tensors&)>& function, Tensors inputs, Device device) {
  const Tensor seed = to(inputs.back(), device);
  inputs.pop_back();
  for (Tensor& input : inputs) input = require_grad(to(input, device));
  Tensors results{function(inputs)};
  const Gradients gradients = backward(results[0], {.seed = seed});
  for (const Tensor& input : inputs) results.push_back(gradients[input]);
  eval(results);
  return results;
}

/// A dense layer by hand, whose result a plan has to store.
Tensor layer(const Tensor& x, const Tensor& weight) { return tanh(sum(expand_dims(x, 1) * weight, -1)); }

}  // namespace

TEST_SUITE("kernels: gradients") {
  TEST_CASE("layer norm and its gradients share a kernel, with the column sums on the side") {
    const bool is_gpu = !device_is("host") && !device_is("cpu");
    const std::int64_t rows = device_is("sim") || !is_gpu ? 70 : 2503;
    const auto norm = [](const Tensors& in) { return layer_norm(in[0], in[1], in[2]); };
    for (const std::int64_t columns : {4, 24, 100, 257, 768}) {
      const Tensors inputs{stored_normal({rows, columns}), stored_normal(columns), stored_normal(columns),
                           stored_normal({rows, columns})};
      const Tensors expected = with_gradients(norm, inputs, "host");
      for (const Mode mode : {Mode::Exact, Mode::Generic}) {
        INFO(columns, " columns, ", name(mode));
        const ModeScope scope(mode);
        const Counter counter;
        const Tensors found = with_gradients(norm, inputs, default_device());
        if (is_gpu) CHECK(counter.launches() == 2);
        if (is_gpu) CHECK(counter.allocations() == 6);  // four results, and the partial sums of two
        CHECK(counter.fallbacks() == 0);
        for (std::size_t i = 0; i < found.size(); ++i) check_close(found[i], expected[i], 1e-5);
      }
    }
  }

  TEST_CASE("column sums join a kernel with a single row reduction") {
    const Tensor x = stored_normal({device_is("cuda") ? 2200 : 66, 1024});
    const auto sums = [](const Tensor& v) { return Tensors{sum(v, 1), sum(v * v, 0)}; };
    const Tensors found = sums(x), expected = sums(to(x, "host"));
    eval(found);
    for (std::size_t i = 0; i < found.size(); ++i) check_close(found[i], expected[i], 1e-5);
  }

  TEST_CASE("a hand-written cross entropy and its gradient store nothing but that gradient") {
    const Tensor logits = require_grad(stored_normal({16, 1001}, DType::BF16));
    const Tensor targets = contiguous(randint(0, 1001, {16, 1}));
    const Counter counter;
    const Tensor wide = astype(logits, DType::F32);
    const Tensor loss = mean(-take_along_axis(log_softmax(wide), targets, 1));
    const Tensor gradient = backward(loss)[logits];
    eval({loss, gradient});
    if (!device_is("host")) CHECK(counter.launches() == 2);
    CHECK(counter.bytes_in_use() < 2 * logits.size() + 4096);
    const Tensor chances = softmax(astype(to(detach(logits), "host"), DType::F64));
    check_close(gradient, (chances - (arange(1001, {.device = "host"}) == to(targets, "host"))) / 16, 1e-2);
  }

  TEST_CASE("a large cross entropy and its gradient read the logits in one kernel") {
    if (device_is("host")) return say_skipped("the host fuses nothing");
    const Tensor logits = require_grad(stored_normal({260, 4099}, DType::BF16));
    const Tensor targets = contiguous(randint(0, 4099, 260));
    const Counter counter;
    const Tensor loss = cross_entropy(astype(logits, DType::F32), targets);
    const Tensor gradient = backward(loss)[logits];
    eval({loss, gradient});
    CHECK(counter.launches() == 3);  // the count of targets, the rows, and the mean
    const Tensor chances = softmax(astype(slice(to(detach(logits), "host"), 0, {0, 2}), DType::F64));
    const Tensor is_target = arange(4099, {.device = "host"}) == reshape(slice(to(targets, "host"), 0, {0, 2}), {2, 1});
    check_close(slice(gradient, 0, {0, 2}), (chances - is_target) / 260, 1e-2);
  }

  TEST_CASE("so do they when a product makes the logits") {
    if (device_is("host")) return say_skipped("the host fuses nothing");
    const Tensor x = require_grad(zeros({16384, 768})), weight = require_grad(zeros({50304, 768}));
    const Tensor loss = cross_entropy(linear(x, weight), contiguous(randint(0, 50304, 16384)));
    const Gradients gradients = backward(loss);
    const std::string plan = explain({loss, gradients[x], gradients[weight]});
    CHECK(plan.find("exp") == plan.rfind("exp"));
    // The targets' logits are picked first, so the gradient can be written over the logits.
    CHECK(plan.rfind("gather") < plan.find("exp"));
  }

  TEST_CASE("what is done to a channels-last image, and to its gradient, stores nothing channels-first") {
    if (!generates_kernels()) return say_skipped("this device does not fuse");
    using Layer = Tensor (*)(const Tensor&);
    const std::vector<Layer> layers{[](const Tensor& x) { return upsample(x, 2); },
                                    [](const Tensor& x) { return interpolate(x, {17, 30}); },
                                    [](const Tensor& x) { return interpolate(x, {36, 15}, {Interpolation::Bicubic}); },
                                    [](const Tensor& x) { return max_pool(x, 2); },
                                    [](const Tensor& x) { return max_pool(x, 3, {.stride = 2, .padding = 1}); },
                                    [](const Tensor& x) { return avg_pool(x, 4, {.stride = 2}); },
                                    [](const Tensor& x) { return adaptive_avg_pool(x, 7); }};
    for (const Layer each : layers) {
      const auto last = [&](const Tensors& in) { return moveaxis(each(moveaxis(in[0], 3, 1)), 1, 3); };
      const Tensor image = stored_normal({2, 24, 20, 32});
      const Tensors inputs{image, stored_normal(last({image}).shape())};
      const Tensors expected = with_gradients(last, inputs, "host");
      const Tensors found = with_gradients(last, inputs, default_device());
      const Tensor x = require_grad(image), y = last({x});
      const std::string plan = explain({y, backward(y, {.seed = inputs[1]})[x]});
      INFO(plan);
      for (std::size_t i = 0; i < found.size(); ++i) check_close(found[i], expected[i], 1e-5);
      CHECK(std::regex_search(plan, std::regex(R"(writes +f32\[2, [\d, ]+, 32\])")));
      CHECK_FALSE(std::regex_search(plan, std::regex(R"(writes +\w+\[2, 32, )")));
    }
  }

  TEST_CASE("reading the loss before the backward pass keeps only a norm's row statistics") {
    const Tensor x = require_grad(stored_normal({64, 1024}));
    const Counter counter;
    const Tensor loss = sum(square(layer_norm(x)) * x);
    eval(loss);
    CHECK(counter.bytes_in_use() <= 2048);
    CHECK(backward(loss)[x].shape() == x.shape());
  }

  TEST_CASE("Recompute keeps less than On, and gives the same gradient") {
    const Tensor x = require_grad(stored_normal(4096));
    std::vector<std::int64_t> kept;
    Tensors gradients;
    for (const GradMode mode : {GradMode::On, GradMode::Recompute}) {
      const GradScope scope(mode);
      const Counter counter;
      Tensor y = x;
      for (int i = 0; i < 6; ++i) y = sin(y);
      const Tensor loss = sum(y);
      eval(loss);
      kept.push_back(counter.bytes_in_use());
      gradients.push_back(backward(loss)[x]);
    }
    CHECK(kept[1] < kept[0]);
    CHECK(gradients[0].to_vector<float>() == gradients[1].to_vector<float>());
  }

  TEST_CASE("a step of training frees each layer's activations as the backward pass leaves it") {
    if (!device_is("cpu") && !device_is("cuda")) return say_skipped("its tensors are too large to interpret");
    if (!generates_kernels_here()) return say_skipped("this needs the device's driver");
    constexpr int layers = 8;
    const FreshDevice fresh;
    const Tensor x = stored_normal({1 << 15, 16});
    NamedTensors weights;
    for (int i = 0; i < layers; ++i) weights[std::to_string(i)] = require_grad(stored_normal({16, 16}));
    const auto loss = [&] {
      Tensor y = x;
      for (const auto& [name, weight] : weights) y = tanh(linear(y, weight));
      return sum(y);
    };
    NamedTensors gradients = grad(loss(), weights);
    weights = Sgd().step(std::move(weights), std::move(gradients));
    // Were the weights' gradients to wait for the optimizer, each layer's own gradient would live as long.
    CHECK(fresh.device.stats().peak_bytes <= (layers + 4) * x.size() * 4);
  }

  TEST_CASE("an activation is written again by its gradient's kernel, and not kept") {
    if (!device_is("cpu") && !device_is("cuda")) return say_skipped("values this large take long to interpret");
    constexpr int layers = 6;
    constexpr std::int64_t rows = 4096, hidden = 256, hidden_bytes = rows * hidden * 4;
    const auto network = [](const Tensors& in) {
      Tensor x = in[0];
      for (int i = 0; i < layers; ++i) x = x + matmul(square(matmul(x, in[1 + 2 * i])), in[2 + 2 * i]) / 4096;
      return x;
    };
    Tensors inputs{stored_normal({rows, 2})};
    for (int i = 0; i < layers; ++i)
      inputs.insert(inputs.end(), {stored_normal({2, hidden}), stored_normal({hidden, 2})});
    inputs.push_back(stored_normal({rows, 2}));
    default_device().trim_memory();
    const std::int64_t before = default_device().stats().bytes_reserved;
    const Tensors found = with_gradients(network, inputs, default_device());
    // Keeping the activations would take two buffers for each layer.
    CHECK(default_device().stats().bytes_reserved - before < (layers + 4) * hidden_bytes);
    const Tensors expected = with_gradients(network, inputs, Device("host"));
    for (std::size_t i = 0; i < found.size(); ++i) check_close(found[i], expected[i], 1e-3);
  }

  TEST_CASE("attention's heads are stored once, as the rows that the next product and the backward pass both read") {
    const auto block = [](const Tensors& in) {
      const Tensors qkv = unstack(permute(reshape(linear(in[0], in[1]), {2, 24, 3, 2, 16}), {2, 0, 3, 1, 4}));
      return linear(flatten(transpose(attention(qkv[0], qkv[1], qkv[2]), 1, 2), 2), in[2]);
    };
    const Tensors inputs{stored_normal({2, 24, 32}), contiguous(randn({96, 32}) / 6), stored_normal({32, 32}),
                         stored_normal({2, 24, 32})};
    const Counter counter;
    const Tensors found = with_gradients(block, inputs, default_device());
    if (!device_is("host")) CHECK(counter.launches() <= 12);
    const Tensors expected = with_gradients(block, inputs, Device("host"));
    for (std::size_t i = 0; i < found.size(); ++i) check_close(found[i], expected[i], 1e-4);
  }

  TEST_CASE("attention of few queries over many keys stores no score for its gradients") {
    if (!generates_kernels()) return say_skipped("this device does not fuse");
    const Tensor q = require_grad(stored_normal({20, 64})), k = require_grad(stored_normal({1 << 14, 64}));
    const Tensor result = attention(q, k, k);
    const Gradients gradients = backward(result, {.seed = detach(q)});
    const std::string plan = explain({result, gradients[q], gradients[k]});
    CHECK_MESSAGE(plan.find("writes    f32[20, 16384]") == std::string::npos, plan);
  }

  TEST_CASE("a depthwise convolution's kernel writes its activation, and the mask for the gradients") {
    if (!generates_kernels()) return say_skipped("this device does not fuse");
    const Tensor x = require_grad(stored_normal({4, 64, 64, 64})), weight = require_grad(stored_normal({64, 1, 5, 5}));
    const Tensor result = relu(conv(x, weight, {.padding = 2, .groups = 64}));
    const Gradients gradients = backward(result, {.seed = detach(x)});
    const std::string plan = explain({result, gradients[x], gradients[weight]});
    CHECK_MESSAGE(
        !std::regex_search(plan, std::regex(R"(writes +f32\[4, 64, 64, [\d, ]*64(, 1)*\] from conv.*for kernel)")),
        plan);
  }

  TEST_CASE("attention that is written out is trained with no stored score, on warpgroups") {
    using Change = Tensor (*)(const Tensor& scores, const Tensor& is_past);
    const std::vector<Change> changes{
        [](const Tensor& scores, const Tensor&) { return scores / 4; },
        [](const Tensor& scores, const Tensor& is_past) { return where(is_past, scores * 0.25, -INFINITY); },
        [](const Tensor& scores, const Tensor& is_past) { return tanh(scores / 16) * 4 + where(is_past, 0, -1e4); },
        // The last row is all masked.
        [](const Tensor& scores, const Tensor& is_past) {
          return masked_fill(astype(scores, DType::F32) / 4, transpose(is_past), -1e9);
        }};
    constexpr std::int64_t length = 150;
    const auto sample = [] { return stored_normal({2, length, 16}, DType::F16); };
    const Tensors inputs{sample(), sample(), sample(), sample()};
    for (const Change change : changes) {
      const auto by_hand = [&](const Tensors& in) {
        const Tensor key = arange(length, {.device = in[0].device()});
        const Tensor scores = change(matmul(in[0], transpose(in[1])), key <= expand_dims(key, 1));
        return matmul(astype(softmax(scores), DType::F16), in[2]);
      };
      const Tensors expected = with_gradients(by_hand, inputs, "host");
      const Counter counter;
      const Tensors found = with_gradients(by_hand, inputs, default_device());
      if (gpu_target() != nullptr && gpu_target()->has_warpgroups) {
        CHECK(counter.launches() == 4);
        CHECK(counter.allocations() == 7);  // four results, and three numbers for each row
      }
      for (std::size_t i = 0; i < found.size(); ++i) check_close(found[i], expected[i], 1e-2);
    }
  }

  TEST_CASE("so it is with dropout on its weights") {
    using Thinning = Tensor (*)(const Tensor& weights);
    const std::vector<Thinning> thinnings{[](const Tensor& weights) { return dropout(weights, 0.25); },
                                          [](const Tensor& weights) {
                                            return weights *
                                                   (rand(weights.shape(), {.device = weights.device()}) > 0.25) / 0.75;
                                          },
                                          // No block may be skipped for this: the scores' gradients are not zero there.
                                          [](const Tensor& weights) { return weights * tril(ones_like(weights)); }};
    const auto sample = [] { return stored_normal({8, 160, 16}, DType::F16); };
    const Tensors inputs{sample(), sample(), sample(), sample()};
    for (const Thinning thin : thinnings) {
      const auto by_hand = [&](const Tensors& in) {
        in[0].device().seed(1);
        return matmul(thin(softmax(matmul(in[0], transpose(in[1])) / 4)), in[2]);
      };
      const Tensors expected = with_gradients(by_hand, inputs, "host");
      const Counter counter;
      const Tensors found = with_gradients(by_hand, inputs, default_device());
      if (gpu_target() != nullptr && gpu_target()->has_warpgroups) {
        CHECK(counter.launches() == 4);
        CHECK(counter.allocations() == 7);
      }
      for (std::size_t i = 0; i < found.size(); ++i) check_close(found[i], expected[i], 1e-2);
    }
  }

  TEST_CASE("what dropout draws for many scores is stored once, as a Bool for each") {
    if (gpu_target() == nullptr || !gpu_target()->has_warpgroups) return say_skipped("this device has no warpgroups");
    const Tensor q = require_grad(stored_normal({4, 1024, 16}, DType::BF16));
    const Tensor result = matmul(dropout(softmax(matmul(q, transpose(q))), 0.1), q);
    const std::string plan = explain({result, backward(result, {.seed = detach(q)})[q]});
    CHECK_MESSAGE(occurrences(plan, "[4, 1024, 1024] from") == 1, plan);
    CHECK_MESSAGE(occurrences(plan, "bool[4, 1024, 1024] from") == 1, plan);
  }

  TEST_CASE("a bias that learns has the gradient of the scores stored, and nothing else of their size") {
    const auto sample = [](const Shape& shape) { return stored_normal(shape, DType::F16); };
    const Shape heads{2, 3, 72, 16};
    for (const bool is_by_hand : {false, true}) {
      const auto attend = [&](const Tensors& in) {
        if (!is_by_hand) return attention(in[0], in[1], in[2], {.causal = true, .mask = in[3]});
        return matmul(softmax(matmul(in[0], transpose(in[1])) / 4 + in[3]), in[2]);
      };
      for (const Shape& bias : {Shape{3, 72, 72}, {2, 3, 72, 72}}) {
        const Tensors inputs{sample(heads), sample(heads), sample(heads), sample(bias), sample(heads)};
        const Tensors expected = with_gradients(attend, inputs, "host");
        const Tensors found = with_gradients(attend, inputs, default_device());
        for (std::size_t i = 0; i < found.size(); ++i) check_close(found[i], expected[i], 1e-2);
        if (gpu_target() == nullptr || !gpu_target()->has_warpgroups) continue;

        Tensors leaves;
        std::ranges::transform(inputs, std::back_inserter(leaves), [](const Tensor& x) { return require_grad(x); });
        Tensors results{attend(leaves)};
        const Gradients gradients = backward(results[0], {.seed = inputs.back()});
        for (int i = 0; i < 4; ++i) results.push_back(gradients[leaves[i]]);
        const std::string plan = explain(results);
        CHECK_MESSAGE(occurrences(plan, "[2, 3, 72, 72] from") == 1, plan);
      }
    }
  }

  TEST_CASE(
      "attention that is written out is trained between projections, with a bias that learns or weights that are "
      "read") {
    enum class Use : std::uint8_t { None, Bias, Read };
    const auto half = [](const Shape& shape, double scale) {
      return contiguous(randn(shape, {.dtype = DType::F16}) * scale);
    };
    const Tensors inputs{half({2, 40, 32}, 1), half({96, 32}, 0.15), half({32, 32}, 1), half({40}, 1),
                         half({2, 40, 32}, 1)};
    for (const Use use : {Use::None, Use::Bias, Use::Read}) {
      const auto block = [&](const Tensors& in) {
        const Tensors qkv = unstack(permute(reshape(linear(in[0], in[1]), {2, 40, 3, 2, 16}), {2, 0, 3, 1, 4}));
        const Tensor scores = matmul(qkv[0], transpose(qkv[1])) / 4;
        const Tensor weights = softmax(use == Use::Bias ? scores + in[3] : scores);
        const Tensor mixed = linear(flatten(transpose(matmul(weights, qkv[2]), 1, 2), 2), in[2]);
        return mixed + expand_dims(use == Use::Read ? in[3] * max(weights, {1, 2}) : in[3], -1);
      };
      const Tensors expected = with_gradients(block, inputs, "host");
      const Counter counter;
      const Tensors found = with_gradients(block, inputs, default_device());
      if (use == Use::None && gpu_target() != nullptr && gpu_target()->has_warpgroups) CHECK(counter.launches() <= 12);
      for (std::size_t i = 0; i < found.size(); ++i) check_close(found[i], expected[i], 2e-2);
    }
  }

  TEST_CASE("weights that are transposed together with a product of another shape keep their places") {
    const auto sample = [](const Shape& shape) { return stored_normal(shape, DType::F16); };
    const Tensors inputs{sample({2, 40, 16}), sample({2, 24, 16}), sample({2, 8}), sample({8, 960})};
    const auto results = [&](Device device) {
      const Tensor q = to(inputs[0], device), k = to(inputs[1], device);
      const Tensor gate = reshape(matmul(to(inputs[2], device), to(inputs[3], device)), {2, 40, 24});
      const Tensor weights = softmax(matmul(q, transpose(k)) / 4);
      const Tensors both{matmul(weights, k), matmul(transpose(weights * gate), q)};
      eval(both);
      return both;
    };
    check_close(results(default_device())[1], results("host")[1], 1e-2);
  }

  TEST_CASE("checkpoints lower the peak of memory, and leave the gradients equal") {
    const Tensor x = contiguous(randn({256, 16}));
    const Tensor weight = require_grad(contiguous(randn({16, 16}) / 4));
    const Function block = [&](const Tensors& in) {
      Tensor y = in[0];
      for (int i = 0; i < 5; ++i) y = layer(y, weight);
      return Tensors{y};
    };
    std::vector<std::int64_t> peaks;
    Tensors gradients;
    for (const bool checkpoints : {false, true}) {
      default_device().sync();
      default_device().trim_memory();
      const std::int64_t before = default_device().stats().bytes_reserved;
      Tensors y{x};
      for (int i = 0; i < 5; ++i) y = checkpoints ? checkpoint(block, y) : block(y);
      gradients.push_back(contiguous(backward(sum(y[0]))[weight]));
      peaks.push_back(default_device().stats().bytes_reserved - before);
    }
    if (!device_is("host")) CHECK(peaks[1] < peaks[0] * 3 / 4);
    check_close(gradients[1], gradients[0], 1e-5);
  }
}

}  // namespace ingot::test
