#pragma once
#include <filesystem>
#include <string_view>

namespace ingot::runtime {

/// Where `libingot-KIND.so` is, if it was installed.
std::filesystem::path plug_in_file(std::string_view kind);

/// Loads the plug-in for good, and finds a symbol in it. Throws a Device error that says why it cannot.
void* load_from_plug_in(std::string_view kind, const char* symbol);

}  // namespace ingot::runtime
