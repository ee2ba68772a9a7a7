#include "runtime/jit/disk_cache.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "ir/fail.hpp"
#include "runtime/jit/saving/files.hpp"
#include "runtime/settings.hpp"
#include "runtime/warning.hpp"

namespace ingot::runtime {
namespace {

namespace fs = std::filesystem;

constexpr const char* entries_folder = "v1";
// Has a byte for each block written, so that its length tells when to trim, and appending to it needs no lock.
constexpr const char* ledger_file = "ledger";
constexpr std::int64_t block_bytes = 4096;
constexpr double default_limit = 1 << 30;
// Trimming looks at every entry, so it makes room for many more.
constexpr double trimmed_share = 0.8;
constexpr mode_t private_folder = 0700, private_file = 0600;

std::int64_t limit_setting() { return static_cast<std::int64_t>(number_setting("INGOT_CACHE_BYTES", default_limit)); }

/// Empty if the cache is off, or the user has no home.
fs::path folder_setting() {
  const std::string named = text_setting("INGOT_CACHE");
  if (named == "off" || named == "0") return {};
  if (std::error_code ignored; !named.empty()) return fs::absolute(named, ignored);
  if (const fs::path caches = text_setting("XDG_CACHE_HOME"); caches.is_absolute()) return caches / "ingot";
  const fs::path home = text_setting("HOME");
  return home.is_absolute() ? home / ".cache" / "ingot" : fs::path();
}

[[noreturn]] void fail_on(const char* action, const fs::path& path) {
  fail(Error::Kind::File, "cannot {} {}: {}", action, path.string(), std::generic_category().message(errno));
}

void create_private_folders(const fs::path& folder) {
  fs::path path;
  for (const fs::path& part : folder) {
    path /= part;
    if (access(path.c_str(), F_OK) != 0 && mkdir(path.c_str(), private_folder) != 0 && errno != EEXIST) {
      fail_on("create", path);
    }
  }
}

void require_private(const fs::path& folder) {
  struct stat status{};
  if (lstat(folder.c_str(), &status) != 0) create_private_folders(folder);
  if (lstat(folder.c_str(), &status) != 0) fail_on("open", folder);
  if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid() || (status.st_mode & (S_IWGRP | S_IWOTH)) != 0) {
    fail(Error::Kind::File, "{} is not a folder that only this user can write to", folder.string());
  }
}

struct Entry {
  fs::path path;
  fs::file_time_type last_use;
  std::int64_t bytes;
};

/// With the drafts that killed writers left, which age like any entry.
std::vector<Entry> list_entries(const fs::path& folder) {
  std::vector<Entry> entries;
  for (const fs::path& path : files_named_by_hash(folder)) {
    std::error_code is_gone;
    const fs::file_time_type last_use = fs::last_write_time(path, is_gone);
    const auto bytes = static_cast<std::int64_t>(fs::file_size(path, is_gone));
    if (!is_gone) entries.push_back({path, last_use, bytes});
  }
  return entries;
}

/// Removes the entries that went unused longest, down to so many blocks. Returns how many are left.
std::int64_t trim(const fs::path& folder, std::int64_t most_blocks) {
  std::vector<Entry> entries = list_entries(folder);
  std::ranges::sort(entries, std::greater(), &Entry::last_use);
  std::int64_t seen = 0, kept = 0;
  for (const Entry& entry : entries) {
    seen += ir::ceil_div(entry.bytes, block_bytes);
    if (seen <= most_blocks) kept = seen;
    if (seen > most_blocks) unlink(entry.path.c_str());
  }
  return kept;
}

/// Returns the blocks that it has counted, these included.
std::int64_t add_to_ledger(const fs::path& ledger, std::int64_t blocks) {
  const int descriptor = open(ledger.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_NONBLOCK | O_CLOEXEC, private_file);
  if (descriptor < 0) fail_on("write", ledger);
  const std::string marks(static_cast<std::size_t>(blocks), '.');
  const off_t total = write(descriptor, marks.data(), marks.size()) < 0 ? -1 : lseek(descriptor, 0, SEEK_END);
  close(descriptor);
  if (total < 0) fail_on("write", ledger);
  return total;
}

void make_room(const fs::path& folder, std::int64_t blocks, std::int64_t most_blocks) {
  const fs::path ledger = folder / ledger_file;
  const std::int64_t counted = add_to_ledger(ledger, blocks);
  const bool ledger_is_new = counted == blocks;
  if (counted <= most_blocks && !ledger_is_new) return;
  const auto wanted = static_cast<std::int64_t>(trimmed_share * static_cast<double>(most_blocks));
  const std::int64_t kept = trim(folder, wanted - blocks);
  // What others add in the meantime stays counted.
  const std::int64_t meanwhile = std::max<std::int64_t>(0, add_to_ledger(ledger, 0) - counted);
  if (truncate(ledger.c_str(), kept + blocks + meanwhile) != 0) fail_on("write", ledger);
}

}  // namespace

CacheInfo cache_info() {
  CacheInfo info{.folder = folder_setting(), .limit = limit_setting()};
  if (info.folder.empty()) return info;
  for (const Entry& entry : list_entries(fs::path(info.folder) / entries_folder)) {
    ++info.entries;
    info.bytes += entry.bytes;
  }
  return info;
}

void clear_cache() {
  const fs::path folder = folder_setting();
  if (folder.empty()) return;
  std::vector<fs::path> files = files_named_by_hash(folder / entries_folder);
  files.push_back(folder / entries_folder / ledger_file);
  for (const fs::path& file : files) {
    if (unlink(file.c_str()) != 0 && errno != ENOENT) fail_on("remove", file);
  }
}

DiskCache::DiskCache(const char* kind, std::initializer_list<std::string_view> maker)
    : kind_(kind), maker_(digest(maker)), folder_(folder_setting()), limit_(limit_setting()) {
  if (!text_setting("INGOT_DUMP").empty()) folder_.clear();
  if (is_on()) folder_ /= entries_folder;
}

ir::Hash DiskCache::full_key(const ir::Hash& key) const {
  return digest({source_digest, kind_, to_hex(maker_), to_hex(key)});
}

fs::path DiskCache::file_of(const ir::Hash& full_key) const { return folder_ / (to_hex(full_key) + '.' + kind_); }

std::optional<std::string> DiskCache::find(const ir::Hash& key) const {
  if (!is_on()) return {};
  const ir::Hash full = full_key(key);
  const fs::path file = file_of(full);
  std::optional<std::string> payload = read_sealed(file, full, Access::OwnerOnly);
  if (std::error_code ignored; payload) fs::last_write_time(file, fs::file_time_type::clock::now(), ignored);
  return payload;
}

void DiskCache::store(const ir::Hash& key, std::string_view payload) const {
  if (!is_on()) return;
  const ir::Hash full = full_key(key);
  const std::string bytes = seal(full, payload);
  const std::int64_t blocks = ir::ceil_div(std::ssize(bytes), block_bytes), most_blocks = limit_ / block_bytes;
  if (blocks > most_blocks) return;
  try {
    require_private(folder_);
    make_room(folder_, blocks, most_blocks);
    write_atomically(file_of(full), bytes, Access::OwnerOnly);
  } catch (const std::exception& error) {
    warn_once("cache", fmt::format("kernels are not kept in the disk cache: {}. INGOT_CACHE names another folder, or "
                                   "\"off\"",
                                   error.what()));
  }
}

}  // namespace ingot::runtime
