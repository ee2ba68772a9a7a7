#include "codegen/text.hpp"

#include <fmt/format.h>

namespace ingot::codegen {

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  return fmt::to_string(fmt::join(parts, separator));
}

std::string name_of(kir::Memory memory) {
  return fmt::format("{}{}", memory.space == kir::Memory::Space::Global ? 'p' : 'w', memory.index);
}

const char* symbol(ir::Op op) {
  using enum ir::Op;
  switch (op) {
    case Add: return "+";
    case Sub: return "-";
    case Mul: return "*";
    case Div:
    case FloorDiv: return "/";
    case Mod: return "%";
    case Shl: return "<<";
    case Shr: return ">>";
    case Eq: return "==";
    case Ne: return "!=";
    case Lt: return "<";
    case Le: return "<=";
    case And: return "&";
    case Or: return "|";
    case Xor: return "^";
    default: return nullptr;
  }
}

void Text::block(const std::string& head, const std::function<void()>& body) {
  line(head + " {");
  ++depth_;
  body();
  --depth_;
  line("}");
}

}  // namespace ingot::codegen
