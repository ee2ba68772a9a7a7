#include "codegen/schedule/cpu/sweep.hpp"

namespace ingot::codegen::cpu {
namespace {

using kir::Value;
using kir::Values;

// Less is likely to stay in the L3 cache until it is read.
constexpr std::int64_t least_streamed_bytes = 32 << 20;
// Shifting adds a masked vector to each run.
constexpr std::int64_t least_shifted_vectors = 8;

}  // namespace

bool has_large_outputs(const Problem& problem) {
  const ir::Graph& graph = problem.graph();
  std::int64_t bytes = 0;
  for (const ir::NodeId output : graph.outputs) bytes += std::min(graph[output].bytes(), least_streamed_bytes);
  return bytes >= least_streamed_bytes;
}

void stream_output(KernelWriter& writer, ir::NodeId output, bool streams) {
  const kir::Memory memory = writer.buffer(output);
  const bool is_aligned = !writer.problem().graph()[output].is_apart;
  writer.builder().kernel().parameters[memory.index].is_streamed = streams && is_aligned;
}

Sweep::Sweep(KernelWriter& writer, const Runs& runs, bool may_stream, bool shares_lines)
    : writer_(writer),
      runs_(runs),
      is_whole_(writer.problem().divides(runs.lanes, runs.width) &&
                !(shares_lines && has_large_outputs(writer.problem()))),
      streams_(may_stream && has_large_outputs(writer.problem()) &&
               (is_whole_ || runs.vectors() >= least_shifted_vectors)),
      is_shifted_(streams_ && !is_whole_),
      width_(is_whole_ ? Value{} : writer.own_size(runs.width)) {}

Range Sweep::widen(const Range& vectors) {
  if (!is_shifted_) return vectors;
  kir::Builder& b = writer_.builder();
  const Value is_last = b.apply(ir::Op::Le, {width_, b.mul(vectors.end, runs_.lanes)});
  return {vectors.begin, b.add(vectors.end, b.cast(is_last, writer_.index_type())), vectors.most + 1};
}

// How far the run's first element is past a multiple of the lanes. Absent if its elements are not consecutive.
Value Sweep::misalignment(ir::Index run, const ElementAt& element_at) {
  ir::Indices& indices = writer_.indices();
  const ir::Index along = indices.variable(runs_.width, ir::Lanes::Consecutive);
  if (indices.lanes(element_at(indices, point(run, along))) != ir::Lanes::Consecutive) return {};
  const ir::Index first = element_at(indices, point(run, indices.constant(0)));
  return writer_.builder().remainder(writer_.value(first), runs_.lanes);
}

Values Sweep::visit(Value run, Value vector, const ElementAt& element_at, std::span<const ir::NodeId> stored,
                    const Body& body) {
  kir::Builder& b = writer_.builder();
  const int lanes = runs_.lanes;
  const ir::Index run_index = writer_.variable(run, runs_.count);
  for (const ir::NodeId output : stored) {
    if (streams_) stream_output(writer_, output);
  }
  if (is_whole_) {
    const ir::Index here = point(run_index, writer_.aligned_run(vector, lanes, runs_.width));
    return body({here, {element_at(writer_.indices(), here)}});
  }

  const Value shift = is_shifted_ && !stored.empty() ? misalignment(run_index, element_at) : Value{};
  const Value first = shift ? b.sub(b.mul(vector, lanes), shift) : b.mul(vector, lanes);
  const ir::Index here = point(run_index, writer_.run(first, lanes, runs_.width));
  const ir::Index element = element_at(writer_.indices(), here);
  if (shift) writer_.assume_aligned(element);

  const auto masked = [&] { return body({here, {element, writer_.run_mask(first, lanes, width_, {}, bool(shift))}}); };
  if (runs_.vectors() == 1) return masked();
  const Value ends_inside = b.less(b.add(first, lanes - 1), width_);
  const Value is_inside = shift ? b.both(b.less(writer_.integer(-1), first), ends_inside) : ends_inside;
  return b.choose(is_inside, [&] { return body({here, {element}}); }, masked);
}

}  // namespace ingot::codegen::cpu
