#include "codegen/schedule/gpu/team.hpp"

#include <algorithm>
#include <utility>

#include "codegen/schedule/gpu/traffic.hpp"

namespace ingot::codegen::gpu {
namespace {

using kir::Value;
using kir::Values;

// A thread that would read more partial results than this from across the cluster lets its workgroup combine first.
constexpr int max_cluster_reads = 4;

}  // namespace

Team::Team(KernelWriter& writer, const Layout& layout, Value row_block)
    : writer_(writer), b_(writer.builder()), layout_(layout) {
  const int subgroup = writer.problem().target.subgroup_size;
  neighbours_ = std::min(layout.team, layout.has_neighbouring_rows() ? std::max(1, subgroup / layout.teams) : subgroup);
  b_.kernel().cluster_size = layout.cluster;

  const Value thread = writer.thread_id();
  const int inner = layout.has_neighbouring_rows() ? layout.teams : layout.team;
  const bool is_all_inner = inner == layout.workgroup_size();
  member_ = is_all_inner ? thread : b_.remainder(thread, inner);
  slot_ = is_all_inner ? writer.integer(0) : b_.quotient(thread, inner);
  if (layout.has_neighbouring_rows()) std::swap(member_, slot_);

  rank_ = b_.remainder(writer.workgroup_id(), layout.cluster);
  place_ = b_.add(b_.mul(rank_, layout.team), member_);
  if (!row_block) row_block = b_.quotient(writer.workgroup_id(), layout.cluster);
  if (layout.splits > 1) {
    const Value blocks = writer.size(layout.row_blocks(), Role::Count);
    split_ = b_.quotient(row_block, blocks);
    row_block = b_.remainder(row_block, blocks);
  }
  locate_row(row_block);

  vectors_ = writer.size(layout.columns / layout.column_lanes(), Role::Columns);
  if (layout.peels) peel();
  if (layout.has_stretches) {
    const Value stretch = b_.mul(b_.quotient(member_, neighbours_), std::int64_t{neighbours_} * layout.items);
    resident_ = step_from(b_.add(stretch, b_.remainder(member_, neighbours_)), false);
  } else if (layout.is_resident) {
    resident_ = step_from(place_, true);
  }
  if (layout.is_resident) resident_.insert(resident_.end(), peeled_.begin(), peeled_.end());
}

void Team::locate_row(Value row_block) {
  const Value vector = b_.add(b_.mul(row_block, layout_.busy_teams()), slot_);
  const std::int64_t count = layout_.rows / layout_.row_lanes();
  row_.index = writer_.aligned_run(vector, layout_.row_lanes(), layout_.rows);
  if (!writer_.problem().divides(layout_.busy_teams(), count))
    row_.mask.any = b_.less(vector, writer_.size(count, Role::Rows));
  if (layout_.idle_teams > 0) row_.mask.any = b_.both(row_.mask.any, b_.less(slot_, layout_.busy_teams()));
}

// The first few members each take one of the elements before or after the whole vectors.
void Team::peel() {
  const Value columns = writer_.integer(layout_.columns);
  const Value start = b_.mul(writer_.value(row_.index), layout_.columns);
  head_ = b_.apply(ir::Op::And, {b_.sub(writer_.integer(0), start), writer_.integer(layout_.lanes - 1)});
  vectors_ = b_.quotient(b_.sub(columns, head_), layout_.lanes);
  const Value column = b_.select(b_.less(place_, head_), place_, b_.add(place_, b_.mul(vectors_, layout_.lanes)));
  Value is_real = b_.both(row_.mask.any, b_.less(column, columns));
  if (split_) is_real = b_.both(is_real, b_.equal(split_, 0));
  peeled_.push_back({writer_.variable(column, layout_.columns), {is_real}, 1});
}

Value Team::in_tiles(Value number) {
  const auto [line, width, height] = layout_.tiles;
  if (height == 1) return number;
  const Value in_band = b_.remainder(number, line * height), in_tile = b_.remainder(in_band, width * height);
  const Value across = b_.add(b_.mul(b_.quotient(in_band, width * height), width), b_.remainder(in_tile, width));
  return b_.add(b_.sub(number, in_band), b_.add(b_.mul(b_.quotient(in_tile, width), line), across));
}

std::vector<Columns> Team::step_from(Value first, bool is_only_step) {
  const int lanes = layout_.column_lanes();
  const std::int64_t stride = std::int64_t{layout_.team} * layout_.cluster;
  const std::int64_t certain = (layout_.columns - (layout_.peels ? lanes - 1 : 0)) / lanes;
  const bool has_whole_steps = !layout_.peels && writer_.problem().divides(stride * layout_.items, certain);
  std::vector<Columns> step;
  for (std::int64_t item = 0; item < layout_.items; ++item) {
    const Value vector = b_.add(first, item * (layout_.has_stretches ? neighbours_ : stride));
    const bool is_whole =
        has_whole_steps || (is_only_step && writer_.problem().is_exact() && (item + 1) * stride <= certain);
    const Mask mask{b_.both(row_.mask.any, is_whole ? Value{} : b_.less(vector, vectors_))};
    const ir::Index index = layout_.peels ? writer_.run(b_.add(head_, b_.mul(vector, lanes)), lanes, layout_.columns)
                                          : writer_.aligned_run(in_tiles(vector), lanes, layout_.columns);
    step.push_back({index, mask, layout_.lanes, layout_.peels});
  }
  return step;
}

void Team::as_leader(const std::function<void()>& body) {
  b_.when(b_.both(row_.mask.any, layout_.team * layout_.cluster > 1 ? b_.equal(place_, 0) : Value{}), body);
}

Values Team::visit(std::span<const Columns> step, const Reducer& reducer, const Element& element) {
  Values state = element(step.front());
  for (const Columns& columns : step.subspan(1)) {
    if (columns.lanes != step.front().lanes) state = reducer.fold_lanes(state);
    state = reducer.combine(state, element(columns));
  }
  return state;
}

Values Team::sweep(const Reducer& reducer, const Element& element, const AfterStep& after_step) {
  return sweep_steps(reducer, [&](std::span<const Columns> step, Value /*first*/) {
    Values state = visit(step, reducer, element);
    after_step(step);
    return state;
  });
}

Values Team::sweep_steps(const Reducer& reducer, const Step& step, bool is_backward) {
  const auto folded = [&](const Values& state) { return layout_.is_columnwise ? state : reducer.fold_lanes(state); };
  if (layout_.is_resident) return folded(step(resident_, {}));

  const std::int64_t step_vectors = layout_.step_vectors();
  const Value begin = split_ ? b_.mul(split_, step_vectors) : writer_.integer(0);
  const Value stride =
      split_ ? writer_.size(step_vectors * layout_.splits, Role::Stride) : writer_.integer(step_vectors);
  const Value end = writer_.size(layout_.columns / layout_.column_lanes(), Role::Columns);
  const std::int64_t last = (layout_.columns / layout_.column_lanes() - 1) / step_vectors * step_vectors;
  const auto add_step = [&](Value counter, const Values& so_far) {
    const Value first = is_backward ? b_.sub(writer_.own_size(last), counter) : counter;
    return reducer.combine(so_far, step(step_at(first), first));
  };
  const Values state = folded(b_.loop(begin, end, stride, reducer.identity(layout_.carried_lanes()), add_step));
  return peeled_.empty() ? state : reducer.combine(state, step(peeled_, {}));
}

Values Team::shuffle(const Reducer& reducer, Values state, int members) {
  return reducer.across_threads(std::move(state), members, layout_.has_neighbouring_rows() ? layout_.teams : 1);
}

Value Team::cell(Value writer) { return b_.mul(b_.add(b_.mul(writer, layout_.teams), slot_), layout_.row_lanes()); }

// The first member of `writers` subgroups, in each of `workgroups`, leaves its state in workgroup memory.
Values Team::exchange(const Reducer& reducer, const Values& state, int writers, int workgroups) {
  const int lanes = layout_.row_lanes();
  const Value is_writer = b_.equal(writers == 1 ? member_ : b_.remainder(member_, neighbours_), 0);
  std::vector<kir::Memory> arrays;
  for (const Value value : state) {
    arrays.push_back(b_.add_workgroup_array(b_.type(value).dtype, std::int64_t{writers} * layout_.teams * lanes));
    b_.store(arrays.back(), cell(b_.quotient(member_, neighbours_)), value, lanes, is_writer);
  }
  workgroups > 1 ? b_.cluster_barrier() : b_.barrier();

  const auto read = [&] { return read_states(reducer, arrays, writers, workgroups); };
  if (workgroups == 1 || !layout_.has_neighbouring_rows() || layout_.team == neighbours_) return read();
  // So many rows' states, read across the cluster by every subgroup, would weigh more than the rows themselves.
  return exchange(reducer, b_.choose(b_.less(member_, neighbours_), read, [&] { return state; }), 1, 1);
}

// The members in a subgroup share the reading.
Values Team::read_states(const Reducer& reducer, std::span<const kir::Memory> arrays, int writers, int workgroups) {
  const int lanes = layout_.row_lanes();
  const Value neighbour = b_.remainder(member_, neighbours_);
  const int count = writers * workgroups;
  const int readers = std::min(neighbours_, static_cast<int>(power_of_two_above(count)));
  Values total;
  for (int first = 0; first < count; first += readers) {
    Value source = b_.add(b_.remainder(neighbour, readers), first);
    const Value exists = first + readers > count ? b_.less(source, count) : Value{};
    if (exists) source = b_.select(exists, source, writer_.integer(0));
    const Value index = cell(b_.remainder(source, writers));
    const Value rank = b_.cast(b_.quotient(source, writers), DType::I32);
    Values found;
    for (const kir::Memory array : arrays) {
      found.push_back(workgroups > 1 ? b_.cluster_load(array, index, rank, lanes)
                                     : b_.load(array, index, lanes, lanes));
    }
    found = reducer.keep_if(exists, found);
    total = first == 0 ? found : reducer.combine(total, found);
  }
  return shuffle(reducer, total, readers);
}

Values Team::combine(const Reducer& reducer, Values state) {
  state = shuffle(reducer, state, neighbours_);
  int subgroups = layout_.team / neighbours_;
  if (subgroups > 1 && (layout_.cluster == 1 || subgroups * layout_.cluster > max_cluster_reads * neighbours_)) {
    state = exchange(reducer, state, std::exchange(subgroups, 1), 1);
  }
  return layout_.cluster > 1 ? exchange(reducer, state, subgroups, layout_.cluster) : state;
}

void Team::leave() {
  if (layout_.cluster > 1) b_.cluster_barrier();
}

}  // namespace ingot::codegen::gpu
