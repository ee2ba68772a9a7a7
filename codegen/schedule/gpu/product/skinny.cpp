// Products with few rows or few columns, whose time is that of reading the big factor. It goes straight to registers,
// each element once. The threads that share results combine them by shuffles, and then through workgroup memory.
#include <algorithm>

#include "codegen/schedule/gpu/product/arithmetic.hpp"
#include "codegen/schedule/gpu/product/norm.hpp"
#include "codegen/schedule/gpu/product/skinny_layout.hpp"
#include "codegen/schedule/gpu/product/staging.hpp"
#include "codegen/schedule/unpack.hpp"

namespace ingot::codegen::gpu {
namespace {

using kir::Value;

/// Where one thread is on an axis.
struct Place {
  const SkinnyAxis& axis;
  Value first;

  Value coordinate(kir::Builder& b, int element) const {
    return b.add(first, element / axis.lanes * axis.lanes * axis.threads + element % axis.lanes);
  }
};

/// A thread's elements of a factor in one step, as they were loaded.
struct Block {
  kir::Values pieces;  ///< in order of their outer coordinates, then of their depths
  int outer_lanes, depth_lanes, depth;
  kir::Values scales = {};  ///< of a packed factor: what each piece has yet to be multiplied by

  Value element(kir::Builder& b, int outer, int along) const {
    const Value piece = pieces[outer / outer_lanes * (depth / depth_lanes) + along / depth_lanes];
    return b.extract(piece, outer % outer_lanes + along % depth_lanes);
  }
};

class Skinny {
 public:
  Skinny(const Problem& problem, const Product& product, const SkinnyLayout& layout)
      : product_(product),
        layout_(layout),
        tiling_(layout.tiling),
        writer_(problem, "skinny", tiling_.threads),
        b_(writer_.builder()),
        dtype_(working_type(product)),
        share_(find_share(writer_, product, tiling_)) {
    const Value thread = writer_.thread_id();
    const int nearest = (layout.is_turned ? layout.big : layout.depth).threads;
    const Value near = b_.remainder(thread, nearest), far = b_.quotient(thread, nearest);
    big_thread_ = layout.is_turned ? near : far;
    depth_thread_ = layout.is_turned ? far : near;
  }

  Schedule write() {
    b_.kernel().resident_workgroups = layout_.resident_workgroups;
    // In a single step, the weights are asked for first.
    const bool is_one_step = writer_.problem().is_exact() && product_.depth <= tiling_.depth;
    if (has_norm() && !is_one_step) normed_.emplace(writer_, product_);
    const kir::Values zeros(static_cast<std::size_t>(layout_.sums(product_)), b_.constant(dtype_, 0));
    const kir::Values sums = b_.loop(writer_.integer(0), share_.steps, writer_.integer(1), zeros,
                                     [&](Value step, const kir::Values& so_far) { return add_step(step, so_far); });
    const kir::Memory partials = b_.add_workgroup_array(dtype_, layout_.partial_sums(product_));
    leave_partial_sums(partials, sums);
    b_.barrier();
    b_.repeat(writer_.thread_id(), writer_.integer(std::int64_t{tiling_.rows} * tiling_.columns), tiling_.threads,
              [&](Value result) { finish(partials, result); });
    return finish_schedule(writer_, product_, tiling_, "skinny");
  }

 private:
  bool has_norm() const { return writer_.problem().optimization.domain.has_value(); }

