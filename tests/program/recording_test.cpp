// Recording programs and running them.
#include <sstream>

#include "runtime/value.hpp"
#include "tests/tensor/files.hpp"

namespace ingot::test {
namespace {

using Floats = std::vector<float>;
using Kind = Error::Kind;

Floats floats(const Tensor& tensor) { return tensor.to_vector<float>(); }

Program doubling() {
  Recording recording;
  const Tensor x = recording.input("x", {3});
  return recording.finish({{"y", x * 2}});
}

constexpr std::int64_t context_length = 64, width = 16;

/// Writes a token into its row of a cache, and sums the cache.
Program decoder_step() {
  Recording recording;
  const Tensor cache = slice_update(recording.input("cache", {context_length, width}), 0,
                                    recording.input("position", {}, DType::I32), recording.input("token", {1, width}));
  return recording.finish({{"cache", cache}, {"total", sum(cache, {0})}});
}

Tensor filled_with(const Shape& shape, float value) { return tensor(Floats(ir::element_count(shape), value), shape); }
Tensor position(int at) { return tensor(std::array{at}, {}); }

TEST_SUITE("recorded programs") {
  TEST_CASE("a recording runs nothing, and its program runs with each new input") {
    const Counter counter;
    const Program program = doubling();
    CHECK(counter.launches() == 0);
    CHECK(counter.allocations() == 0);
    CHECK(program.inputs() == std::vector<Port>{{"x", {3}, DType::F32}});
    CHECK(program.outputs() == std::vector<Port>{{"y", {3}, DType::F32}});
    CHECK(floats(program({{"x", tensor({1.F, 2.F, 3.F})}}).at("y")) == Floats{2, 4, 6});
    CHECK(floats(program({{"x", tensor({4.F, 5.F, 6.F})}}).at("y") + 1) == Floats{9, 11, 13});
    CHECK(program({{"x", tensor({1.F, 2.F, 3.F}, {.device = "host"})}}).at("y").device() == Device("host"));
  }

  TEST_CASE("tensors from other devices and from host data become constants") {
    const Tensor scale = tensor({1.F, 2.F, 3.F}) + 1;
    const Tensor shift = tensor({10.F, 20.F, 30.F}, {.device = "host"});
    Recording recording;
    CHECK(default_device().name() == "capture");
    const Tensor x = recording.input("x", {3});
    const Program program =
        recording.finish({{"y", scale * x + flip(shift, 0) + tensor({.5F, .25F, 0.F})}, {"scale", scale}});
    const NamedTensors outputs = program({{"x", tensor({1.F, 1.F, 2.F})}});
    CHECK(floats(outputs.at("y")) == Floats{32.5, 23.25, 18});
    CHECK(floats(outputs.at("scale")) == Floats{2, 3, 4});
  }

  TEST_CASE("outputs may be inputs, views, twins or empty, and inputs may go unused") {
    Recording recording;
    const Tensor x = recording.input("x", {2});
    const Tensor none = recording.input("none", {0, 2}, DType::I8);
    recording.input("unused", {1});
    const Tensor next = x + 1;
    const Program program =
        recording.finish({{"same", x}, {"row", reshape(x, {1, 2})}, {"a", next}, {"b", next}, {"none", none + 1}});
    const NamedTensors outputs =
        program({{"x", tensor({1.F, 2.F})}, {"none", zeros({0, 2}, {DType::I8})}, {"unused", ones({1})}});
    for (const char* name : {"same", "row"}) CHECK(floats(outputs.at(name)) == Floats{1, 2});
    for (const char* name : {"a", "b"}) CHECK(floats(outputs.at(name)) == Floats{2, 3});
    CHECK(outputs.at("none").shape() == Shape{0, 2});
    CHECK(outputs.at("none").device() == default_device());
    CHECK(Recording().finish({})({}).empty());
  }

  TEST_CASE("reading a captured value says why it cannot be, and spoils nothing") {
    const Tensor known = arange(2000);
    eval(known);
    Recording recording;
    const Tensor y = recording.input("x", {3}) * 2;
    const char* why = "it was captured by a Recording, which runs nothing";
    check_fails(Kind::Argument, why, [&] { floats(y); });
    check_fails(Kind::Argument, why, [&] { sum(y).item<float>(); });
    check_fails(Kind::Argument, why, [&] { nonzero(y); });
    check_fails(Kind::Argument, why, [&] { std::ostringstream() << y; });
    check_fails(Kind::Argument, why, [&] { save(OneFile().path, {{"y", y}}); });
    check_fails(Kind::Argument, "finish the recording", [&] { explain({y}); });
    CHECK((std::ostringstream() << known).str().find("1999") != std::string::npos);
    eval(y);
    const Program program = recording.finish({{"y", to(y, "host")}});
    check_fails(Kind::Argument, why, [&] { to(y, "host"); });
    check_fails(Kind::Argument, "is on capture", [&] { y + ones({3}); });
    CHECK(floats(program({{"x", tensor({1.F, 2.F, 3.F})}}).at("y")) == Floats{2, 4, 6});
  }

  TEST_CASE("an abandoned recording leaves no trace") {
    const Device device = default_device();
    const std::vector<std::byte> random_state = device.rng_state();
    const Counter counter;
    {
      const Tensor weight = tensor({1.F, 2.F});
      Recording recording;
      eval(recording.input("x", {2}) * weight + rand({2}, {.device = device}));
    }
    CHECK(default_device() == device);
    CHECK(device.rng_state() == random_state);
    CHECK(counter.bytes_in_use() == 0);
    CHECK(counter.ops() == 0);
  }

  TEST_CASE("a recording may outlive an earlier one") {
    const Device device = default_device();
    auto recording = std::make_unique<Recording>();
    recording = std::make_unique<Recording>();
    const Program program = recording->finish({{"y", recording->input("x", {3}) * 2}});
    CHECK(default_device() == device);
    CHECK(floats(program({{"x", tensor({1.F, 2.F, 3.F})}}).at("y")) == Floats{2, 4, 6});
  }

  TEST_CASE("constants leave the host's memory once a device has them") {
    Recording recording;
    const Device capture = default_device();
    const Program program = recording.finish({{"y", tensor({1.F, 2.F})}});
    CHECK(capture.stats().bytes_reserved > 0);
    CHECK(floats(program({}).at("y")) == Floats{1, 2});
    CHECK(capture.stats().bytes_reserved == 0);
  }

  TEST_CASE("a recording refuses what it cannot keep") {
    Recording outer;
    const Tensor x = outer.input("x", {2}), noise = rand({2});
    check_fails(Kind::Argument, R"(already an input "x")", [&] { outer.input("x", {2}); });
    check_fails(Kind::Argument, "not valid UTF-8", [&] { outer.input("\xff", {2}); });
    check_fails(Kind::Argument, "negative", [&] { outer.input("y", {-1}); });
    check_fails(Kind::Argument, R"(the output "y" holds nothing)", [&] { outer.finish({{"y", {}}}); });
    Generator generator(1);
    check_fails(Kind::Argument, "the same draws", [&] { rand({2}, {.generator = &generator}); });
    {
      Recording inner;
      check_fails(Kind::Argument, "an input that this recording did not make", [&] { inner.finish({{"y", x + 1}}); });
      check_fails(Kind::Argument, "a random draw that", [&] { inner.finish({{"y", noise}}); });
      check_fails(Kind::Argument, "any later Recording", [&] { outer.finish({{"y", x}}); });
    }
    outer.finish({{"y", x}});
    check_fails(Kind::Argument, "has finished", [&] { outer.finish({}); });
    check_fails(Kind::Argument, "has finished", [&] { outer.input("z", {}); });
  }

  TEST_CASE("wrong inputs are refused by name, and none is lost") {
    const Program program = doubling();
    const Tensor x = tensor({1.F, 2.F, 3.F});
    check_fails(Kind::Argument, R"(the input "x", f32[3], is missing (recording_test.cpp:)", [&] { program({}); });
    check_fails(Kind::Argument, R"(no input "z": it takes "x")", [&] { program({{"x", x}, {"z", x}}); });
    check_fails(Kind::Argument, "must be f32[3], but is f32[4]", [&] { program({{"x", ones({4})}}); });
    check_fails(Kind::Argument, "must be f32[3], but is i64[3]", [&] { program({{"x", arange(3)}}); });
    check_fails(Kind::Argument, "holds nothing", [&] { program({{"x", {}}}); });
    check_fails(Kind::Argument, "given twice", [&] { program({{"x", x}, {"x", x}}); });
    NamedTensors inputs{{"X", x}};
    check_fails(Kind::Argument, R"(no input "X")", [&] { program(std::move(inputs)); });
    CHECK(floats(inputs.at("X")) == Floats{1, 2, 3});
  }

  TEST_CASE("each run draws what the same eager code would draw") {
    const auto noise = [] {
      rand({3});
      return rand({5});
    };
    Recording recording;
    const Program program = recording.finish({{"noise", noise()}});
    default_device().seed(7);
    const Floats first = floats(program({}).at("noise")), second = floats(program({}).at("noise"));
    CHECK(first != second);
    const DeviceScope host("host");
    default_device().seed(7);
    CHECK(first == floats(noise()));
    CHECK(second == floats(noise()));
  }

  TEST_CASE("a program within a recording becomes part of it") {
    const Tensor offset = tensor({1.F, 2.F});
    Recording first;
    const Program inner = first.finish({{"y", first.input("x", {2}) + offset + rand({2})}});
    const auto twice = [&](const Tensor& x) { return inner({{"x", inner({{"x", x}}).at("y")}}).at("y"); };
    Recording second;
    const Program outer = second.finish({{"y", twice(second.input("x", {2}))}});
    const DeviceScope host("host");
    default_device().seed(3);
    const Floats found = floats(outer({{"x", ones({2})}}).at("y"));
    default_device().seed(3);
    const Tensor half_way = ones({2}) + tensor({1.F, 2.F}) + rand({2});
    CHECK(found == floats(half_way + tensor({1.F, 2.F}) + rand({2})));
  }

  TEST_CASE("a training step can be recorded, with a checkpoint") {
    Recording recording;
    const Tensor w = require_grad(recording.input("w", {2})), x = recording.input("x", {2});
    const Function square_of_product = [&](const Tensors& in) { return Tensors{square(in[0] * x)}; };
    const NamedTensors gradients = grad(sum(checkpoint(square_of_product, {w})[0]), {{"w", w}});
    const Program step = recording.finish(Sgd({.learning_rate = 0.125}).step({{"w", w}}, gradients));
    NamedTensors state{{"w", tensor({16.F, 8.F})}};
    for (int i = 0; i < 2; ++i) {
      state["x"] = tensor({1.F, 4.F});
      state = step(std::move(state));
    }
    // Each step multiplies w by 1 - x * x / 4.
    CHECK(floats(state.at("w")) == Floats{9, 72});
  }

  TEST_CASE("a recorded optimizer carries its state through the program's inputs and outputs") {
    const std::string velocity = "w.momentum_buffer";
    Sgd sgd({.learning_rate = 1, .momentum = 0.5});
    Recording recording;
    const NamedTensors parameters{{"w", recording.input("w", {1})}}, gradients{{"w", ones({1})}};
    check_fails(Error::Kind::Argument, "must be an input", [&] { (void)sgd.step(parameters, gradients); });
    CHECK(sgd.state().empty());

    sgd.load_state({{velocity, recording.input(velocity, {1})}});
    NamedTensors outputs = sgd.step(parameters, gradients);
    outputs.merge(sgd.state());
    const Program step = recording.finish(outputs);
    const NamedTensors after_two = step(step({{"w", zeros({1})}, {velocity, zeros({1})}}));
    CHECK(floats(after_two.at("w")) == Floats{-2.5});
  }

  TEST_CASE("an index out of range cites the recorded line, and spoils only what depends on it") {
    Recording recording;
    const Tensor x = recording.input("x", {2});
    const std::string place = "recording_test.cpp:" + std::to_string(__LINE__ + 1);
    const Tensor picked = take(x, recording.input("at", {1}, DType::I32));
    const NamedTensors outputs =
        recording.finish({{"picked", picked}, {"next", x + 1}})({{"x", tensor({1.F, 2.F})}, {"at", tensor({2})}});
    check_fails(Kind::Index, place, [&] { floats(outputs.at("picked")); });
    CHECK(floats(outputs.at("next")) == Floats{2, 3});
  }

  TEST_CASE("an input that is not moved in, or that has another holder, keeps its value") {
    const Program step = decoder_step();
    const NamedTensors inputs{{"cache", filled_with({context_length, width}, 0)},
                              {"position", position(1)},
                              {"token", filled_with({1, width}, 5)}};
    CHECK(floats(step(inputs).at("total")) == Floats(width, 5));
    CHECK(floats(step(NamedTensors(inputs)).at("total")) == Floats(width, 5));
    CHECK(floats(inputs.at("cache")) == Floats(context_length * width, 0));
  }

  TEST_CASE("threads run one program at once") {
    const Program program = doubling();
    const Device device = default_device();
    std::vector<Floats> results(32);
    in_parallel(results.size(), 4, [&](std::size_t i) {
      results[i] = floats(program({{"x", tensor(Floats(3, static_cast<float>(i)), {3}, {.device = device})}}).at("y"));
    });
    for (std::size_t i = 0; i < results.size(); ++i) CHECK(results[i] == Floats(3, 2.F * static_cast<float>(i)));
  }

  TEST_CASE("a recording may be longer than a stream's window") {
    constexpr int length = 40'000;
    const DeviceScope host("host");
    Recording recording;
    const Tensor x = recording.input("x", {});
    Tensor total = x;
    for (int i = 1; i < length; ++i) total = total + x;
    CHECK(recording.finish({{"total", total}})({{"x", ones({})}}).at("total").item<int>() == length);
  }
}

TEST_SUITE("kernels: recorded programs") {
  TEST_CASE("a prepared program fuses, and its runs plan, compile and record nothing") {
    const auto formula = [](const Tensor& x) { return softmax(x * 2 + 1); };
    Recording recording;
    const Program program = recording.finish({{"y", formula(recording.input("x", {8, 48}))}});
    const Tensor x = stored({8, 48});
    program.prepare(default_device());
    const Counter counter;
    const Array found = download(program({{"x", x}}).at("y"));
    CHECK(counter.launches() == 1);
    CHECK(counter.allocations() == 1);
    CHECK(counter.plans() + counter.compiles() + counter.ops() + counter.fallbacks() == 0);
    const DeviceScope host("host");
    check_none(difference(found, download(formula(stored({8, 48}))), {.ulps = 16}), "the result");
  }

  TEST_CASE("a convolution's weights are repacked when it is recorded, not on each run") {
    const Tensor weight = filled_with({4, 2, 3, 3}, 1), x = filled_with({1, 2, 3, 3}, 2);
    Recording recording;
    const Program program = recording.finish({{"y", conv(recording.input("x", x.shape()), weight)}});
    const Counter counter;
    CHECK(floats(program({{"x", x}}).at("y")) == Floats(4, 36));
    CHECK(counter.launches() == 1);
  }

  TEST_CASE("a cache that is moved in is updated in place") {
    const Program step = decoder_step();
    Tensor cache = filled_with({context_length, width}, 0);
    constexpr int steps = 12;
    for (int i = 0; i < steps; ++i) {
      const Tensor at = position(i), token = filled_with({1, width}, static_cast<float>(i));
      const Counter counter;
      NamedTensors outputs = step({{"cache", std::move(cache)}, {"position", at}, {"token", token}});
      CHECK(counter.launches() == 2);
      if (i == 0) CHECK(counter.allocations() == 1);
      CHECK(floats(outputs.at("total")) == Floats(width, static_cast<float>(i * (i + 1)) / 2));
      cache = std::move(outputs.at("cache"));
    }
  }

  TEST_CASE("so it is beside a quantized input") {
    const Program step = decoder_step();
    Tensor cache = filled_with({context_length, width}, 0);
    const Tensor at = position(0), token = contiguous(quantize(filled_with({1, width}, 127), {Format::I8}));
    const void* memory = cache.value()->buffer.memory();
    const NamedTensors outputs = step({{"cache", std::move(cache)}, {"position", at}, {"token", token}});
    CHECK(outputs.at("cache").value()->buffer.memory() == memory);
    CHECK(floats(outputs.at("total")) == Floats(width, 127));
  }
}

}  // namespace
}  // namespace ingot::test
