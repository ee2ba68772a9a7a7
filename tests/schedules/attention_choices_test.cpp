// Which kernels attention gets on each named target, at sizes too large to run.
#include <doctest/doctest.h>

#include <set>

#include "codegen/kir/hash.hpp"
#include "codegen/schedule/schedule.hpp"
#include "codegen/targets.hpp"
#include "tests/codegen/kernels.hpp"
#include "tests/schedules/limits.hpp"
#include "tests/support/device.hpp"

namespace ingot::test {
namespace {

using codegen::Sizes;
using ir::Op;
using enum DType;

constexpr ir::Bits swapped_last_axes = 0x120;

struct Heads {
  DType dtype;
  std::int64_t count, rows, keys, width;
  int scores = 1;
};

/// The form of a backward pass: `(exp(q @ k - rows) * (g @ v)) @ k`, perhaps without the second score.
fusion::Optimization optimization_of(const Heads& heads) {
  fusion::Optimization optimization;
  ir::Graph& graph = optimization.graph;
  const auto add = [&](Op op, std::int64_t rows, std::int64_t columns, auto... operands) {
    const ir::Bits bits = op == Op::Permute ? swapped_last_axes : 0;
    return graph.add(
        {{.op = op, .dtype = heads.dtype, .bits = bits, .shape = {heads.count, rows, columns}}, {operands...}});
  };
  const auto score = [&] {
    const ir::NodeId keys = add(Op::Permute, heads.width, heads.keys, add(Op::Input, heads.keys, heads.width));
    return add(Op::Matmul, heads.rows, heads.keys, add(Op::Input, heads.rows, heads.width), keys);
  };
  const ir::NodeId logits = score(), shift = add(Op::Input, heads.rows, 1);
  ir::NodeId weights = add(Op::Exp, heads.rows, heads.keys, add(Op::Sub, heads.rows, heads.keys, logits, shift));
  if (heads.scores > 1) weights = add(Op::Mul, heads.rows, heads.keys, weights, score());
  optimization.anchor = add(Op::Matmul, heads.rows, heads.width, weights, add(Op::Input, heads.keys, heads.width));
  graph.outputs = {optimization.anchor};
  return optimization;
}

codegen::Schedule schedule_of(const Heads& heads, const ir::Target& target, Sizes sizes = Sizes::Exact,
                              int variant = 0) {
  return codegen::schedule({optimization_of(heads), target, sizes, variant});
}

TEST_SUITE("size classes") {
  TEST_CASE("each kind of attention gets its schedule") {
    if (!is_first_device()) return;
    struct Row {
      const char* target;
      Heads heads;
      const char* words;
      std::size_t launches = 1;
    };
    for (const auto& [target, heads, words, launches] : {
             Row{"sm_90a", {BF16, 12, 1, 1024, 64}, "split in a cluster"},
             {"sm_90a", {BF16, 1, 1, 1 << 17, 128}, "keys split", 2},
             {"sm_90a", {BF16, 8, 8, 32768, 128}, "on warpgroups", 2},
             {"sm_90a", {BF16, 256, 8, 32768, 128}, "on warpgroups"},
             {"sm_80", {BF16, 8, 64, 32768, 128}, "fragment tiles", 2},
             {"sm_90a", {F32, 48, 1024, 1024, 64}, "fragment tiles"},
             {"sm_80", {F32, 48, 1024, 1024, 64}, "register tiles"},
             {"sm_80", {BF16, 8, 4, 4096, 128}, "keys split", 2},
             {"sm_80", {BF16, 48, 1024, 1024, 64}, "fragment tiles"},
             {"gfx942", {BF16, 48, 1024, 1024, 64, 2}, "fragment tiles"},
             {"spirv", {F16, 48, 1024, 1024, 64}, "fragment tiles"},
             {"spirv", {BF16, 48, 1024, 1024, 64}, "register tiles"},
             {"wgsl", {F32, 12, 1, 100, 64}, "decoding"},
         }) {
      const codegen::Schedule schedule = schedule_of(heads, codegen::find_target(target).target);
      INFO(std::string(target), ": ", schedule.description);
      CHECK(occurrences(schedule.description, words) == 1);
      CHECK(schedule.launches.size() == launches);
    }
  }

  TEST_CASE("every variant of attention is within each target's limits") {
    if (!is_first_device()) return;
    for (const Heads& heads : {Heads{F16, 64, 4096, 4096, 256, 2},
                               {F64, 64, 999, 999, 255, 2},
                               {F64, 2, 4, 9999, 2, 2},
                               {BF16, 2, 16, 9999, 32, 2},
                               {F32, 1, 1, 1 << 24, 256}}) {
      check_variants_fit_targets(std::bind_front(schedule_of, heads));
    }
  }

  TEST_CASE("decoding takes the same kernels over any number of keys") {
    if (!is_first_device()) return;
    for (const auto& [device, target] : codegen::named_targets()) {
      std::set<std::vector<ir::Hash>> schedules;
      for (const std::int64_t keys : {3, 8, 12, 63, 64, 65, 1024, 4099, 100'000}) {
        std::vector<ir::Hash> kernels;
        for (const codegen::Launch& launch : schedule_of({BF16, 12, 1, keys, 64}, target, Sizes::Generic).launches)
          kernels.push_back(kir::hash(launch.kernel));
        schedules.insert(kernels);
      }
      CHECK_MESSAGE(schedules.size() == 1, target.architecture);
    }
  }

  TEST_CASE("heads that share their keys take few kernels as those grow") {
    if (!is_first_device()) return;
    const ir::Target& target = codegen::find_target("sm_90a").target;
    std::set<ir::Hash> kernels;
    for (const std::int64_t keys : {3, 17, 18, 33, 34, 65, 66, 129, 1023, 1024, 1025, 4099, 8192, 100'001})
      kernels.insert(kir::hash(schedule_of({BF16, 8, 8, keys, 64}, target, Sizes::Generic).launches[0].kernel));
    CHECK(kernels.size() <= 3);  // a short cache, and a long one of odd or even length
  }
}

}  // namespace
}  // namespace ingot::test
