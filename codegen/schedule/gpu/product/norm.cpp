#include "codegen/schedule/gpu/product/norm.hpp"

#include "codegen/schedule/gpu/product/staging.hpp"
#include "codegen/schedule/gpu/team.hpp"

namespace ingot::codegen::gpu {
namespace {

constexpr int max_lanes = 8, max_items = 4;

Layout layout_for(const Problem& problem, const Product& product, int threads) {
  Layout layout{.columns = problem.optimization.domain.value().columns(), .team = threads};
  const int bytes = ir::size_of(product.factor_type);
  layout.lanes = lanes_dividing(problem, layout.columns, std::min(max_lanes, problem.target.vector_bytes / bytes));
  const std::int64_t items = ir::ceil_div(layout.columns / layout.lanes, threads);
  layout.is_resident = problem.is_exact() && items <= max_items && layout.columns == product.depth &&
                       layout.columns * bytes <= problem.target.workgroup_memory_bytes / 2;
  layout.items = layout.is_resident ? static_cast<int>(items) : 1;
  return layout;
}

}  // namespace

NormedRow::NormedRow(KernelWriter& writer, const Product& product)
    : writer_(writer), product_(product), evaluator_(writer) {
  const Problem& problem = writer.problem();
  kir::Builder& b = writer.builder();
  const Layout layout = layout_for(problem, product, b.kernel().workgroup_size);
  Team team(writer, layout, writer.integer(0));
  // Loads behind the barriers would wait for memory a second time.
  for (const Columns& own : team.resident()) {
    for (const auto& [input, index] :
         fusion::accesses(problem.graph(), writer.indices(), std::array{product.left.node}, own.index))
      evaluator_.evaluate(input, {index, own.mask});
  }
  for (const Pass& pass : order_passes(problem.optimization).passes) {
    if (pass.reductions.empty()) continue;
    const Reducer reducer(writer, pass.reductions);
    const auto element = [&](const Columns& own) {
      return reducer.element(evaluator_, {own.index, own.mask}, own.index, own.lanes);
    };
    reducer.finish(evaluator_, team.combine(reducer, team.sweep(reducer, element, [](auto) {})));
  }
  if (!layout.is_resident) return;
  array_ = b.add_workgroup_array(product.factor_type, product.depth);
  for (const Columns& own : team.resident())
    writer.store(*array_, {own.index, own.mask}, evaluator_.evaluate(product.left.node, {own.index, own.mask}));
  b.barrier();
}

kir::Value NormedRow::load(const Position& at, int depth) {
  return array_ ? writer_.load(*array_, at) : load_factor(writer_, evaluator_, product_, product_.left, at, depth);
}

}  // namespace ingot::codegen::gpu
