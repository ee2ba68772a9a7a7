// Which kernels products get on each named target, at sizes too large to run.
#include <doctest/doctest.h>
#include <fmt/core.h>

#include <cmath>
#include <set>

#include "codegen/cxx/emit.hpp"
#include "codegen/kir/hash.hpp"
#include "codegen/schedule/schedule.hpp"
#include "codegen/targets.hpp"
#include "ir/unpacking.hpp"
#include "tests/codegen/kernels.hpp"
#include "tests/schedules/limits.hpp"
#include "tests/sim/nvrtc.hpp"
#include "tests/support/device.hpp"

namespace ingot::test {
namespace {

using codegen::Sizes;
using enum DType;

constexpr ir::Bits swapped_axes = 0x01;

struct Products {
  DType dtype;
  std::int64_t rows, depth, columns;
  int siblings = 1;
  bool transposes_right = false;
  bool packs_right = false;
};

ir::NodeId add_right(ir::Graph& graph, const Products& products, const Shape& shape) {
  if (!products.packs_right) return graph.add({{.dtype = products.dtype, .shape = shape}});
  const ir::Graph unpacking = ir::unpacking_graph({.values = {.dtype = U32, .shape = {shape[0], shape[1] / 8}},
                                                   .scales = {.dtype = F16, .shape = {shape[0], shape[1] / 32}},
                                                   .bits = 4,
                                                   .result = {.dtype = products.dtype, .shape = shape}});
  const ir::NodeId first = graph.size();
  for (ir::Node node : unpacking.nodes) {
    for (int i = 0; i < node.arity(); ++i) node.operand_ids[i] += first;
    graph.add(node);
  }
  return graph.size() - 1;
}

fusion::Optimization optimization_of(const Products& products) {
  fusion::Optimization optimization;
  ir::Graph& graph = optimization.graph;
  const auto [dtype, rows, depth, columns, siblings, transposes_right, packs_right] = products;
  const ir::NodeId left = graph.add({{.dtype = dtype, .shape = {rows, depth}}});
  for (int i = 0; i < siblings; ++i) {
    ir::NodeId right = add_right(graph, products, transposes_right ? Shape{columns, depth} : Shape{depth, columns});
    if (transposes_right)
      right = graph.add(
          {{.op = ir::Op::Permute, .dtype = dtype, .bits = swapped_axes, .shape = {depth, columns}}, {right}});
    optimization.anchor = graph.add({{.op = ir::Op::Matmul, .dtype = dtype, .shape = {rows, columns}}, {left, right}});
    graph.outputs.push_back(optimization.anchor);
  }
  return optimization;
}

codegen::Schedule schedule_of(const Products& products, const ir::Target& target, Sizes sizes = Sizes::Exact,
                              int variant = 0) {
  return codegen::schedule({optimization_of(products), target, sizes, variant});
}

const ir::Target& named(std::string_view name) { return codegen::find_target(name).target; }

TEST_SUITE("size classes") {
  TEST_CASE("each kind of product gets its schedule") {
    struct Row {
      const char* target;
      Products products;
      const char* words;
    };
    for (const auto& [target, products, words] : {
             Row{"sm_90a", {BF16, 4096, 4096, 4096}, "warpgroups"},
             {"sm_90a", {F32, 4096, 4096, 4096}, "fragments, 128 x"},
             {"sm_90a", {BF16, 4, 4096, 4096}, "skinny"},
             {"sm_90a", {F32, 4096, 4096, 1}, "skinny"},
             {"sm_90a", {BF16, 32, 1024, 384, 4}, "fragments, 16 x 16 x 256"},
             {"sm_90a", {F32, 1, 1 << 24, 1}, "split"},
             {"sm_90a", {F32, 3, 3, 3}, "a thread for each result"},
             {"sm_90a", {F8E4M3, 4096, 4096, 4096}, "warpgroups"},
             {"sm_90a", {I8, 4096, 4096, 4096}, "warpgroups"},
             {"sm_90a", {BF16, 1, 4096, 4096, 1, true, true}, "skinny"},
             {"sm_90a", {BF16, 16, 4096, 4096, 2, true, true}, "unpacking warpgroups"},
             {"sm_80", {I8, 4096, 4096, 4096}, "fragments"},
             {"sm_90a", {F64, 4096, 4096, 4096}, "fragments"},
             {"sm_80", {F32, 4096, 4096, 4096}, "register tiles, 128 x 128"},
             {"sm_80", {F64, 4096, 4096, 4096}, "register tiles"},
             {"sm_80", {BF16, 4096, 4096, 4096}, "fragments"},
             {"sm_80", {BF16, 128, 65536, 128}, "split"},
             {"gfx942", {BF16, 4096, 4096, 4096}, "fragments"},
             {"gfx1100", {F16, 4096, 4096, 4096}, "fragments"},
             {"spirv", {F16, 4096, 4096, 4096}, "fragments"},
             {"spirv", {BF16, 4096, 4096, 4096}, "register tiles"},
             {"wgsl", {F16, 4096, 4096, 4096}, "register tiles"},
         }) {
      const std::string description = schedule_of(products, named(target)).description;
      CHECK_MESSAGE(occurrences(description, words) == 1, std::string(target), ": ", description);
    }
  }

  TEST_CASE("small products, and those of a vector with a layer's weights, take one launch") {
    for (const Products& products : {Products{F32, 64, 512, 64},
                                     {F32, 20, 2048, 20},
                                     {BF16, 1, 768, 768},
                                     {BF16, 1, 3072, 768},
                                     {BF16, 4, 4096, 4096, 1, true},
                                     {BF16, 1, 768, 50257}}) {
      for (const char* target : {"sm_90a", "gfx942", "wgsl"}) {
        const codegen::Schedule schedule = schedule_of(products, named(target));
        CHECK_MESSAGE(schedule.launches.size() == 1, std::string(target), ": ", schedule.description);
      }
    }
  }

  TEST_CASE("on Hopper a short product asks for its weights ahead, and a long one does not") {
    const auto prefetches = [](std::int64_t columns, const char* target) {
      const codegen::Schedule schedule = schedule_of({BF16, 1, 768, columns, 1, true}, named(target));
      return occurrences(kir::to_string(schedule.launches.front().kernel), "prefetch");
    };
    CHECK(prefetches(3072, "sm_90a") > 0);
    CHECK(prefetches(50304, "sm_90a") == 0);
    CHECK(prefetches(3072, "sm_80") == 0);
  }

  TEST_CASE("a small, deep product can copy its weights before its turn, and nothing else") {
    const codegen::Launch launch = schedule_of({BF16, 32, 512, 384}, named("sm_90a")).launches.front();
    const std::vector<int> early = codegen::cxx::early_buffers(launch.kernel);
    REQUIRE(!early.empty());
    for (const int parameter : early) CHECK(launch.kernel.parameters[parameter].size == 512 * 384);
  }

  // NVIDIA's Vulkan driver refuses a kernel with 512 of these.
  TEST_CASE("a skinny product spells out few elements of a factor that is dear to compute") {
    fusion::Optimization optimization;
    ir::Graph& graph = optimization.graph;
    const auto input = [&](const Shape& shape) { return graph.add({{.dtype = U64, .shape = shape}}); };
    const ir::NodeId left =
        graph.add({{.op = ir::Op::Mod, .dtype = U64, .shape = {16, 35}}, {input({16, 35}), input({16, 35})}});
    const ir::NodeId right = graph.add(
        {{.op = ir::Op::Permute, .dtype = U64, .bits = swapped_axes, .shape = {35, 3600}}, {input({3600, 35})}});
    optimization.anchor = graph.add({{.op = ir::Op::Matmul, .dtype = U64, .shape = {16, 3600}}, {left, right}});
    graph.outputs = {optimization.anchor};
    const codegen::Schedule schedule = codegen::schedule({optimization, named("spirv"), Sizes::Generic});
    REQUIRE(schedule.description.find("skinny") != std::string::npos);
    CHECK(occurrences(kir::to_string(schedule.launches.front().kernel), "u64 = mod") <= 2048 / 25);
    CHECK(occurrences(kir::to_string(schedule.launches.front().kernel), "u64 = mod") >= 16);
  }

  TEST_CASE("every variant of a product is within each target's limits") {
    if (!is_first_device()) return;
    for (const Products& products : {Products{F16, 4096, 4096, 4096},
                                     {F16, 999, 9999, 999, 4, true},
                                     {F64, 999, 999, 999, 4},
                                     {I8, 16, 4096, 4096, 4},
                                     {F16, 999, 992, 999, 3, true, true},
                                     {F64, 16, 999, 999, 3, true},
                                     {F16, 1 << 20, 4096, 4096}}) {
      check_variants_fit_targets(std::bind_front(schedule_of, products));
    }
  }

  // The simulator counts no registers, and its NVRTC stops at PTX.
  TEST_CASE("Hopper's tiles of each width fit its registers") {
    if (!is_first_device()) return;
    if (!sim::uses_nvrtc()) return say_skipped("this needs NVRTC");
    const ir::Target& hopper = named("sm_90a");
    for (const std::int64_t columns : {96, 160, 192, 256}) {
      bool is_offered = false;
      for (int variant = 0, variants = 1; variant < variants; ++variant) {
        const codegen::Schedule schedule =
            schedule_of({BF16, 1536, 1024, 11 * columns, 1, true}, hopper, Sizes::Exact, variant);
        variants = schedule.variants;
        if (occurrences(schedule.description, fmt::format("tiles of 128 x {},", columns)) == 0) continue;
        is_offered = true;
        CHECK_NOTHROW(sim::compile(schedule.launches.front().kernel, hopper, runtime::cuda::Output::Cubin, false));
      }
      CHECK_MESSAGE(is_offered, columns);
    }
  }

  TEST_CASE("a layer's product with 100 counts of rows makes at most 12 kernels") {
    if (!is_first_device()) return;
    for (const auto& [target, dtype] : {std::pair{"sm_90a", BF16}, {"sm_90a", F32}, {"sm_80", BF16}}) {
      std::set<ir::Hash> kernels;
      for (int i = 0; i < 100; ++i) {
        const std::int64_t rows = i + std::llround(std::pow(16384, i / 99.0));
        for (const codegen::Launch& launch :
             schedule_of({dtype, rows, 768, 3072, 1, true}, named(target), Sizes::Generic).launches) {
          kernels.insert(kir::hash(launch.kernel));
        }
      }
      CHECK_MESSAGE(kernels.size() <= 12, std::string(target), " ", ir::name(dtype));
    }
  }
}

}  // namespace
}  // namespace ingot::test
