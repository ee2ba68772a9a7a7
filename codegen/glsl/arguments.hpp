// How a GLSL shader declares and reads its arguments. They are its push constants; where they do not fit, the push
// constants are their header, followed by the address of the whole block.
#pragma once
#include <fmt/core.h>

#include <string>

#include "codegen/shader/arguments.hpp"

namespace ingot::codegen::glsl {

class Arguments {
 public:
  Arguments(const kir::Kernel& kernel, int max_inline_bytes)
      : layout_(kernel, shader::ArgumentLayout::Buffers::Addressed), spills_(layout_.bytes() > max_inline_bytes) {}

  std::string declaration() const {
    const std::string words = fmt::format("uint words[{}];", layout_.words());
    if (!spills_) return fmt::format("layout(push_constant, std430) uniform Pushed {{ {} }} pushed;", words);
    return fmt::format(
        "layout(buffer_reference, std430, buffer_reference_align = 16) readonly buffer Arguments {{ {} }};\n"
        "layout(push_constant, std430) uniform Pushed {{ uint words[{}]; Arguments rest; }} pushed;",
        words, shader::ArgumentLayout::header_words);
  }

  std::string word(int parameter, int offset = 0) const {
    return fmt::format("pushed.{}words[{}]", spills_ ? "rest." : "", layout_.word_of(parameter) + offset);
  }

 private:
  shader::ArgumentLayout layout_;
  bool spills_;
};

}  // namespace ingot::codegen::glsl
