#include "runtime/host/products.hpp"

#include <algorithm>
#include <utility>
#include <vector>

namespace ingot::runtime::host {
namespace {

// This many rows share each pass over the right matrix, while their sums stay in the cache.
constexpr std::int64_t rows_per_pass = 8;

struct Floats {
  using Sum = double;
  static Sum widen(ir::Bits value, DType dtype) { return ir::to_double(value, dtype); }
  static ir::Bits narrow(Sum sum, DType dtype) { return ir::from_double(sum, dtype); }
};

/// The low bits of sums and products do not depend on the high ones. Only I8 may have a wider result, and need its
/// sign.
struct Integers {
  using Sum = std::uint64_t;
  static Sum widen(ir::Bits value, DType dtype) {
    return dtype == DType::I8 ? static_cast<Sum>(static_cast<std::int8_t>(value)) : value;
  }
  static ir::Bits narrow(Sum sum, DType /*dtype*/) { return sum; }
};

template <class Kind>
class Multiplier {
 public:
  Multiplier(const Source& left, const Source& right, const Result& result)
      : left_(left), right_(right), result_(result) {}

  /// Multiplies the matrices that start at these positions.
  void multiply(std::int64_t left_start, std::int64_t right_start, std::int64_t result_start) {
    if (std::exchange(widened_start_, right_start) != right_start) {
      for (std::int64_t at = right_start; Sum& value : widened_) value = Kind::widen(right_[at++], right_.dtype);
    }
    for (std::int64_t row = 0; row < rows_; row += rows_per_pass) {
      sum_rows(left_start + row * depth_, std::min(rows_per_pass, rows_ - row));
      for (const Sum sum : sums_) result_.set(result_start++, Kind::narrow(sum, result_.node.dtype));
    }
  }

 private:
  using Sum = Kind::Sum;

  void sum_rows(std::int64_t left_start, std::int64_t rows) {
    const std::int64_t columns = columns_;
    sums_.assign(static_cast<std::size_t>(rows * columns), 0);
    for (std::int64_t k = 0; k < depth_; ++k) {
      const Sum* line = widened_.data() + k * columns;
      for (std::int64_t row = 0; row < rows; ++row) {
        const Sum factor = Kind::widen(left_[left_start + row * depth_ + k], left_.dtype);
        Sum* sums = sums_.data() + row * columns;
        for (std::int64_t column = 0; column < columns; ++column) sums[column] += factor * line[column];
      }
    }
  }

  const Source &left_, &right_;
  const Result& result_;
  std::int64_t rows_ = left_.shape[-2], depth_ = left_.shape[-1], columns_ = right_.shape[-1];
  std::vector<Sum> widened_ = std::vector<Sum>(static_cast<std::size_t>(depth_ * columns_));  // the right matrix
  std::int64_t widened_start_ = -1;
  std::vector<Sum> sums_;
};

template <class Kind>
void run_batches(const Source& left, const Source& right, const Result& result) {
  const Shape& shape = result.node.shape;
  const Shape batches = ir::with_extent(ir::with_extent(shape, -1, 1), -2, 1);
  Multiplier<Kind> multiplier(left, right, result);
  walk(batches, std::array{dense(left.shape, shape.size()), dense(right.shape, shape.size()), dense(shape)},
       [&](std::int64_t, const auto& starts) { multiplier.multiply(starts[0], starts[1], starts[2]); });
}

}  // namespace

void run_matmul(const Source& left, const Source& right, const Result& result) {
  if (ir::is_float(left.dtype)) return run_batches<Floats>(left, right, result);
  run_batches<Integers>(left, right, result);
}

}  // namespace ingot::runtime::host
