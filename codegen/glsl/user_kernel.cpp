#include "codegen/glsl/user_kernel.hpp"

#include <fmt/core.h>

#include <array>

#include "codegen/glsl/arguments.hpp"

namespace ingot::codegen::glsl {
namespace {

// By DType. The 8-bit floats and BF16 are their bits.
constexpr std::array type_names{"uint8_t", "int8_t",    "int16_t",  "int",      "int64_t",
                                "uint8_t", "uint16_t",  "uint",     "uint64_t", "uint8_t",
                                "uint8_t", "float16_t", "uint16_t", "float",    "double"};

}  // namespace

std::string source(const UserKernel& kernel, int max_inline_argument_bytes) {
  const kir::Kernel interface = kernel.interface();
  const Arguments arguments(interface, max_inline_argument_bytes);
  const auto pair = [&](int parameter) {
    return fmt::format("uvec2({}, {})", arguments.word(parameter), arguments.word(parameter, 1));
  };
  const auto integer = [&](int parameter) { return fmt::format("int({})", arguments.word(parameter)); };

  std::string declarations = arguments.declaration() + '\n', locals;
  for (const NamedArray& array : kernel.named_arrays()) {
    declarations += fmt::format(
        "#define {0}_type {1}\nlayout(buffer_reference, std430, buffer_reference_align = {2}) {3}buffer {0}_array "
        "{{ {1} elements[]; }};\n#define {0} {0}_array(packUint2x32({4})).elements\n",
        array.name, type_names[static_cast<std::size_t>(array.dtype)], ir::size_of(array.dtype),
        array.is_output ? "" : "readonly ", pair(array.parameter));
    locals += array.declare_sizes("int", integer);
  }
  const auto count = static_cast<int>(interface.parameters.size());
  for (int i = 0, first = count - static_cast<int>(kernel.numbers); first + i < count; ++i) {
    locals += kernel.number_type() == DType::F64
                  ? fmt::format("  const double number{} = packDouble2x32({});\n", i, pair(first + i))
                  : fmt::format("  const float number{} = uintBitsToFloat({});\n", i, arguments.word(first + i));
  }
  return fmt::format(
      "#version 460\n#extension GL_EXT_buffer_reference : require\n"
      "#extension GL_EXT_shader_explicit_arithmetic_types : require\nlayout(local_size_x = {0}) in;\n{1}"
      "#line 1\n{2}\nvoid main() {{\n{3}  const int threads = {4};\n"
      "  const int index = int((gl_WorkGroupID.x + pushed.words[{5}]) * {0}u + gl_LocalInvocationID.x);\n"
      "#line 1\n{6}\n}}\n",
      kernel.workgroup_size, declarations, kernel.preamble, locals, integer(0),
      shader::ArgumentLayout::first_workgroup_word, kernel.body);
}

}  // namespace ingot::codegen::glsl