  Block load(const Factor& factor, const Place& depth) {
    const bool is_big = factor.is_left == layout_.is_left_big;
    const Value corner = factor.is_left ? share_.corner.row : share_.corner.column;
    const Place outer{is_big ? layout_.big : layout_.small,
                      is_big ? b_.add(corner, b_.mul(big_thread_, layout_.big.lanes)) : writer_.integer(0)};
    Block block{
        {}, factor.is_turned ? outer.axis.lanes : 1, factor.is_turned ? 1 : depth.axis.lanes, depth.axis.each()};
    Evaluator evaluator(writer_);
    const ir::Index batch = writer_.variable(share_.corner.batch, product_.batches);
    const auto index = [&](Value coordinate, int lanes, std::int64_t extent) {
      return writer_.aligned_run(b_.quotient(coordinate, lanes), lanes, extent);
    };
    // Neighbours along the depth that are known to be such share their loads of scales.
    const bool has_codes = stored_bits(writer_.problem().graph(), factor) < 8 * ir::size_of(product_.factor_type);
    const int together = has_codes && factor.is_turned && writer_.problem().is_exact() ? depth.axis.lanes : 1;
    ir::Indices& indices = writer_.indices();
    for (int i = 0; i < outer.axis.each(); i += block.outer_lanes) {
      const Value x = outer.coordinate(b_, i);
      const Value in_outer =
          writer_.is_within(x, factor.outer, outer.axis.size(), factor.is_left ? Role::Rows : Role::Columns);
      const ir::Index line = index(x, block.outer_lanes, factor.outer);
      ir::Index run;
      for (int k = 0; k < block.depth; k += block.depth_lanes) {
        const Value y = depth.coordinate(b_, k - k % together);
        if (k % together == 0) run = writer_.variable(b_.quotient(y, together), product_.depth / together);
        const ir::Index along = together == 1 ? index(y, block.depth_lanes, product_.depth)
                                              : indices.multiply_add(run, together, indices.constant(k % together));
        const Position at{product_.factor_index(indices, factor, batch, line, along),
                          {b_.both(in_outer, writer_.is_within(y, product_.depth, tiling_.depth, Role::Count))}};
        if (is_big && layout_.is_packed) {
          const auto [levels, scale] = unpack_factor(writer_, evaluator, factor, at);
          block.pieces.push_back(levels);
          block.scales.push_back(scale);
        } else if (factor.is_left && normed_) {
          block.pieces.push_back(normed_->load(at, tiling_.depth));
        } else {
          block.pieces.push_back(load_factor(writer_, evaluator, product_, factor, at, tiling_.depth));
        }
      }
    }
    return block;
  }

  // The sums are in order of their siblings, small coordinates and big ones.
  kir::Values add_step(Value step, kir::Values sums) {
    const Value first = b_.add(share_.first_depth, b_.mul(step, tiling_.depth));
    const Place depth{layout_.depth, b_.add(first, b_.mul(depth_thread_, layout_.depth.lanes))};
    std::vector<Block> rights;
    rights.reserve(product_.rights.size());
    for (const Factor& right : product_.rights) rights.push_back(load(right, depth));
    if (has_norm() && !normed_) normed_.emplace(writer_, product_);
    Block left = load(product_.left, depth);
    const auto widen = [&](Block& block) {
      for (Value& piece : block.pieces) piece = b_.cast(piece, dtype_);
    };
    widen(left);
    std::ranges::for_each(rights, widen);

    for (int k = 0; k < layout_.depth.each(); k += layout_.is_packed ? layout_.depth.lanes : 1) {
      for (auto sum = sums.begin(); const Block& right : rights) {
        const Block &big = layout_.is_left_big ? left : right, &small = layout_.is_left_big ? right : left;
        if (layout_.is_packed) {
          add_scaled_pieces(big, small, k, sum);
          sum += layout_.small.each() * layout_.big.each();
          continue;
        }
        for (int i = 0; i < layout_.small.each() * layout_.big.each(); ++i, ++sum) {
          const Value x = small.element(b_, i / layout_.big.each(), k);
          *sum = multiply_add(b_, x, big.element(b_, i % layout_.big.each(), k), *sum);
        }
      }
    }
    return sums;
  }

  // A piece's scale is applied once, to its sum. Line follows line, so that few are unpacked at a time.
  void add_scaled_pieces(const Block& big, const Block& small, int first, kir::Values::iterator sums) {
    for (int line = 0; line < layout_.big.each(); ++line) {
      const Value scale = big.scales[(line * big.depth + first) / big.depth_lanes];
      for (int i = 0; i < layout_.small.each(); ++i) {
        Value part = b_.mul(small.element(b_, i, first), big.element(b_, line, first));
        for (int k = first + 1; k < first + big.depth_lanes; ++k)
          part = multiply_add(b_, small.element(b_, i, k), big.element(b_, line, k), part);
        Value& sum = sums[i * layout_.big.each() + line];
        sum = multiply_add(b_, part, scale, sum);
      }
    }
  }

