#include "tools/commands.hpp"

#include <atomic>
#include <cstdlib>
#include <nlohmann/json.hpp>

#include "codegen/targets.hpp"
#include "program/explain.hpp"
#include "program/format.hpp"
#include "runtime/context.hpp"
#include "runtime/inspect/report.hpp"
#include "runtime/jit/ahead_of_time.hpp"
#include "runtime/jit/disk_cache.hpp"
#include "runtime/jit/dump.hpp"
#include "runtime/jit/target_dumps.hpp"
#include "runtime/settings.hpp"
#include "runtime/stream.hpp"
#include "tools/progress.hpp"

namespace ingot::tools {
namespace {

using ir::Json;

// Enough for a plan to be tuned, and then timed a few times.
constexpr int runs_for_timing = 24;

/// A user of the command has no use for the lines of its source.
const Caller no_line{std::source_location()};

std::string answer(const Arguments& arguments, const Json& json, std::string text) {
  return arguments.is_json ? ir::to_text(json) : std::move(text);
}

/// The target "cpu" is this machine's.
Device device_of(const Arguments& arguments) {
  if (arguments.target == "cpu") return "cpu";
  return arguments.device.empty() ? default_device() : Device(arguments.device);
}

bool has_named_target(const Arguments& arguments) { return !arguments.target.empty() && arguments.target != "cpu"; }

const ir::Target& target_of(Device device) {
  const ir::Target* target = program::target_of(device);
  if (target == nullptr)
    fail(Error::Kind::Argument, "{} interprets, so it has no kernels: name another --device, or a --target",
         device.name());
  return *target;
}

/// With no constants, which may take gigabytes, and which no kernel depends on.
program::Definition read_definition(const Arguments& arguments) {
  return program::read_document({"load", no_line.line}, arguments.program).definition;
}

ir::Graph read_graph(const Arguments& arguments) {
  const program::Definition definition = read_definition(arguments);
  return graph_to_run(definition, overwritable_inputs(definition));
}

Progress working_on(Device device) {
  return Progress(
      [device] { return fmt::format("working on {}: {} kernels compiled", device.name(), device.stats().compiles); });
}

class KernelCount {
 public:
  runtime::Progress setter() {
    return [this](std::size_t done, std::size_t total) {
      done_ = done;
      total_ = total;
    };
  }
  std::size_t total() const { return total_; }

