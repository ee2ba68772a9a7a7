#include "tests/distributed/ranks.hpp"
#include "tests/support/capabilities.hpp"

namespace ingot::test {
namespace {

using enum DType;
using Tensors = std::vector<Tensor>;

constexpr std::int64_t batch_size = 12;

Tensor wave(const Shape& shape, double frequency) {
  std::int64_t size = 1;
  for (const std::int64_t extent : shape) size *= extent;
  return reshape(sin(arange(size) * frequency + 1), shape);
}

NamedTensors initial_parameters(double frequency) {
  return {{"first", wave({5, 8}, frequency)},
          {"bias", wave({8}, frequency)},
          {"shared", wave({8, 8}, frequency) / 4},
          {"last", wave({8, 3}, frequency)},
          {"scale", ones({})},
          {"wide", astype(wave({3}, frequency), F64)},
          {"unused", ones({2})},
          {"empty", ones({0})}};
}

Tensor loss_of(const NamedTensors& p, const Tensor& x) {
  const auto twice = [&](const Tensors& in) -> Tensors {
    return {matmul(tanh(matmul(in[0], p.at("shared"))), p.at("shared"))};
  };
  const Tensor hidden = checkpoint(twice, {tanh(matmul(x, p.at("first")) + p.at("bias"))})[0];
  const Tensor error = matmul(hidden, p.at("last")) * p.at("scale") + astype(p.at("wide"), F32) - slice(x, 1, {0, 3});
  return mean(error * error) + sum(p.at("empty"));
}

NamedTensors train(NamedTensors parameters, int rank, int size) {
  Sgd optimizer({.learning_rate = 0.1, .momentum = 0.9});
  for (int step = 0; step < 5; ++step) {
    const Tensor share = contiguous(split(wave({batch_size, 5}, 0.3 + step), size)[rank]);
    NamedTensors gradients = grad(loss_of(parameters, share), parameters);
    parameters = optimizer.step(std::move(parameters), std::move(gradients));
  }
  return parameters;
}

NamedTensors trained_alone_on_the_host() {
  const DeviceScope scope("host");
  NamedTensors parameters = initial_parameters(0.7);
  for (auto& [name, parameter] : parameters) parameter = require_grad(parameter);
  return train(parameters, 0, 1);
}

/// `x`, with an action for when the backward pass gets there.
Tensor watched(const Tensor& x, const std::function<void()>& action) {
  const auto pass_back = [action](const Tensors&, const Tensors&, const Tensors& gradients) {
    action();
    return gradients;
  };
  return custom_vjp([](const Tensors& inputs) { return inputs; }, pass_back, {x})[0];
}

TEST_SUITE("distributed") {
  TEST_CASE("training on many ranks equals training on the joined batch") {
    const NamedTensors expected = trained_alone_on_the_host();
    for (const std::int64_t bucket_bytes : {1, 200, 1 << 20}) {
      const auto compare = [&](const Communicator& world) {
        const Counter counter;
        const NamedTensors start = world.distribute(initial_parameters(0.7 + world.rank()));
        for (const auto& [name, parameter] : train(start, world.rank(), world.size())) {
          CAPTURE(name);
          const auto found = parameter.to_vector<double>(), wanted = expected.at(name).to_vector<double>();
          for (std::size_t i = 0; i < wanted.size(); ++i) CHECK(found[i] == doctest::Approx(wanted[i]).epsilon(2e-5));
          CHECK(found == world.broadcast(parameter).to_vector<double>());
        }
        CHECK(counter.fallbacks() == 0);
      };
      with_ranks(1, compare, {.bucket_bytes = bucket_bytes});
    }
  }

  TEST_CASE("only distributed leaves are averaged, each in its own type") {
    with_ranks(1, [](const Communicator& world) {
      const Tensor half = world.require_grad(ones({2}, {BF16})), twin = world.require_grad(ones({2}, {BF16}));
      const Tensor own = require_grad(ones({2}, {BF16}));
      const Gradients gradients = backward(sum((half + twin + own) * (2 * world.rank())));
      CHECK(gradients[half].dtype() == BF16);
      for (const Tensor& leaf : {half, twin})
        CHECK(gradients[leaf].to_vector<int>() == std::vector(2, world.size() - 1));
      CHECK(gradients[own].to_vector<int>() == std::vector(2, 2 * world.rank()));

      const Tensor seed = contiguous(full({2}, 2 * world.rank(), {F32})), leaf = world.require_grad(ones({2}));
      CHECK(backward(leaf, {.seed = seed})[leaf].to_vector<int>() == std::vector(2, world.size() - 1));
      CHECK(seed.to_vector<int>() == std::vector(2, 2 * world.rank()));
    });
  }

  TEST_CASE("second derivatives are those of the mean loss") {
    with_ranks(1, [](const Communicator& world) {
      const Tensor w = world.require_grad(full({}, 3, {F32}));
      const Tensor slope = backward(w * w * (2 * world.rank() + 1), {.create_graph = true})[w];
      const int curvature = 2 * world.size();
      CHECK(slope.item<int>() == 3 * curvature);
      CHECK(backward(slope * slope)[w].item<int>() == 6 * curvature * curvature);
    });
  }

  TEST_CASE("a bucket is sent while the backward pass goes on") {
    const auto test = [](const Communicator& world) {
      const Signal is_past_the_bucket(world);
      const Tensor early = world.require_grad(ones({4})), late = world.require_grad(ones({4}));
      const Counter counter;
      const Tensor hidden = watched(early * 2, [&] {
        CHECK(counter.launches() > 0);
        if (world.rank() == 0) is_past_the_bucket.raise();
      });
      // The others start their first bucket only after rank 0 has gone on from starting it.
      const Tensor loss = watched(sum(hidden * late), [&] {
        if (world.rank() != 0) CHECK(is_past_the_bucket.is_raised_soon());
      });
      CHECK(backward(loss)[late].to_vector<int>() == std::vector(4, 2));
    };
    with_ranks(1, test, {.bucket_bytes = 16});
  }

  TEST_CASE("a warm step plans nothing, and small gradients share a transfer") {
    with_ranks(1, [](const Communicator& world) {
      NamedTensors parameters = world.distribute({{"a", ones({4})}, {"b", ones({4})}, {"c", ones({4})}});
      Sgd optimizer;
      const auto step = [&] {
        NamedTensors gradients = grad(sum(parameters["a"] * parameters["b"] + parameters["c"]), parameters);
        parameters = optimizer.step(std::move(parameters), std::move(gradients));
      };
      for (int i = 0; i < 3; ++i) step();
      const Counter counter;
      step();
      CHECK(counter.plans() == 0);
      CHECK(counter.bytes_in_use() == 0);
      if (generates_kernels()) CHECK(counter.launches() <= 4);  // the loss, packing, the transfer, the update
    });
  }

  TEST_CASE("ranks may use their parameters in other orders, or not at all") {
    const auto test = [](const Communicator& world) {
      const NamedTensors p = world.distribute({{"a", ones({})}, {"b", ones({})}, {"c", ones({})}});
      const bool is_first = world.rank() == 0;
      const auto loss = [&] { return is_first ? p.at("a") * 4 * p.at("b") : (p.at("c") * 8 + p.at("b")) * p.at("a"); };
      const double others = world.size() - 1;
      const NamedTensors gradients = grad(loss(), p);
      CHECK(gradients.at("a").item<double>() == doctest::Approx((4 + 9 * others) / world.size()));
      CHECK(gradients.at("b").item<double>() == doctest::Approx((4 + others) / world.size()));
      CHECK(gradients.at("c").item<double>() == doctest::Approx(8 * others / world.size()));
      check_fails(Error::Kind::Argument, R"(("c") as f32[]. For parameters that only some)", [&] { backward(loss()); });
    };
    with_ranks(2, test, {.bucket_bytes = 1});
  }

  TEST_CASE("ranks whose parameters differ all get an error") {
    with_ranks(2, [](const Communicator& world) {
      const Tensor x = ones({world.rank() == 1 ? 3 : 2});
      check_fails(Error::Kind::Argument, R"(rank 1 is at distribute("w" as f32[3]))",
                  [&] { (void)world.distribute({{"w", x}}); });
      const Tensor loss = sum(world.require_grad(x));
      check_fails(Error::Kind::Argument, "as f32[2], but rank 1 has parameter", [&] { backward(loss); });
      check_fails(Error::Kind::Argument, "rank 0 is at a backward pass, but rank 1 is at all_gather",
                  [&] { world.rank() == 0 ? (void)backward(loss) : (void)world.all_gather(1); });
      CHECK(world.all_reduce(1).item<int>() == world.size());
    });
  }

  TEST_CASE("an only rank goes on after a backward pass that threw") {
    const auto test = [](const Communicator& world) {
      if (world.size() > 1) return say_skipped("this needs one rank");
      const Tensor early = world.require_grad(ones({4})), late = world.require_grad(ones({4}));
      const Tensor hidden = watched(early, [] { throw Error(Error::Kind::File, "from a rule"); });
      check_fails(Error::Kind::File, "from a rule", [&] { backward(sum(hidden * late)); });
      CHECK(backward(sum(late * 3))[late].to_vector<int>() == std::vector(4, 3));
    };
    with_ranks(1, test, {.bucket_bytes = 1});
  }
}

}  // namespace
}  // namespace ingot::test
