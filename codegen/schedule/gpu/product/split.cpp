#include "codegen/schedule/gpu/product/split.hpp"

#include "codegen/schedule/gpu/traffic.hpp"

namespace ingot::codegen::gpu {
namespace {

using kir::Value;

constexpr int threads = 128;
constexpr int max_lanes = 4;
// Elements that a thread has in flight for each sibling.
constexpr std::int64_t elements_at_once = 32;

// Each sibling has a scratch buffer of [splits, the result].
kir::Memory partial_sums(KernelWriter& writer, const Product& product, std::int64_t splits, int sibling, bool written) {
  return writer.scratch(sibling, product.sum_type, splits * product.size(), written);
}

Position in_part(KernelWriter& writer, const Product& product, std::int64_t splits, Value split, const Position& at) {
  return {writer.indices().multiply_add(writer.variable(split, splits), product.size(), at.index), at.mask};
}

kir::Values add_up(KernelWriter& writer, const Product& product, std::int64_t splits, ir::Index at) {
  kir::Builder& b = writer.builder();
  const std::int64_t parts_at_once = elements_at_once / (writer.problem().is_exact() ? writer.lanes(at) : max_lanes);
  const std::int64_t step = writer.problem().is_exact() ? std::min(splits, parts_at_once) : parts_at_once;
  const kir::Values zeros(product.rights.size(), b.splat(b.constant(product.sum_type, 0), writer.lanes(at)));
  return b.loop(
      writer.integer(0), writer.own_size(splits), writer.integer(step), zeros, [&](Value first, kir::Values sums) {
        for (std::int64_t i = 0; i < step; ++i) {
          const Value split = b.add(first, i);
          const Position part =
              in_part(writer, product, splits, split, {at, {writer.is_within(split, splits, step, Role::Count)}});
          for (int sibling = 0; Value& sum : sums)
            sum = b.add(sum, writer.load(partial_sums(writer, product, splits, sibling++, false), part));
        }
        return sums;
      });
}

}  // namespace

void store_partial_sums(KernelWriter& writer, const Product& product, std::int64_t splits, Value split, int sibling,
                        const Position& at, Value sums) {
  writer.store(partial_sums(writer, product, splits, sibling, true), in_part(writer, product, splits, split, at), sums);
}

void deliver(KernelWriter& writer, Evaluator& evaluator, const Product& product, const Split& split,
             std::span<const Position> positions, std::span<const kir::Values> sums) {
  if (split.parts == 1) return product.store(writer, evaluator, positions, sums);
  for (std::size_t i = 0; i < positions.size(); ++i) {
    for (int sibling = 0; const Value sum : sums[i]) {
      store_partial_sums(writer, product, split.parts, split.number, sibling++, positions[i],
                         writer.builder().cast(sum, product.sum_type));
    }
  }
}

void combine_partial_sums(const Problem& problem, const Product& product, std::int64_t splits, Schedule& schedule) {
  KernelWriter writer(problem, "combine", threads);
  kir::Builder& b = writer.builder();
  const bool is_small = problem.is_exact() && product.size() < std::int64_t{threads} * problem.target.processors;
  const int lanes = is_small ? 1 : lanes_dividing(problem, product.columns, max_lanes);
  const std::int64_t vectors = product.size() / lanes;
  const Value vector = b.add(b.mul(writer.workgroup_id(), threads), writer.thread_id());
  b.when(writer.is_within(vector, vectors, threads, Role::Rows), [&] {
    const ir::Index at = writer.aligned_run(vector, lanes, product.size());
    Evaluator evaluator(writer);
    product.store(writer, evaluator, std::array{Position{at}}, std::array{add_up(writer, product, splits, at)});
  });
  schedule.launches.push_back(writer.finish(ir::ceil_div(vectors, threads)));
  if (schedule.scratch_bytes.size() < product.rights.size()) schedule.scratch_bytes.resize(product.rights.size());
  std::fill_n(schedule.scratch_bytes.begin(), product.siblings(),
              splits * product.size() * ir::size_of(product.sum_type));
}

}  // namespace ingot::codegen::gpu
