#include "runtime/rocm/libraries.hpp"

#include "runtime/settings.hpp"

namespace ingot::runtime::rocm {

Folders rocm_folders(const char* last_resort) {
  if (const std::string root = text_setting("ROCM_PATH"); !root.empty()) return {root + "/lib/"};
  Folders found{"", "/opt/rocm/lib/"};
  if (last_resort != nullptr) found.push_back(last_resort + std::string("/"));
  return found;
}

Library find_library(const std::string& stem, std::array<int, 2> versions, const Folders& folders) {
  const std::array names{fmt::format("{}.so.{}", stem, versions[0]), fmt::format("{}.so.{}", stem, versions[1])};
  // Two copies of ROCm in one process would each claim the GPUs.
  for (const std::string& name : names) {
    if (void* handle = dlopen(name.c_str(), RTLD_LAZY | RTLD_NOLOAD)) return {handle, name, "rocm"};
  }
  std::string cause = fmt::format("neither {} nor {} was found. Install ROCm 6 or 7, or set ROCM_PATH to its folder",
                                  names[0], names[1]);
  for (const std::string& folder : folders) {
    for (const std::string& name : names) {
      const std::string path = folder + name;
      if (void* handle = dlopen(path.c_str(), RTLD_LAZY)) return {handle, path, "rocm"};
      const std::string error = dlerror();
      if (!error.starts_with(path + ": cannot open")) cause = fmt::format("{} does not load: {}", path, error);
    }
  }
  fail(Error::Kind::Device, "rocm is not available: {}", cause);
}

}  // namespace ingot::runtime::rocm
