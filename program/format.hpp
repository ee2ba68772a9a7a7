// A program's JSON file, as docs/programs.md specifies it.
#pragma once
#include <filesystem>
#include <string>
#include <string_view>

#include "program/definition.hpp"
#include "tensor/call.hpp"

namespace ingot::program {

struct Document {
  Definition definition;
  std::string constants_file;  ///< a name in the same folder; empty if there are no constants
};

std::string document_text(const Definition& definition, const std::string& constants_file);

/// Checks all of it. Errors start with `name`.
Document parse_document(std::string name, std::string_view text);

/// The same from a file, without opening that of the constants.
Document read_document(const Call& call, const std::filesystem::path& path);

}  // namespace ingot::program