  // At each distance a thread hands over half of its sums and takes on the other half, for as long as they halve. That
  // takes one shuffle for each sum in all, and not one at each distance.
  void leave_partial_sums(kir::Memory partials, kir::Values sums) {
    const int stride = layout_.is_turned ? layout_.big.threads : 1;
    Value first = writer_.integer(0), is_writer;
    for (int distance = 1; distance < layout_.neighbours; distance *= 2) {
      const Value is_low = b_.equal(b_.remainder(b_.quotient(depth_thread_, distance), 2), 0);
      if (sums.size() % 2 != 0) {
        for (Value& sum : sums) sum = b_.add(sum, b_.shuffle_xor(sum, distance * stride));
        is_writer = b_.both(is_writer, is_low);
        continue;
      }
      const std::size_t half = sums.size() / 2;
      for (std::size_t i = 0; i < half; ++i) {
        const Value taken = b_.shuffle_xor(b_.select(is_low, sums[half + i], sums[i]), distance * stride);
        sums[i] = b_.add(b_.select(is_low, sums[i], sums[half + i]), taken);
      }
      sums.resize(half);
      first = b_.select(is_low, first, b_.add(first, static_cast<std::int64_t>(half)));
    }
    const Value group = b_.quotient(depth_thread_, layout_.neighbours);
    for (int i = 0; const Value sum : sums) {
      b_.store(partials, partial_index(group, b_.add(first, i++), big_thread_), sum, 1, is_writer);
    }
  }

  Value partial_index(Value group, Value sum, Value big_thread) {
    return b_.add(b_.mul(b_.add(b_.mul(group, layout_.sums(product_)), sum), layout_.big.threads), big_thread);
  }

  Value total(kir::Memory partials, Value sum, Value big_thread) {
    Value result;
    for (int group = 0; group < layout_.groups(); ++group) {
      const Value part = b_.load(partials, partial_index(writer_.integer(group), sum, big_thread));
      result = result ? b_.add(result, part) : part;
    }
    return result;
  }

  void finish(kir::Memory partials, Value result) {
    const Value y = b_.quotient(result, tiling_.columns), x = b_.remainder(result, tiling_.columns);
    const Value row = b_.add(share_.corner.row, y), column = b_.add(share_.corner.column, x);
    const Value is_inside = b_.both(writer_.is_within(row, product_.rows, tiling_.rows, Role::Rows),
                                    writer_.is_within(column, product_.columns, tiling_.columns, Role::Columns));
    b_.when(is_inside, [&] {
      const SkinnyAxis& axis = layout_.big;
      const Value big = layout_.is_left_big ? y : x, run = b_.quotient(big, axis.lanes);
      const Value element = b_.add(b_.mul(b_.quotient(run, axis.threads), axis.lanes), b_.remainder(big, axis.lanes));
      const Value sum = b_.add(b_.mul(layout_.is_left_big ? x : y, axis.each()), element);
      kir::Values totals;
      for (int sibling = 0; sibling < product_.siblings(); ++sibling) {
        const int skipped = sibling * layout_.small.each() * axis.each();
        totals.push_back(total(partials, b_.add(sum, skipped), b_.remainder(run, axis.threads)));
      }
      const ir::Index batch = writer_.variable(share_.corner.batch, product_.batches);
      const ir::Index row_index = writer_.variable(row, product_.rows);
      const Position at{
          product_.result_index(writer_.indices(), batch, row_index, writer_.variable(column, product_.columns))};
      Evaluator evaluator(writer_);
      deliver(writer_, evaluator, product_, share_.split, std::array{at}, std::array{totals});
    });
  }

  const Product& product_;
  const SkinnyLayout& layout_;
  const Tiling& tiling_;
  KernelWriter writer_;
  kir::Builder& b_;
  DType dtype_;
  Share share_;
  Value big_thread_, depth_thread_;
  std::optional<NormedRow> normed_;
};

}  // namespace

Candidates skinny_products(const Problem& problem, const Product& product) {
  Candidates candidates;
  for (const SkinnyLayout& layout : skinny_layouts(problem, product)) {
    candidates.emplace_back([&problem, &product, layout] { return Skinny(problem, product, layout).write(); });
  }
  return candidates;
}

}  // namespace ingot::codegen::gpu
