// Finds devices by name, loading their plug-ins on first use.
#include <dlfcn.h>
#include <pthread.h>

#include <algorithm>
#include <charconv>
#include <filesystem>

#include "ir/fail.hpp"
#include "runtime/context.hpp"
#include "runtime/host/backend.hpp"
#include "runtime/jit/backend.hpp"
#include "runtime/jit/target_dumps.hpp"
#include "runtime/plug_in.hpp"
#include "runtime/settings.hpp"

namespace ingot::runtime {
namespace {

constexpr std::array plug_ins{"cpu", "cuda", "rocm", "vulkan", "wgpu", "metal"};

struct Name {
  std::string kind;
  int ordinal = 0;
  auto operator<=>(const Name&) const = default;
};

struct Registry {
  std::mutex mutex;
  std::map<Name, Context*> contexts;
};

[[noreturn]] void fail_unknown(std::string_view text) {
  std::string names = R"("host")";
  for (const char* kind : plug_ins) names += fmt::format(R"({} "{}")", kind == plug_ins.back() ? " and" : ",", kind);
  fail(Error::Kind::Device, R"(there is no device "{}": the names are {}, and a GPU's may end in ":N")", text, names);
}

// The kind becomes part of a file name, so it is letters only.
Name parse(std::string_view text) {
  const std::size_t colon = text.find(':');
  Name name{std::string(text.substr(0, colon))};
  if (name.kind.empty() || !std::ranges::all_of(name.kind, [](char c) { return c >= 'a' && c <= 'z'; })) {
    fail_unknown(text);
  }
  if (colon == std::string_view::npos) return name;
  const auto [end, error] = std::from_chars(text.begin() + colon + 1, text.end(), name.ordinal);
  if (error != std::errc() || end != text.end() || name.ordinal < 0) fail_unknown(text);
  if (name.ordinal != 0 && (name.kind == "host" || name.kind == "cpu")) fail_unknown(text);
  return name;
}

// Found when the library is loaded, since the path may be relative to a working directory that changes later.
std::filesystem::path find_library_folder() noexcept {
  Dl_info library{};
  dladdr(reinterpret_cast<const void*>(&open_device), &library);
  std::error_code ignored;
  return std::filesystem::canonical(library.dli_fname, ignored).parent_path();
}
const std::filesystem::path& library_folder = *new std::filesystem::path(find_library_folder());

Driver& load_driver(const Name& name) {
  return *reinterpret_cast<decltype(&ingot_open_driver)>(find_in_plug_in(name.kind, "ingot_open_driver"))(name.ordinal);
}

Context* create(const Name& name) {
  const bool fuses = switch_setting("INGOT_FUSION", true);
  const bool is_deterministic = switch_setting("INGOT_DETERMINISTIC", false);
  Context* context = nullptr;
  if (name.kind == "host") {
    context = new Context(name.kind, with_target_dumps(make_host_backend()));
  } else {
    Driver& driver = load_driver(name);
    const bool is_cpu = driver.target().kind == ir::Target::Kind::Cpu;
    context = new Context(is_cpu ? name.kind : fmt::format("{}:{}", name.kind, name.ordinal),
                          with_target_dumps(make_jit_backend(driver)));
  }
  context->fuses = fuses;
  context->is_deterministic = is_deterministic;
  return context;
}

Registry& registry() {
  static Registry& instance = []() -> Registry& {
    pthread_atfork([] { registry().mutex.lock(); }, [] { registry().mutex.unlock(); },
                   [] {
                     for (const auto& [name, context] : registry().contexts) context->note_fork();
                     registry().mutex.unlock();
                   });
    return *new Registry;
  }();
  return instance;
}

}  // namespace

void* find_in_plug_in(std::string_view kind, const char* symbol) {
  const std::filesystem::path file = library_folder / fmt::format("libingot-{}.so", kind);
  if (std::error_code ignored; !std::filesystem::exists(file, ignored)) {
    if (std::ranges::count(plug_ins, kind.substr(0, kind.find('-'))) == 0) fail_unknown(kind);
    fail(Error::Kind::Device, "{} is not available: its plug-in {} was not found", kind, file.string());
  }
  void* plug_in = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* entry = plug_in == nullptr ? nullptr : dlsym(plug_in, symbol);
  if (entry == nullptr) fail(Error::Kind::Device, "{} is not available: {}", kind, dlerror());
  return entry;
}

Context& open_device(std::string_view name) {
  const Name parsed = parse(name);
  auto& [mutex, contexts] = registry();
  const std::scoped_lock lock(mutex);
  if (const auto found = contexts.find(parsed); found != contexts.end()) return *found->second;
  return *contexts.emplace(parsed, create(parsed)).first->second;
}

}  // namespace ingot::runtime
