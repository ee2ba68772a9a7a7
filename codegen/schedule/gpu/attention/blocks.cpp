#include "codegen/schedule/gpu/attention/blocks.hpp"

#include <algorithm>

#include "codegen/schedule/gpu/product/arithmetic.hpp"

namespace ingot::codegen::gpu {
namespace {

using kir::Fragment;
using kir::Value;
using kir::Values;

int pitch_of(const BlockShape& shape, const BlockTile& tile) {
  return shape.pitch(tile.is_left && tile.is_turned ? shape.rows : shape.side, shape.factor_type);
}

Value plain_index(kir::Builder& b, const BlockShape& shape, const BlockTile& tile, Value outer, Value depth) {
  return b.add(b.mul(tile.is_turned ? depth : outer, pitch_of(shape, tile)), tile.is_turned ? outer : depth);
}

/// A thread has some rows of a few neighbouring columns.
class RegisterBlocks final : public Blocks {
 public:
  RegisterBlocks(KernelWriter& writer, const BlockShape& shape) : writer_(writer), shape_(shape) {}

  // Neighbouring threads find their columns in neighbouring lines, and so in different banks.
  Value index(const BlockTile& tile, Value outer, Value depth) override {
    if (!tile.is_left && !tile.is_turned) {
      const Value group = b_.quotient(outer, columns);
      outer = b_.add(b_.mul(b_.remainder(outer, columns), across_), group);
    }
    return plain_index(b_, shape_, tile, outer, depth);
  }

  Values zeros() override { return Values(static_cast<std::size_t>(rows_) * columns, b_.constant(shape_.sum_type, 0)); }

  Values multiply(const BlockTile& left, const BlockTile& right, const Values& so_far) override {
    const auto step = [&](Value depth, Values sums) {
      const Values xs = load(left, first_row_, rows_, depth), ys = load(right, first_column_, columns, depth);
      for (int k = 0; k < lanes_; ++k) {
        for (int i = 0; Value& sum : sums) {
          sum = multiply_add(b_, xs[i / columns * lanes_ + k], ys[i % columns * lanes_ + k], sum);
          ++i;
        }
      }
      return sums;
    };
    const Value zero = writer_.integer(0), end = writer_.integer(shape_.side);
    return b_.loop(zero, end, writer_.integer(lanes_), so_far, step);
  }

  void store(kir::Memory array, const Values& sums) override {
    const int pitch = shape_.pitch(shape_.side, shape_.sum_type);
    const Value first = b_.add(b_.mul(first_row_, pitch), first_column_);
    for (int i = 0; i < std::ssize(sums); i += lanes_) {
      const Value run = b_.pack({sums.begin() + i, sums.begin() + i + lanes_});
      b_.store(array, b_.add(first, i / columns * pitch + i % columns), run, lanes_);
    }
  }

 private:
  static constexpr int columns = 4;

  /// `count` by `lanes_` elements, the depth running fastest.
  Values load(const BlockTile& tile, Value first, int count, Value depth) {
    const int outer_lanes = tile.is_turned ? std::min(count, lanes_) : 1, depth_lanes = tile.is_turned ? 1 : lanes_;
    const int lanes = outer_lanes * depth_lanes;
    Values elements(static_cast<std::size_t>(count) * lanes_);
    for (int i = 0; i < count; i += outer_lanes) {
      for (int k = 0; k < lanes_; k += depth_lanes) {
        const Value outer = b_.add(first, i);
        const Value run = b_.load(tile.array, index(tile, outer, b_.add(depth, k)), lanes, lanes);
        for (int lane = 0; lane < lanes; ++lane)
          elements[i * lanes_ + k + lane * (tile.is_turned ? lanes_ : 1)] = b_.extract(run, lane);
      }
    }
    return elements;
  }

  KernelWriter& writer_;
  kir::Builder& b_ = writer_.builder();
  BlockShape shape_;
  int lanes_ = shape_.lanes(shape_.sum_type);
  int across_ = shape_.side / columns, rows_ = shape_.rows * across_ / shape_.threads;
  Value first_row_ = b_.mul(b_.quotient(writer_.thread_id(), across_), rows_);
  Value first_column_ = b_.mul(b_.remainder(writer_.thread_id(), across_), columns);
};

/// A subgroup has some fragments side by side.
class FragmentBlocks final : public Blocks {
 public:
  FragmentBlocks(KernelWriter& writer, const BlockShape& shape) : writer_(writer), shape_(shape) {}

  Value index(const BlockTile& tile, Value outer, Value depth) override {
    return plain_index(b_, shape_, tile, outer, depth);
  }

  Values zeros() override {
    return Values(each_,
                  b_.zero_fragment(kir::sum_type(shape_.fragment_type()), unit_.rows * unit_.columns / subgroup_size_));
  }

  Values multiply(const BlockTile& left, const BlockTile& right, const Values& so_far) override {
    Values sums = so_far;
    for (int depth = 0; depth < shape_.side; depth += unit_depth_) {
      const Value x = load(left, first_row_, depth);
      for (int i = 0; Value& sum : sums)
        sum = b_.fragment_multiply(x, load(right, b_.add(first_column_, i++ * unit_.columns), depth), sum);
    }
    return sums;
  }

  void store(kir::Memory array, const Values& sums) override {
    const int pitch = shape_.pitch(shape_.side, shape_.sum_type);
    const Value first = b_.add(b_.mul(first_row_, pitch), first_column_), distance = writer_.integer(pitch);
    for (int i = 0; const Value sum : sums) b_.fragment_store(array, b_.add(first, i++ * unit_.columns), distance, sum);
  }

 private:
  Value load(const BlockTile& tile, Value outer, int depth) {
    const kir::Type type{shape_.fragment_type(),
                         (tile.is_left ? unit_.rows : unit_.columns) * unit_depth_ / subgroup_size_,
                         tile.is_left ? Fragment::Left : Fragment::Right};
    const Value start = index(tile, outer, writer_.integer(depth));
    return b_.fragment_load(type, tile.array, start, writer_.integer(pitch_of(shape_, tile)),
                            tile.is_left == tile.is_turned);
  }

  KernelWriter& writer_;
  kir::Builder& b_ = writer_.builder();
  BlockShape shape_;
  const ir::MatrixUnit& unit_ = writer_.problem().target.matrix;
  int unit_depth_ = kir::fragment_depth(unit_, shape_.fragment_type());
  int subgroup_size_ = writer_.problem().target.subgroup_size;
  int across_ = shape_.threads / subgroup_size_ / (shape_.rows / unit_.rows);
  int each_ = shape_.side / unit_.columns / across_;
  Value subgroup_ = b_.quotient(writer_.thread_id(), subgroup_size_);
  Value first_row_ = b_.mul(b_.quotient(subgroup_, across_), unit_.rows);
  Value first_column_ = b_.mul(b_.remainder(subgroup_, across_), each_* unit_.columns);
};

}  // namespace

std::unique_ptr<Blocks> Blocks::make(KernelWriter& writer, const BlockShape& shape) {
  if (shape.uses_fragments) return std::make_unique<FragmentBlocks>(writer, shape);
  return std::make_unique<RegisterBlocks>(writer, shape);
}

}  // namespace ingot::codegen::gpu
