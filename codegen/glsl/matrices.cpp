#include "codegen/glsl/matrices.hpp"

#include <algorithm>

#include "ir/fail.hpp"
#include "ir/types.hpp"

namespace ingot::codegen::glsl {
namespace {

using kir::Fragment;

const char* component_type(DType dtype) {
  if (dtype == DType::F32) return "float";
  return dtype == DType::F16 ? "float16_t" : "bfloat16_t";
}

}  // namespace

void CooperativeMatrices::require_extensions(Text& out) const {
  if (!has_fragments(kernel_)) return;
  out.line("#extension GL_KHR_cooperative_matrix : require");
  out.line("#extension GL_KHR_memory_scope_semantics : require");
  const auto is_bf16 = [](kir::Type type) { return type.fragment != Fragment::None && type.dtype == DType::BF16; };
  if (std::ranges::any_of(kernel_.types, is_bf16)) out.line("#extension GL_EXT_bfloat16 : require");
}

std::string CooperativeMatrices::type(kir::Type fragment) const {
  const bool is_left = fragment.fragment == Fragment::Left, is_right = fragment.fragment == Fragment::Right;
  const bool is_taken = fragment.dtype == DType::F16 || (fragment.dtype == DType::BF16 && unit_.takes_bf16);
  if (unit_.rows == 0 || ((is_left || is_right) && !is_taken)) {
    fail(Error::Kind::Unsupported, "{} needs cooperative matrices of {}, which this device's shaders lack",
         kernel_.name, ir::name(fragment.dtype));
  }
  const char* use = is_left ? "A" : is_right ? "B" : "Accumulator";
  return fmt::format("coopmat<{}, gl_ScopeSubgroup, {}, {}, gl_MatrixUse{}>", component_type(fragment.dtype),
                     is_right ? unit_.depth : unit_.rows, is_left ? unit_.depth : unit_.columns, use);
}

std::string CooperativeMatrices::load(const std::string& variable, const shader::Matrix& matrix) const {
  return fmt::format("coopMatLoad({}, {})", variable, arguments(matrix));
}

std::string CooperativeMatrices::multiply(const std::string& left, const std::string& right,
                                          const std::string& sum) const {
  return fmt::format("coopMatMulAdd({}, {}, {})", left, right, sum);
}

std::string CooperativeMatrices::store(const std::string& sum, const shader::Matrix& matrix) const {
  return fmt::format("coopMatStore({}, {})", sum, arguments(matrix));
}

// The start and the pitch count elements of the array as it is declared, whatever the matrix holds.
std::string CooperativeMatrices::arguments(const shader::Matrix& matrix) const {
  const int elements = granules_[matrix.array.index] / ir::size_of(kernel_.dtype(matrix.array));
  return fmt::format("{0}, uint({1}) / {3}u, uint({2}) / {3}u, gl_CooperativeMatrixLayout{4}Major",
                     name_of(matrix.array), matrix.index, matrix.pitch, elements,
                     matrix.is_transposed ? "Column" : "Row");
}

bool has_fragments(const kir::Kernel& kernel) {
  return std::ranges::any_of(kernel.types, [](kir::Type type) { return type.fragment != Fragment::None; });
}

}  // namespace ingot::codegen::glsl
