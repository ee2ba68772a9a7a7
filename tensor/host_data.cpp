#include "tensor/host_data.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <new>
#include <vector>

#include "runtime/capture.hpp"

namespace ingot {
namespace {

static_assert(std::endian::native == std::endian::little);

/// From this much data on, it pays to convert each value of a narrow type once, and look the elements up.
constexpr std::size_t least_bytes_for_table = std::size_t{1} << 18;

/// Calls `action` with the size of an element as a constant, so that copying one is a single move.
template <class Action>
void with_width(DType dtype, const Action& action) {
  switch (ir::size_of(dtype)) {
    case 1: return action(std::integral_constant<std::size_t, 1>());
    case 2: return action(std::integral_constant<std::size_t, 2>());
    case 4: return action(std::integral_constant<std::size_t, 4>());
    default: return action(std::integral_constant<std::size_t, 8>());
  }
}

template <class Function>
void map_elements(std::span<const std::byte> from, DType from_type, std::span<std::byte> to, DType to_type,
                  const Function& function) {
  with_width(from_type, [&](auto from_width) {
    with_width(to_type, [&](auto to_width) {
      for (std::size_t i = 0; i < from.size() / from_width; ++i) {
        ir::Bits value = 0;
        std::memcpy(&value, &from[i * from_width], from_width);
        value = function(value);
        std::memcpy(&to[i * to_width], &value, to_width);
      }
    });
  });
}

}  // namespace

HostBytes::HostBytes(const Call& call, std::size_t size) : data_(new (std::nothrow) std::byte[size]), size_(size) {
  if (data_ == nullptr) call.fail(Error::Kind::OutOfMemory, "the host has no room for {} bytes", size);
}

ir::Bits element_at(std::span<const std::byte> data, DType dtype, std::size_t position) {
  ir::Bits value = 0;
  with_width(dtype, [&](auto width) { std::memcpy(&value, &data[position * width], width); });
  return value;
}

void set_element(std::span<std::byte> data, DType dtype, std::size_t position, ir::Bits value) {
  with_width(dtype, [&](auto width) { std::memcpy(&data[position * width], &value, width); });
}

void convert_elements(std::span<const std::byte> from, DType from_type, std::span<std::byte> to, DType to_type) {
  const auto convert = [&](ir::Bits value) { return ir::convert(value, from_type, to_type); };
  const int width = ir::size_of(from_type);
  if (width > 2 || from.size() < least_bytes_for_table) return map_elements(from, from_type, to, to_type, convert);
  std::vector<ir::Bits> table(std::size_t{1} << (8 * width));
  for (ir::Bits value = 0; value < table.size(); ++value) table[value] = convert(value);
  map_elements(from, from_type, to, to_type, [&](ir::Bits value) { return table[value]; });
}

Tensor upload(const Call& call, std::span<const std::byte> data, DType dtype, const Shape& shape, Device device) {
  if (dtype == DType::Bool && std::ranges::any_of(data, [](std::byte byte) { return byte > std::byte{1}; })) {
    const HostBytes truths(call, data.size());
    convert_elements(data, DType::U8, truths.span(), DType::Bool);
    return Tensor::adopt(runtime::upload(device.context(), dtype, shape, truths.span()));
  }
  return Tensor::adopt(runtime::upload(device.context(), dtype, shape, data));
}

const Tensor& readable(const Call& call, const Tensor& tensor) {
  if (!runtime::is_captured(*call.input(tensor).value())) return tensor;
  call.refuse(
      "{} has no elements to read: it was captured by a Recording, which runs nothing. Make it an output of "
      "the program, and read it after a run",
      describe(tensor));
}

HostBytes download(const Call& call, const Tensor& tensor) {
  readable(call, tensor);
  HostBytes bytes(call, byte_count(tensor.dtype(), tensor.shape()));
  runtime::read(*tensor.value(), bytes.span());
  return bytes;
}

}  // namespace ingot
