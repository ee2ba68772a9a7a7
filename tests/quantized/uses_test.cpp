// Quantized tensors in the rest of the library: fusion, gradients, programs, calls, memory and threads.
#include <algorithm>
#include <numeric>
#include <thread>

#include "runtime/context.hpp"
#include "tests/operations/table.hpp"
#include "tests/quantized/schemes.hpp"

namespace ingot::test {
namespace {

constexpr Scheme int4{Format::I4, per_block(16), true, ScaleType::F16}, int8{Format::I8, per_axis(0)};
constexpr Tolerance summed{16, 8};

void check_close(const Tensor& actual, const Tensor& expected, const std::string& name) {
  check_none(difference(download(actual), download(expected), summed), name);
}

TEST_SUITE("host: quantized operands") {
  TEST_CASE("each operation makes of a quantized tensor what it makes of its elements") {
    for (const Section section : all_sections()) {
      for (const Row& row : rows(section)) {
        const DType dtype = row.dtypes.front();
        Tensors packed, plain;
        for (const Input& input : row.inputs) {
          const Tensor x = upload(make_array(input.dtype.value_or(dtype), input.shape, input.values, plain.size()));
          const bool can_be_packed = ir::is_float(x.dtype()) && x.rank() > 0 && x.size() > 0;
          packed.push_back(can_be_packed ? quantize(x, {Format::I4, per_axis(0), true}) : x);
          plain.push_back(unpacked(packed.back()));
        }
        if (std::ranges::none_of(packed, is_quantized)) continue;
        const auto result = [&](Tensors x) {
          x.resize(3);
          default_device().seed(0);
          return row.expression.evaluate({x[0], x[1], x[2], dtype, row.gives.value_or(dtype)});
        };
        check_same(result(packed), result(plain), row.expression.text);
      }
    }
  }
}

TEST_SUITE("kernels: quantized operands") {
  TEST_CASE("an operation unpacks inside its own kernel") {
    const Tensor w = stored_quantized({48, 64}, int4), x = stored({3, 64}), rows = upload(download(tensor({5, 47, 0})));
    const auto check_one_kernel = [&](const std::string& name, const std::function<Tensor(const Tensor&)>& formula) {
      const Tensor expected = contiguous(formula(unpacked(w)));
      const Counter counter;
      const Tensor result = contiguous(formula(w));
      CHECK_MESSAGE(counter.launches() == 1, name);
      CHECK_MESSAGE(counter.allocations() == 1, name);
      check_close(result, expected, name);
    };
    check_one_kernel("elementwise", [](const Tensor& v) { return v * v + 1; });
    check_one_kernel("a reduction", [](const Tensor& v) { return sum(v, {1}); });
    check_one_kernel("an embedding", [&](const Tensor& v) { return embedding(rows, v) + x; });
    check_one_kernel("a layer", [&](const Tensor& v) { return relu(linear(x, v)); });
  }

  TEST_CASE("no number of uses stores the floats") {
    const Tensor w = stored_quantized({256, 256}, int4), x = require_grad(stored({2, 256}));
    const Counter counter;
    const Tensor loss = sum(linear(tanh(linear(x, w)), w)) + max(w) + sum(exp(w));
    CHECK(std::isfinite(loss.item<float>()));
    const Tensor gradient = contiguous(backward(loss)[x]);
    CHECK(counter.bytes_in_use() < w.size());
    CHECK(counter.fallbacks() == 0);
  }

  TEST_CASE("attention, convolutions, sorts, scans and updates read quantized tensors") {
    const auto sample = [](const char* name, const std::vector<Shape>& shapes, Tensor (*formula)(const Tensors&)) {
      Arrays inputs;
      for (const Shape& shape : shapes) inputs.push_back(make_array(DType::F32, shape, Values::Plain, inputs.size()));
      const auto compute = [=](Tensors x) {
        for (Tensor& each : x) each = to(quantize(to(each, "host"), int4), each.device());
        return Tensors{formula(x)};
      };
      return Sample{name, inputs, compute, {64, 8}, true};
    };
    const Shape heads{2, 40, 32};
    check_against_host(
        {sample("attention", {heads, heads, heads},
                [](const Tensors& x) { return attention(x[0], x[1], x[2], {.causal = true}); }),
         sample("conv", {{1, 3, 32}, {4, 3, 16}}, [](const Tensors& x) { return conv(x[0], x[1]); }),
         sample("sort", {{3, 48}}, [](const Tensors& x) { return sort(x[0]); }),
         sample("cumsum", {{3, 48}}, [](const Tensors& x) { return cumsum(x[0], 1); }),
         sample("scatter", {{3, 16}, {1, 16}}, [](const Tensors& x) { return scatter(x[0], tensor({{2}}), x[1], 0); })},
        {Mode::Generic});
  }

  TEST_CASE("more quantized operands than a kernel holds") {
    Tensors addends;
    for (int i = 0; i < 40; ++i) addends.push_back(stored_quantized({2, 16}, int4));
    fused_and_unfused([&] {
      check_close(std::accumulate(addends.begin(), addends.end(), zeros({2, 16})) / 40, unpacked(addends[0]),
                  "their mean");
    });
  }

  TEST_CASE("attention takes factors and masks in 8-bit floats") {
    const Array heads = make_array(DType::F32, {2, 40, 32}, Values::Whole);
    const auto narrow = [](const Tensor& x) { return astype(x, DType::F8E4M3); };
    const auto compute = [&](const Tensors& x) {
      const Tensor q = narrow(x[0]), places = astype(narrow(arange(40)), DType::F32);
      const Tensor peaked = softmax(matmul(x[0], transpose(x[0])));
      return Tensors{matmul(softmax(matmul(q, transpose(q)) / 64), x[0]), matmul(narrow(peaked), q),
                     attention(x[0] / 8, x[0], x[0], {.mask = places <= expand_dims(places, 1)})};
    };
    check_against_host({{"attention", {heads}, compute, {64, 8}, true}}, {Mode::Fused});
  }

  TEST_CASE("explain shows the work that is left of quantizing") {
    const Tensor w = quantize(stored({8, 16}), int8);
    CHECK(explain({w}).find("quantize") != std::string::npos);
    CHECK(explain({contiguous(w)}).starts_with("no kernels"));
  }
}

TEST_SUITE("quantized: uses") {
  TEST_CASE("two tensors of 8 bits multiply as their elements do") {
    for (const Scheme& scheme : {int8, Scheme{Format::F8E4M3, per_axis(0), false, ScaleType::E8M0}}) {
      const Tensor x = require_grad(stored_quantized({5, 64}, scheme)), w = stored_quantized({9, 64}, scheme);
      const Tensor y = linear(x, w);
      check_close(y, linear(unpacked(x), unpacked(w)), text_of(scheme));
      check_close(backward(sum(y))[x], broadcast_to(sum(unpacked(w), {0}), x.shape()), "its gradient");
    }
  }

  TEST_CASE("gradients flow through a quantized weight, and a quantized leaf has a float one") {
    const Tensor w = require_grad(stored_quantized({12, 32}, int4)), x = require_grad(stored({3, 32}));
    const Tensor seed = stored({3, 12}, DType::F32, 1);
    const Gradients gradients = backward(linear(x, w), {.seed = seed});
    CHECK(is_quantized(w));
    CHECK_FALSE(is_quantized(gradients[w]));
    check_close(gradients[x], matmul(seed, unpacked(w)), "of the input");
    check_close(gradients[w], matmul(transpose(seed), x), "of the weight");
  }

  TEST_CASE("gradients pass straight through quantize, and back through the moves that keep a scheme") {
    const Tensor w = require_grad(stored({4, 32}));
    const Tensor q = quantize(w, int4), picked = take(slice(transpose(q), 0, {16, 32}), tensor({3, 3, 1}), 1);
    REQUIRE(is_quantized(picked));
    const Tensor times_picked = reshape(tensor({0.0F, 1.0F, 0.0F, 2.0F}), {4, 1}) * (arange(32) >= 16);
    check_close(backward(sum(picked * picked))[w], 2 * unpacked(q) * times_picked, "the gradient");
  }

  TEST_CASE("a checkpoint takes a quantized input") {
    const Tensor w = stored_quantized({12, 32}, int4), x = require_grad(stored({3, 32}));
    const Function layer = [](const Tensors& in) { return Tensors{tanh(linear(in[0], in[1]))}; };
    check_close(backward(sum(checkpoint(layer, {x, w})[0]))[x], backward(sum(layer({x, unpacked(w)})[0]))[x],
                "the gradient");
  }

  TEST_CASE("another device gets the parts") {
    const Tensor w = transpose(quantize(stored({4, 32}), int4)), moved = to(w, "host");
    CHECK(scheme_of(moved) == scheme_of(w));
    CHECK(parts_of(moved).values.device() == Device("host"));
    check_same(moved, w, "on the host");
  }

  TEST_CASE("another thread may use a tensor whose parts are still pending") {
    const Tensor w = quantize(stored({4, 32}), int4);
    Tensor doubled;
    std::thread([&] { doubled = w + w; }).join();
    check_same(doubled, 2 * unpacked(w), "the sum");
  }

  TEST_CASE_FIXTURE(OneFile, "a program keeps its quantized constants packed, and has floats at its ports") {
    const Tensor w = stored_quantized({64, 256}, {Format::F8E4M3, per_axis(0)}), x = stored_quantized({2, 256}, int4);
    Recording recording;
    const Tensor input = recording.input("x", x.shape());
    recording.finish({{"y", linear(input, w)}, {"rounded", quantize(input, int8)}, {"row", slice(w, 0, {3, 4})}})
        .save(path);
    std::uintmax_t bytes = 0;
    for (const auto& file : std::filesystem::directory_iterator(folder.path())) bytes += file.file_size();
    CHECK(std::cmp_less(bytes, 2 * w.size()));

    const NamedTensors outputs = Program::load(path)({{"x", x}});
    check_close(outputs.at("y"), linear(unpacked(x), unpacked(w)), "the product");
    check_same(outputs.at("rounded"), quantize(unpacked(x), int8), "the input, quantized");
    check_same(outputs.at("row"), slice(w, 0, {3, 4}), "a constant");
    CHECK_FALSE(is_quantized(outputs.at("rounded")));
  }

  TEST_CASE("a custom operation gets the elements") {
    const CustomOperation copy("test.copy_of_quantized", [](const auto& inputs, const auto&) { return inputs; });
    set_rule("*", "test.copy_of_quantized", HostRule{[](const Invocation& call) {
               std::copy_n(static_cast<const float*>(call.inputs[0].data), 64,
                           static_cast<float*>(call.outputs[0].data));
             }});
    const Tensor w = transpose(stored_quantized({2, 32}, int4));
    check_same(copy({w})[0], w, "the copy");
    remove_rule("*", "test.copy_of_quantized");
  }

  TEST_CASE("borrowed parts make a tensor, eval_into writes its elements, and DLPack refuses it") {
    const Device device = default_device();
    runtime::Hardware& hardware = device.context().hardware();
    if (hardware.addresses() == runtime::Hardware::Addresses::Opaque) return say_skipped("this device borrows nothing");
    const auto release = [&](void* memory) { hardware.release(memory); };
    const std::unique_ptr<void, decltype(release)> codes(hardware.allocate(4), release),
        floats(hardware.allocate(16), release);
    hardware.upload(codes.get(),
                    std::as_bytes(std::span<const std::int8_t>(std::vector<std::int8_t>{-128, 0, 3, 127})));
    const Tensor w = from_parts({{}, {4}, borrow({codes.get(), {4}, DType::I8, device}), tensor({0.5F})});
    eval_into(w, {floats.get(), {4}, DType::F32, device});
    device.sync();
    CHECK(borrow({floats.get(), {4}, DType::F32, device}).to_vector<float>() == std::vector<float>{-64, 0, 1.5, 63.5});
    check_fails(Error::Kind::Unsupported, "to_dlpack: f32[4] is quantized", [&] { to_dlpack(w); });
  }
}

}  // namespace
}  // namespace ingot::test
