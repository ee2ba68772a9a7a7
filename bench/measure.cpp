#include "measure.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <iterator>
#include <stdexcept>

#include "reference.hpp"

namespace bench {
namespace {

using namespace ingot;

// As in peer.py. One more batch, before these, warms up.
constexpr int timed_batches = 7;
// Many calls hide the cost of a sync. Slow ones need no hiding, and would only make the run long.
constexpr int fewest_calls = 4;
// A plan that repeats is specialised, tuned and replayed. That is over once this many calls have changed nothing.
constexpr int quiet_calls = 40;
constexpr double quiet_seconds = 1;
// NVIDIA's driver lowers the clocks of a GPU that idles, as during a check, unless CUDA has it open.
constexpr double clock_raising_seconds = 0.4;
// As many as the tuner gets through in its time for one plan.
constexpr std::size_t most_rehearsed = 12;

Tensors call(const Trial& trial) {
  Tensors outputs = trial.call();
  eval(outputs);
  return outputs;
}

double seconds_per_call(const Trial& trial, int calls) {
  const Device device = default_device();
  device.sync();
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < calls; ++i) call(trial);
  device.sync();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / calls;
}

void warm_up(const Trial& trial) {
  const auto changes = [] {
    const Stats stats = default_device().stats();
    return stats.compiles + stats.cache_loads + stats.tunings;
  };
  double seconds = 0;
  for (int calls = 0; calls < quiet_calls && seconds < quiet_seconds; ++calls) {
    const std::int64_t before = changes();
    seconds += seconds_per_call(trial, 1);
    if (changes() == before) continue;
    calls = 0;
    seconds = 0;
  }
}

void raise_clocks(const Trial& trial) {
  const std::string device = default_device().name();
  if (!device.starts_with("vulkan") && !device.starts_with("wgpu")) return;
  double seconds = 0;
  while (seconds < clock_raising_seconds) seconds += fewest_calls * seconds_per_call(trial, fewest_calls);
}

int calls_in_batch(const Workload& workload, const Trial& trial) {
  const double fitting = workload.batching.seconds / seconds_per_call(trial, 1);
  return std::clamp(static_cast<int>(fitting), fewest_calls, workload.batching.most_calls);
}

double median_of_batches(const std::function<double()>& batch) {
  batch();
  std::array<double, timed_batches> figures{};
  std::ranges::generate(figures, batch);
  std::ranges::sort(figures);
  return figures[timed_batches / 2];
}

double warm_microseconds(const Workload& workload, const Trial& trial) {
  const Tensors first_results = call(trial);
  warm_up(trial);
  trial.check(first_results);
  raise_clocks(trial);
  const int calls = calls_in_batch(workload, trial);
  const double seconds = median_of_batches([&] { return seconds_per_call(trial, calls); });
  // A kernel that proves hot may have been replaced by a specialised one.
  trial.check(call(trial));
  return seconds * 1e6;
}

double total_bytes(const Tensors& tensors) {
  double bytes = 0;
  for (const Tensor& tensor : tensors) bytes += static_cast<double>(tensor.size()) * element_bytes(tensor.dtype());
  return bytes;
}

Trial start(const Workload& workload, const Tensors& inputs) {
  return workload.start ? workload.start(workload, inputs) : Trial{[&] { return workload.run(inputs); }, {}};
}

// A shared machine's bandwidth changes from one second to the next, so the two take turns.
double share_of(const Workload& copy, const Workload& workload, const Trial& trial, double bytes) {
  const Tensors inputs = make_inputs(copy);
  const Trial copying = start(copy, inputs);
  warm_up(copying);
  const int calls = calls_in_batch(workload, trial), copies = calls_in_batch(copy, copying);
  return bytes / (2 * total_bytes(inputs)) *
         median_of_batches([&] { return seconds_per_call(copying, copies) / seconds_per_call(trial, calls); });
}

}  // namespace

std::size_t rehearse(std::span<const Workload> workloads) {
  std::vector<Tensors> inputs;
  const auto run_all = [&] {
    Tensors outputs;
    for (std::size_t i = 0; i < inputs.size(); ++i)
      std::ranges::move(workloads[i].run(inputs[i]), std::back_inserter(outputs));
    return outputs;
  };
  default_device().set_fusion(true);
  try {
    while (inputs.size() < std::min(workloads.size(), most_rehearsed) && workloads[inputs.size()].is_rehearsed) {
      inputs.push_back(make_inputs(workloads[inputs.size()]));
    }
    if (!inputs.empty()) warm_up({.call = run_all, .check = {}});
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the workload that is at fault fails again on its own
  }
  return inputs.size();
}

Result measure(const Workload& workload, const Workload* copy, bool also_unfused) {
  const Device device = default_device();
  device.trim_memory();
  device.set_fusion(true);
  device.seed(0);
  const std::int64_t earlier_peak = device.stats().peak_bytes;
  const Tensors inputs = make_inputs(workload);
  Trial trial = start(workload, inputs);
  Result result{.name = workload.name};

  const Stats before = device.stats();
  const double first_call = seconds_per_call(trial, 1);
  if (device.stats().compiles > before.compiles) result.cold_s = first_call;

  // Only now, so that it takes nothing from the first call.
  std::optional<Reference> reference;
  if (!trial.check) trial.check = std::bind_front(&Reference::check, &reference.emplace(workload, inputs));
  result.us = warm_microseconds(workload, trial);
  if (device.stats().fallbacks > before.fallbacks) throw std::runtime_error("a kernel could not be built");

  const std::int64_t launches = device.stats().launches;
  const double bytes = total_bytes(inputs) + total_bytes(call(trial));
  result.gb_per_s = bytes / result.us / 1e3;
  result.launches = device.stats().launches - launches;
  if (const std::int64_t peak = device.stats().peak_bytes; peak > earlier_peak) {
    result.peak_gib = static_cast<double>(peak) / (1 << 30);
  }
  if (workload.flops != 0) result.tflop_per_s = workload.flops / result.us / 1e6;
  if (workload.operations) result.ns_per_op = result.us * 1e3 / *workload.operations;
  const bool moves_memory = workload.flops == 0 && !workload.operations && !workload.start;
  if (copy != nullptr && copy != &workload && moves_memory) result.copy_share = share_of(*copy, workload, trial, bytes);

  if (also_unfused) {
    device.set_fusion(false);
    result.unfused_us = warm_microseconds(workload, trial);
  }
  return result;
}

Result measure_first_call(const Workload& workload) {
  const Device device = default_device();
  device.trim_memory();
  const Tensors inputs = make_inputs(workload);
  const Trial trial = start(workload, inputs);
  device.sync();
  const Stats before = device.stats();
  const double seconds = seconds_per_call(trial, 1);
  const Stats after = device.stats();
  return {.name = workload.name,
          .us = seconds * 1e6,
          .cold_s = after.compiles > before.compiles ? std::optional(seconds) : std::nullopt,
          .launches = after.launches - before.launches,
          .cache_loads = after.cache_loads - before.cache_loads};
}

}  // namespace bench
