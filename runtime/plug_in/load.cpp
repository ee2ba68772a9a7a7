#include "runtime/plug_in/load.hpp"

#include <dlfcn.h>
#include <link.h>

#include "ir/fail.hpp"
#include "runtime/plug_in/services.hpp"

namespace ingot::runtime {
namespace {

namespace fs = std::filesystem;

constexpr Services services{warn_once, find_in_plug_in, ir::loaded_origin, ir::place_of};

// Plug-ins lie beside libingot.so. A program with the library inside it is in bin/, of a prefix or of a build folder.
fs::path find_folder() noexcept {
  Dl_info symbol{};
  link_map* file = nullptr;
  dladdr1(&services, &symbol, reinterpret_cast<void**>(&file), RTLD_DL_LINKMAP);
  std::error_code error;
  if (*file->l_name != '\0') return fs::canonical(file->l_name, error).parent_path();
  const fs::path bin = fs::canonical("/proc/self/exe", error).parent_path();
  const fs::path installed = fs::canonical(bin / INGOT_BIN_TO_LIB, error);
  return error ? bin.parent_path() / "lib" : installed;
}

// Found when the library is loaded, since the path may be relative to a working directory that changes later.
const fs::path& folder = *new fs::path(find_folder());

}  // namespace

fs::path plug_in_file(std::string_view kind) { return folder / fmt::format("libingot-{}.so", kind); }

void* load_from_plug_in(std::string_view kind, const char* symbol) {
  const fs::path file = plug_in_file(kind);
  void* plug_in = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
  const auto find = [&](const char* name) {
    void* address = plug_in == nullptr ? nullptr : dlsym(plug_in, name);
    if (address == nullptr) fail(Error::Kind::Device, "{} is not available: {}", kind, dlerror());
    return address;
  };
  const std::string_view version = reinterpret_cast<decltype(&ingot_attach)>(find("ingot_attach"))(&services);
  if (version != INGOT_VERSION) {
    fail(Error::Kind::Device, "{} is not available: {} belongs to ingot {}, but this is ingot {}", kind, file.string(),
         version, INGOT_VERSION);
  }
  return find(symbol);
}

}  // namespace ingot::runtime
