#include "codegen/schedule/gpu/product/hopper/supply.hpp"

#include <numeric>

#include "codegen/schedule/gpu/product/hopper/repack.hpp"
#include "codegen/schedule/gpu/traffic.hpp"

namespace ingot::codegen::gpu::hopper {
namespace {

using kir::Value;

constexpr int min_lines = 8;
// What a thread has in flight when it computes a tile, within the few registers that the consumers leave it.
constexpr int max_loads_at_once = 32, max_elements_at_once = 64;

}  // namespace

Supply::Supply(KernelWriter& writer, const FactorTile& tile)
    : writer_(writer),
      b_(writer.builder()),
      product_(*tile.product),
      factor_(tile.factor),
      outer_(tile.outer),
      steps_(tile.steps),
      sharers_(tile.sharers),
      line_(line_length(product_)),
      staging_(writer, product_, factor_, outer_, steps_ * line_, kir::warpgroup_size),
      mapped_(tile.mapped),
      windows_(tile.windows) {
  if (mapped_ || windows_) {
    way_ = Way::TileLoads;
    choose_cuts(tile.trims_edge && mapped_ && writer.problem().is_exact());
  } else if (staging_.copies() && staging_.rounds() <= max_loads_at_once) {
    way_ = Way::Copies;
  }
}

// Filling in lines past a matrix's end is slower than loading them. What they would give is never stored.
void Supply::choose_cuts(bool trims_edge) {
  const auto last = static_cast<int>(
      ir::round_up((factor_.outer - 1) % outer_ + 1, factor_.is_turned ? line_ : min_lines * sharers_));
  if (trims_edge) {
    const bool is_one_tile = factor_.outer <= outer_;
    usual_ = cut_to(is_one_tile ? last : outer_);
    if (!is_one_tile && last < outer_) edge_ = cut_to(last);
  } else {
    const std::int64_t needed = std::max<std::int64_t>(power_of_two_above(factor_.outer), min_lines);
    usual_ =
        cut_to(factor_.is_turned || sharers_ > 1 ? outer_ : static_cast<int>(std::min<std::int64_t>(outer_, needed)));
  }
}

Supply::Cut Supply::cut_to(int lines) {
  const int at_once = (factor_.is_turned ? line_ : lines) / sharers_;
  if (at_once == usual_.lines_at_once) return {lines, at_once, usual_.map};
  if (windows_) {
    const int buffer = writer_.buffer(windows_->input).index, axes = static_cast<int>(windows_->axes.size());
    return {lines, at_once,
            writer_.tile_map({.buffer = buffer, .lines = at_once, .multicasts = sharers_ > 1, .window_axes = axes},
                             windows_->images.sizes())};
  }
  const Mapped& mapped = mapped_.value();
  const kir::Memory buffer =
      mapped.input == ir::no_node ? repacked(writer_, product_, mapped, false) : writer_.buffer(mapped.input);
  return {lines, at_once, mapped.add_map(writer_, buffer, at_once, sharers_ > 1)};
}

Value Supply::is_edge(const TileStart& start) { return b_.less(writer_.integer(factor_.outer - outer_), start.outer); }

Value Supply::bytes(const TileStart& start) {
  const auto of = [&](const Cut& cut) {
    return b_.integer(DType::I32, std::int64_t{steps_} * cut.lines * kir::tile_line_bytes);
  };
  return edge_ ? b_.select(is_edge(start), of(*edge_), of(usual_)) : of(usual_);
}

void Supply::fill(kir::Memory array, Value index, const TileStart& start, const Ring& ring, const Turn& turn) {
  if (way_ == Way::TileLoads) {
    const auto load = [&](const Cut& cut) {
      for (std::int64_t depth = 0; depth < std::int64_t{steps_} * line_; depth += line_) {
        load_step(cut, array, b_.add(index, depth * outer_), {start.batch, start.outer, b_.add(start.depth, depth)},
                  ring, turn);
      }
      return kir::Values{};
    };
    if (edge_) {
      b_.choose(is_edge(start), std::bind_front(load, *edge_), std::bind_front(load, usual_));
    } else {
      load(usual_);
    }
    return;
  }
  const Value thread = b_.remainder(writer_.thread_id(), kir::warpgroup_size);
  if (way_ == Way::Registers) return compute_tile(array, index, start, thread);
  for (int round = 0; round < staging_.rounds(); ++round) {
    const Piece piece = staging_.piece(start, thread, writer_.integer(round));
    staging_.copy(piece, array, b_.add(index, place_of(piece)));
  }
}

Value Supply::matrix_start(Value batch) {
  const Mapped& mapped = mapped_.value();
  if (mapped.input == ir::no_node) return b_.mul(batch, writer_.own_size(mapped.rows * mapped.pitch));
  return writer_.value(product_.start_index(writer_.indices(), factor_, writer_.variable(batch, product_.batches)));
}

// A turned tile is a row of squares, each one line wide.
void Supply::load_step(const Cut& cut, kir::Memory array, Value index, const TileStart& start, const Ring& ring,
                       const Turn& turn) {
  const Value first_line = b_.mul(b_.remainder(writer_.workgroup_id(), sharers_), cut.lines_at_once);
  const Value row = b_.add(factor_.is_turned ? start.depth : start.outer, first_line);
  for (std::int64_t left = 0; left < (factor_.is_turned ? cut.lines : 1); left += line_) {
    const Value column = b_.add(factor_.is_turned ? start.outer : start.depth, left);
    const Value to = b_.add(index, b_.mul(b_.add(first_line, left), line_));
    if (windows_) {
      ring.load_tile(turn, array, to, cut.map, windows_->coordinates(b_, start.batch, row, column));
    } else {
      ring.load_tile(turn, array, to, {cut.map, matrix_start(start.batch), row, column});
    }
  }
}

void Supply::compute_tile(kir::Memory array, Value index, const TileStart& start, Value thread) {
  const int at_once = std::gcd(staging_.rounds(), std::min(max_loads_at_once, max_elements_at_once / staging_.lanes()));
  b_.repeat(writer_.integer(0), writer_.integer(staging_.rounds()), at_once, [&](Value first_round) {
    std::vector<std::pair<Piece, Value>> loaded;
    for (int i = 0; i < at_once; ++i) {
      const Piece piece = staging_.piece(start, thread, b_.add(first_round, i));
      loaded.emplace_back(piece, staging_.load(piece));
    }
    for (const auto& [piece, value] : loaded) {
      b_.store(array, b_.add(index, place_of(piece)), value, staging_.lanes(), piece.is_in_tile);
    }
  });
}

Value Supply::place_of(const Piece& piece) const {
  const Value depth = steps_ == 1 ? piece.depth : b_.remainder(piece.depth, line_);
  const Value along = factor_.is_turned ? b_.remainder(piece.outer, line_) : depth;
  Value line = factor_.is_turned ? b_.add(b_.sub(piece.outer, along), depth) : piece.outer;
  if (steps_ > 1) line = b_.add(line, b_.mul(b_.quotient(piece.depth, line_), outer_));
  return swizzled(b_, line, along, line_);
}

}  // namespace ingot::codegen::gpu::hopper
