// Exchange with LibTorch's tensors, with no copy. It is for programs that link LibTorch, so ingot.hpp leaves it out.
#pragma once
#include <ATen/core/Tensor.h>
#include <c10/core/impl/VirtualGuardImpl.h>

#include "ingot/exchange.hpp"

// NOLINTBEGIN(readability-identifier-naming)
namespace at {
// As in ATen/DLConvertor.h, which would include all of ATen.
TORCH_API DLManagedTensorVersioned* toDLPackVersioned(const Tensor&);
TORCH_API Tensor fromDLPackVersioned(DLManagedTensorVersioned*, std::function<void(void*)>);
}  // namespace at
// NOLINTEND(readability-identifier-naming)

namespace ingot {

/// Borrows a tensor of any strides and keeps it alive; see `borrow`. On a GPU, it waits for LibTorch's current stream.
/// Gradients do not cross.
inline Tensor from_torch(const at::Tensor& tensor, Caller caller = {}) {
  DLManagedTensorVersioned* lent = nullptr;
  try {
    const at::Tensor plain = tensor.resolve_neg();
    if (!plain.is_cpu()) c10::impl::VirtualGuardImpl(plain.device().type()).getStream(plain.device()).synchronize();
    lent = at::toDLPackVersioned(plain);
  } catch (const c10::Error& error) {
    throw Error(Error::Kind::Argument, "from_torch: " + error.msg());
  }
  return from_dlpack(lent, caller);
}

/// Computes a tensor, waits, and lends its memory. LibTorch has no read-only tensors: clone this before writing to it.
inline at::Tensor to_torch(const Tensor& tensor, Caller caller = {}) {
  return at::fromDLPackVersioned(to_dlpack(tensor, caller), {});
}

}  // namespace ingot
