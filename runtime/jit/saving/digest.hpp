// Hashes of text and files, and their names on disk.
#pragma once
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

#include "ir/hash.hpp"

namespace ingot::runtime {

/// Of all the sources that decide what is planned, compiled and launched. Builds of the same sources agree on it.
extern const char* const source_digest;

ir::Hash digest(std::initializer_list<std::string_view> parts);

inline constexpr std::size_t hex_length = 32;
std::string to_hex(const ir::Hash& hash);
/// None unless the text is just what to_hex gives.
std::optional<ir::Hash> from_hex(std::string_view text);

}  // namespace ingot::runtime
