#include "codegen/schedule/gpu/product/hopper/repack.hpp"

#include "codegen/schedule/gpu/traffic.hpp"

namespace ingot::codegen::gpu::hopper {
namespace {

using kir::Value;

constexpr int threads = 256;
// A thread's elements lie a workgroup apart, since the source allows no wide loads.
constexpr std::int64_t elements_per_thread = 8, span = threads * elements_per_thread;

std::int64_t scratch_size(const Product& product, const Mapped& mapped) {
  return product.batches * mapped.rows * mapped.pitch;
}

Launch write_copy(const Problem& problem, const Product& product, const Factor& factor, const Mapped& mapped) {
  KernelWriter writer(problem, "repack", threads);
  kir::Builder& b = writer.builder();
  Evaluator evaluator(writer);
  const std::int64_t size = scratch_size(product, mapped);
  const Value first = b.add(b.mul(writer.workgroup_id(), span), writer.thread_id());
  std::vector<std::pair<Position, Value>> loaded;
  for (std::int64_t i = 0; i < elements_per_thread; ++i) {
    const Value place = b.add(first, i * threads), pitch = writer.size(mapped.pitch, Role::Stride),
                rows = writer.size(mapped.rows, Role::Rows);
    const Value line = b.quotient(place, pitch), along = b.remainder(place, pitch);
    const Mask mask{b.both(b.less(along, writer.size(mapped.columns, Role::Columns)),
                           writer.is_within(place, size, span, Role::Count))};
    const ir::Index batch = writer.variable(b.quotient(line, rows), product.batches);
    const ir::Index row = writer.variable(b.remainder(line, rows), mapped.rows),
                    column = writer.variable(along, mapped.columns);
    const ir::Index from = product.factor_index(writer.indices(), factor, batch, factor.is_turned ? column : row,
                                                factor.is_turned ? row : column);
    loaded.emplace_back(Position{writer.variable(place, size), mask}, evaluator.evaluate(factor.node, {from, mask}));
  }
  for (const auto& [at, value] : loaded) writer.store(repacked(writer, product, mapped, true), at, value);
  return writer.finish(ir::ceil_div(size, span));
}

// A thread turns a block in its registers. It and its neighbour fill one sector of each row.
Launch write_turn(const Problem& problem, const Product& product, const Factor& factor, const Mapped& mapped) {
  constexpr int length = 16, max_lanes = 4, neighbours = 2;
  KernelWriter writer(problem, "turn", threads);
  kir::Builder& b = writer.builder();
  ir::Indices& indices = writer.indices();
  const int lanes = lanes_dividing(problem, mapped.rows, max_lanes);
  const std::int64_t blocks = scratch_size(product, mapped) / (std::int64_t{lanes} * length);
  const Value number = b.add(b.mul(writer.workgroup_id(), threads), writer.thread_id());
  b.when(writer.is_within(number, blocks, threads, Role::Count), [&] {
    const Value across = writer.own_size(mapped.rows / lanes),
                down = writer.own_size(mapped.pitch / length / neighbours);
    const Value pair = b.quotient(number, neighbours), band = b.quotient(pair, across), run = b.remainder(pair, across);
    const Value piece = b.add(b.mul(b.remainder(band, down), neighbours), b.remainder(number, neighbours));
    const ir::Index batch = writer.variable(b.quotient(band, down), product.batches);
    Evaluator evaluator(writer);
    kir::Values loaded;
    for (int i = 0; i < length; ++i) {
      const Value depth = b.add(b.mul(piece, length), i);
      const ir::Index from = product.factor_index(indices, factor, batch, writer.aligned_run(run, lanes, mapped.rows),
                                                  writer.variable(depth, mapped.columns));
      const Mask mask{writer.is_within(depth, mapped.columns, line_length(product), Role::Columns)};
      loaded.push_back(evaluator.evaluate(factor.node, {from, mask}));
    }
    for (int lane = 0; lane < lanes; ++lane) {
      kir::Values line;
      for (const Value each : loaded) line.push_back(b.extract(each, lane));
      const ir::Index row =
          indices.multiply_add(batch, mapped.rows, writer.variable(b.add(b.mul(run, lanes), lane), mapped.rows));
      const ir::Index to = indices.multiply_add(row, mapped.pitch, writer.aligned_run(piece, length, mapped.pitch));
      writer.store(repacked(writer, product, mapped, true), {to}, b.pack(line));
    }
  });
  return writer.finish(ir::ceil_div(blocks, threads));
}

}  // namespace

kir::Memory repacked(KernelWriter& writer, const Product& product, const Mapped& mapped, bool written) {
  return writer.scratch(mapped.scratch, product.factor_type, scratch_size(product, mapped), written);
}

void repack(const Problem& problem, const Product& product, const Factor& factor, Schedule& schedule) {
  const std::optional<Mapped> mapped = as_mapped(product, factor);
  if (!mapped || mapped->input != ir::no_node) return;
  const bool turns = ir::size_of(product.factor_type) == 1 && is_stored_across(product, factor);
  schedule.launches.push_back((turns ? write_turn : write_copy)(problem, product, factor, *mapped));
  schedule.scratch_bytes.resize(std::max<std::size_t>(schedule.scratch_bytes.size(), mapped->scratch + 1));
  schedule.scratch_bytes[mapped->scratch] = scratch_size(product, *mapped) * ir::size_of(product.factor_type);
}

}  // namespace ingot::codegen::gpu::hopper
