// Makes a whole kernel of the statements that a user wrote. docs/custom.md says what they see.
#pragma once
#include <string>
#include <string_view>
#include <vector>

#include "codegen/kir/kernel.hpp"

namespace ingot::codegen {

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

  std::string cuda_source() const;
  std::string hip_source() const;
  std::string glsl_source(int max_inline_argument_bytes) const;
};

}  // namespace ingot::codegen
