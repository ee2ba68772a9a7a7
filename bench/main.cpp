#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <map>
#include <set>
#include <utility>

#include "measure.hpp"
#include "report.hpp"
#include "supervisor.hpp"
#include "workloads.hpp"

namespace bench {
namespace {

const std::map<std::string, ingot::DType> float_types{
    {"f16", ingot::DType::F16}, {"bf16", ingot::DType::BF16}, {"f32", ingot::DType::F32}};

struct Arguments {
  std::string device;
  std::vector<std::string> names;
  std::string dtype;
  std::string cache = "off";
  bool json = false;
  bool first_call = false;
  bool no_unfused = false;
};

/// The workload of this name, or else all those that it is a prefix of.
std::set<std::string> matches(const std::vector<Workload>& workloads, const std::string& name) {
  std::set<std::string> found;
  for (const Workload& workload : workloads) {
    if (workload.name == name) return {name};
    if (workload.name.starts_with(name)) found.insert(workload.name);
  }
  if (!found.empty()) return found;
  std::string message = "no workload is named '" + name + "' or starts with it. There are:";
  for (const Workload& workload : workloads) message += " " + workload.name;
  throw std::runtime_error(message);
}

std::vector<Workload> select(std::vector<Workload> workloads, const std::vector<std::string>& names) {
  if (names.empty()) return workloads;
  std::set<std::string> chosen;
  for (const std::string& name : names) chosen.merge(matches(workloads, name));
  if (std::ranges::any_of(chosen, [](const std::string& name) { return name.starts_with("odd_"); })) {
    chosen.insert("copy");  // The odd sizes are reported as a share of it.
  }
  std::erase_if(workloads, [&](const Workload& workload) { return !chosen.contains(workload.name); });
  return workloads;
}

/// Goes on from where an earlier process stopped, if one did.
void run(const Arguments& arguments, Progress& progress) {
  const ingot::Device device = arguments.device.empty() ? ingot::default_device() : ingot::Device(arguments.device);
  const ingot::DeviceScope scope(device);
  const auto activations = arguments.dtype.empty() ? std::nullopt : std::optional(float_types.at(arguments.dtype));
  const std::vector<Workload> workloads = select(all_workloads(device, activations), arguments.names);
  const Workload* copy = workloads.front().name == "copy" ? &workloads.front() : nullptr;
  const Report& report = arguments.json ? json_report : table_report;

  if (progress.started == 0) report.begin(device);
  if (std::exchange(progress.measuring, false)) report.failure(workloads[progress.started - 1].name, "crashed");
  while (progress.started < workloads.size()) {
    device.sync();  // Throws if a failure has broken the device, which takes a new process to mend.
    const std::size_t index = progress.started++;
    const Workload& workload = workloads[index];
    progress.measuring = true;
    if (index >= progress.rehearsed && !arguments.first_call) {
      progress.rehearsed = workloads.size();  // which stays if it crashes, so that the rest run singly
      progress.rehearsed = index + rehearse(std::span(workloads).subspan(index));
    }
    try {
      report.result(arguments.first_call ? measure_first_call(workload)
                                         : measure(workload, copy, !arguments.no_unfused && !workload.operations));
    } catch (const std::exception& error) {
      report.failure(workload.name, error.what());
      progress.any_failed = true;
    }
    progress.measuring = false;
  }
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) try {
  bench::Arguments arguments;
  CLI::App app("Checks and times ingot's workloads.", "ingot-bench");
  app.add_option("NAME", arguments.names, "Workloads, or prefixes such as odd or odd_softmax (default: all)");
  app.add_option("--device", arguments.device, "Such as cuda or cpu (default: INGOT_DEVICE, else the fastest)");
  app.add_option("--dtype", arguments.dtype, "The activations' type (default: bf16 on a GPU, f32 on a CPU)")
      ->check(CLI::IsMember(bench::float_types));
  app.add_flag("--json", arguments.json, "Print one JSON line for each workload");
  app.add_flag("--no-unfused", arguments.no_unfused, "Skip the timing with fusion off");
  app.add_option("--cache", arguments.cache, "A folder for the disk cache (default: none)");
  app.add_flag("--first-call", arguments.first_call, "Time only the first call, as after a run with the same --cache");
  CLI11_PARSE(app, argc, argv);

  // ingot, NVRTC and the CUDA driver keep what they compile on disk, which would flatter the first call.
  setenv("INGOT_CACHE", arguments.cache.c_str(), 1);
  setenv("CUDA_CACHE_DISABLE", "1", 1);
  const bool all_measured = bench::supervise([&](bench::Progress& progress) { bench::run(arguments, progress); });
  return all_measured ? EXIT_SUCCESS : EXIT_FAILURE;
} catch (const std::exception& error) {
  std::cerr << "ingot-bench: " << error.what() << '\n';
  return EXIT_FAILURE;
}
