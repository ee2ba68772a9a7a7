// What the CUDA emitter prints, and that NVRTC takes it. What it computes is tested by running the suite on a GPU.
#include <doctest/doctest.h>

#include "codegen/cxx/emit.hpp"
#include "tests/codegen/coverage.hpp"
#include "tests/sim/interpreter.hpp"
#include "tests/sim/nvrtc.hpp"

namespace ingot::test {
namespace {

using ir::Op;
using kir::Builder;
using kir::Value;
using kir::Values;

bool lacks_nvrtc() {
  if (sim::uses_nvrtc()) return false;
  MESSAGE("Not run: NVRTC is missing or turned off");
  return true;
}

/// By way of a cubin, so that the inline assembly is checked too.
std::string ptx_of(const kir::Kernel& kernel, const char* architecture = "sm_90a") {
  kir::verify(kernel);
  const runtime::Binary binary =
      sim::compile(kernel, {.architecture = architecture}, runtime::cuda::Output::Cubin, true);
  CHECK(!binary.code.empty());
  return binary.listings.at(1).text;
}

TEST_SUITE_BEGIN("codegen");

TEST_CASE("emitted CUDA has no includes, and only the helpers that it calls") {
  const auto source = [](Op op) {
    const auto function = [=](Builder& b, Value x) { return b.apply(op, {x}, true); };
    return codegen::cxx::emit(map(DType::F32, function), sim::target(true));
  };
  CHECK(occurrences(source(Op::Exp), "#include") == 0);
  CHECK(occurrences(source(Op::Exp), "ex2.approx") == 1);
  CHECK(occurrences(source(Op::Neg), "ex2.approx") == 0);
}

TEST_CASE("CUDA converts 8-bit floats with an instruction only where the card has one") {
  const kir::Kernel kernel =
      map(DType::F8E4M3, [](Builder& b, Value x) { return b.cast(b.cast(x, DType::F32), DType::F8E4M3); });
  CHECK(occurrences(codegen::cxx::emit(kernel, sim::target(true)), "e4m3x2") == 2);
  CHECK(occurrences(codegen::cxx::emit(kernel, sim::target(false)), "e4m3") == 0);
}

TEST_CASE("CUDA moves 16 bytes at once without a branch, and keeps halves packed") {
  if (lacks_nvrtc()) return;
  const std::string ptx = ptx_of(map(DType::BF16, [](Builder& b, Value x) {
    return b.add(x, b.cast(b.apply(Op::Exp, {b.cast(x, DType::F32)}, true), DType::BF16));
  }));
  CHECK(occurrences(ptx, "ld.global") == 1);
  CHECK(occurrences(ptx, "ld.global.v4") == 1);
  CHECK(occurrences(ptx, "st.global.v4") == 1);
  CHECK(occurrences(ptx, "cvt.rn.bf16x2.f32") == 4);
  CHECK(occurrences(ptx, "add.rn.bf16x2") == 4);
  const std::size_t load = ptx.find("ld.global");
  CHECK(occurrences(ptx.substr(load, ptx.find("st.global") - load), "bra") == 0);
}

TEST_CASE("a CUDA kernel that may be launched early waits before it touches memory") {
  if (lacks_nvrtc()) return;
  const kir::Kernel kernel = map(DType::F32, [](Builder&, Value x) { return x; });
  for (const char* architecture : {"sm_80", "sm_90a"}) {
    const std::string ptx = ptx_of(kernel, architecture);
    CHECK((ptx.find("griddepcontrol.wait") < ptx.find("ld.global")) ==
          codegen::cxx::waits_for_predecessor({.architecture = architecture}));
  }
}

TEST_CASE("CUDA does not contract a product and a sum") {
  if (lacks_nvrtc()) return;
  const std::string ptx = ptx_of(map(DType::F32, [](Builder& b, Value x) { return b.add(b.mul(x, x), x); }));
  CHECK(occurrences(ptx, "mul.rn.f32") == 4);
  CHECK(occurrences(ptx, "fma.") == 0);
}

TEST_CASE("only a cluster's last barrier, with no exchange after it, waits at the end of the CUDA kernel") {
  const auto body = [](bool loops) {
    kir::Kernel kernel = make_kernel(32, [&](Builder& b) {
      const kir::Memory output = add_output(b, DType::I32, 32), shared = b.add_workgroup_array(DType::I32, 32);
      const Value thread = b.thread_id(), zero = b.like(thread, 0);
      const auto round = [&](Value number, const Values&) {
        b.store(shared, thread, number);
        b.cluster_barrier();
        const Value found = b.cluster_load(shared, thread, zero);
        b.cluster_barrier();
        b.store(output, thread, found);
        return Values{};
      };
      loops ? b.loop(zero, b.like(zero, 2), b.like(zero, 1), {}, round) : round(zero, {});
    });
    kernel.cluster_size = 2;
    const std::string source = codegen::cxx::emit(kernel, sim::target(true));
    return source.substr(source.find("ingot_example"));
  };
  CHECK(occurrences(body(false), "cluster_arrive();") == 2);
  CHECK(occurrences(body(false), "cluster_arrive();\n  cluster_wait();") == 1);
  CHECK(body(false).ends_with("cluster_wait();\n  end_turn(turn);\n}\n"));
  CHECK(occurrences(body(true), "cluster_arrive();\n    cluster_wait();") == 2);
  CHECK(occurrences(body(true), "cluster_wait();") == 2);
}

TEST_CASE("every scalar operation compiles as CUDA, for the oldest GPUs too") {
  if (lacks_nvrtc()) return;
  for (const char* architecture : {"sm_75", "sm_80", "sm_90a"}) ptx_of(basic_operations(), architecture);
  ptx_of(float_functions());
}

TEST_CASE("every width of access and every exchange between threads compiles as CUDA") {
  if (lacks_nvrtc()) return;
  kir::Kernel kernel = make_kernel(64, [](Builder& b) {
    for (const DType dtype : {DType::Bool, DType::I16, DType::U32, DType::I64, DType::F16, DType::F32, DType::F64}) {
      const kir::Memory global = add_output(b, dtype, 1024), shared = b.add_workgroup_array(dtype, 512);
      for (int lanes = 1; lanes * ir::size_of(dtype) <= 16; lanes *= 2) {
        const Value first = b.mul(b.thread_id(), lanes), mask = b.less(b.add(first, b.ramp(DType::I32, lanes)), 99);
        b.store(shared, first, b.load(global, first, lanes, lanes, mask), lanes);
        b.cluster_barrier();
        const Value x = b.add(b.cast(b.load(shared, first, lanes, lanes), DType::F32),
                              b.cast(b.cluster_load(shared, first, b.like(first, 1), lanes), DType::F32));
        b.store(global, first, b.shuffle_xor(b.cast(x, dtype), 1), lanes, mask);
      }
    }
  });
  kernel.cluster_size = 2;
  const std::string ptx = ptx_of(kernel);
  for (const char* part : {".explicitcluster", "barrier.cluster.wait", "mapa.shared::cluster", "ld.shared::cluster"}) {
    CHECK_MESSAGE(occurrences(ptx, part) > 0, part);
  }
}

TEST_SUITE_END();

}  // namespace
}  // namespace ingot::test
