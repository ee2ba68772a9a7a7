// Operands of the weights that have one value for each key, as a backward pass's row statistics have when it is turned.
// A warp of the producer brings them into each stage, since a consumer has no registers in which to wait for memory.
#pragma once
#include "codegen/schedule/attention.hpp"

namespace ingot::codegen::gpu::hopper {

struct KeyVector {
  ir::NodeId reader;
  int operand;
  DType dtype;
};
std::vector<KeyVector> find_key_vectors(const ir::Graph& graph, const Attention& attention);

class KeyVectors {
 public:
  KeyVectors(KernelWriter& writer, const Attention& attention, std::vector<KeyVector> vectors, int keys, int stages);

  /// For one warp: computes a block's values, calls `wait`, and stores them.
  void fill(kir::Value batch, kir::Value first_key, kir::Value stage, const std::function<void()>& wait);
  /// Supplies them for the scores at `at`, which start `column` keys into the block.
  void bind(Evaluator& evaluator, ir::Index at, kir::Value stage, kir::Value column);

 private:
  std::pair<ir::NodeId, ir::Index> read_by(const KeyVector& vector, ir::Index at);
  kir::Value place(kir::Value stage, kir::Value column);

  KernelWriter& writer_;
  const Attention& attention_;
  std::vector<KeyVector> vectors_;
  std::vector<kir::Memory> arrays_;
  int keys_;
};

}  // namespace ingot::codegen::gpu::hopper
