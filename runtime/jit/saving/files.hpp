// Files that other processes may read, write or damage at any time. docs/caches.md specifies them.
#pragma once
#include <filesystem>

#include "runtime/jit/saving/digest.hpp"

namespace ingot::runtime {

enum class Access : std::uint8_t { Anyone, OwnerOnly };

/// None if it is no plain file, cannot be read or is past the limit on JSON. With OwnerOnly, also if someone else may
/// have written it.
std::optional<std::string> read_whole(const std::filesystem::path& file, Access access);

/// A reader sees the old file or the new one, whole. If this is killed, it leaves the file's name with a suffix. Throws
/// a File error.
void write_atomically(const std::filesystem::path& file, std::string_view bytes, Access access);

/// Puts a header before the payload, with a checksum of it and of the key.
std::string seal(const ir::Hash& key, std::string_view payload);
/// The payload. None if the file is missing, damaged or sealed under another key.
std::optional<std::string> read_sealed(const std::filesystem::path& file, const ir::Hash& key, Access access);

/// The files in a folder that are named for a hash. Whatever else lies there is not ours to remove.
std::vector<std::filesystem::path> files_named_by_hash(const std::filesystem::path& folder);

}  // namespace ingot::runtime
