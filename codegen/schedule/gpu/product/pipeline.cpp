#include "codegen/schedule/gpu/product/pipeline.hpp"

#include <algorithm>
#include <deque>

#include "codegen/schedule/gpu/product/staging.hpp"

namespace ingot::codegen::gpu {
namespace {

using kir::Value;

constexpr int max_stages = 4;
// Each piece that a thread has on its way takes registers, and code.
constexpr int max_pieces = 24;
// What a line is longer than its elements, so that neighbouring lines start in different banks. The matrix units read
// turned tiles eight elements at a time, whatever their size.
constexpr int padding_bytes = 16, turned_padding_for_matrix_units = 8;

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
    const bool is_turned = factor.is_turned || !format.keeps_order;
    const int padding =
        is_turned && format.keeps_order ? turned_padding_for_matrix_units : padding_bytes / ir::size_of(format.dtype);
    const int pitch = (is_turned ? outer : tiling.depth) + padding;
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
      : writer_(writer), b_(writer.builder()), format_(format), tiling_(tiling), share_(share) {
    for (const Room& room : rooms_of(product, format, tiling)) {
      Feed& feed = feeds_.emplace_back(Feed{room,
                                            b_.add_workgroup_array(format.dtype, room.size * tiling.stages),
                                            {writer, product, *room.factor, room.outer, tiling.depth, tiling.threads}});
      feed.copies = tiling.stages > 1 && copies(product, format, room, feed.staging);
      has_copies_ |= feed.copies;
    }
  }

  kir::Values run(const kir::Values& zeros, const MultiplyTiles& multiply) {
    const int lead = std::max(1, tiling_.stages - 1);
    b_.repeat(writer_.integer(0), writer_.integer(lead), 1, [&](Value step) { land(fetch(step)); });
    const auto add_step = [&](Value step, const kir::Values& sums) {
      if (has_copies_) b_.copy_wait(lead - 1);
      b_.barrier();
      const std::vector<Arrival> arrivals = fetch(b_.add(step, lead));
      std::vector<StagedTile> tiles;
      for (const Feed& feed : feeds_) tiles.push_back(tile_of(feed, step));
      kir::Values next = multiply(tiles, sums);
      if (tiling_.stages == 1) b_.barrier();
      land(arrivals);
      return next;
    };
    kir::Values sums = b_.loop(writer_.integer(0), share_.steps, writer_.integer(1), zeros, add_step);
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

  // A step past the last is masked and not branched around, so the loop's body stays one block for the compiler.
  std::vector<Arrival> fetch(Value step) {
    std::vector<Arrival> arrivals;
    const Value depth = b_.add(share_.first_depth, b_.mul(step, tiling_.depth));
    for (Feed& feed : feeds_) {
      const Corner& corner = share_.corner;
      const TileStart start{corner.batch, feed.room.factor->is_left ? corner.row : corner.column, depth};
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
  std::deque<Feed> feeds_;
  bool has_copies_ = false;
};

}  // namespace

bool fit_pipeline(const Problem& problem, const Product& product, const TileFormat& format, int min_depth,
                  std::int64_t bytes, Tiling& tiling) {
  KernelWriter trial(problem, "trial", tiling.threads);
  for (; tiling.depth >= min_depth; tiling.depth /= 2) {
    std::int64_t stage_bytes = 0;
    int pieces = 0;
    bool only_copies = true;
    for (const Room& room : rooms_of(product, format, tiling)) {
      const Staging staging(trial, product, *room.factor, room.outer, tiling.depth, tiling.threads);
      stage_bytes += std::int64_t{room.size} * ir::size_of(format.dtype);
      pieces += staging.rounds();
      only_copies &= copies(product, format, room, staging);
    }
    // What waits in registers is stored within its step, so more stages would give it no more time.
    tiling.stages = static_cast<int>(std::min<std::int64_t>(bytes / stage_bytes, only_copies ? max_stages : 2));
    if (tiling.stages >= (only_copies ? 2 : 1) && pieces <= max_pieces) return true;
  }
  return false;
}

kir::Values sum_over_depth(KernelWriter& writer, const Product& product, const TileFormat& format, const Tiling& tiling,
                           const Share& share, const kir::Values& zeros, const MultiplyTiles& multiply) {
  return Pipeline(writer, product, format, tiling, share).run(zeros, multiply);
}

}  // namespace ingot::codegen::gpu
