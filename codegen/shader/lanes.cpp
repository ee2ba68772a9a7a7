#include "codegen/shader/lanes.hpp"

#include <fmt/core.h>

#include "ir/types.hpp"

namespace ingot::codegen::shader {

DType register_type(DType dtype) {
  if (dtype == DType::Bool || dtype == DType::F32 || dtype == DType::F64) return dtype;
  return ir::size_of(dtype) == 8 ? DType::U64 : DType::U32;
}

Lane field_of(const std::string& word, DType dtype, int field) {
  const int width = 8 * ir::size_of(dtype);
  std::string text = field == 0 ? word : fmt::format("({} >> {}u)", word, field * width);
  if ((field + 1) * width < 32) text = fmt::format("({} & {:#x}u)", text, (1U << width) - 1);
  if (dtype == DType::Bool) text = fmt::format("({} != 0u)", text);
  return {.text = text, .word = word, .field = field};
}

}  // namespace ingot::codegen::shader
