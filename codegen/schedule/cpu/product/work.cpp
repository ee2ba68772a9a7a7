#include "codegen/schedule/cpu/product/work.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "codegen/schedule/cpu/prefetch.hpp"
#include "codegen/schedule/cpu/sweep.hpp"

namespace ingot::codegen::cpu {
namespace {

using kir::Value;
using kir::Values;

// A shallower product stays one launch, and a shallower part would not pay for its trip through scratch.
constexpr std::int64_t least_split_depth = 2048, least_part_depth = 128;
constexpr std::int64_t most_scratch_elements = 4 << 20;

int elements_in_a_word(const ir::Target& target, DType dtype) {
  if (dtype == DType::I8 && target.multiplies_four_bytes) return 4;
  if (dtype == DType::BF16) return target.multiplies_bf16_pairs ? 2 : 1;
  return dtype == DType::I8 || dtype == DType::U8 || dtype == DType::I16 ? 2 : 1;
}

/// The sums of each part of the depth, for each sibling.
class Parts {
 public:
  Parts(KernelWriter& writer, const Work& work, std::int64_t count, bool written)
      : writer_(writer),
        product_(work.product),
        memory_(writer.scratch(0, work.dtype, count * product_.siblings() * product_.size(), written)) {}

  Value load(ir::Index part, int sibling, const Position& at) {
    return writer_.load(memory_, place(part, sibling, at));
  }
  void store(ir::Index part, int sibling, const Position& at, Value sum) {
    writer_.store(memory_, place(part, sibling, at), sum);
  }

 private:
  Position place(ir::Index part, int sibling, const Position& at) {
    ir::Indices& indices = writer_.indices();
    const ir::Index plane = indices.multiply_add(part, product_.siblings(), indices.constant(sibling));
    return {indices.multiply_add(plane, product_.size(), at.index), at.mask};
  }

  KernelWriter& writer_;
  const Product& product_;
  kir::Memory memory_;
};

void run_epilogue(KernelWriter& writer, const Product& product, const Position& at, const Values& sums) {
  Evaluator evaluator(writer);
  product.store(writer, evaluator, {&at, 1}, {&sums, 1});
}

Values add_parts(KernelWriter& writer, const Work& work, std::int64_t count, const Position& at) {
  kir::Builder& b = writer.builder();
  Parts parts(writer, work, count, false);
  const Values zeros(work.product.siblings(), work.zeros(b, writer.lanes(at.index)));
  return loop(writer, whole(writer, count), zeros, [&](Value number, Values sums) {
    const ir::Index part = writer.variable(number, count);
    for (int sibling = 0; Value& sum : sums) sum = b.add(sum, parts.load(part, sibling++, at));
    return sums;
  });
}

Launch write_totals(const Work& work, std::int64_t parts) {
  const Problem& problem = work.problem;
  KernelWriter writer(problem, "totals", 1);
  const Runs runs = choose_runs(problem, problem.graph().outputs, work.product.size(), same_element);
  const std::int64_t tasks = tasks_for(problem, runs.cost * static_cast<double>(parts * work.product.size()));
  const Tiling tiling = Tiling::into(tasks, runs.count, runs.vectors());
  Sweep sweep(writer, runs, false);
  const Tile tile = TaskNumber(writer).take(tiling);
  for_each(writer, tile.runs, [&](Value run) {
    for_each(writer, tile.vectors, [&](Value vector) {
      sweep.visit(run, vector, same_element, {}, [&](const Step& step) {
        run_epilogue(writer, work.product, step.at, add_parts(writer, work, parts, step.at));
        return Values{};
      });
    });
  });
  return writer.finish(tiling.tiles());
}

}  // namespace

Work::Work(const Problem& given, Product its_product)
    : problem(given),
      product(std::move(its_product)),
      dtype(working_type(product)),
      lanes(given.target.vector_bytes / ir::size_of(dtype)),
      per_word(elements_in_a_word(given.target, product.factor_type)) {}

double Work::instructions() const {
  // The machine instructions that a vector multiply-add takes the time of.
  constexpr double multiply_cost = 1.5;
  const ir::Target& target = problem.target;
  const auto lines = static_cast<double>(product.batches) * static_cast<double>(product.depth);
  const auto rows = static_cast<double>(product.rows);
  const auto columns = static_cast<double>(product.columns * product.siblings());
  const double bytes = lines * (rows + columns) * ir::size_of(product.factor_type) +
                       static_cast<double>(product.size()) * ir::size_of(product.result_type);
  const double reading = bytes / target.bytes_per_second * target.instructions_per_second / native_lanes(problem);
  return std::max(reading, multiply_cost * lines * rows * columns / lanes);
}

std::int64_t Work::most_parts() const {
  if (product.depth < least_split_depth) return 1;
  const std::int64_t fitting = most_scratch_elements / product.siblings() / product.size();
  return std::max<std::int64_t>(1, std::min({product.depth / least_part_depth, fitting, tasks()}));
}

ProductWriter::ProductWriter(const Work& work, const Shares& shares, std::string_view suffix)
    : writer(work.problem, suffix, 1), work_(work), shares_(shares) {
  const std::int64_t parts = shares.depth.pieces();
  part_ = writer.variable(TaskNumber(writer).take(parts), parts);
  TaskNumber task(writer);
  depth = parts > 1 ? task.take(shares.depth) : whole(writer, shares.depth.extent);
  columns = task.take(shares.columns);
  rows = task.take(shares.rows);
  batches = task.take(shares.batches);
}

void ProductWriter::store(const Position& at, const Values& sums) {
  if (shares_.depth.pieces() == 1) return run_epilogue(writer, work_.product, at, sums);
  Parts parts(writer, work_, shares_.depth.pieces(), true);
  for (int sibling = 0; const Value sum : sums) parts.store(part_, sibling++, at, sum);
}

void ProductWriter::prepare_epilogue(ir::Index elements) {
  if (shares_.depth.pieces() > 1) return;
  const std::vector<ir::NodeId>& outputs = work_.problem.graph().outputs;
  for (const auto& [input, index] : foreseeable_accesses(writer, outputs, elements)) prefetch(writer, input, index);
  const bool streams =
      has_large_outputs(work_.problem) && work_.problem.divides(2 * work_.lanes, work_.product.columns);
  for (const ir::NodeId output : outputs) {
    stream_output(writer, output, streams);
    if (!streams) prefetch(writer, output, elements);
  }
}

Schedule ProductWriter::finish(const std::string& description) {
  const Product& product = work_.product;
  const std::int64_t parts = shares_.depth.pieces();
  Schedule result;
  result.description = fmt::format("{}: {}; {} tasks of {} x {} in {} parts", product.description(), description,
                                   shares_.tasks(), shares_.rows.step, shares_.columns.step, parts);
  result.launches.push_back(writer.finish(shares_.tasks()));
  if (parts == 1) return result;
  result.launches.push_back(write_totals(work_, parts));
  result.scratch_bytes = {parts * product.siblings() * product.size() * ir::size_of(work_.dtype)};
  return result;
}

}  // namespace ingot::codegen::cpu
