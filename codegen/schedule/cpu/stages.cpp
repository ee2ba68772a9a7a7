#include "codegen/schedule/cpu/stages.hpp"

#include <algorithm>

namespace ingot::codegen::cpu {
namespace {

using kir::Value;
using kir::Values;

// Fewer tasks do not pay for the extra launches.
constexpr std::int64_t least_split_tasks = 6;
// With this many rows for each thread, the last ones leave few threads idle.
constexpr std::int64_t balanced_rows = 4;
// Several passes over rows that fit a core's cache stay together, so that they are read from memory once.
constexpr std::int64_t longest_cached_row = 1 << 18;

}  // namespace

std::int64_t parts_for(const Problem& problem, std::int64_t tasks, std::int64_t available, std::int64_t rows_at_once) {
  const bool has_enough = available >= std::min(tasks, balanced_rows * problem.target.processors);
  const bool rereads = order_passes(problem.optimization).passes.size() > 1;
  if (rereads && problem.optimization.domain->columns() * rows_at_once <= longest_cached_row) return 1;
  return has_enough || tasks < least_split_tasks ? 1 : ir::ceil_div(tasks, available);
}

Stage::Stage(const Problem& problem, const Passes& passes, std::string_view suffix, Layout layout, std::size_t number)
    : writer_(problem, suffix, 1),
      passes_(passes),
      layout_(layout),
      first_pass_(number),
      end_pass_(is_split() ? std::min(number + 1, passes.passes.size()) : passes.passes.size()) {
  for (const Pass& each : passes.passes) reducers_.emplace_back(writer_, each.reductions);
}

std::vector<ir::NodeId> Stage::roots(std::size_t number) const {
  std::vector<ir::NodeId> nodes = pass(number).outputs;
  for (const ir::NodeId id : pass(number).reductions) nodes.push_back(writer_.problem().graph()[id].operand_ids[0]);
  return nodes;
}

// They may overwrite inputs that the other parts of a row read, so in a split they have the last launch to themselves.
std::span<const ir::NodeId> Stage::row_outputs() const {
  if (is_split() && first_pass_ < end_pass_) return {};
  return passes_.row_outputs;
}

kir::Memory Stage::scratch(std::size_t pass, std::size_t slot) {
  std::size_t number = slot;
  for (std::size_t earlier = 0; earlier < pass; ++earlier) number += reducers_[earlier].dtypes().size();
  return writer_.scratch(static_cast<int>(number), reducers_[pass].dtypes()[slot], layout_.parts * layout_.places,
                         pass == first_pass_);
}

Value Stage::scratch_index(Value part, Value place) {
  kir::Builder& b = writer_.builder();
  return b.add(b.mul(part, writer_.own_size(layout_.places)), place);
}

void Stage::store_part(std::size_t pass, Value part, Value place, const Values& state) {
  const Value index = scratch_index(part, place);
  for (std::size_t slot = 0; slot < state.size(); ++slot)
    writer_.builder().store(scratch(pass, slot), index, state[slot]);
}

Values Stage::load_total(std::size_t pass, Value place, int lanes) {
  const Reducer& reducer = reducers_[pass];
  return loop(writer_, whole(writer_, layout_.parts), reducer.identity(lanes), [&](Value part, const Values& total) {
    const Value index = scratch_index(part, place);
    Values state;
    for (std::size_t slot = 0; slot < total.size(); ++slot) {
      state.push_back(writer_.builder().load(scratch(pass, slot), index, lanes));
    }
    return reducer.combine(total, state);
  });
}

std::vector<std::int64_t> Stage::scratch_bytes() const {
  std::vector<std::int64_t> bytes;
  if (!is_split()) return bytes;
  for (const Reducer& reducer : reducers_) {
    for (const DType dtype : reducer.dtypes()) bytes.push_back(layout_.parts * layout_.places * ir::size_of(dtype));
  }
  return bytes;
}

Schedule schedule_stages(const Problem& problem, std::string_view suffix, Stage::Layout layout,
                         const std::function<std::int64_t(Stage&)>& write) {
  const Passes passes = order_passes(problem.optimization);
  const std::size_t stages = layout.parts == 1 ? 1 : passes.passes.size() + (passes.row_outputs.empty() ? 0 : 1);
  Schedule result;
  for (std::size_t number = 0; number < stages; ++number) {
    Stage stage(problem, passes, suffix, layout, number);
    const std::int64_t tasks = write(stage);
    result.launches.push_back(stage.writer().finish(tasks));
    result.scratch_bytes = stage.scratch_bytes();
  }
  return result;
}

}  // namespace ingot::codegen::cpu
