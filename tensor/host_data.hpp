// Elements in the host's memory, on their way to or from a device.
#pragma once
#include <cstddef>
#include <memory>
#include <span>

#include "tensor/call.hpp"

namespace ingot {

/// Uninitialised memory. A lack of it is an OutOfMemory error.
class HostBytes {
 public:
  HostBytes(const Call& call, std::size_t size);
  std::span<std::byte> span() const { return {data_.get(), size_}; }

 private:
  std::unique_ptr<std::byte[]> data_;
  std::size_t size_;
};

inline std::size_t byte_count(DType dtype, const Shape& shape) {
  return static_cast<std::size_t>(ir::element_count(shape) * ir::size_of(dtype));
}

// The data need not be aligned.
ir::Bits element_at(std::span<const std::byte> data, DType dtype, std::size_t position);
void set_element(std::span<std::byte> data, DType dtype, std::size_t position, ir::Bits value);

/// Converts as Op::Cast does.
void convert_elements(std::span<const std::byte> from, DType from_type, std::span<std::byte> to, DType to_type);

/// The caller has checked the shape and the size of the data. Any nonzero byte of a Bool is true.
Tensor upload(const Call& call, std::span<const std::byte> data, DType dtype, const Shape& shape, Device device);

/// The tensor, once it is known to hold something, and not to be captured.
const Tensor& readable(const Call& call, const Tensor& tensor);

/// Computes the tensor and waits.
HostBytes download(const Call& call, const Tensor& tensor);

}  // namespace ingot
