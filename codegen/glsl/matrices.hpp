// Fragments, as the cooperative matrices of GL_KHR_cooperative_matrix.
#pragma once
#include "codegen/shader/dialect.hpp"
#include "ir/target.hpp"

namespace ingot::codegen::glsl {

class CooperativeMatrices final : public shader::Fragments {
 public:
  /// `granules` has the bytes in an element of each workgroup array, as it is declared.
  CooperativeMatrices(const kir::Kernel& kernel, const ir::MatrixUnit& unit, std::vector<int> granules)
      : kernel_(kernel), unit_(unit), granules_(std::move(granules)) {}

  /// Declares the extensions that the kernel's fragments need.
  void require_extensions(Text& out) const;

  std::string type(kir::Type fragment) const override;
  std::string load(const std::string& variable, const shader::Matrix& matrix) const override;
  std::string multiply(const std::string& left, const std::string& right, const std::string& sum) const override;
  std::string store(const std::string& sum, const shader::Matrix& matrix) const override;

 private:
  std::string arguments(const shader::Matrix& matrix) const;

  const kir::Kernel& kernel_;
  ir::MatrixUnit unit_;
  std::vector<int> granules_;
};

bool has_fragments(const kir::Kernel& kernel);

}  // namespace ingot::codegen::glsl
