#include <fmt/core.h>

#include <algorithm>

#include "codegen/schedule/gpu/schedules.hpp"
#include "codegen/schedule/gpu/team.hpp"
#include "codegen/schedule/gpu/traffic.hpp"

namespace ingot::codegen::gpu {
namespace {

using ir::NodeId;
using kir::Value;

constexpr int threads = 128;
constexpr std::int64_t max_columns = 256;
constexpr std::int64_t columns_per_thread = 16;
// Of workgroup memory: enough loads in flight, with many workgroups on a processor so that their phases overlap.
constexpr int packed_bytes = 16384;
// A smaller problem is bound by latency, to which the barriers would only add.
constexpr std::int64_t min_elements_per_processor = 2048;

struct Packing {
  Layout layout;
  int lanes;
  std::int64_t rounds;  // each team takes this many rows in turn
  std::vector<NodeId> inputs, outputs;

  std::int64_t rows() const { return rounds * layout.teams; }
  std::int64_t elements() const { return rows() * layout.columns; }
};

std::optional<Packing> choose_packing(const Problem& problem, const Passes& passes) {
  const fusion::Domain& domain = *problem.optimization.domain;
  if (!problem.is_exact() || !domain.has_contiguous_rows() || domain.columns() > max_columns) return std::nullopt;
  if (domain.size() < min_elements_per_processor * problem.target.processors) return std::nullopt;
  const Traffic traffic = measure_traffic(problem, domain.size());
  if (domain.columns() % traffic.lanes == 0 || traffic.inputs_in_place.empty()) return std::nullopt;

  Layout layout{.rows = domain.rows(), .columns = domain.columns(), .is_resident = true};
  const std::int64_t share = std::min<std::int64_t>(columns_per_thread, traffic.max_elements);
  layout.team = static_cast<int>(power_of_two_above(ir::ceil_div(layout.columns, share)));
  layout.teams = threads / layout.team;
  layout.items = static_cast<int>(ir::ceil_div(layout.columns, layout.team));
  if (layout.team > problem.target.subgroup_size || layout.teams % traffic.lanes != 0) return std::nullopt;

  Packing packing{layout, traffic.lanes, 1, traffic.inputs_in_place, passes.passes.back().outputs};
  std::int64_t bytes = 0;
  for (const auto* nodes : {&packing.inputs, &packing.outputs}) {
    for (const NodeId id : *nodes) bytes += packing.elements() * ir::size_of(problem.graph()[id].dtype);
  }
  if (bytes > problem.target.workgroup_memory_bytes) return std::nullopt;
  packing.rounds = std::max<std::int64_t>(1, packed_bytes / bytes);
  return packing;
}

class PackedWriter {
 public:
  PackedWriter(const Problem& problem, const Packing& packing)
      : packing_(packing),
        domain_(*problem.optimization.domain),
        writer_(problem, "packed_rows", threads),
        b_(writer_.builder()),
        evaluator_(writer_) {
    for (const auto* nodes : {&packing.inputs, &packing.outputs}) {
      for (const NodeId id : *nodes) tiles_[id] = b_.add_workgroup_array(problem.graph()[id].dtype, packing.elements());
    }
    start_ = b_.mul(writer_.workgroup_id(), packing.elements());
  }

  Launch write(const Passes& passes) {
    for_each_piece([&](std::span<const Piece> pieces) { copy_in(pieces); });
    b_.barrier();
    const Value first_block = b_.mul(writer_.workgroup_id(), packing_.rounds);
    Value end = b_.add(first_block, packing_.rounds);
    end = b_.apply(ir::Op::Min, {end, writer_.integer(packing_.layout.row_blocks())});
    b_.repeat(first_block, end, 1, [&](Value block) { reduce_rows(passes, block); });
    if (!packing_.outputs.empty()) {
      b_.barrier();
      for_each_piece([&](std::span<const Piece> pieces) { copy_out(pieces); });
    }
    return writer_.finish(ir::ceil_div(domain_.rows(), packing_.rows()));
  }

 private:
  /// Some elements that a thread moves between global and workgroup memory.
  struct Piece {
    Value offset, is_real;
    int lanes;
  };

