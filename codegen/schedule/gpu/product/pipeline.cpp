#include "codegen/schedule/gpu/product/pipeline.hpp"

#include <algorithm>
#include <deque>
#include <utility>

#include "codegen/schedule/gpu/product/staging.hpp"

namespace ingot::codegen::gpu {
namespace {

using kir::Value;

constexpr int min_copying_stages = 3, max_stages = 4;
// Each piece that a thread has on its way takes registers, and code.
constexpr int max_pieces = 24;
// What a line is longer than its elements, so that neighbouring lines start in different banks. The matrix units read
// turned tiles eight elements at a time, and any tile of F64 four at a time.
constexpr int padding_bytes = 16, turned_padding_for_matrix_units = 8, f64_padding_for_matrix_units = 4;

int padding_of(const TileFormat& format, bool is_turned) {
  const bool is_for_matrix_unit = format.order == TileFormat::Order::AsFactor;
  if (is_for_matrix_unit && format.dtype == DType::F64) return f64_padding_for_matrix_units;
  return is_for_matrix_unit && is_turned ? turned_padding_for_matrix_units : padding_bytes / ir::size_of(format.dtype);
}

/// A factor's room in workgroup memory.
struct Room {
  const Factor* factor;
  int outer, pitch, size;
  bool is_turned;

  /// Whether pieces lie here as they do in the factor.
  bool is_faithful() const { return is_turned == factor->is_turned; }
};

std::vector<Room> rooms_of(const Product& product, const TileFormat& format, const Tiling& tiling) {
  std::vector<Room> rooms;
  const auto add = [&](const Factor& factor, int outer) {
    const bool keeps_order = format.order == TileFormat::Order::AsFactor;
    const bool is_turned = keeps_order ? factor.is_turned : format.order == TileFormat::Order::AlongOuter;
    const int padding = padding_of(format, is_turned);
    const int line = is_turned ? outer : tiling.depth;
    // Half as much memory again is too much to pay for conflicts of two.
    const bool is_narrow = line <= (is_turned && keeps_order ? 2 * padding : padding);
    const int pitch = is_narrow && line % padding == 0 ? line : line + padding;
    rooms.push_back({&factor, outer, pitch, pitch * (is_turned ? tiling.depth : outer), is_turned});
  };
  add(product.left, tiling.rows);
  for (const Factor& right : product.rights) add(right, tiling.columns);
  return rooms;
}

bool copies(const Product& product, const TileFormat& format, const Room& room, const Staging& staging) {
  return staging.copies() && room.is_faithful() && format.dtype == product.factor_type;
}

class Pipeline {
 public:
  Pipeline(KernelWriter& writer, const Product& product, const TileFormat& format, const Tiling& tiling,
           const Share& share)
      : writer_(writer),
        b_(writer.builder()),
        format_(format),
        tiling_(tiling),
        share_(share),
        lead_(std::max(1, tiling.stages - 1)) {
    for (const Room& room : rooms_of(product, format, tiling)) {
      Feed& feed = feeds_.emplace_back(Feed{room,
                                            b_.add_workgroup_array(format.dtype, room.size * tiling.stages),
                                            {writer, product, *room.factor, room.outer, tiling.depth, tiling.threads}});
      feed.copies = tiling.stages > 1 && copies(product, format, room, feed.staging);
      has_copies_ |= feed.copies;
    }
    const Problem& problem = writer.problem();
    is_short_ = has_copies_ && problem.is_exact() && tiling.splits == 1 && tiling.steps(product) <= tiling.stages &&
                tiling.tiles(product) <= problem.target.processors;
  }

  kir::Values run(const kir::Values& zeros, const Multiplier& multiplier) {
    if (is_short_) return run_at_once(zeros, multiplier);
    b_.repeat(writer_.integer(0), writer_.integer(lead_), 1, [&](Value step) { land(fetch(step)); });
    await_next();
    // With one stage the tiles are deep, and the pieces on their way leave no registers for a second slice.
    const bool loads_ahead = tiling_.stages > 1 && multiplier.may_load_ahead;
    kir::Values sums = loads_ahead ? run_slices_ahead(zeros, multiplier) : run_plainly(zeros, multiplier);
    if (has_copies_) b_.copy_wait(0);
    return sums;
  }

