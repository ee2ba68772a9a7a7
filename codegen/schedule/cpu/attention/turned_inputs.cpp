#include "codegen/schedule/cpu/attention/turned_inputs.hpp"

#include "codegen/schedule/cpu/prefetch.hpp"
#include "codegen/schedule/cpu/registers.hpp"

namespace ingot::codegen::cpu {

using ir::Index;
using ir::Lanes;
using kir::Value;
using kir::Values;

TurnedInputs::TurnedInputs(KernelWriter& writer, const AttentionWork& work, const AttentionTiles& tiles)
    : writer_(writer),
      attention_(work.attention),
      lanes_(work.values.lanes),
      panel_(tiles.panel_rows),
      block_keys_(tiles.block_keys) {
  ir::Indices& indices = writer.indices();
  unknowns_ = {indices.variable(attention_.batches), indices.variable(attention_.rows),
               indices.variable(attention_.keys)};
  const auto lanes_along = [&](Index index, Index unknown, std::int64_t extent) {
    return indices.lanes(indices.substitute(index, unknown, indices.variable(extent, Lanes::Consecutive)));
  };
  const Index at = attention_.score_index(indices, unknowns_.batch, unknowns_.row, unknowns_.key);
  const std::int64_t elements = ir::round_up(tiles.block_keys, lanes_) * panel_;
  std::int64_t spare_bytes = tiles.spare_bytes;
  for (const fusion::Access& access : foreseeable_accesses(writer, std::array{attention_.values.left.node}, at)) {
    if (lanes_along(access.index, unknowns_.key, attention_.keys) != Lanes::Consecutive) continue;
    if (lanes_along(access.index, unknowns_.row, attention_.rows) != Lanes::Arbitrary) continue;
    // Vectors of Bool are masks to the processor, which it cannot shuffle.
    const DType stored = work.problem.graph()[access.input].dtype, dtype = stored == DType::Bool ? DType::I32 : stored;
    spare_bytes -= ir::round_up(elements * ir::size_of(dtype), work.problem.target.vector_bytes);
    if (spare_bytes >= 0) turned_.push_back({access, b_.add_workgroup_array(dtype, elements)});
  }
}

Index TurnedInputs::substitute(Index index, const Coordinates& at) {
  ir::Indices& indices = writer_.indices();
  index = indices.substitute(indices.substitute(index, unknowns_.batch, at.batch), unknowns_.row, at.row);
  return indices.substitute(index, unknowns_.key, at.key);
}

// Rows past the last repeat it.
Values TurnedInputs::load_square(const Turned& turned, Index batch, Value first_row, Value first_key) {
  const Index keys = writer_.run(first_key, lanes_, attention_.keys);
  const bool is_whole = writer_.problem().divides(lanes_, attention_.keys) && block_keys_ % lanes_ == 0;
  const Mask mask{
      {}, is_whole ? Value{} : writer_.run_mask(first_key, lanes_, writer_.size(attention_.keys, Role::Columns)).lanes};
  const Value last_row = b_.add(writer_.size(attention_.rows, Role::Rows), -1);
  Values square;
  for (int i = 0; i < lanes_; ++i) {
    const Index row = writer_.variable(b_.apply(ir::Op::Min, {b_.add(first_row, i), last_row}), attention_.rows);
    const Index index = substitute(turned.access.index, {batch, row, keys});
    prefetch(writer_, turned.access.input, writer_.indices().add(index, block_keys_));
    const Value loaded = writer_.load(writer_.buffer(turned.access.input), {index, mask});
    square.push_back(b_.cast(loaded, b_.kernel().dtype(turned.array)));
  }
  return square;
}

void TurnedInputs::fill(Index batch, const ScoreBlock& block, Value key_count) {
  const Value zero = writer_.integer(0);
  for (const Turned& turned : turned_) {
    for_steps(writer_, zero, writer_.integer(panel_), lanes_, [&](Value row) {
      for_steps(writer_, zero, key_count, lanes_, [&](Value key) {
        const Values square = load_square(turned, batch, b_.add(block.row, row), b_.add(block.key, key));
        const Value corner = wide(b_, b_.add(b_.mul(key, panel_), row));
        for (std::int64_t line = 0; const Value rows : transpose(b_, square))
          b_.store(turned.array, b_.add(corner, panel_ * line++), rows);
      });
    });
  }
}

void TurnedInputs::bind(Evaluator& evaluator, const Coordinates& at, const Mask& mask, Value key) {
  for (const auto& [access, array] : turned_) {
    const DType dtype = writer_.problem().graph()[access.input].dtype;
    evaluator.bind(access.input, {substitute(access.index, at), mask},
                   b_.cast(b_.load(array, b_.mul(key, panel_), panel_), dtype));
  }
}

}  // namespace ingot::codegen::cpu
