#include "runtime/library.hpp"

#include <filesystem>
#include <span>

namespace ingot::runtime {
namespace {

namespace fs = std::filesystem;

// LD_LIBRARY_PATH, the program's own paths and the system's.
std::vector<std::string> loader_folders() {
  void* program = dlopen(nullptr, RTLD_LAZY);
  Dl_serinfo sizes{};
  if (dlinfo(program, RTLD_DI_SERINFOSIZE, &sizes) != 0) return {};
  std::vector<Dl_serinfo> room(sizes.dls_size / sizeof sizes + 1, sizes);
  if (dlinfo(program, RTLD_DI_SERINFO, room.data()) != 0) return {};
  std::vector<std::string> folders;
  for (const Dl_serpath& path : std::span(room[0].dls_serpath, sizes.dls_cnt)) folders.emplace_back(path.dls_name);
  return folders;
}

}  // namespace

std::string stamp_of_library(const std::string& name, const std::vector<std::string>& folders) {
  std::vector<std::string> places = loader_folders();
  places.insert(places.end(), folders.begin(), folders.end());
  std::string stamp;
  for (const fs::path place : places) {
    if (place.empty()) continue;
    std::error_code error;
    const fs::path file = fs::canonical(place / name, error);
    if (error) continue;
    const std::string one = fmt::format("{} {} {}\n", file.string(), fs::file_size(file, error),
                                        fs::last_write_time(file, error).time_since_epoch().count());
    if (stamp.find(one) == std::string::npos) stamp += one;
  }
  return stamp;
}

}  // namespace ingot::runtime
