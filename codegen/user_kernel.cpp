#include "codegen/user_kernel.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "codegen/cxx/emit.hpp"
#include "codegen/glsl/arguments.hpp"

namespace ingot::codegen {
namespace {

using shader::ArgumentLayout;

// By DType. The 8-bit floats, and BF16 in GLSL, are their bits.
constexpr std::array cxx_types{
    "bool",     "signed char",        "short",         "int",           "long long", "unsigned char", "unsigned short",
    "unsigned", "unsigned long long", "unsigned char", "unsigned char", "f16",       "bf16",          "float",
    "double"};
constexpr std::array glsl_types{"uint8_t", "int8_t",    "int16_t",  "int",      "int64_t",
                                "uint8_t", "uint16_t",  "uint",     "uint64_t", "uint8_t",
                                "uint8_t", "float16_t", "uint16_t", "float",    "double"};

constexpr std::string_view cuda_f16 = R"(struct f16 {
  unsigned short bits;
  f16() = default;
  __device__ f16(float x) { asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x)); }
  __device__ operator float() const { float x; asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits)); return x; }
};
)";
constexpr std::string_view hip_f16 = "using f16 = _Float16;\n";
constexpr std::string_view cxx_bf16 = R"(struct bf16 {
  unsigned short bits;
  bf16() = default;
  __device__ bf16(float x) {
    const unsigned wide = __float_as_uint(x);
    bits = x != x ? 0x7FC0 : (wide + 0x7FFF + (wide >> 16 & 1)) >> 16;
  }
  __device__ operator float() const { return __uint_as_float(unsigned(bits) << 16); }
};
)";

/// An array, with the name and the first parameter that it has.
struct Named : UserKernel::Array {
  std::string name;
  int parameter;
};

std::vector<Named> named_arrays(const UserKernel& kernel) {
  std::vector<Named> named;
  int inputs = 0, outputs = 0, parameter = 1;
  for (const UserKernel::Array& array : kernel.arrays) {
    named.push_back(
        {array, array.is_output ? fmt::format("out{}", outputs++) : fmt::format("in{}", inputs++), parameter});
    parameter += 1 + static_cast<int>(array.rank);
  }
  return named;
}

/// Declares an array's shape and size as `integer`s. `argument` spells a parameter.
std::string declare_sizes(const Named& array, const char* integer, const auto& argument) {
  std::string extents, size = "1";
  for (int axis = 0; axis < static_cast<int>(array.rank); ++axis) {
    extents += (axis == 0 ? "" : ", ") + argument(array.parameter + 1 + axis);
    size += fmt::format(" * {}_shape[{}]", array.name, axis);
  }
  const std::string shape = fmt::format("  const {} {}_shape[] = {{{}}};\n", integer, array.name, extents);
  return fmt::format("{}  const {} {}_size = {};\n", array.rank == 0 ? "" : shape, integer, array.name, size);
}

// Every parameter is 64 bits, as HIP's launches need.
std::string cxx_source(const UserKernel& kernel, std::string_view f16) {
  const auto argument = [](int parameter) { return fmt::format("argument{}", parameter); };
  const kir::Kernel interface = kernel.interface();
  const auto count = static_cast<int>(interface.parameters.size());
  std::string parameters = "long long threads", types, locals;
  for (int i = 1; i < count; ++i)
    parameters += (interface.parameters[i].is_buffer ? ", void* " : ", long long ") + argument(i);
  for (const Named& array : named_arrays(kernel)) {
    types += fmt::format("using {}_type = {};\n", array.name, cxx_types[static_cast<std::size_t>(array.dtype)]);
    locals += fmt::format("  {0}{1}_type* const {1} = ({1}_type*){2};\n", array.is_output ? "" : "const ", array.name,
                          argument(array.parameter));
    locals += declare_sizes(array, "long long", argument);
  }
  const char* read = kernel.number_type() == DType::F64 ? "__longlong_as_double" : "__int_as_float";
  for (int i = 0, first = count - static_cast<int>(kernel.numbers); first + i < count; ++i) {
    locals += fmt::format("  const auto number{} = {}({});\n", i, read, argument(first + i));
  }
  return fmt::format(
      "{}{}{}#line 1 \"preamble\"\n{}\nextern \"C\" __global__ void __launch_bounds__({}) {}({}) {{\n{}"
      "  const long long index = blockIdx.x * {}LL + threadIdx.x;\n#line 1 \"body\"\n{}\n}}\n",
      f16, cxx_bf16, types, kernel.preamble, kernel.workgroup_size, cxx::entry_name(interface), parameters, locals,
      kernel.workgroup_size, kernel.body);
}

}  // namespace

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

std::string UserKernel::cuda_source() const { return cxx_source(*this, cuda_f16); }
std::string UserKernel::hip_source() const { return cxx_source(*this, hip_f16); }

std::string UserKernel::glsl_source(int max_inline_argument_bytes) const {
  const kir::Kernel kernel = interface();
  const glsl::Arguments arguments(kernel, max_inline_argument_bytes);
  const auto pair = [&](int parameter) {
    return fmt::format("uvec2({}, {})", arguments.word(parameter), arguments.word(parameter, 1));
  };
  const auto integer = [&](int parameter) { return fmt::format("int({})", arguments.word(parameter)); };

  std::string declarations = arguments.declaration() + '\n', locals;
  for (const Named& array : named_arrays(*this)) {
    declarations += fmt::format(
        "#define {0}_type {1}\nlayout(buffer_reference, std430, buffer_reference_align = {2}) {3}buffer {0}_array "
        "{{ {1} elements[]; }};\n#define {0} {0}_array(packUint2x32({4})).elements\n",
        array.name, glsl_types[static_cast<std::size_t>(array.dtype)], ir::size_of(array.dtype),
        array.is_output ? "" : "readonly ", pair(array.parameter));
    locals += declare_sizes(array, "int", integer);
  }
  const auto count = static_cast<int>(kernel.parameters.size());
  for (int i = 0, first = count - static_cast<int>(numbers); first + i < count; ++i) {
    locals += number_type() == DType::F64
                  ? fmt::format("  const double number{} = packDouble2x32({});\n", i, pair(first + i))
                  : fmt::format("  const float number{} = uintBitsToFloat({});\n", i, arguments.word(first + i));
  }
  return fmt::format(
      "#version 460\n#extension GL_EXT_buffer_reference : require\n"
      "#extension GL_EXT_shader_explicit_arithmetic_types : require\nlayout(local_size_x = {0}) in;\n{1}"
      "#line 1\n{2}\nvoid main() {{\n{3}  const int threads = {4};\n"
      "  const int index = int((gl_WorkGroupID.x + pushed.words[{5}]) * {0}u + gl_LocalInvocationID.x);\n#line "
      "1\n{6}\n}}\n",
      workgroup_size, declarations, preamble, locals, integer(0), ArgumentLayout::first_workgroup_word, body);
}

}  // namespace ingot::codegen
