// Reads a code object back, for dumps.
#pragma once
#include <string>
#include <string_view>

#include "runtime/library.hpp"

namespace ingot::runtime::rocm {

/// One line for each instruction, with its offset.
std::string disassemble(const Library& comgr, const std::string& architecture, std::string_view code_object);

/// "24 vector registers, 18 scalar registers, 0 bytes of scratch memory"
std::string describe_usage(const Library& comgr, std::string_view code_object);

}  // namespace ingot::runtime::rocm