 private:
  struct Feed {
    Room room;
    kir::Memory array;
    Staging staging;
    bool copies = false;
  };

  /// A piece that waits in registers.
  struct Arrival {
    const Feed* feed;
    Value elements, index, is_in_tile;
  };

  StagedTile tile_of(const Feed& feed, Value step) {
    const Room& room = feed.room;
    return {feed.array, b_.mul(b_.remainder(step, tiling_.stages), room.size), room.pitch, room.is_turned};
  }

  std::vector<StagedTile> tiles_of(Value step) {
    std::vector<StagedTile> tiles;
    tiles.reserve(feeds_.size());
    for (const Feed& feed : feeds_) tiles.push_back(tile_of(feed, step));
    return tiles;
  }

  void multiply(Value step, const Multiplier& multiplier, kir::Values& sums) {
    for (int depth = 0; depth < tiling_.depth; depth += multiplier.slice_depth) {
      multiplier.add_product(multiplier.load(tiles_of(step), depth), sums);
    }
  }

  // The right factors come first and apart. As weights, they can be fetched while the left one is still being computed.
  kir::Values run_at_once(const kir::Values& zeros, const Multiplier& multiplier) {
    for (const auto& [first, last] : {std::pair(std::size_t{1}, feeds_.size()), {0, 1}}) {
      b_.repeat(writer_.integer(0), share_.steps, 1, [&](Value step) {
        std::vector<Arrival> arrivals;
        for (std::size_t i = first; i < last; ++i) fetch(feeds_[i], step, arrivals);
        land(arrivals);
      });
    }
    b_.copy_commit();
    b_.copy_wait(0);
    b_.barrier();
    return b_.loop(writer_.integer(0), share_.steps, writer_.integer(1), zeros, [&](Value step, kir::Values sums) {
      multiply(step, multiplier, sums);
      return sums;
    });
  }

  kir::Values run_plainly(const kir::Values& zeros, const Multiplier& multiplier) {
    return b_.loop(writer_.integer(0), share_.steps, writer_.integer(1), zeros, [&](Value step, kir::Values sums) {
      const std::vector<Arrival> arrivals = fetch(b_.add(step, lead_));
      multiply(step, multiplier, sums);
      turn_over(arrivals);
      return sums;
    });
  }

  // Each slice is loaded before the one ahead of it is multiplied, so even the barrier between steps has work after it
  // that need not wait. The loop carries the sums and then that slice.
  kir::Values run_slices_ahead(const kir::Values& zeros, const Multiplier& multiplier) {
    const auto joined = [](kir::Values sums, const kir::Values& slice) {
      sums.insert(sums.end(), slice.begin(), slice.end());
      return sums;
    };
    const auto add_step = [&](Value step, kir::Values sums) {
      kir::Values slice(sums.begin() + std::ssize(zeros), sums.end());
      sums.resize(zeros.size());
      const std::vector<Arrival> arrivals = fetch(b_.add(step, lead_));
      for (int next = multiplier.slice_depth; next < tiling_.depth; next += multiplier.slice_depth) {
        multiplier.add_product(std::exchange(slice, multiplier.load(tiles_of(step), next)), sums);
      }
      turn_over(arrivals);
      multiplier.add_product(std::exchange(slice, multiplier.load(tiles_of(b_.add(step, 1)), 0)), sums);
      return joined(sums, slice);
    };
    const kir::Values initial = joined(zeros, multiplier.load(tiles_of(writer_.integer(0)), 0));
    kir::Values sums = b_.loop(writer_.integer(0), share_.steps, writer_.integer(1), initial, add_step);
    sums.resize(zeros.size());
    return sums;
  }

