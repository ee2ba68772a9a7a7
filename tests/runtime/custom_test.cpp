// Users' own operations and rules.
#include <thread>

#include "runtime/context.hpp"
#include "tests/support/capabilities.hpp"
#include "tests/support/process.hpp"
#include "tests/support/values.hpp"
#include "tests/tensor/refusals.hpp"

namespace ingot::test {
namespace {

using Floats = std::vector<float>;
using Types = std::vector<TensorType>;
using Numbers = std::vector<double>;

std::span<float> floats(const Buffer& buffer) {
  return {static_cast<float*>(buffer.data), static_cast<std::size_t>(ir::element_count(buffer.shape))};
}

Types like_first(const Types& inputs, const Numbers&) { return {inputs.at(0)}; }
Types no_outputs(const Types&, const Numbers&) { return {}; }

/// A rule that holds until the scope ends.
class RuleScope {
 public:
  RuleScope(std::string device, std::string operation, Rule rule, RuleCondition condition = {})
      : device_(std::move(device)), operation_(std::move(operation)) {
    set_rule(device_, operation_, std::move(rule), std::move(condition));
  }
  ~RuleScope() { CHECK(remove_rule(device_, operation_)); }
  RuleScope(const RuleScope&) = delete;
  RuleScope& operator=(const RuleScope&) = delete;

 private:
  std::string device_, operation_;
};

HostRule filling(float value) {
  return {[value](const Invocation& call) { std::ranges::fill(floats(call.outputs[0]), value); }};
}

/// Multiplies by its number, and counts its runs.
struct Scale {
  int runs = 0;
  RuleScope rule{"*", "scale", HostRule{[this](const Invocation& call) {
                   ++runs;
                   std::ranges::transform(floats(call.inputs[0]), floats(call.outputs[0]).begin(),
                                          [&](float x) { return x * static_cast<float>(call.numbers[0]); });
                 }}};
  CustomOperation operation{"scale",
                            like_first,
                            {.gradient = [](const Tensors&, const Tensors&, const Tensors& gradients,
                                            const Numbers& numbers) { return Tensors{gradients[0] * numbers[0]}; }}};

  Tensor operator()(const Tensor& x, double factor) const { return operation({x}, {factor})[0]; }
};

/// Keeps the first element of what it is given.
struct Log {
  Floats seen;
  RuleScope rule{"*", "log_first",
                 HostRule{[this](const Invocation& call) { seen.push_back(floats(call.inputs[0])[0]); }}};
  CustomOperation operation{"log_first", no_outputs, {.has_effects = true}};