  // The last workgroup's elements may end anywhere, so it moves them one by one.
  void for_each_piece(const std::function<void(std::span<const Piece>)>& move) {
    const auto whole = [&] {
      std::vector<Piece> pieces;
      const std::int64_t stride = std::int64_t{threads} * packing_.lanes;
      for (std::int64_t first = 0; first < packing_.elements(); first += stride) {
        const Value offset = b_.add(b_.mul(writer_.thread_id(), packing_.lanes), first);
        const bool may_overshoot = first + stride > packing_.elements();
        pieces.push_back({offset, may_overshoot ? b_.less(offset, packing_.elements()) : Value{}, packing_.lanes});
      }
      move(pieces);
      return kir::Values{};
    };
    const auto ragged = [&] {
      const Value count = writer_.integer(domain_.size() % packing_.elements());
      return b_.loop(writer_.thread_id(), count, writer_.integer(threads), {}, [&](Value offset, const kir::Values&) {
        move(std::array{Piece{offset, {}, 1}});
        return kir::Values{};
      });
    };
    b_.choose(b_.less(writer_.workgroup_id(), domain_.rows() / packing_.rows()), whole, ragged);
  }

  void copy_in(std::span<const Piece> pieces) {
    for (const NodeId id : packing_.inputs) {
      kir::Values loaded;
      for (const auto& [offset, is_real, lanes] : pieces) {
        loaded.push_back(b_.load(writer_.buffer(id), b_.add(start_, offset), lanes, lanes, is_real));
      }
      for (std::size_t i = 0; const auto& [offset, is_real, lanes] : pieces) {
        b_.store(tiles_.at(id), offset, loaded[i++], lanes, is_real);
      }
    }
  }

  void copy_out(std::span<const Piece> pieces) {
    for (const NodeId id : packing_.outputs) {
      for (const auto& [offset, is_real, lanes] : pieces) {
        const Value value = b_.load(tiles_.at(id), offset, lanes, lanes, is_real);
        b_.store(writer_.buffer(id), b_.add(start_, offset), value, lanes, is_real);
      }
    }
  }

  void reduce_rows(const Passes& passes, Value block) {
    Team team(writer_, packing_.layout, block);
    const auto position = [&](const Columns& column) {
      return Position{domain_.element(writer_.indices(), team.row(), column.index), column.mask};
    };
    const auto offset = [&](const Position& at) { return b_.sub(writer_.value(at.index), start_); };

    for (const Pass& pass : passes.passes) {
      const Reducer reducer(writer_, pass.reductions);
      const auto element = [&](const Columns& column) {
        const Position at = position(column);
        for (const NodeId id : &pass == passes.passes.data() ? packing_.inputs : std::vector<NodeId>()) {
          evaluator_.bind(id, at, b_.load(tiles_.at(id), offset(at), 1, 1, at.mask.any));
        }
        return reducer.element(evaluator_, at, column.index, 1);
      };
      const auto store = [&](std::span<const Columns> step) {
        for (const Columns& column : step) {
          const Position at = position(column);
          for (const NodeId id : pass.outputs)
            b_.store(tiles_.at(id), offset(at), evaluator_.evaluate(id, at), 1, at.mask.any);
        }
      };
      reducer.finish(evaluator_, team.combine(reducer, team.sweep(reducer, element, store)));
    }
    team.as_leader([&] { evaluator_.store(passes.row_outputs, std::array{Position{team.row()}}); });
  }

  const Packing& packing_;
  const fusion::Domain& domain_;
  KernelWriter writer_;
  kir::Builder& b_;
  Evaluator evaluator_;
  std::map<NodeId, kir::Memory> tiles_;
  Value start_;  // the workgroup's first element
};

}  // namespace

std::optional<Schedule> packed_rows(const Problem& problem) {
  const Passes passes = order_passes(problem.optimization);
  const std::optional<Packing> packing = choose_packing(problem, passes);
  if (!packing) return std::nullopt;
  return Schedule::of(fmt::format("{}, packed {} rows a workgroup", to_string(packing->layout), packing->rows()),
                      PackedWriter(problem, *packing).write(passes));
}

}  // namespace ingot::codegen::gpu
