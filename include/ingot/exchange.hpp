// Memory that ingot shares with its host program and with other libraries, with no copy.
#pragma once
#include <functional>

#include "ingot/tensor.hpp"

struct DLManagedTensorVersioned;

namespace ingot {

/// Someone else's memory on a device: the host's for "host" and "cpu", the card's for "cuda" and "rocm".
struct Buffer {
  void* data;  ///< the element whose coordinates are all 0
  Shape shape;
  DType dtype;
  Device device;
  Dims strides = {};  ///< in elements, of any sign. With none it is dense and row-major
};

/// A tensor that reads this memory, which must stay unchanged until the next `sync` (or `flush`, on the owner's own
/// stream). After that, only this tensor and its views still read it. `released` is called, on any thread, once they
/// are gone and their work is done; it must not record operations. If `borrow` throws, it is not called.
Tensor borrow(Buffer buffer, std::function<void()> released = {}, Caller = {});

/// Submits the work that writes a tensor into this memory, which has its type, shape and device. Does not wait.
/// It is the only way in which ingot writes to memory that is not its own.
void eval_into(const Tensor& tensor, Buffer buffer, Caller = {});
/// The same for a tensor that nothing else needs, so that it is written nowhere else.
void eval_into(Tensor&& tensor, Buffer buffer, Caller = {});

/// Borrows a DLPack 1.x tensor, whose data must be ready. Takes it over, even if it throws.
Tensor from_dlpack(DLManagedTensorVersioned* tensor, Caller = {});
/// Computes a tensor, waits, and lends its memory, read-only, until the deleter is called. A view keeps its strides.
DLManagedTensorVersioned* to_dlpack(const Tensor& tensor, Caller = {});

}  // namespace ingot
