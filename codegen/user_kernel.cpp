#include "codegen/user_kernel.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace ingot::codegen {

std::string NamedArray::declare_sizes(std::string_view integer, const std::function<std::string(int)>& argument) const {
  std::string extents, size = "1";
  for (int axis = 0; axis < static_cast<int>(rank); ++axis) {
    extents += (axis == 0 ? "" : ", ") + argument(parameter + 1 + axis);
    size += fmt::format(" * {}_shape[{}]", name, axis);
  }
  const std::string shape = fmt::format("  const {} {}_shape[] = {{{}}};\n", integer, name, extents);
  return fmt::format("{}  const {} {}_size = {};\n", rank == 0 ? "" : shape, integer, name, size);
}

std::vector<NamedArray> UserKernel::named_arrays() const {
  std::vector<NamedArray> named;
  int inputs = 0, outputs = 0, parameter = 1;
  for (const Array& array : arrays) {
    named.push_back(
        {array, array.is_output ? fmt::format("out{}", outputs++) : fmt::format("in{}", inputs++), parameter});
    parameter += 1 + static_cast<int>(array.rank);
  }
  return named;
}

DType UserKernel::number_type() const {
  return std::ranges::count(arrays, DType::F64, &Array::dtype) > 0 ? DType::F64 : DType::F32;
}

kir::Kernel UserKernel::interface() const {
  kir::Kernel kernel;
  kernel.name = name;
  kernel.workgroup_size = workgroup_size;
  const kir::Parameter size{.dtype = DType::I64};
  kernel.parameters.push_back(size);
  for (const auto& [dtype, rank, is_output] : arrays) {
    kernel.parameters.push_back({.is_buffer = true, .dtype = dtype, .written = is_output});
    kernel.parameters.insert(kernel.parameters.end(), rank, size);
  }
  kernel.parameters.insert(kernel.parameters.end(), numbers, {.dtype = number_type()});
  return kernel;
}

}  // namespace ingot::codegen
