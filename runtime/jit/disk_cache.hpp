// The cache on disk, which any number of processes share without a lock. docs/caches.md specifies it.
#pragma once
#include <filesystem>
#include <optional>
#include <string>

#include "ir/hash.hpp"

namespace ingot::runtime {

struct CacheInfo {
  std::string folder;  ///< empty if the cache is off
  std::int64_t entries = 0, bytes = 0, limit = 0;
};

/// These two are about the cache that the environment names.
CacheInfo cache_info();
/// Throws a File error if an entry cannot be removed.
void clear_cache();

/// One kind of entry in the cache that the environment names. Any thread may use it.
class DiskCache {
 public:
  /// `maker` is all that an entry depends on beside its key and ingot's sources. With INGOT_DUMP, which is for seeing
  /// the work done, the cache is off.
  DiskCache(const char* kind, std::initializer_list<std::string_view> maker);

  bool is_on() const { return !folder_.empty(); }
  std::optional<std::string> find(const ir::Hash& key) const;
  /// A failure is only a warning.
  void store(const ir::Hash& key, std::string_view payload) const;

 private:
  ir::Hash full_key(const ir::Hash& key) const;
  std::filesystem::path file_of(const ir::Hash& full_key) const;

  const char* kind_;
  ir::Hash maker_;
  std::filesystem::path folder_;
  std::int64_t limit_;
};

}  // namespace ingot::runtime
