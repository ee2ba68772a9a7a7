#include <cmath>

#include "tests/support/capabilities.hpp"
#include "tests/support/process.hpp"
#include "tests/support/values.hpp"
#include "tests/tensor/refusals.hpp"

namespace ingot::test {
namespace {

using enum DType;
using Floats = std::vector<float>;

constexpr double start = 2;
constexpr int step_count = 4;

/// Descends the cubes' thirds, whose gradients are the squares.
NamedTensors descend(auto& optimizer, NamedTensors parameters, int steps) {
  for (int i = 0; i < steps; ++i) {
    NamedTensors gradients;
    for (const auto& [name, p] : parameters) gradients[name] = square(detach(p));
    parameters = optimizer.step(std::move(parameters), std::move(gradients));
  }
  return parameters;
}

NamedTensors one_parameter() { return {{"layer.w", full({3}, start)}}; }
double first(const NamedTensors& tensors) { return tensors.begin()->second.to_vector<double>().front(); }

template <class Optimizer>
void check_resumes(Optimizer optimizer) {
  Optimizer resumed(optimizer.options);
  const NamedTensors halfway = descend(optimizer, one_parameter(), 2);
  const TemporaryFolder folder;
  save(folder.path() / "state", optimizer.state());
  resumed.load_state(load(folder.path() / "state", "host"));
  CHECK(first(descend(resumed, halfway, 2)) == first(descend(optimizer, halfway, 2)));
}

TEST_SUITE("optimizers") {
  TEST_CASE("SGD follows its formula") {
    for (const SgdOptions options : {SgdOptions{0.1}, {0.1, 0.9}, {0.05, 0.5, 0.25, true}}) {
      double p = start, velocity = 0;
      for (int i = 0; i < step_count; ++i) {
        const double g = p * p + options.weight_decay * p;
        velocity = options.momentum * velocity + g;
        p -= options.learning_rate * (options.nesterov ? g + options.momentum * velocity : velocity);
      }
      Sgd optimizer(options);
      CHECK(first(descend(optimizer, one_parameter(), step_count)) == doctest::Approx(p));
    }
  }

  TEST_CASE("AdamW follows its formula") {
    double p = start, m = 0, v = 0;
    for (int t = 1; t <= step_count; ++t) {
      const double g = p * p;
      m = 0.8 * m + 0.2 * g;
      v = 0.9 * v + 0.1 * g * g;
      p -= 0.1 * (0.25 * p + m / (1 - std::pow(0.8, t)) / (std::sqrt(v / (1 - std::pow(0.9, t))) + 0.5));
    }
    AdamW optimizer({.learning_rate = 0.1, .beta1 = 0.8, .beta2 = 0.9, .eps = 0.5, .weight_decay = 0.25});
    CHECK(first(descend(optimizer, one_parameter(), step_count)) == doctest::Approx(p));
  }

  TEST_CASE("a saved state resumes exactly") {
    check_resumes(Sgd({.learning_rate = 0.1, .momentum = 0.5}));
    check_resumes(AdamW({.learning_rate = 0.1}));
  }

  TEST_CASE("a step gives fresh leaves, skips what has no gradient, and keeps half types' moments in F32") {
    const NamedTensors before{{"frozen", ones({2})}, {"w", require_grad(ones({2}, {BF16}))}};
    AdamW optimizer({.learning_rate = 0.5, .weight_decay = 0});
    const NamedTensors after = optimizer.step(before, {{"w", ones({2}, {BF16})}});
    CHECK(before.at("w").to_vector<float>() == Floats{1, 1});
    CHECK(after.at("frozen").to_vector<float>() == Floats{1, 1});
    CHECK(after.at("w").to_vector<float>() == Floats{0.5, 0.5});
    CHECK(after.at("w").dtype() == BF16);
    const Gradients gradients = backward(sum(after.at("w")));
    CHECK(gradients.find(after.at("w")));
    CHECK_FALSE(gradients.find(before.at("w")));
    CHECK(optimizer.state().size() == 3);
    CHECK(optimizer.state().at("w.exp_avg").dtype() == F32);
  }

  TEST_CASE("warm steps plan and compile nothing, and update many tensors in place in few launches") {
    constexpr int tensor_count = 12;
    NamedTensors parameters;
    for (int i = 0; i < tensor_count; ++i) parameters[std::to_string(i)] = stored({i + 2, 8});
    AdamW optimizer;
    parameters = descend(optimizer, std::move(parameters), 3);
    const Counter counter;
    for (const double rate : {0.5, 0.0, 0.25}) {
      optimizer.options.learning_rate = rate;
      parameters = descend(optimizer, std::move(parameters), 1);
    }
    CHECK(counter.plans() == 0);
    CHECK(counter.compiles() == 0);
    CHECK(counter.bytes_in_use() == 0);
    if (!generates_kernels()) return;  // it stores every intermediate
    CHECK(counter.allocations() == 0);
    CHECK(counter.launches() <= 3 * tensor_count / 4);
  }

  TEST_CASE("many large tensors are clipped and updated in few launches") {
    constexpr int tensor_count = 40, side = 300;
    NamedTensors parameters, gradients;
    for (int i = 0; i < tensor_count; ++i) {
      parameters[std::to_string(i)] = tensor(Floats(side * side, 1), {side, side});
      gradients[std::to_string(i)] = tensor(Floats(side * side, i < 4 ? 3 : 0), {side, side});
    }
    CHECK(grad_norm({{"a", gradients.at("0")}, {"b", full({side - 1, side}, 4.0)}}).item<double>() ==
          doctest::Approx(std::sqrt(side * (9.0 * side + 16 * (side - 1)))));
    const Counter counter;
    // The norm is 2 * 3 * side, so each 3 becomes a half.
    gradients = clip_grad_norm(std::move(gradients), side);
    parameters = Sgd({.learning_rate = 1}).step(std::move(parameters), std::move(gradients));
    const std::int64_t launches = counter.launches();
    CHECK(parameters.at("3").to_vector<float>().back() == doctest::Approx(0.5));
    CHECK(parameters.at("39").to_vector<float>().front() == 1);
    if (generates_kernels()) CHECK(launches <= 16);
  }

  TEST_CASE("gradients are clipped by their joint norm, or each by value") {
    const NamedTensors gradients{{"a", tensor({3.0F, 0.0F})}, {"b", tensor({-4.0F}, {BF16})}};
    CHECK(grad_norm(gradients).item<float>() == 5);
    CHECK(grad_norm({}).item<float>() == 0);
    const NamedTensors halved = clip_grad_norm(gradients, 2.5);
    CHECK(first(halved) == doctest::Approx(1.5));
    CHECK(halved.at("b").item<float>() == -2);
    CHECK(halved.at("b").dtype() == BF16);
    CHECK(first(clip_grad_norm(gradients, 6)) == 3);
    CHECK(first(clip_grad_norm({{"a", zeros({2})}}, 1)) == 0);
    CHECK(clip_grad_value(gradients, 3.5).at("b").item<float>() == -3.5);
  }

  TEST_CASE("bad options, gradients and states are refused, and change nothing") {
    const Tensor x = ones({2});
    CHECK_REFUSED("Sgd: Nesterov's method needs momentum", Sgd({.nesterov = true}));
    CHECK_REFUSED("Sgd: the learning rate is -1, but must be finite and not negative", Sgd({.learning_rate = -1}));
    CHECK_REFUSED("AdamW: the beta 1 is not in [0, 1)", AdamW({.beta2 = 1}));
    CHECK_REFUSED("clip_grad_norm: the limit is -1, but must not be negative", clip_grad_norm({}, -1));
    AdamW adam;
    CHECK_REFUSED(R"(AdamW::step: there is a gradient for "b", but no such parameter)",
                  adam.step({{"a", x}}, {{"a", x}, {"b", x}}));
    CHECK_REFUSED(R"(AdamW::step: the parameter "a" is f32[2], but its gradient is f32[])",
                  adam.step({{"a", x}}, {{"a", ones({})}}));
    CHECK_REFUSED(R"(AdamW::step: the parameter "a" is i64[2], not a float)",
                  adam.step({{"a", arange(2)}}, {{"a", x}}));
    CHECK_REFUSED(R"(AdamW::load_state: "a" is no part of this optimizer's state)", adam.load_state({{"a", x}}));
    CHECK_REFUSED(R"(AdamW::load_state: the state has "a.exp_avg", but not "a.exp_avg_sq")",
                  adam.load_state({{"a.exp_avg", x}}));
    CHECK_REFUSED(R"(AdamW::load_state: the state "a.step" is not a number of steps)",
                  adam.load_state({{"a.exp_avg", x}, {"a.exp_avg_sq", x}, {"a.step", x}}));
    CHECK(adam.state().empty());
    Sgd sgd({.momentum = 0.5});
    sgd.load_state({{"a.momentum_buffer", ones({3})}});
    CHECK_REFUSED(R"(Sgd::step: the state "a.momentum_buffer" is f32[3], but its parameter has the shape [2])",
                  sgd.step({{"a", x}}, {{"a", x}}));
  }

  TEST_CASE("parameters that were moved into a step outlive its failure") {
    constexpr std::int64_t size = 4096;
    const Tensor gradient = contiguous(ones({size}));
    NamedTensors parameters{{"a", contiguous(gradient * 3)}, {"b", gradient}};
    Sgd sgd({.learning_rate = 1, .momentum = 0.5});
    const auto step = [&](const Tensor& of_b) {
      parameters = sgd.step(std::move(parameters), {{"a", gradient}, {"b", of_b}});
    };
    const auto check_all = [&](const char* name, float value) {
      CHECK(parameters.at(name).to_vector<float>() == std::vector(size, value));
    };
    check_fails(Error::Kind::Argument, "but its gradient is", [&] { step(ones({})); });
    check_all("a", 3);

    default_device().set_memory_limit(1);
    check_fails(Error::Kind::OutOfMemory, "memory", [&] { step(gradient); });
    default_device().set_memory_limit(0);
    check_all("a", 2);
    step(gradient);
    check_all("a", 0.5);
    check_all("b", -1.5);
  }
}

}  // namespace
}  // namespace ingot::test
