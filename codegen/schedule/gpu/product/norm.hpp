// The one row of a product, where it is made from reductions. See fusion/norms.hpp.
#pragma once
#include "codegen/schedule/product.hpp"

namespace ingot::codegen::gpu {

class NormedRow {
 public:
  /// All threads of the workgroup work out the reductions together and, if it is short, the row too.
  NormedRow(KernelWriter& writer, const Product& product);

  /// As load_factor.
  kir::Value load(const Position& at, int depth);

 private:
  KernelWriter& writer_;
  const Product& product_;
  Evaluator evaluator_;
  std::optional<kir::Memory> array_;
};

}  // namespace ingot::codegen::gpu
