#include "tensor/derived.hpp"

#include "runtime/derived.hpp"
#include "runtime/reference.hpp"

namespace ingot {

Tensor kept_with(const Tensor& source, ir::Hash key, const std::function<Tensor()>& make) {
  runtime::Value* kept =
      runtime::derived(*source.value(), key, [&] { return runtime::retained(*make().value()).release(); });
  return kept != nullptr ? Tensor::adopt(kept) : make();
}

}  // namespace ingot
