#include "codegen/schedule/cpu/transpose/crossing.hpp"

#include <algorithm>

#include "codegen/schedule/cpu/prefetch.hpp"
#include "codegen/schedule/cpu/sweep.hpp"
#include "codegen/schedule/evaluator.hpp"

namespace ingot::codegen::cpu {
namespace {

using ir::Index;
using ir::Lanes;
using kir::Value;
using kir::Values;

// Below this, gathers waste less than half-empty blocks do.
constexpr std::int64_t least_side = 8;
constexpr std::int64_t least_elements = 4096;
// For each element, in instructions.
constexpr double element_cost = 2;

}  // namespace

// A transposed access is a sum of digits of the element's number, where the digit with stride 1 is not the lowest.
std::optional<Transposition> find_transposition(const Problem& problem, std::span<const ir::NodeId> outputs) {
  const std::int64_t size = problem.graph()[outputs[0]].size();
  if (size < least_elements) return std::nullopt;
  ir::Indices indices;
  const Index element = indices.variable(size);
  for (const fusion::Access& access : fusion::accesses(problem.graph(), indices, outputs, element)) {
    std::int64_t width = 0;
    std::int64_t height = 0;
    std::int64_t below = 0;
    for (const ir::Term& term : indices.sum(access.index).terms) {
      const ir::Atom& atom = indices.atom(term);
      if (atom.kind != ir::Atom::Kind::Digit || atom.of != element) continue;
      if (atom.divisor == 1) width = atom.extent;
      if (atom.divisor == 1 || term.coefficient != 1) continue;
      height = atom.extent;
      below = atom.divisor;
    }
    if (std::min(width, height) < least_side || below % width != 0 || size % (below * height) != 0) continue;
    return Transposition{size / (below * height), height, below / width, width};
  }
  return std::nullopt;
}

Crossing::Crossing(KernelWriter& writer, std::span<const ir::NodeId> outputs, const Transposition& shape)
    : writer_(writer),
      outputs_(outputs),
      shape_(shape),
      unknowns_{indices_.variable(shape.outer), indices_.variable(shape.height), indices_.variable(shape.middle),
                indices_.variable(shape.width)} {}

std::int64_t Crossing::tasks() const {
  return tasks_for(writer_.problem(), element_cost * static_cast<double>(shape_.size()));
}

Index Crossing::element(const Coordinates& at) {
  const Index row = indices_.multiply_add(at[Outer], shape_.height, at[Down]);
  return indices_.multiply_add(indices_.multiply_add(row, shape_.middle, at[Middle]), shape_.width, at[Across]);
}

Index Crossing::substitute(Index index, const Coordinates& at) {
  for (std::size_t axis = 0; axis < at.size(); ++axis) index = indices_.substitute(index, unknowns_[axis], at[axis]);
  return index;
}

Lanes Crossing::lanes_along(Index index, Direction axis, std::int64_t extent) {
  return indices_.lanes(indices_.substitute(index, unknowns_[axis], indices_.variable(extent, Lanes::Consecutive)));
}

bool Crossing::is_transposed(Index index) {
  const Index zero = indices_.constant(0);
  const Index corner = substitute(index, {zero, zero, zero, zero});
  const bool depends_on_data = indices_.lowest(corner) != indices_.highest(corner);
  return !depends_on_data && lanes_along(index, Down, shape_.height) == Lanes::Consecutive &&
         lanes_along(index, Across, shape_.width) == Lanes::Arbitrary;
}

std::vector<fusion::Access> Crossing::transposed_accesses() {
  std::vector<fusion::Access> accesses =
      fusion::accesses(writer_.problem().graph(), indices_, outputs_, element(unknowns_));
  std::erase_if(accesses, [&](const fusion::Access& access) { return !is_transposed(access.index); });
  return accesses;
}

Coordinates Crossing::in_plane(Value plane) {
  const Index index = writer_.variable(plane, shape_.outer * shape_.middle);
  return {indices_.divide(index, shape_.middle), {}, indices_.modulo(index, shape_.middle), {}};
}

Values Crossing::load_columns(const fusion::Access& access, Coordinates plane, Value vector, Value group, int columns) {
  kir::Builder& b = writer_.builder();
  const Value first_row = b.mul(vector, lanes_);
  plane[Down] = writer_.run(first_row, lanes_, shape_.height);
  const bool is_whole = writer_.problem().divides(lanes_, shape_.height);
  const Mask mask = is_whole ? Mask{} : writer_.run_mask(first_row, lanes_, writer_.own_size(shape_.height));
  const Value last_column = writer_.own_size(shape_.width - 1);
  Values loaded;
  for (int k = 0; k < columns; ++k) {
    Value column = b.add(b.mul(group, columns), k);
    if (!is_aligned()) column = b.apply(ir::Op::Min, {column, last_column});
    plane[Across] = writer_.variable(column, shape_.width);
    loaded.push_back(writer_.load(writer_.buffer(access.input), {substitute(access.index, plane), mask}));
  }
  return loaded;
}

void Crossing::prefetch(const fusion::Access& access, const Coordinates& at) {
  cpu::prefetch(writer_, access.input, substitute(access.index, at));
}

void Crossing::prefetch_in_step(const Coordinates& at) { Prefetcher(writer_, outputs_).fetch(element(at)); }

void Crossing::compute(Coordinates plane, Value row, Value vector, std::span<const Staged> staged,
                       const std::function<Value(kir::Memory)>& read) {
  plane[Down] = writer_.variable(row, shape_.height);
  const auto element_at = [&](ir::Indices& /*unused*/, Index column) {
    return element({plane[Outer], plane[Down], plane[Middle], column});
  };
  Sweep sweep(writer_, {.width = shape_.width, .lanes = lanes_}, is_aligned());
  sweep.visit(writer_.integer(0), vector, element_at, outputs_, [&](const Step& step) {
    plane[Across] = step.point;
    Evaluator evaluator(writer_);
    for (const auto& [access, tile] : staged)
      evaluator.bind(access.input, {substitute(access.index, plane), step.at.mask}, read(tile));
    evaluator.store(outputs_, {&step.at, 1});
    return Values{};
  });
}

}  // namespace ingot::codegen::cpu
