// Finds devices by name, loading their plug-ins on first use.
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
#include "runtime/plug_in/load.hpp"
#include "runtime/remote_backend.hpp"
#include "runtime/settings.hpp"

namespace ingot::runtime {
namespace {

constexpr std::array driver_kinds{"cpu", "cuda", "rocm", "vulkan", "wgpu", "metal"};
constexpr std::array backend_kinds{"torch", "remote"};

bool is_among(const auto& kinds, std::string_view kind) { return std::ranges::count(kinds, kind) > 0; }

struct Name {
  std::string kind;
  int ordinal = 0;
  auto operator<=>(const Name&) const = default;
};

struct WholeDevice {
  Context* context;
  const PlugInBackend* backend;
};

struct Registry {
  std::mutex mutex;
  std::vector<Context*> all;
  std::map<Name, Context*> contexts;
  std::map<std::string, WholeDevice, std::less<>> whole_devices;  // by each spelling of the name that was seen
};

[[noreturn]] void fail_unknown(std::string_view text) {
  std::string names = R"("host")";
  for (const char* kind : driver_kinds) names += fmt::format(R"(, "{}")", kind);
  names += R"(, "torch" and "remote://HOST:PORT/DEVICE")";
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

Driver& load_driver(const Name& name) {
  return *reinterpret_cast<decltype(&ingot_open_driver)>(find_in_plug_in(name.kind, "ingot_open_driver"))(name.ordinal);
}

Registry& registry() {
  static Registry& instance = []() -> Registry& {
    pthread_atfork([] { registry().mutex.lock(); }, [] { registry().mutex.unlock(); },
                   [] {
                     for (Context* context : registry().all) context->note_fork();
                     registry().mutex.unlock();
                   });
    return *new Registry;
  }();
  return instance;
}

/// Read before a device is loaded, so that a wrong one is refused first.
struct Settings {
  bool fuses = switch_setting("INGOT_FUSION", true);
  bool is_deterministic = switch_setting("INGOT_DETERMINISTIC", false);
};

/// Needs the registry's lock.
Context* add_context(std::string name, std::unique_ptr<Backend> backend, Settings settings) {
  auto* context = new Context(std::move(name), with_target_dumps(std::move(backend)));
  context->fuses = settings.fuses;
  context->is_deterministic = settings.is_deterministic;
  return registry().all.emplace_back(context);
}

Context* create(const Name& name) {
  const Settings settings;
  if (name.kind == "host") return add_context(name.kind, make_host_backend(), settings);
  Driver& driver = load_driver(name);
  const bool is_cpu = driver.target().kind == ir::Target::Kind::Cpu;
  return add_context(is_cpu ? name.kind : fmt::format("{}:{}", name.kind, name.ordinal), make_jit_backend(driver),
                     settings);
}

/// Needs the registry's lock.
const WholeDevice* find_working(std::string_view name) {
  const auto found = registry().whole_devices.find(name);
  return found == registry().whole_devices.end() || found->second.backend->is_lost() ? nullptr : &found->second;
}

Context& open_whole_device(std::string_view kind, std::string_view name) {
  if (name.size() == kind.size() + 1) fail_unknown(name);
  if (const std::scoped_lock lock(registry().mutex); const WholeDevice* open = find_working(name)) {
    return *open->context;
  }
  const Settings settings;
  const auto entry = reinterpret_cast<decltype(&ingot_open_backend)>(find_in_plug_in(kind, "ingot_open_backend"));
  std::unique_ptr<PlugInBackend> owner(entry(name.substr(std::min(kind.size() + 1, name.size()))));
  PlugInBackend& backend = *owner;
  const std::string full_name = backend.name();

  const std::scoped_lock lock(registry().mutex);
  auto& devices = registry().whole_devices;
  if (find_working(full_name) == nullptr) {
    Context* context = add_context(full_name, std::move(owner), settings);
    context->pool.set_limit(backend.memory_limit());
    backend.make_room = [context] {
      context->plans.clear();
      context->pool.trim();
    };
    if (auto* remote = dynamic_cast<RemoteBackend*>(&backend)) {
      remote->release_idle_buffers = [context] { context->pool.trim(); };
    }
    devices[full_name] = {context, &backend};
  }
  return *(devices[std::string(name)] = devices[full_name]).context;
}

}  // namespace

void* find_in_plug_in(std::string_view kind, const char* symbol) {
  const std::filesystem::path file = plug_in_file(kind);
  if (std::error_code ignored; !std::filesystem::exists(file, ignored)) {
    const std::string_view device = kind.substr(0, kind.find('-'));
    if (!is_among(driver_kinds, device) && !is_among(backend_kinds, device)) fail_unknown(kind);
    fail(Error::Kind::Device, "{} is not available: its plug-in {} was not found", kind, file.string());
  }
  return load_from_plug_in(kind, symbol);
}

Context& open_device(std::string_view name) {
  const std::string_view kind = name.substr(0, name.find(':'));
  if (is_among(backend_kinds, kind)) return open_whole_device(kind, name);
  const Name parsed = parse(name);
  const std::scoped_lock lock(registry().mutex);
  auto& contexts = registry().contexts;
  if (const auto found = contexts.find(parsed); found != contexts.end()) return *found->second;
  return *contexts.emplace(parsed, create(parsed)).first->second;
}

}  // namespace ingot::runtime
