// What attention has found over some of the keys, and how such parts make a whole.
#pragma once
#include <functional>

#include "codegen/schedule/attention.hpp"

namespace ingot::codegen::gpu {

/// Of one element of the result. Without a softmax there is no state.
struct Partial {
  RowState state;
  kir::Value sum;
};

/// Records of a row's sums, followed by its peak and its total.
struct Partials {
  static constexpr int state_size = 2;

  kir::Memory memory;
  kir::Value width;

  kir::Value index(kir::Builder& b, kir::Value record, kir::Value column) const {
    return b.add(b.mul(record, b.add(width, state_size)), column);
  }
  void store_state(kir::Builder& b, kir::Value record, const RowState& state, kir::Value is_writer) const;
  /// The first column's thread stores the state.
  void store(kir::Builder& b, kir::Value record, kir::Value column, const Partial& partial) const;
  /// With a rank, from that member of the cluster.
  Partial load(kir::Builder& b, const Attention& attention, kir::Value record, kir::Value column,
               kir::Value rank = {}) const;
};

/// What rescales sums and totals that were taken under the peak `earlier`.
kir::Value fading(kir::Builder& b, const Attention& attention, kir::Value earlier, kir::Value peak);

/// Merges `count` parts, a multiple of `at_once`, which is how many are asked for before any is used.
Partial merge(KernelWriter& writer, const Attention& attention, kir::Value count, int at_once,
              const std::function<Partial(kir::Value)>& part);

/// The epilogue of one element, and at the first column that of its row.
void finish_element(KernelWriter& writer, const Attention& attention, kir::Value batch, kir::Value row,
                    kir::Value column, const Partial& whole);

/// Splits that pass through a buffer come in multiples of this.
inline constexpr int splits_at_once = 4;

inline constexpr std::int64_t min_split_keys = 1024;

/// Into how many parts to cut the keys, where tiles of this many rows would leave processors idle. 1 if that does not
/// pay.
std::int64_t choose_splits(const Problem& problem, const Attention& attention, int tile_rows, int block_keys,
                           std::int64_t resident_tiles);

/// A scratch buffer, which has for each row of each batch a record for each split. A rider's is the second.
Partials split_partials(KernelWriter& writer, const Attention& attention, std::int64_t splits, bool written,
                        int number = 0);
kir::Value split_record(KernelWriter& writer, const Attention& attention, kir::Value batch, kir::Value row,
                        kir::Value splits, kir::Value split);
/// Adds the next such buffer to a schedule, and the launch that merges it and finishes.
void merge_splits(const Problem& problem, const Attention& attention, std::int64_t splits, Schedule& schedule);

}  // namespace ingot::codegen::gpu
