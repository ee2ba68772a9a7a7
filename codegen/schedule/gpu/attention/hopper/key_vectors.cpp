#include "codegen/schedule/gpu/attention/hopper/key_vectors.hpp"

#include <algorithm>

#include "codegen/schedule/gpu/product/hopper/mapped.hpp"
#include "ir/access.hpp"

namespace ingot::codegen::gpu::hopper {
namespace {

using kir::Value;

constexpr std::size_t max_vectors = 4;

}  // namespace

std::vector<KeyVector> find_key_vectors(const ir::Graph& graph, const Attention& attention) {
  ir::Indices indices;
  const ir::Index row = indices.variable(attention.rows), key = indices.variable(attention.keys),
                  zero = indices.constant(0);
  const ir::Index at = attention.score_index(indices, indices.variable(attention.batches), row, key);
  std::vector<KeyVector> vectors;
  for (const ir::NodeId reader : attention.parts.inner) {
    const ir::Node& node = graph[reader];
    if (!ir::is_scalar(node.op) || reader > attention.parts.weights) continue;
    for (int k = 0; k < node.arity() && vectors.size() < max_vectors; ++k) {
      if (std::ranges::count(attention.parts.inner, node.operand_ids[k]) > 0) continue;  // as a single row's may seem
      const ir::Index index = ir::operand_index(indices, graph, node, k, at);
      if (indices.substitute(index, row, zero) != index || indices.substitute(index, key, zero) == index) continue;
      if (fusion::accesses(graph, indices, node.operands().subspan(k, 1), index).empty()) continue;
      vectors.push_back({reader, k, graph[node.operand_ids[k]].dtype});
    }
  }
  return vectors;
}

KeyVectors::KeyVectors(KernelWriter& writer, const Attention& attention, std::vector<KeyVector> vectors, int keys,
                       int stages)
    : writer_(writer), attention_(attention), vectors_(std::move(vectors)), keys_(keys) {
  for (const KeyVector& vector : vectors_)
    arrays_.push_back(writer.builder().add_workgroup_array(vector.dtype, std::int64_t{stages} * keys));
}

std::pair<ir::NodeId, ir::Index> KeyVectors::read_by(const KeyVector& vector, ir::Index at) {
  const ir::Graph& graph = writer_.problem().graph();
  const ir::Node& reader = graph[vector.reader];
  return {reader.operand_ids[vector.operand], ir::operand_index(writer_.indices(), graph, reader, vector.operand, at)};
}

Value KeyVectors::place(Value stage, Value column) {
  kir::Builder& b = writer_.builder();
  return b.add(b.mul(b.cast(stage, writer_.index_type()), keys_), column);
}

void KeyVectors::fill(Value batch, Value first_key, Value stage, const std::function<void()>& wait) {
  kir::Builder& b = writer_.builder();
  Evaluator evaluator(writer_);
  const Value lane = b.remainder(writer_.thread_id(), warp_size);
  kir::Values values;
  for (int first = 0; first < keys_; first += warp_size) {
    const Value key = b.add(b.add(first_key, lane), first);
    const ir::Index at = attention_.score_index(writer_.indices(), writer_.variable(batch, attention_.batches),
                                                writer_.indices().constant(0), writer_.variable(key, attention_.keys));
    for (const KeyVector& vector : vectors_) {
      const auto [id, index] = read_by(vector, at);
      values.push_back(
          evaluator.evaluate(id, {index, {writer_.is_within(key, attention_.keys, keys_, Role::Columns)}}));
    }
  }
  wait();
  auto value = values.begin();
  for (int first = 0; first < keys_; first += warp_size) {
    for (const kir::Memory array : arrays_) b.store(array, place(stage, b.add(lane, first)), *value++);
  }
}

void KeyVectors::bind(Evaluator& evaluator, ir::Index at, Value stage, Value column) {
  for (std::size_t i = 0; i < vectors_.size(); ++i) {
    const auto [id, index] = read_by(vectors_[i], at);
    const int lanes = writer_.lanes(at);
    evaluator.bind(id, {index}, writer_.builder().load(arrays_[i], place(stage, column), lanes, lanes));
  }
}

}  // namespace ingot::codegen::gpu::hopper
