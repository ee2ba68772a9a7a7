// What the printers of languages with C's syntax share.
#pragma once
#include <functional>
#include <string>
#include <vector>

#include "codegen/kir/kernel.hpp"

namespace ingot::codegen {

std::string join(const std::vector<std::string>& parts, std::string_view separator);

/// "p0" for a parameter, "w0" for a workgroup array.
std::string name_of(kir::Memory memory);

/// The operator that these languages have for `op`, or none.
const char* symbol(ir::Op op);

/// Indented statements.
class Text {
 public:
  explicit Text(std::size_t depth = 0) : depth_(depth) {}

  const std::string& str() const { return text_; }
  std::size_t indent() const { return 2 * depth_; }
  void line(const std::string& statement) { text_.append(indent(), ' ').append(statement).push_back('\n'); }
  /// `head { body }`
  void block(const std::string& head, const std::function<void()>& body);

 private:
  std::string text_;
  std::size_t depth_;
};

}  // namespace ingot::codegen
