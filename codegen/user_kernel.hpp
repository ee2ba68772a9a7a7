// The statements that a user wrote, in any language, and what they see: docs/custom.md lists it.
#pragma once
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "codegen/kir/kernel.hpp"

namespace ingot::codegen {

struct NamedArray;

/// Its arguments are the number of threads, then each array's address and extents, then the numbers.
struct UserKernel {
  struct Array {
    DType dtype;
    std::size_t rank;
    bool is_output;
    auto operator<=>(const Array&) const = default;
  };

  std::string_view name, preamble, body;
  int workgroup_size;
  std::size_t numbers;
  std::vector<Array> arrays = {};  ///< the inputs first

  /// F64 if an array is, and otherwise F32.
  DType number_type() const;
  /// A kernel with its name, parameters and workgroup size, and no body: all that a driver needs to launch it.
  kir::Kernel interface() const;
  std::vector<NamedArray> named_arrays() const;
};

struct NamedArray : UserKernel::Array {
  std::string name;
  int parameter;  ///< of its address

  /// Declares its shape and size as `integer`s, in what C++ and GLSL share. `argument` spells a parameter.
  std::string declare_sizes(std::string_view integer, const std::function<std::string(int)>& argument) const;
};

}  // namespace ingot::codegen
