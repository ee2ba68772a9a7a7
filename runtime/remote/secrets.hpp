// Tokens, certificates and keys. No error shows one.
#pragma once
#include <string>
#include <string_view>

namespace ingot::runtime::remote {

/// INGOT_TOKEN. Throws an Argument error if it is not set, or too long.
std::string read_token();
/// Its time depends neither on where they differ nor on whether their lengths do.
bool is_same_token(std::string_view a, std::string_view b);

/// Throws a File error if it cannot be read, or is no PEM file.
std::string read_pem(const std::string& path);

}  // namespace ingot::runtime::remote