  void operator()(const Tensor& x) const { operation({x}); }
};

bool runs_source() { return device_is("cuda") || device_is("rocm") || device_is("vulkan"); }

TEST_SUITE("runtime: custom operations") {
  TEST_CASE("the work on either side of a call fuses, and new numbers need no new plan") {
    const Scale scale;
    const Tensor x = tensor({1.F, 2.F, 3.F});
    const auto run = [&](double factor) { return ((scale(x * x + 1, factor) - x) * 2).to_vector<float>(); };
    fused_and_unfused([&] { CHECK(run(2) == Floats{6, 16, 34}); });
    const Counter counter;
    CHECK(run(3) == Floats{10, 26, 54});
    CHECK(counter.plans() == 0);
    if (generates_kernels()) CHECK(counter.launches() == 3);
    CHECK(scale.runs == 3);
  }

  TEST_CASE("a call runs once however its outputs are read, and not at all if none is") {
    int runs = 0;
    const RuleScope rule("*", "halves", HostRule{[&](const Invocation& call) {
                           ++runs;
                           std::ranges::copy(floats(call.inputs[0]).first(2), floats(call.outputs[0]).begin());
                           std::ranges::copy(floats(call.inputs[0]).last(2), floats(call.outputs[1]).begin());
                         }});
    const CustomOperation halves("halves", [](const Types&, const Numbers&) { return Types{{{2}}, {{2}}}; });
    const Tensor x = transpose(tensor({{1.F, 2.F}, {3.F, 4.F}}));
    halves({x});
    default_device().sync();
    CHECK(runs == 0);

    const Tensors parts = halves({x});
    CHECK((parts[0] * parts[1]).to_vector<float>() == Floats{2, 12});
    CHECK(parts[1].to_vector<float>() == Floats{2, 4});
    CHECK(parts[0].to_vector<float>() == Floats{1, 3});
    CHECK(runs == 1);
    const Tensor second = halves({x})[1];
    CHECK(second.to_vector<float>() == Floats{2, 4});
  }

  TEST_CASE("values pass around a chain of calls, also in a hot loop that updates in place") {
    fused_and_unfused([] {
      const Scale scale;
      Tensor state = tensor({1.F, 2.F});
      for (int step = 1; step <= 12; ++step) {
        const Tensor before = state + 1, doubled = scale(before, 2);
        state = scale(flip(doubled, {0}), 0.5) - flip(before, {0}) + before;
        eval(state);
        CHECK(doubled.to_vector<float>() == Floats{2.F * (1 + step), 2.F * (2 + step)});
      }
      CHECK(state.to_vector<float>() == Floats{13, 14});
      CHECK(scale.runs == 24);
    });
  }

  TEST_CASE("inputs and outputs may be empty, and there may be no inputs") {
    const RuleScope rule("*", "count", HostRule{[](const Invocation& call) {
                           CHECK(call.outputs[1].shape == Shape{3, 0});
                           floats(call.outputs[0])[0] = call.inputs.empty() ? -1.F : call.inputs[0].shape[1];
                         }});
    const CustomOperation count("count", [](const Types&, const Numbers&) { return Types{{{}}, {{3, 0}}}; });
    const Tensors outputs = count({zeros({0, 5})});
    CHECK(outputs[0].item<float>() == 5);
    CHECK(outputs[1].to_vector<float>().empty());
    CHECK(count({})[0].item<float>() == -1);
  }

  TEST_CASE("effects run once and in order, at the next flush") {
    Log log;
    const Tensor x = tensor({1.F});
    for (int round = 0; round < 10; ++round) {
      log.seen.clear();
      log(x + 2);
      log(x);
      log(x);
      CHECK(log.seen.empty());
      CHECK((x * 5).item<float>() == 5);
      CHECK(log.seen == Floats{3, 1, 1});
    }
    default_device().sync();
    CHECK(log.seen == Floats{3, 1, 1});
  }

  TEST_CASE("gradients come from the operation's own function") {
    const Scale scale;
    const Tensor x = require_grad(tensor({1.F, 2.F}));
    CHECK(backward(sum(scale(x * x, 3)))[x].to_vector<float>() == Floats{6, 12});
    const CustomOperation without("scale", like_first);
    check_fails(Error::Kind::Unsupported, "scale: it has no gradient", [&] { backward(sum(without({x}, {1})[0])); });
  }

  TEST_CASE("a rule that throws spoils only what depends on it") {
    const Scale scale;
    const RuleScope rule("*", "broken", HostRule{[](const Invocation&) { throw std::runtime_error("no licence"); }});
    const CustomOperation broken("broken", like_first);
    const Tensor x = tensor({1.F}), spoiled = scale(broken({x})[0], 2) + 1, sound = x + 1;
    default_device().sync();
    CHECK(sound.item<float>() == 2);
    check_fails(Error::Kind::Device, "broken: no licence (custom_test.cpp:", [&] { spoiled.item<float>(); });
    check_fails(Error::Kind::Device, "no licence", [&] { (spoiled * 2).item<float>(); });
    CHECK(scale.runs == 0);
  }

  TEST_CASE("a rule may use tensors itself") {
    const auto rule = [](const Invocation& call) {
      const Tensor squared = square(tensor(floats(call.inputs[0]), call.inputs[0].shape));
      squared.copy_to(floats(call.outputs[0]));
    };
    const RuleScope scope("*", "inner", HostRule{rule});
    CHECK((CustomOperation("inner", like_first)({tensor({1.F, 2.F}) + 1})[0] + 1).to_vector<float>() == Floats{5, 10});
  }

  TEST_CASE("a native rule has the device's own addresses") {
    const auto rule = [](const Invocation& call) {
      CHECK(call.stream == default_device().context().hardware().native_stream());
      eval_into(borrow(call.inputs[0]) * 3, call.outputs[0]);
    };
    const RuleScope scope("*", "native", NativeRule{rule});
    const Tensor result = CustomOperation("native", like_first)({tensor({1.F, 2.F}) + 1})[0] + 1;
    if (default_device().context().hardware().addresses() == runtime::Hardware::Addresses::Opaque) {
      return check_fails(Error::Kind::Unsupported, "has no addresses", [&] { result.to_vector<float>(); });
    }
    CHECK(result.to_vector<float>() == Floats{7, 10});
  }

  TEST_CASE("another thread reads a call's result") {
    const Scale scale;
    Tensor result;
    std::thread([&, device = default_device()] { result = scale(tensor({2.F}, {.device = device}), 4); }).join();
    CHECK(result.item<float>() == 8);
  }

  TEST_CASE("the most particular rule whose condition holds is taken") {
    const std::string name = default_device().name(), kind = name.substr(0, name.find(':'));
    const CustomOperation which("which", like_first);
    const auto taken = [&](const Shape& shape) { return which({zeros(shape)})[0].to_vector<float>()[0]; };
    const RuleScope elsewhere("tpu", "which", filling(0));
    check_fails(Error::Kind::Unsupported, "which: no rule takes these inputs on " + name, [&] { taken({1}); });
    const RuleScope anywhere("*", "which", filling(1));
    CHECK(taken({1}) == 1);
    const RuleScope here(kind, "which", filling(2), [](const Types& inputs) { return inputs[0].shape.size() == 2; });
    CHECK(taken({1}) == 1);
    CHECK(taken({1, 1}) == 2);
  }

  TEST_CASE("a built-in's rule can be overridden, and keeps its gradient") {
    const Tensor x = require_grad(tensor({-1.F, 2.F}));
    {
      const RuleScope composite("*", "relu", filling(7)), primitive("*", "matmul", filling(9));
      CHECK(relu(x).to_vector<float>() == Floats{7, 7});
      CHECK(backward(sum(relu(x)))[x].to_vector<float>() == Floats{0, 1});
      CHECK(matmul(ones({1, 3}), ones({3, 2})).to_vector<float>() == Floats{9, 9});
    }
    CHECK(relu(x).to_vector<float>() == Floats{0, 2});
    CHECK(matmul(ones({1, 3}), ones({3, 2})).to_vector<float>() == Floats{3, 3});
    CHECK_FALSE(remove_rule("*", "relu"));
  }

  TEST_CASE("the override of an elementwise primitive finds its operands in the result's shape") {
    const RuleScope rule("*", "mul", HostRule{[](const Invocation& call) {
                           for (const Buffer& input : call.inputs) REQUIRE(input.shape == call.outputs[0].shape);
                           std::ranges::transform(floats(call.inputs[0]), floats(call.inputs[1]),
                                                  floats(call.outputs[0]).begin(), std::minus());
                         }});
    CHECK((tensor({5.F, 7.F}) * 2).to_vector<float>() == Floats{3, 5});
    CHECK((reshape(tensor({5.F, 7.F}), {2, 1}) * tensor({1.F, 2.F})).to_vector<float>() == Floats{4, 3, 6, 5});
  }

  TEST_CASE("the condition of an override is asked once for each operation") {
    const auto asked = std::make_shared<int>(0);
    set_rule("*", "mul", filling(7), [asked](const std::vector<TensorType>& /*inputs*/) { return ++*asked > 0; });
    const Tensor product = tensor({5.F, 7.F}) * 2;
    remove_rule("*", "mul");
    CHECK(product.to_vector<float>() == Floats{7, 7});
    CHECK(*asked == 1);
  }

  TEST_CASE("a user's composite lends its name and line to what it records") {
    const Tensor x = require_grad(tensor({1.F, 2.F}));
    const std::string place = " (custom_test.cpp:" + std::to_string(__LINE__ + 1) + ")";
    const auto scaled = [&](const Tensor& by) { return composite("scaled", [&] { return x * by + 1; }); };
    CHECK(scaled(x).to_vector<float>() == Floats{2, 5});
    CHECK(backward(sum(scaled(x)))[x].to_vector<float>() == Floats{2, 4});
    check_fails(Error::Kind::Argument, "scaled: the shapes do not broadcast: f32[2] and f32[3]" + place,
                [&] { scaled(ones({3})); });
    check_fails(Error::Kind::Argument, "multiply: the shapes", [&] { x* ones({3}); });
    check_fails(Error::Kind::Argument, "composite: ", [&] { composite("a b", [&] { return -x; }); });
    check_fails(Error::Kind::Argument, "composite: the formula is empty", [&] { composite("nothing", {}); });
  }

  TEST_CASE("an override may call the built-in") {
    const RuleScope rule("*", "relu", HostRule{[](const Invocation& call) {
                           const Tensor x = tensor(floats(call.inputs[0]), call.inputs[0].shape);
                           (relu(x) + 1).copy_to(floats(call.outputs[0]));
                         }});
    CHECK(relu(tensor({-1.F, 2.F})).to_vector<float>() == Floats{1, 3});
  }

  TEST_CASE("an override is given the built-in's arguments") {
    Numbers numbers;
    std::size_t inputs = 0;
    const HostRule noting{[&](const Invocation& call) {
      numbers = call.numbers;
      inputs = call.inputs.size();
    }};
    const auto check_given = [&](const char* name, std::size_t count, const Numbers& expected, const auto& compute) {
      const RuleScope rule("*", name, noting);
      eval(compute(ones({1, 2, 3, 4})));
      CHECK_MESSAGE(inputs == count, name);
      CHECK_MESSAGE(numbers == expected, name);
    };
    check_given("softmax", 1, {2}, [](const Tensor& x) { return softmax(x, -2); });
    check_given("sum", 1, {1, 3}, [](const Tensor& x) { return sum(x, {-1, 1}); });
    check_given("layer_norm", 2, {0.5, 0}, [](const Tensor& x) { return layer_norm(x, {}, ones({4}), 0.5); });
    check_given("rms_norm", 2, {0.25}, [](const Tensor& x) { return rms_norm(x, ones({4}), 0.25); });
    check_given("group_norm", 1, {0.5, 0, 2}, [](const Tensor& x) { return group_norm(x, 2, {}, {}, 0.5); });
    check_given("attention", 3, {0.5, 1, 0}, [](const Tensor& x) { return attention(x, x, x, {.causal = true}); });
  }

  TEST_CASE("a program runs its calls and effects each time, and cannot be saved") {
    const Scale scale;
    Log log;
    Recording recording;
    const Tensor x = recording.input("x", {2});
    log(x * 10);
    const Program program = recording.finish({{"y", scale(x + 1, 2) + 1}});
    CHECK(log.seen.empty());
    CHECK(program({{"x", tensor({1.F, 2.F})}}).at("y").to_vector<float>() == Floats{5, 7});
    CHECK(program({{"x", tensor({3.F, 4.F})}}).at("y").to_vector<float>() == Floats{9, 11});
    CHECK(log.seen == Floats{10, 30});
    const TemporaryFolder folder;
    check_fails(Error::Kind::Unsupported, "a file cannot hold", [&] { program.save(folder.path() / "p.json"); });
  }

  TEST_CASE("explain names a call, and runs nothing") {
    if (!generates_kernels_here()) return;
    const Scale scale;
    const Tensor y = scale(stored({4}) + 1, 2) * 3;
    CHECK(explain({y}).find("a call of scale (custom_test.cpp:") != std::string::npos);
    CHECK(scale.runs == 0);
  }

  TEST_CASE("mistakes in a definition are refused") {
    const auto refused = [](const char* text, const auto& action) { check_fails(Error::Kind::Argument, text, action); };
    refused("must have 1 to 64 letters", [] { CustomOperation("a b", like_first); });
    refused("must have 1 to 64 letters", [] { set_rule("*", "x(){}", filling(0)); });
    refused("has no shape function", [] { CustomOperation("a", {}); });
    refused("has no function", [] { set_rule("*", "a", HostRule{}); });
    refused("1 to 1024 threads, not 0", [] { set_rule("*", "a", KernelRule{.body = ";", .workgroup_size = 0}); });
    refused("a: ", [] { CustomOperation("a", [](const Types&, const Numbers&) { return Types{{{-1}}}; })({}); });
  }

  TEST_CASE("kernel source compiles once for all sizes, between generated kernels") {
    // The same text is CUDA, HIP and GLSL.
    const RuleScope rule("*", "add.row",
                         KernelRule{.body = R"(
      if (index >= threads) return;
      out0[index] = twice(in0[index]) + float(in1[index % in0_shape[1]]) * number0;
      if (index == 0) out1[0] = int(in0_size);)",
                                    .preamble = "#define twice(x) (2.0 * (x))"});
    const CustomOperation add_row(
        "add.row", [](const Types& inputs, const Numbers&) { return Types{inputs[0], {{}, DType::I32}}; });
    const auto run = [&](std::int64_t rows, double number) {
      const Tensor x = reshape(arange(rows * 3, {DType::F32}), {rows, 3});
      const Tensors outputs = add_row({x, tensor({1, 2, 3}, {DType::F16})}, {number});
      return (outputs[0] + outputs[1]).to_vector<float>();
    };
    if (device_is("sim") && is_described_as("with NVRTC")) {
      CHECK_NOTHROW(run(1, 0));  // it is compiled, and does nothing
    } else if (!runs_source()) {
      check_fails(Error::Kind::Unsupported, "runs no kernel source", [&] { run(1, 0); });
    } else {
      CHECK(run(1, 10) == Floats{13, 25, 37});
      for (int round = 0; round < 12; ++round) CHECK(run(1000, round).back() == 2 * 2999 + 3 * round + 3000);
    }
  }

  TEST_CASE("a mistake in kernel source is an error with the compiler's message") {
    if (!runs_source()) return say_skipped("this device runs no kernel source");
    const RuleScope rule("*", "typo", KernelRule{"out0[index] = nowhere;"});
    const Tensor result = CustomOperation("typo", like_first)({ones({4})})[0];
    check_fails(Error::Kind::Argument, "nowhere", [&] { result.to_vector<float>(); });
    CHECK(sum(ones({4})).item<float>() == 4);
  }
}

}  // namespace
}  // namespace ingot::test
