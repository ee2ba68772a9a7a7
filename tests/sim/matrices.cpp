// Products of fragments and of warpgroups' tiles. A fragment lies row-major through its subgroup's lanes.
#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "codegen/kir/matrices.hpp"
#include "tests/sim/cluster.hpp"

namespace ingot::sim {
namespace {

using ir::Bits;
using kir::Fragment;

constexpr int row_alignment_bytes = 16;
constexpr std::uint32_t tf32_bits = 0xffffe000;
constexpr double undefined_byte = 113;
constexpr int tile_rows = 64, subgroup_rows = 16;

/// Doubles hold every I32 sum.
struct Matrix {
  int rows, columns;
  std::vector<double> elements = std::vector<double>(static_cast<std::size_t>(rows) * columns);

  double& at(int row, int column) { return elements[row * columns + column]; }
};

void add_product(const Matrix& left, const Matrix& right, int depth, Matrix& sum) {
  for (int row = 0; row < sum.rows; ++row) {
    for (int k = 0; k < depth; ++k) {
      const double scale = left.elements[row * left.columns + k];
      for (int column = 0; column < sum.columns; ++column)
        sum.at(row, column) += scale * right.elements[k * sum.columns + column];
    }
  }
}

float to_float(Bits bits) { return std::bit_cast<float>(static_cast<std::uint32_t>(bits)); }

double sum_value(Bits bits, DType factors) {
  if (factors == DType::I8 || factors == DType::F64) return ir::to_double(bits, kir::sum_type(factors));
  return to_float(bits);
}

Bits sum_bits(double sum, DType factors) {
  constexpr std::uint32_t fp8_kept = ~0U << (std::numeric_limits<float>::digits - kir::fp8_sum_bits);
  if (factors == DType::I8) return ir::from_integer(static_cast<std::int64_t>(sum), DType::I32);
  if (factors == DType::F64) return std::bit_cast<Bits>(sum);
  return std::bit_cast<std::uint32_t>(static_cast<float>(sum)) & (ir::is_fp8(factors) ? fp8_kept : ~0U);
}

double factor_value(Bits bits, DType dtype) {
  if (dtype != DType::BF16 && dtype != DType::F32) return ir::to_double(bits, dtype);
  return to_float(dtype == DType::BF16 ? bits << 16 : bits & tf32_bits);
}

/// An operand that a whole subgroup must agree on.
std::int64_t uniform_operand(Cluster& cluster, std::size_t position, int first_thread) {
  const Register operand = cluster.operand(position);
  for (int thread = first_thread; thread < first_thread + cluster.target.subgroup_size; ++thread) {
    if (operand.index(thread) == operand.index(first_thread)) continue;
    cluster.at.thread = thread;
    throw Fault{"divergent operand: it differs within a subgroup"};
  }
  return operand.index(first_thread);
}

// ---- Fragments

Matrix matrix_for(const ir::Target& target, kir::Type type) {
  const ir::MatrixUnit& unit = target.matrix;
  if (type.fragment != Fragment::Sum && !kir::takes_fragments(unit, type.dtype))
    throw Fault{"the matrix unit does not take this type"};
  const int depth = kir::fragment_depth(unit, type.dtype);
  Matrix matrix{type.fragment == Fragment::Right ? depth : unit.rows,
                type.fragment == Fragment::Left ? depth : unit.columns};
  if (matrix.rows * matrix.columns != type.lanes * target.subgroup_size) throw Fault{"a fragment has the wrong lanes"};
  return matrix;
}

void read_factor(Register fragment, int first_thread, Matrix& matrix) {
  std::ranges::transform(fragment.at(first_thread), fragment.at(first_thread) + matrix.elements.size(),
                         matrix.elements.begin(), [&](Bits bits) { return factor_value(bits, fragment.type.dtype); });
}

// ---- Warpgroups

/// Starts to read the tile that is operand `side` of a warpgroup product: its outer elements from `first` on, as
/// columns if it is the right one.
Matrix read_tile(Cluster& cluster, int side, int first, int count, Stretch& stretch, std::int64_t offset = 0) {
  const auto [instruction, thread] = cluster.at;
  const kir::Memory array = side == 0 ? instruction->memory : instruction->second;
  const DType dtype = cluster.kernel.dtype(array);
  const int line = kir::tile_line_bytes / ir::size_of(dtype);
  const bool is_turned = kir::WarpgroupForm::of(instruction->immediate).is_turned[side];
  const std::int64_t start = uniform_operand(cluster, 1 + side, thread) + offset;
  check_alignment("index", start, kir::tile_alignment / ir::size_of(dtype));
  if (is_turned && !ir::is_half(dtype)) throw Fault{"only a tile of a half type can be turned"};

  const int skipped = is_turned ? 0 : first;
  const std::int64_t lines = is_turned ? ir::round_up(count, line) : count;
  stretch = cluster.own(array, start + std::int64_t{skipped} * line, lines * line);
  // Lines that only give results past the edge may be undefined. Any other result that meets one shows it.
  std::vector<Bits> bits(stretch.count, ir::from_double(dtype == DType::I8 ? undefined_byte : std::nan(""), dtype));
  cluster.shared.start_reading(stretch, bits.data(), thread);

  Matrix matrix{side == 0 ? count : line, side == 0 ? line : count};
  for (int i = 0; i < count; ++i) {
    const int outer = first + i - skipped;
    for (int k = 0; k < line; ++k) {
      const int index = is_turned ? (outer / line * line + k) * line + outer % line : outer * line + k;
      (side == 0 ? matrix.at(i, k) : matrix.at(k, i)) = factor_value(bits[swizzled(index, line)], dtype);
    }
  }
  return matrix;
}

/// A turned right operand whose squares lie apart, one square at a time.
Matrix read_right_tile(Cluster& cluster, int columns, std::vector<Stretch>& stretches) {
  const std::int64_t lines_between = kir::WarpgroupForm::of(cluster.at.instruction->immediate).lines_between_squares;
  if (lines_between == 0) return read_tile(cluster, 1, 0, columns, stretches.emplace_back());
  Matrix whole{tile_rows, columns};
  for (int first = 0; first < columns; first += tile_rows) {
    Matrix square = read_tile(cluster, 1, 0, tile_rows, stretches.emplace_back(), first * lines_between);
    for (int k = 0; k < tile_rows; ++k)
      std::copy_n(&square.at(k, 0), std::min(tile_rows, columns - first), &whole.at(k, first));
  }
  return whole;
}

/// Calls `visit(thread, lane, element)` for the sums that the current thread's subgroup holds.
template <class Function>
void for_each_sum(int first_thread, Matrix& sums, Function visit) {
  for (int t = 0; t < 32; ++t) {
    for (int i = 0; i < sums.columns / 2; ++i)
      visit(first_thread + t, i, sums.at(t / 4 + i / 2 % 2 * 8, i / 4 * 8 + t % 4 * 2 + i % 2));
  }
}

}  // namespace

void move_fragment(Cluster& cluster, const Threads& active) {
  const kir::Instruction& instruction = *cluster.at.instruction;
  const bool is_load = instruction.code == kir::Code::FragmentLoad, is_transposed = instruction.immediate != 0;
  const Register fragment = is_load ? cluster.result() : cluster.operand(0);
  const Matrix shape = matrix_for(cluster.target, fragment.type);
  const DType stored = cluster.kernel.dtype(instruction.memory);
  const int run = is_transposed || stored != fragment.type.dtype ? 1 : std::min(fragment.type.lanes, shape.columns);
  cluster.require_whole(active, cluster.target.subgroup_size, "fragment access");
  active.for_each_group(cluster.target.subgroup_size, [&](int first) {
    const std::int64_t index = uniform_operand(cluster, is_load ? 0 : 1, first);
    const std::int64_t pitch = uniform_operand(cluster, is_load ? 1 : 2, first);
    check_alignment("index", index, row_alignment_bytes / ir::size_of(stored));
    check_alignment("pitch", pitch, row_alignment_bytes / ir::size_of(stored));
    for (int element = 0; element < shape.rows * shape.columns; element += run) {
      const int thread = cluster.at.thread = first + element / fragment.type.lanes;
      const int row = element / shape.columns, column = element % shape.columns;
      const Stretch place =
          cluster.own(instruction.memory, index + (is_transposed ? column * pitch + row : row * pitch + column), run);
      Bits* lanes = fragment.at(first) + element;
      if (stored == fragment.type.dtype) {
        is_load ? cluster.shared.load(place, lanes, thread) : cluster.shared.store(place, lanes, thread);
      } else if (is_load) {
        cluster.shared.load(place, lanes, thread);
        *lanes = std::bit_cast<Bits>(double{to_float(*lanes)});
      } else {
        const Bits narrow = sum_bits(std::bit_cast<double>(*lanes), stored);
        cluster.shared.store(place, &narrow, thread);
      }
    }
  });
}

void multiply_fragments(Cluster& cluster, const Threads& active) {
  const Register a = cluster.operand(0), b = cluster.operand(1), c = cluster.operand(2), result = cluster.result();
  Matrix left = matrix_for(cluster.target, a.type), right = matrix_for(cluster.target, b.type);
  Matrix sum = matrix_for(cluster.target, c.type);
  cluster.require_whole(active, cluster.target.subgroup_size, "product");
  active.for_each_group(cluster.target.subgroup_size, [&](int first) {
    read_factor(a, first, left);
    read_factor(b, first, right);
    std::ranges::transform(c.at(first), c.at(first) + sum.elements.size(), sum.elements.begin(),
                           [&](Bits bits) { return sum_value(bits, a.type.dtype); });
    add_product(left, right, left.columns, sum);
    std::ranges::transform(sum.elements, result.at(first), [&](double each) { return sum_bits(each, a.type.dtype); });
  });
}

// Each subgroup has its own rows, and runs on its own.
void multiply_tiles(Cluster& cluster, const Threads& active) {
  const Register before = cluster.operand(0), after = cluster.result();
  const int subgroup = cluster.target.subgroup_size;
  const DType factors = cluster.kernel.dtype(cluster.at.instruction->second);
  cluster.require_whole(active, subgroup, "product");
  active.for_each_group(subgroup, [&](int first) {
    cluster.at.thread = first;
    RunningProduct running{{}, cluster.at};
    Matrix sums{subgroup_rows, 2 * before.type.lanes};
    Matrix left{subgroup_rows, tile_rows};
    if (const Register given = cluster.operand(1); given.type.lanes > 1) {
      for_each_sum(first, left, [&](int thread, int lane, double& each) {
        each = factor_value(given.at(thread)[lane], given.type.dtype);
      });
    } else {
      left =
          read_tile(cluster, 0, first / subgroup * subgroup_rows % tile_rows, sums.rows, running.tiles.emplace_back());
    }
    const Matrix right = read_right_tile(cluster, sums.columns, running.tiles);
    if (uniform_operand(cluster, 3, first) != 0) {
      for_each_sum(first, sums,
                   [&](int thread, int lane, double& sum) { sum = sum_value(before.at(thread)[lane], factors); });
    }
    const int quarters = kir::WarpgroupForm::of(cluster.at.instruction->immediate).quarters;
    add_product(left, right, left.columns / kir::WarpgroupForm::quarters_in_a_line * quarters, sums);
    for_each_sum(first, sums,
                 [&](int thread, int lane, double sum) { after.at(thread)[lane] = sum_bits(sum, factors); });
    cluster.products[first / subgroup].push_back(running);
  });
}

void wait_for_products(Cluster& cluster, const Threads& active) {
  cluster.require_whole(active, cluster.target.subgroup_size, "wait");
  active.for_each_group(cluster.target.subgroup_size, [&](int first) {
    auto& running = cluster.products[first / cluster.target.subgroup_size];
    for (; running.size() > cluster.at.instruction->immediate; running.erase(running.begin())) {
      for (const Stretch& tile : running.front().tiles) cluster.shared.finish_reading(tile, first);
    }
  });
}

}  // namespace ingot::sim
