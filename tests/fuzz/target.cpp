#include "tests/fuzz/target.hpp"

#include <cstdlib>
#include <cstring>
#include <fstream>
#include <iostream>

#include "tests/support/process.hpp"

namespace ingot::fuzz {

void require(bool holds, std::string_view promise) {
  if (holds) return;
  std::cerr << "A promise is broken: " << promise << '\n';
  std::abort();
}

const std::filesystem::path& scratch() {
  static const test::TemporaryFolder folder;
  return folder.path();
}

std::filesystem::path write_file(const std::filesystem::path& path, std::string_view bytes) {
  std::filesystem::remove(path);  // some file systems wait for the disk when a file is written over
  require(!(std::ofstream(path, std::ios::binary) << bytes << std::flush).fail(), "the scratch folder takes files");
  return path;
}

std::vector<std::string_view> parts_of(std::string_view input) {
  std::vector<std::string_view> parts;
  for (std::size_t end = 0; (end = input.find(separator)) != input.npos; input.remove_prefix(end + separator.size())) {
    parts.push_back(input.substr(0, end));
  }
  parts.push_back(input);
  return parts;
}

std::string with_length(std::string_view input, std::size_t bytes_of_length) {
  const std::vector<std::string_view> parts = parts_of(input);
  const std::uint64_t length = parts.front().size();
  return std::string(reinterpret_cast<const char*>(&length), bytes_of_length)
      .append(parts.front())
      .append(parts.back());
}

std::string without_length(std::string_view file, std::size_t bytes_of_length) {
  std::uint64_t length = 0;
  std::memcpy(&length, file.data(), bytes_of_length);
  return std::string(file.substr(bytes_of_length)).insert(length, separator);
}

}  // namespace ingot::fuzz
