#include "codegen/schedule/gpu/product/staging.hpp"

#include <algorithm>
#include <numeric>

#include "codegen/schedule/locate.hpp"

namespace ingot::codegen::gpu {
namespace {

using kir::Value;

constexpr int min_copy_bytes = 4;
// More lanes of a one-byte type only cost registers.
constexpr int max_lanes = 8;

int lanes_of(const Problem& problem, const Product& product, const Factor& factor, int outer, int depth) {
  const int widest = std::min(max_lanes, problem.target.vector_bytes / ir::size_of(product.factor_type));
  return lanes_dividing(problem, factor.is_turned ? factor.outer : product.depth,
                        std::gcd(widest, factor.is_turned ? outer : depth));
}

}  // namespace

Value load_factor(KernelWriter& writer, Evaluator& evaluator, const Product& product, const Factor& factor,
                  const Position& at, int depth) {
  kir::Builder& b = writer.builder();
  if (const std::vector<Location> locations = locate(writer, factor.node, at); locations.size() == 1) {
    return writer.load(locations[0].buffer, locations[0].at);
  }
  const Value value = evaluator.evaluate(factor.node, at);
  if (writer.problem().divides(depth, product.depth)) return value;
  return b.select(at.mask.any, value, b.constant(product.factor_type, 0));
}

Staging::Staging(KernelWriter& writer, const Product& product, const Factor& factor, int outer, int depth, int threads)
    : writer_(writer),
      evaluator_(writer),
      product_(product),
      factor_(factor),
      outer_(outer),
      depth_(depth),
      threads_(threads),
      lanes_(lanes_of(writer.problem(), product, factor, outer, depth)),
      pieces_(outer * depth / lanes_),
      copies_(can_copy()) {}

// Tries a piece in a kernel that is thrown away.
bool Staging::can_copy() const {
  if (!writer_.problem().target.has_async_copies || lanes_ * ir::size_of(product_.factor_type) < min_copy_bytes)
    return false;
  KernelWriter trial(writer_.problem(), "trial", threads_);
  const Value unknown = trial.thread_id();
  const ir::Index outer = trial.aligned_run(unknown, factor_.is_turned ? lanes_ : 1, factor_.outer);
  const ir::Index depth = trial.aligned_run(unknown, factor_.is_turned ? 1 : lanes_, product_.depth);
  const ir::Index at =
      product_.factor_index(trial.indices(), factor_, trial.variable(unknown, product_.batches), outer, depth);
  const std::vector<Location> locations = locate(trial, factor_.node, {at});
  return !locations.empty() &&
         std::ranges::all_of(locations, [&](const Location& each) { return trial.alignment(each.at.index) == lanes_; });
}

ir::Index Staging::index_along(Value coordinate, bool is_run, std::int64_t extent) {
  const int lanes = is_run ? lanes_ : 1;
  return writer_.aligned_run(writer_.builder().quotient(coordinate, lanes), lanes, extent);
}

Piece Staging::piece(const TileStart& start, Value thread, Value round) {
  kir::Builder& b = writer_.builder();
  const int line = (factor_.is_turned ? outer_ : depth_) / lanes_;
  const Value number = b.add(thread, b.mul(round, threads_));
  // Where it can, a thread keeps its place along the lines, so that what follows from that is computed once.
  const bool keeps_place = threads_ % line == 0;
  const Value along = b.mul(b.remainder(keeps_place ? thread : number, line), lanes_);
  const Value beside =
      keeps_place ? b.add(b.quotient(thread, line), b.mul(round, threads_ / line)) : b.quotient(number, line);

  Piece piece{factor_.is_turned ? along : beside, factor_.is_turned ? beside : along, {}, {}};
  if (pieces_ % threads_ != 0) piece.is_in_tile = b.less(number, pieces_);
  const Value outer = b.add(start.outer, piece.outer), depth = b.add(start.depth, piece.depth);
  const ir::Index outer_index = index_along(outer, factor_.is_turned, factor_.outer);
  const ir::Index depth_index = index_along(depth, !factor_.is_turned, product_.depth);
  piece.at.index = product_.factor_index(writer_.indices(), factor_, writer_.variable(start.batch, product_.batches),
                                         outer_index, depth_index);

  const Value in_outer = writer_.is_within(outer, factor_.outer, outer_, factor_.is_left ? Role::Rows : Role::Columns);
  piece.at.mask.any =
      b.both(b.both(piece.is_in_tile, in_outer), writer_.is_within(depth, product_.depth, depth_, Role::Count));
  return piece;
}

Value Staging::load(const Piece& piece) {
  return writer_.builder().splat(load_factor(writer_, evaluator_, product_, factor_, piece.at, depth_), lanes_);
}

void Staging::copy(const Piece& piece, kir::Memory array, Value index) {
  kir::Builder& b = writer_.builder();
  for (const Location& from : locate(writer_, factor_.node, piece.at)) {
    const Value source = writer_.first_lane(from.at.index);
    b.when(b.both(piece.is_in_tile, from.applies),
           [&] { b.copy_async(array, index, from.buffer, source, lanes_, from.at.mask.any); });
  }
}

}  // namespace ingot::codegen::gpu
