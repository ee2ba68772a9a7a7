#include "ir/origin.hpp"

#include <map>
#include <mutex>
#include <set>

namespace ingot::ir {
namespace {

// Nothing leaves the table, so a process that keeps loading files with new labels has to go without them at last.
constexpr std::size_t max_bytes = std::size_t{64} << 20, bytes_of_entry = 192;

struct LoadedOrigins {
  std::mutex mutex;
  std::size_t bytes = 0;
  std::set<std::pair<std::string, std::string>> entries;
  std::map<const char*, const std::string*> places;  // by the address of the entry's operation
};

LoadedOrigins& loaded_origins() {
  static auto* const table = new LoadedOrigins;  // never destroyed, as tensors may outlive main()
  return *table;
}

}  // namespace

Origin loaded_origin(std::string_view operation, std::string_view place) {
  LoadedOrigins& table = loaded_origins();
  const std::scoped_lock lock(table.mutex);
  std::pair<std::string, std::string> entry(operation, place);
  if (!table.entries.contains(entry)) {
    if (table.bytes > max_bytes) return {};
    table.bytes += bytes_of_entry + operation.size() + place.size();
  }
  const auto& [kept_operation, kept_place] = *table.entries.insert(std::move(entry)).first;
  table.places.emplace(kept_operation.c_str(), &kept_place);
  return {kept_operation.c_str()};
}

std::string place_of(const Origin& origin) {
  if (origin.line.line() != 0) return to_string(origin.line);
  LoadedOrigins& table = loaded_origins();
  const std::scoped_lock lock(table.mutex);
  const auto found = table.places.find(origin.operation);
  return found == table.places.end() ? std::string() : *found->second;
}

}  // namespace ingot::ir
