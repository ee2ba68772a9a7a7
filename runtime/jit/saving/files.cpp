#include "runtime/jit/saving/files.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <random>

#include "ir/fail.hpp"
#include "ir/json.hpp"

namespace ingot::runtime {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view sealed_tag = "ingot 1 ";
constexpr std::size_t header_bytes = sealed_tag.size() + hex_length + 1;
constexpr mode_t owner_mode = 0600, anyone_mode = 0666;

struct Close {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, Close>;

std::string header(const ir::Hash& key, std::string_view payload) {
  return fmt::format("{}{}\n", sealed_tag, to_hex(digest({to_hex(key), payload})));
}

bool write_new(const fs::path& path, std::string_view bytes, mode_t mode) {
  const int descriptor = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
  File file(descriptor < 0 ? nullptr : fdopen(descriptor, "w"));
  return file && std::fwrite(bytes.data(), 1, bytes.size(), file.get()) == bytes.size() &&
         std::fclose(file.release()) == 0;
}

}  // namespace

std::optional<std::string> read_whole(const fs::path& path, Access access) {
  // Opening a pipe would block.
  const int descriptor = open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  const File file(descriptor < 0 ? nullptr : fdopen(descriptor, "r"));
  struct stat status{};
  if (!file || fstat(descriptor, &status) != 0) return {};
  if (!S_ISREG(status.st_mode) || status.st_size > ir::max_json_bytes) return {};
  const bool is_private = status.st_uid == geteuid() && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
  if (access == Access::OwnerOnly && !is_private) return {};
  std::string bytes(static_cast<std::size_t>(status.st_size), '\0');
  if (std::fread(bytes.data(), 1, bytes.size(), file.get()) != bytes.size()) return {};
  return bytes;
}

// Nothing is synced: what a power cut leaves fails its checksum.
void write_atomically(const fs::path& path, std::string_view bytes, Access access) {
  const fs::path draft = fmt::format("{}.{:08x}", path.string(), std::random_device()());
  const mode_t mode = access == Access::OwnerOnly ? owner_mode : anyone_mode;
  if (write_new(draft, bytes, mode) && std::rename(draft.c_str(), path.c_str()) == 0) return;
  const std::string cause = std::generic_category().message(errno);
  unlink(draft.c_str());
  fail(Error::Kind::File, "cannot write {}: {}", path.string(), cause);
}

std::string seal(const ir::Hash& key, std::string_view payload) { return header(key, payload).append(payload); }

std::optional<std::string> read_sealed(const fs::path& path, const ir::Hash& key, Access access) {
  const std::optional<std::string> bytes = read_whole(path, access);
  if (!bytes || bytes->size() < header_bytes) return {};
  std::string payload = bytes->substr(header_bytes);
  if (!bytes->starts_with(header(key, payload))) return {};
  return payload;
}

std::vector<fs::path> files_named_by_hash(const fs::path& folder) {
  std::vector<fs::path> files;
  std::error_code error;
  for (fs::directory_iterator at(folder, error); at != fs::directory_iterator(); at.increment(error)) {
    const std::string name = at->path().filename();
    if (name.find('.') == hex_length && from_hex(name.substr(0, hex_length))) files.push_back(at->path());
  }
  return files;
}

}  // namespace ingot::runtime
