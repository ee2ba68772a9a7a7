#include "codegen/cxx/user_kernel.hpp"

#include <fmt/core.h>

#include <array>

#include "codegen/cxx/emit.hpp"

namespace ingot::codegen::cxx {
namespace {

// By DType. The 8-bit floats are their bits.
constexpr std::array type_names{
    "bool",     "signed char",        "short",         "int",           "long long", "unsigned char", "unsigned short",
    "unsigned", "unsigned long long", "unsigned char", "unsigned char", "f16",       "bf16",          "float",
    "double"};

constexpr std::string_view cuda_f16 = R"(struct f16 {
  unsigned short bits;
  f16() = default;
  __device__ f16(float x) { asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x)); }
  __device__ operator float() const { float x; asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits)); return x; }
};
)";
constexpr std::string_view hip_f16 = "using f16 = _Float16;\n";
constexpr std::string_view bf16 = R"(struct bf16 {
  unsigned short bits;
  bf16() = default;
  __device__ bf16(float x) {
    const unsigned wide = __float_as_uint(x);
    bits = x != x ? 0x7FC0 : (wide + 0x7FFF + (wide >> 16 & 1)) >> 16;
  }
  __device__ operator float() const { return __uint_as_float(unsigned(bits) << 16); }
};
)";

// Every parameter is 64 bits, as HIP's launches need.
std::string source(const UserKernel& kernel, std::string_view f16) {
  const auto argument = [](int parameter) { return fmt::format("argument{}", parameter); };
  const kir::Kernel interface = kernel.interface();
  const auto count = static_cast<int>(interface.parameters.size());
  std::string parameters = "long long threads", types, locals;
  for (int i = 1; i < count; ++i)
    parameters += (interface.parameters[i].is_buffer ? ", void* " : ", long long ") + argument(i);
  for (const NamedArray& array : kernel.named_arrays()) {
    types += fmt::format("using {}_type = {};\n", array.name, type_names[static_cast<std::size_t>(array.dtype)]);
    locals += fmt::format("  {0}{1}_type* const {1} = ({1}_type*){2};\n", array.is_output ? "" : "const ", array.name,
                          argument(array.parameter));
    locals += array.declare_sizes("long long", argument);
  }
  const char* read = kernel.number_type() == DType::F64 ? "__longlong_as_double" : "__int_as_float";
  for (int i = 0, first = count - static_cast<int>(kernel.numbers); first + i < count; ++i) {
    locals += fmt::format("  const auto number{} = {}({});\n", i, read, argument(first + i));
  }
  return fmt::format(
      "{}{}{}#line 1 \"preamble\"\n{}\nextern \"C\" __global__ void __launch_bounds__({}) {}({}) {{\n{}"
      "  const long long index = blockIdx.x * {}LL + threadIdx.x;\n#line 1 \"body\"\n{}\n}}\n",
      f16, bf16, types, kernel.preamble, kernel.workgroup_size, entry_name(interface), parameters, locals,
      kernel.workgroup_size, kernel.body);
}

}  // namespace

std::string cuda_source(const UserKernel& kernel) { return source(kernel, cuda_f16); }
std::string hip_source(const UserKernel& kernel) { return source(kernel, hip_f16); }

}  // namespace ingot::codegen::cxx
