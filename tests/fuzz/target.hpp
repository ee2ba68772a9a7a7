// A fuzz target is one file that defines `seeds` and `read`. See docs/testing.md.
#pragma once
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace ingot::fuzz {

/// Inputs to start from. `read` must accept them all.
std::vector<std::string> seeds();

/// Refuses an input by throwing an Error of any kind but Internal. Any other exception is a fault.
void read(std::string_view input);

/// Reports a fault unless the promise holds.
void require(bool holds, std::string_view promise);

/// A folder that lasts as long as the process.
const std::filesystem::path& scratch();

std::filesystem::path write_file(const std::filesystem::path& path, std::string_view bytes);

/// An input leaves out the lengths of its parts, since most mutations would make them wrong, and has this between them.
inline constexpr std::string_view separator = "\n--\n";
std::vector<std::string_view> parts_of(std::string_view input);

/// A header's length as a little-endian integer, the header, and the data: the first part and the last.
std::string with_length(std::string_view input, std::size_t bytes_of_length);
/// The other way.
std::string without_length(std::string_view file, std::size_t bytes_of_length);

}  // namespace ingot::fuzz
