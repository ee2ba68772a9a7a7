// The rocm plug-in on HIP's double. Each kernel is compiled to an HSACO and launched, and its kernel IR gives the
// results.
#include <doctest/doctest.h>

#include "ingot/ingot.hpp"
#include "runtime/plug_in.hpp"
#include "tests/codegen/kernels.hpp"
#include "tests/rocm/hip_double.hpp"
#include "tests/support/process.hpp"
#include "tests/support/sample.hpp"
#include "tests/support/values.hpp"

namespace ingot::test {
namespace {

using enum DType;

constexpr int out_of_memory = 2, launch_failure = 719;

/// A computation, and words from the description of the schedule that it is meant to reach.
struct Reach {
  const char* schedule;
  DType dtype;
  Shape shape;
  Tensor (*compute)(const Tensor&);
};

Tensor centre_rows(const Tensor& x) { return x - sum(x, {1}, keepdims); }

std::vector<Reach> reaches() {
  return {
      {"pointwise", BF16, {40, 1001}, [](const Tensor& x) { return where(x < 1, x * x, take(x, tensor({-1}))); }},
      {"transpose", F16, {131, 77}, [](const Tensor& x) { return transpose(x) + 1; }},
      {"ends peeled", F32, {5, 4097}, centre_rows},
      {"packed", F32, {9001, 7}, centre_rows},
      {"in a loop", I32, {3, 30000}, centre_rows},
      {"columnwise", F16, {300, 256}, [](const Tensor& x) { return argmin(x, 0); }},
      {"split", F64, {100'003}, [](const Tensor& x) { return sum(x); }},
      {"scan", I32, {1, 100'000}, [](const Tensor& x) { return cumsum(x, 1); }},
      {"ranks", F32, {3, 20}, [](const Tensor& x) { return argsort(x); }},
      {"digits in one tile", I8, {2, 1000}, [](const Tensor& x) { return sort(x); }},
      {"a digit", U8, {20'000}, [](const Tensor& x) { return argsort(x); }},
      {"selection", BF16, {2, 1000}, [](const Tensor& x) { return topk(x, 50).indices; }},
      {"a few", F32, {3, 500}, [](const Tensor& x) { return topk(x, 5).indices; }},
      {"a thread for each result", I8, {9, 9}, [](const Tensor& x) { return matmul(x, x); }},
      {"fragments", F16, {104, 104}, [](const Tensor& x) { return matmul(x, x); }},
      {"fragments", BF16, {104, 104}, [](const Tensor& x) { return matmul(transpose(x), transpose(x)); }},
      {"scatter", F32, {5, 64}, [](const Tensor& x) { return index_add(x, tensor({1, 4, 1, 0, 1}), x); }},
  };
}

// One at a time, or the planner would put some of them in one kernel.
TEST_CASE("run each schedule" * doctest::test_suite("child") * doctest::skip()) {
  for (const Reach& reach : reaches()) {
    const auto compute = [&](const Tensors& inputs) { return Tensors{reach.compute(inputs[0])}; };
    check_against_host({{reach.schedule, {make_array(reach.dtype, reach.shape, Values::Whole)}, compute}},
                       {Mode::Exact});
  }
}

TEST_CASE("list the devices" * doctest::test_suite("child") * doctest::skip()) {
  std::string names;
  for (const Device& device : Device::available()) {
    if (device.name().starts_with("rocm")) names += device.name() + ' ';
  }
  CHECK(names == "rocm:0 rocm:1 rocm:2 rocm:3 ");
  CHECK(default_device() == Device::available().front());
  CHECK((default_device().name() == "rocm:0" || default_device().name() == "cuda:0"));
}

std::string schedules_in(const std::filesystem::path& dump) {
  std::string found;
  for (const auto& file : std::filesystem::directory_iterator(dump)) {
    if (file.path().extension() != ".ops") continue;
    const std::string text = read_file(file);
    found += text.substr(text.find("schedule: "));
  }
  return found;
}

std::unique_ptr<runtime::Driver> open_driver(int ordinal) {
  void* open = runtime::find_in_plug_in("simrocm", "ingot_open_driver");
  return std::unique_ptr<runtime::Driver>(reinterpret_cast<decltype(&ingot_open_driver)>(open)(ordinal));
}

TEST_SUITE("rocm: running") {
  TEST_CASE("each schedule compiles, launches and is right on each AMD target") {
    for (const std::string gpu : {"0", "1", "2", "3"}) {
      const TemporaryFolder dump;
      const Outcome outcome =
          run_child("run each schedule", {"INGOT_DEVICE=simrocm:" + gpu, "INGOT_DUMP=" + dump.path().string()});
      CHECK_MESSAGE(outcome.passed(), outcome.output);
      const std::string reached = schedules_in(dump.path());
      for (const Reach& reach : reaches()) CHECK_MESSAGE(occurrences(reached, reach.schedule) > 0, reached);
    }
  }

  TEST_CASE("sizes as arguments, and an index out of range") {
    const ModeScope generic(Mode::Generic);
    const Tensor x = tensor({1.F, 2.F, 3.F});
    CHECK(sum(x).to_vector<float>() == std::vector{6.F});
    CHECK(take(x, tensor({2, 0})).to_vector<float>() == std::vector{3.F, 1.F});
    CHECK_THROWS_AS(take(x, tensor({3, 0})).to_vector<float>(), Error);
  }

  TEST_CASE("a tensor goes from GPU to GPU in order, with no wait") {
    const Device first("simrocm:0"), second("simrocm:1");
    const Tensor x = tensor({1, 2, 3}, {.device = first});
    StagingBuffer staging(12, first);
    staging.read(x);
    const Tensor moved = to(x * 2, second);
    CHECK_FALSE(staging.is_ready());
    (x * 5).to_vector<int>();  // in the memory that the copy reads
    CHECK((moved + 1).to_vector<int>() == std::vector{3, 5, 7});
    CHECK(std::ranges::equal(staging.elements<int>(), std::array{1, 2, 3}));

    const Tensor spoiled = to(take(x, tensor({3}, {.device = first})), second);
    check_fails(Error::Kind::Index, "out of range", [&] { (spoiled + 1).item<int>(); });
  }

  TEST_CASE("a profile has the GPU's own times") {
    const Tensor x = tensor({1, 2, 3});
    Profiler profiler;
    eval(x * 2);
    const Profile profile = profiler.finish();
    REQUIRE(profile.kernels.size() == 1);
    CHECK(profile.kernels[0].seconds == doctest::Approx(1e-3));
  }

  TEST_CASE("a GPU's target is what it reports") {
    const ir::Target cdna = open_driver(0)->target(), rdna = open_driver(3)->target();
    CHECK(cdna.architecture == "gfx90a");
    CHECK(cdna.subgroup_size == 64);
    CHECK(rdna.subgroup_size == 32);
    CHECK(rdna.processors == 4);
    CHECK(rdna.matrix.takes_bf16);
    CHECK(rdna.max_workgroup_size == 1024);
    CHECK(rdna.workgroup_memory_bytes == 65536);
    CHECK(occurrences(default_device().description(), "never been run on AMD hardware") == 1);
  }

  TEST_CASE("queued work outlives its kernel and its memory, and the thread keeps its own GPU") {
    const std::unique_ptr<runtime::Driver> driver = open_driver(2);
    const kir::Kernel kernel = make_kernel(32, [](kir::Builder& b) {
      const kir::Memory from = add_input(b, U32, 32);
      b.store(add_output(b, U32, 32), b.thread_id(), b.add(b.load(from, b.thread_id()), 1));
    });
    const std::vector<std::uint32_t> sevens(32, 7);
    hip_double::current_gpu() = 1;
    std::unique_ptr<runtime::LoadedKernel> loaded = driver->load(kernel, driver->compile(kernel, false));
    void* memory = driver->allocate(128);
    std::uint32_t* flags = driver->allocate_flags(32);
    const std::array on_gpu{reinterpret_cast<std::uint64_t>(memory), reinterpret_cast<std::uint64_t>(flags)};
    driver->upload(memory, std::as_bytes(std::span(sevens)));
    loaded->launch(1, on_gpu);
    CHECK(flags[31] == 0);
    driver->release(memory);
    CHECK(flags[31] == 8);

    loaded->launch(0, on_gpu);
    check_fails(Error::Kind::Unsupported, "too many", [&] { loaded->launch(std::int64_t{1} << 27, on_gpu); });
    loaded->launch(1, std::array{on_gpu[1], on_gpu[1]});
    loaded.reset();
    CHECK(flags[31] == 9);
    CHECK(std::exchange(hip_double::current_gpu(), 0) == 1);
  }

  TEST_CASE("HIP's failures become errors, and are not left for other libraries") {
    const std::unique_ptr<runtime::Driver> driver = open_driver(0);
    CHECK(driver->allocate(std::size_t{1} << 40) == nullptr);
    CHECK(hip_double::last_error() == 0);
    hip_double::fail_next("hipHostMalloc", out_of_memory);
    check_fails(Error::Kind::OutOfMemory, "could not pin host memory: out of memory (hipErrorOutOfMemory)",
                [&] { driver->allocate_flags(1); });
    hip_double::fail_next("hipStreamSynchronize", launch_failure);
    check_fails(Error::Kind::Device, "rocm: could not finish the queued work", [&] { driver->wait(); });
    CHECK(hip_double::last_error() == 0);
    hip_double::fail_next("hipStreamSynchronize", launch_failure);
    driver->release(driver->allocate(1));
    CHECK(hip_double::last_error() == 0);
  }

  TEST_CASE("another library's last error and its capture of a stream are left alone") {
    const Tensor x = tensor({1, 2, 3});
    hip_double::last_error() = out_of_memory;
    hip_double::begin_capture();
    {
      StagingBuffer staging(12);
      staging.read(x);
      CHECK_FALSE(staging.is_ready());
      CHECK(std::ranges::equal(staging.elements<int>(), std::array{1, 2, 3}));
    }
    default_device().trim_memory();
    CHECK((x * 2).to_vector<int>() == std::vector{2, 4, 6});
    default_device().trim_memory();
    CHECK(hip_double::end_capture());
    CHECK(std::exchange(hip_double::last_error(), 0) == out_of_memory);
  }

  TEST_CASE("a user's HIP compiles and launches, and its mistakes are named") {
    const CustomOperation own("own", [](const auto& inputs, const auto&) { return inputs; });
    const auto run = [&](const char* body) {
      set_rule("simrocm", "own", KernelRule{body});
      own({ones({3, 2}, {F16}), ones({5}, {BF16})}, {0.5})[0].to_vector<float>();
    };
    CHECK_NOTHROW(run("if (index < in1_size) out1[index] = float(in0[index]) * in1[index] * number0;"));
    check_fails(Error::Kind::Argument, "nowhere", [&] { run("out0[index] = nowhere;"); });
    CHECK(remove_rule("simrocm", "own"));
  }

  TEST_CASE("AMD GPUs are available, and the default ahead of the CPU") {
    const Outcome outcome = run_child("list the devices", {"INGOT_DEVICE="});
    CHECK_MESSAGE(outcome.passed(), outcome.output);
  }

  TEST_CASE("a missing GPU and an unknown architecture are named") {
    check_fails(Error::Kind::Device, "rocm:5 is not available: this machine has 5 AMD GPUs", [] { Device{"rocm:5"}; });
    check_fails(Error::Kind::Device, R"(cannot compile for "gfx9999")", [] { Device{"rocm:4"}; });
  }
}

}  // namespace
}  // namespace ingot::test
