// The variants of the CPU's schedules, which are offered only from 2^21 elements.
#include <doctest/doctest.h>

#include "fusion/plan.hpp"
#include "ingot/ingot.hpp"
#include "program/explain.hpp"
#include "runtime/stream.hpp"
#include "tests/schedules/cpu_schedules.hpp"
#include "tests/schedules/limits.hpp"
#include "tests/schedules/variants.hpp"

namespace ingot::test {
namespace {

using enum DType;
using enum Values;

// A server finds them in its disk cache.
std::int64_t count_kernels() {
  const Stats stats = default_device().stats();
  return stats.compiles + stats.cache_loads;
}

/// The most that a kernel of the sample offers the tuner.
int offered_variants(const Sample& sample) {
  const Tensors results = pending_results(sample);
  std::vector<runtime::Value*> values;
  for (const Tensor& result : results) values.push_back(result.value());
  const ir::Graph graph = values.front()->stream->preview(values).graph;
  const ir::Target& target = *program::target_of(default_device());
  int most = 0;
  for (const auto& step : fusion::plan(graph, target, std::vector(graph.nodes.size(), false)).optimizations)
    most = std::max(most, codegen::schedule({step, target, codegen::Sizes::Exact}).variants);
  return most;
}

/// Each must be offered, and bring a kernel of its own.
void check_variants(const Batch& batch, int first, int end) {
  for (const Sample& sample : batch.samples()) {
    CHECK_MESSAGE(offered_variants(sample) >= end, sample.name);
    const std::vector<Arrays> expected = run({sample}, "host");
    for_each_variant(end, [&](int variant) {
      if (variant < first) return;
      const std::int64_t before = count_kernels();
      check_against(expected, {sample}, {Mode::Exact});
      CHECK_MESSAGE(count_kernels() > before, sample.name);
    });
  }
}

TEST_SUITE("kernels: schedules") {
  TEST_CASE("every shape of the CPU's transposed tiles") {
    if (!runs_cpu_schedules()) return;
    Batch batch;
    batch.add(OF(a + transpose(b)), {F32, Plain}, {{1451, 1453}, {1453, 1451}});
    check_variants(batch, 0, 3);
  }

  // They take outputs of 32 MiB, and follow the last shape.
  TEST_CASE("the CPU's paced tiles") {
    if (!runs_cpu_schedules()) return;
    Batch batch;
    batch.add(OF(transpose(a) + b, transpose(a) * 2), {F64, Plain}, {{1456, 1451}, {1451, 1456}});
    batch.add(OF(astype(permute(a, {0, 3, 2, 1}), F64)), {BF16, Plain}, {{2, 272, 3, 2573}});
    batch.add(OF(astype(transpose(a), I64) * transpose(b)), {U8}, {{2048, 2048}, {2048, 2048}});
    check_variants(batch, 2, 4);
  }

  TEST_CASE("both orders in which the CPU prefetches large inputs") {
    if (!runs_cpu_schedules()) return;
    Batch batch;
    batch.add(OF(a * b + 1), {F32, Plain}, {{2097169}, {2097169}});
    batch.add(OF(a - sum(a, {1}, keepdims)), {F32}, {{2099, 1001}});
    check_variants(batch, 0, 2);
  }

  TEST_CASE("every count of the streams in which the CPU reads long rows and wide columns") {
    if (!runs_cpu_schedules()) return;
    Batch batch;
    batch.add(OF(sum(a, {1})), {F32}, {{2, 1048583}});
    batch.add(OF(max(a * b, {1})), {F32}, {{235, 9001}, {235, 9001}});
    batch.add(OF(sum(a * b, {0})), {F32}, {{4051, 519}, {4051, 519}});
    batch.add(OF(argmax(a, 0)), {U8}, {{4051, 519}});
    check_variants(batch, 0, 4);
  }

  TEST_CASE("the CPU's variants are right also where they are not offered") {
    if (!runs_cpu_schedules()) return;
    Batch batch;
    batch.add(OF(a + transpose(b)), {F32, Plain}, {{67, 131}, {131, 67}});
    batch.add(OF(a - sum(a, {1}, keepdims)), {F32}, {{5, 301}});
    batch.add(OF(sum(a, {1})), {F32}, {{2, 9001}});
    batch.add(OF(sum(a * b, {0})), {F32}, {{37, 519}, {37, 519}});
    for_each_variant(5, [&](int /*variant*/) { batch.check(); });
  }
}

TEST_SUITE("size classes") {
  TEST_CASE("matrices that are smaller than a paced tile are not offered one") {
    if (!is_first_device()) return;
    const auto variants = [](const Shape& shape) {
      fusion::Optimization optimization;
      ir::Graph& graph = optimization.graph;
      constexpr ir::Bits last_two_swapped = 0x120;
      const ir::NodeId input = graph.add({{.dtype = F32, .shape = shape}});
      graph.outputs = {
          graph.add({{.op = ir::Op::Permute, .dtype = F32, .bits = last_two_swapped, .shape = shape}, {input}})};
      const ir::Target cpu{.kind = ir::Target::Kind::Cpu, .architecture = "any", .workgroup_memory_bytes = 1 << 20};
      return codegen::schedule({optimization, cpu, codegen::Sizes::Exact}).variants;
    };
    CHECK(variants({1 << 8, 256, 256}) == 4);
    CHECK(variants({1 << 22, 8, 8}) == 3);
  }
}

}  // namespace
}  // namespace ingot::test