 private:
  std::atomic<std::size_t> done_ = 0, total_ = 0;
  Progress progress_{[this] {
    return total_ == 0 ? std::string("planning")
                       : fmt::format("compiling: {} of {} kernels", done_.load(), total_.load());
  }};
};

NamedTensors read_inputs(const Arguments& arguments, Device device) {
  return arguments.inputs.empty() ? NamedTensors() : load(arguments.inputs, device, no_line);
}

void dump_on_device(const Arguments& arguments) {
  const Device device = device_of(arguments);
  target_of(device);
  const Progress progress = working_on(device);
  if (arguments.inputs.empty()) return device.context().stream().plan({{}, [&] { return read_graph(arguments); }});
  const Program program = Program::load(arguments.program, no_line);
  const DeviceScope scope(device);
  for (int i = 0; i < runs_for_timing; ++i) program(read_inputs(arguments, device), no_line);
  device.sync();
}

}  // namespace

std::string target_names() {
  std::string names = "cpu";
  for (const codegen::NamedTarget& named : codegen::named_targets()) names += ", " + named.target.architecture;
  return names;
}

std::string list_devices(const Arguments& arguments) {
  const Device usual = default_device();
  Json devices = Json::array(), targets{"cpu"};
  std::string text;
  for (const Device& device : Device::available()) {
    devices.push_back(
        {{"name", device.name()}, {"description", device.description()}, {"is_default", device == usual}});
    text += fmt::format("{:<10}{}{}\n", device.name(), device.description(), device == usual ? " (the default)" : "");
  }
  for (const codegen::NamedTarget& named : codegen::named_targets()) targets.push_back(named.target.architecture);
  return answer(arguments, {{"devices", devices}, {"targets", targets}}, text + "\nTargets: " + target_names() + '\n');
}

std::string run(const Arguments& arguments) {
  const Program program = Program::load(arguments.program, no_line);
  const Device device = device_of(arguments);
  const DeviceScope scope(device);
  const Progress progress = working_on(device);
  if (!arguments.state.empty()) device.load_state(arguments.state);
  if (arguments.seed) device.seed(*arguments.seed);
  save(arguments.outputs, program(read_inputs(arguments, device), no_line), {}, no_line);

  const Stats stats = device.stats();
  Json json{{"device", device.name()},          {"launches", stats.launches},   {"compiles", stats.compiles},
            {"cache_loads", stats.cache_loads}, {"fallbacks", stats.fallbacks}, {"file", arguments.outputs},
            {"outputs", Json::array()}};
  std::string text = fmt::format("Ran on {}: launches {}, compiles {}, cache loads {}\nWrote {}\n", device.name(),
                                 stats.launches, stats.compiles, stats.cache_loads, arguments.outputs);
  for (const auto& [name, shape, dtype] : program.outputs()) {
    json["outputs"].push_back({{"name", name}, {"dtype", ir::name(dtype)}, {"shape", ir::shape_json(shape)}});
    text += fmt::format("  {} {}\n", ir::in_quotes(name), ir::to_string(dtype, shape));
  }
  return answer(arguments, json, text);
}

std::string explain(const Arguments& arguments) {
  const ir::Graph graph = read_graph(arguments);
  const bool is_named = has_named_target(arguments);
  const ir::Target& target = is_named ? codegen::find_target(arguments.target).target : target_of(device_of(arguments));
  const std::string where = is_named ? arguments.target : device_of(arguments).name();
  const Progress progress([] { return "scheduling"; });
  const auto report = runtime::inspect::foresee(graph, target, runtime::switch_setting("INGOT_FUSION", true));
  return answer(arguments, {{"where", where}, {"kernels", to_json(report)}}, to_text(report, where));
}

std::string dump(const Arguments& arguments) {
  setenv("INGOT_DUMP", arguments.out.c_str(), /*overwrite=*/1);
  if (has_named_target(arguments)) {
    if (!arguments.inputs.empty()) fail(Error::Kind::Argument, "a --target runs nothing, so --inputs needs a --device");
    KernelCount count;
    runtime::dump_for_target(read_graph(arguments), arguments.target, count.setter());
  } else {
    dump_on_device(arguments);
  }
  const std::string page = runtime::write_dump_page();
  return answer(arguments, {{"page", page}}, fmt::format("Open {}\n", page));
}

std::string compile(const Arguments& arguments) {
  const program::Definition definition = read_definition(arguments);
  std::vector<ir::Graph> graphs;
  for (const std::vector<bool>& may_overwrite : program::usual_overwrites(definition))
    graphs.push_back(graph_to_run(definition, may_overwrite));
  KernelCount count;
  runtime::compile_state(graphs, arguments.target, arguments.out, count.setter());
  return answer(
      arguments, {{"target", arguments.target}, {"kernels", count.total()}, {"folder", arguments.out}},
      fmt::format("Wrote the state for {} to {}: kernels {}\n", arguments.target, arguments.out, count.total()));
}

std::string show_cache(const Arguments& arguments) {
  constexpr double mebibyte = 1 << 20;
  const auto [folder, entries, bytes, limit] = runtime::cache_info();
  const std::string text = fmt::format("{}: {} entries, {:.1f} MiB of at most {:.1f} MiB\n", folder, entries,
                                       static_cast<double>(bytes) / mebibyte, static_cast<double>(limit) / mebibyte);
  return answer(
      arguments,
      {{"folder", folder.empty() ? Json() : Json(folder)}, {"entries", entries}, {"bytes", bytes}, {"limit", limit}},
      folder.empty() ? "The cache is off\n" : text);
}

std::string clear_cache(const Arguments& arguments) {
  runtime::clear_cache();
  return show_cache(arguments);
}

std::string error_json(const std::string& kind, const std::string& message) {
  return ir::to_text({{"error", {{"kind", kind}, {"message", message}}}});
}

}  // namespace ingot::tools
