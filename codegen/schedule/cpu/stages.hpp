// The launches of a reduction. With rows enough for every thread there is one. Otherwise rows are cut into parts, each
// pass is a launch that leaves its parts' results in scratch, and later launches combine those.
#pragma once
#include <functional>

#include "codegen/schedule/cpu/tasks.hpp"
#include "codegen/schedule/reduction.hpp"

namespace ingot::codegen::cpu {

/// Into how many parts to cut rows, when `tasks` are wanted and whole rows make only `available`, each of which
/// takes `rows_at_once` side by side.
std::int64_t parts_for(const Problem& problem, std::int64_t tasks, std::int64_t available,
                       std::int64_t rows_at_once = 1);

/// One launch, which does the passes [first_pass, end_pass).
class Stage {
 public:
  /// Each part has a result for `places` rows.
  struct Layout {
    std::int64_t parts, places;
  };

  Stage(const Problem& problem, const Passes& passes, std::string_view suffix, Layout layout, std::size_t number);

  KernelWriter& writer() { return writer_; }
  const Pass& pass(std::size_t number) const { return passes_.passes[number]; }
  const Reducer& reducer(std::size_t pass) const { return reducers_[pass]; }
  std::size_t first_pass() const { return first_pass_; }
  std::size_t end_pass() const { return end_pass_; }
  bool is_split() const { return layout_.parts > 1; }
  /// What a pass computes at each element.
  std::vector<ir::NodeId> roots(std::size_t number) const;
  /// Those that this launch stores after its passes.
  std::span<const ir::NodeId> row_outputs() const;

  void store_part(std::size_t pass, kir::Value part, kir::Value place, const kir::Values& state);
  /// The combined parts of a pass of an earlier launch, for consecutive places.
  kir::Values load_total(std::size_t pass, kir::Value place, int lanes);
  std::vector<std::int64_t> scratch_bytes() const;

 private:
  kir::Memory scratch(std::size_t pass, std::size_t slot);
  kir::Value scratch_index(kir::Value part, kir::Value place);

  KernelWriter writer_;
  const Passes& passes_;
  std::vector<Reducer> reducers_;
  Layout layout_;
  std::size_t first_pass_, end_pass_;
};

/// `write` writes one stage's kernel, and returns how many tasks it takes.
Schedule schedule_stages(const Problem& problem, std::string_view suffix, Stage::Layout layout,
                         const std::function<std::int64_t(Stage&)>& write);

}  // namespace ingot::codegen::cpu