  void turn_over(std::span<const Arrival> arrivals) {
    if (tiling_.stages == 1) b_.barrier();
    land(arrivals);
    await_next();
  }

  void await_next() {
    if (has_copies_) b_.copy_wait(lead_ - 1);
    b_.barrier();
  }

  // A step past the last is masked and not branched around, so the loop's body stays one block for the compiler.
  void fetch(Feed& feed, Value step, std::vector<Arrival>& arrivals) {
    const Corner& corner = share_.corner;
    const TileStart start{corner.batch, feed.room.factor->is_left ? corner.row : corner.column,
                          b_.add(share_.first_depth, b_.mul(step, tiling_.depth))};
    for (int round = 0; round < feed.staging.rounds(); ++round) {
      Piece piece = feed.staging.piece(start, writer_.thread_id(), writer_.integer(round));
      piece.at.mask.any = b_.both(piece.at.mask.any, b_.less(step, share_.steps));
      const Value index = tile_of(feed, step).index(b_, piece.outer, piece.depth);
      if (feed.copies) {
        feed.staging.copy(piece, feed.array, index);
      } else {
        arrivals.push_back({&feed, feed.staging.load(piece), index, piece.is_in_tile});
      }
    }
  }

  std::vector<Arrival> fetch(Value step) {
    std::vector<Arrival> arrivals;
    for (Feed& feed : feeds_) fetch(feed, step, arrivals);
    if (has_copies_) b_.copy_commit();
    return arrivals;
  }

  void land(std::span<const Arrival> arrivals) {
    for (const auto& [feed, elements, index, is_in_tile] : arrivals) {
      const Value converted = b_.cast(elements, format_.dtype);
      const int lanes = feed->staging.lanes();
      if (feed->room.is_faithful()) {
        const int alignment = std::min(lanes, padding_bytes / ir::size_of(format_.dtype));
        b_.store(feed->array, index, converted, alignment, is_in_tile);
        continue;
      }
      for (int lane = 0; lane < lanes; ++lane) {
        b_.store(feed->array, b_.add(index, lane * feed->room.pitch), b_.extract(converted, lane), 1, is_in_tile);
      }
    }
  }

  KernelWriter& writer_;
  kir::Builder& b_;
  const TileFormat& format_;
  const Tiling& tiling_;
  const Share& share_;
  int lead_;  // how many steps ahead tiles are fetched
  std::deque<Feed> feeds_;
  bool has_copies_ = false;
  bool is_short_ = false;  // one wave of workgroups, each of which holds its whole depth
};

}  // namespace

std::optional<int> fit_pipeline(const Problem& problem, const Product& product, const TileFormat& format, int min_depth,
                                int bytes, Tiling& tiling) {
  KernelWriter trial(problem, "trial", tiling.threads);
  for (; tiling.depth >= min_depth; tiling.depth /= 2) {
    int stage_bytes = 0, pieces = 0;
    bool only_copies = true;
    for (const Room& room : rooms_of(product, format, tiling)) {
      const Staging staging(trial, product, *room.factor, room.outer, tiling.depth, tiling.threads);
      stage_bytes += room.size * ir::size_of(format.dtype);
      pieces += staging.rounds();
      only_copies &= copies(product, format, room, staging);
    }
    // What waits in registers is stored within its step, so more stages would give it no more time.
    tiling.stages = std::min(bytes / stage_bytes, only_copies ? max_stages : 2);
    const int wanted = only_copies && tiling.depth > min_depth ? min_copying_stages : 1;
    if (tiling.stages >= wanted && pieces <= max_pieces) return tiling.stages * stage_bytes;
  }
  return std::nullopt;
}

kir::Values sum_over_depth(KernelWriter& writer, const Product& product, const TileFormat& format, const Tiling& tiling,
                           const Share& share, const kir::Values& zeros, const Multiplier& multiplier) {
  return Pipeline(writer, product, format, tiling, share).run(zeros, multiplier);
}

}  // namespace ingot::codegen::gpu
