#include "runtime/jit/executable.hpp"

#include <algorithm>
#include <atomic>
#include <bit>

#include "ir/fail.hpp"
#include "runtime/jit/replays.hpp"

namespace ingot::runtime {
namespace {

using Kind = codegen::Argument::Kind;

// CUDA takes 4 KiB of parameters, and no other target more.
constexpr std::size_t max_arguments = 512;
// Launching fewer kernels takes the host no longer, and lets the first overlap the work before it.
constexpr std::size_t min_steps_to_replay = 4;
// Recording costs as much as a few runs.
constexpr int runs_before_replay = 2;
// Enough for a dump to show a warm run, and few enough not to slow a long program.
constexpr int timed_runs = 16;

struct Binding {
  enum class Source : std::uint8_t { Memory, Word, Constant };
  Source source;
  std::uint64_t value;

  std::uint64_t in(const Frame& frame) const {
    if (source == Source::Memory) return std::bit_cast<std::uintptr_t>(frame.memory[value]);
    return source == Source::Word ? frame.words[value] : value;
  }
};

/// What a profile calls a step.
struct Label {
  std::string_view name;
  ir::Origin origin;
};

/// That of its anchor, or else of its last operation.
ir::Origin main_origin(const fusion::Optimization& optimization) {
  const ir::Graph& graph = optimization.graph;
  return graph[optimization.anchor != ir::no_node ? optimization.anchor : graph.size() - 1].origin;
}

class Launches final : public Executable {
 public:
  Launches(Built built, Driver& driver, Dump::Timekeeper timekeeper)
      : built_(std::move(built)), driver_(driver), timekeeper_(std::move(timekeeper)) {
    const fusion::Plan& plan = built_.blueprint->plan;
    storage = plan.storage;
    first_scratch_ = storage.slots.size();
    for (std::size_t i = 0; i < built_.compiled.size(); ++i) add(plan.optimizations[i], *built_.compiled[i]);
    launches = std::ssize(steps_);
    may_replay_ = steps_.size() >= min_steps_to_replay;
  }

  const Built& built() const { return built_; }

  void run(const Frame& frame) const override {
    if (timekeeper_ && timed_runs_ < timed_runs) return run_for_dump(frame);
    if (may_replay_ && try_replay(frame)) return;
    for_each_step(frame, [&](const Dispatch& dispatch) { driver_.launch(dispatch); });
  }

  void run_timed(const Frame& frame, KernelTimer& timer) const override {
    const Label* label = labels_.data();
    for_each_step(frame, [&](const Dispatch& dispatch) {
      const auto& [name, origin] = *label++;
      timer.time(name, origin, [&] { driver_.launch(dispatch); });
    });
  }

 private:
  void for_each_step(const Frame& frame, const auto& action) const {
    std::array<std::uint64_t, max_arguments> arguments;
    for (const Binding* binding = bindings_.data(); const Step& step : steps_) {
      for (std::size_t i = 0; i < step.arguments; ++i) arguments[i] = binding++->in(frame);
      action(Dispatch{step.kernel, step.workgroups, {arguments.data(), step.arguments}});
    }
  }

  void run_for_dump(const Frame& frame) const {
    ++timed_runs_;
    std::vector<double> seconds;
    for_each_step(
        frame, [&](const Dispatch& dispatch) { seconds.push_back(driver_.time([&] { driver_.launch(dispatch); })); });
    timekeeper_(seconds);
  }

  bool try_replay(const Frame& frame) const {
    const std::scoped_lock lock(mutex_);
    if (replays_ == nullptr) {
      if (runs_++ < runs_before_replay) return false;
      replays_ = std::make_unique<Replays>(driver_, steps_);
    }
    std::ranges::transform(bindings_, replays_->arguments().begin(), [&](Binding each) { return each.in(frame); });
    const bool is_queued = replays_->try_run();
    if (!is_queued) may_replay_ = false;
    return is_queued;
  }

  // Optimizations run one after the other, so they all share the same scratch.
  void add(const fusion::Optimization& optimization, const Compiled& compiled) {
    for (std::size_t slot = first_scratch_; const std::int64_t bytes : compiled.schedule.scratch_bytes) {
      if (slot == storage.slots.size()) storage.add_slot({});
      storage.slots[slot].bytes = std::max(storage.slots[slot].bytes, bytes);
      ++slot;
    }
    for (std::size_t i = 0; const codegen::Launch& launch : compiled.schedule.launches) {
      const ReadyKernel& kernel = compiled.kernels[i++];
      if (!launch.is_needed(optimization)) continue;
      ensure(launch.arguments.size() <= max_arguments, "a kernel has too many parameters");
      steps_.push_back({kernel.loaded.get(), launch.workgroups, launch.arguments.size()});
      labels_.push_back({kernel.saved->name, main_origin(optimization)});
      for (const codegen::Argument& argument : launch.arguments) bindings_.push_back(bind(optimization, argument));
    }
  }

  Binding bind(const fusion::Optimization& optimization, codegen::Argument argument) const {
    const auto value = static_cast<std::uint64_t>(argument.value);
    if (argument.kind == Kind::Size) return {Binding::Source::Constant, value};
    if (argument.kind == Kind::Scratch) return {Binding::Source::Memory, first_scratch_ + value};
    if (argument.kind != Kind::Buffer)
      return {Binding::Source::Word, static_cast<std::uint64_t>(optimization.sources[value])};
    return {Binding::Source::Memory, static_cast<std::uint64_t>(optimization.slots[value])};
  }

  Built built_;
  Driver& driver_;
  Dump::Timekeeper timekeeper_;
  std::vector<Step> steps_;
  std::vector<Label> labels_;      // by step
  std::vector<Binding> bindings_;  // of all steps, in order
  std::size_t first_scratch_;

  mutable std::atomic<bool> may_replay_;
  mutable std::atomic<int> timed_runs_ = 0;
  mutable std::mutex mutex_;
  mutable int runs_ = 0;
  mutable std::unique_ptr<Replays> replays_;
};

Dump::Timekeeper add_to(const Dump& dump, const Built& built) {
  std::vector<Dump::Step> steps;
  for (const std::shared_ptr<const Compiled>& compiled : built.compiled) {
    Dump::Step& step = steps.emplace_back(Dump::Step{compiled->schedule, {}});
    for (const ReadyKernel& kernel : compiled->kernels) {
      step.schedule.launches[step.kernels.size()].kernel.name = kernel.saved->name;
      step.kernels.push_back(kernel.saved->key);
    }
  }
  return dump.add_plan(*built.blueprint->graph, built.blueprint->key(), built.blueprint->plan, steps);
}

}  // namespace

std::unique_ptr<Executable> link(Built built, Driver& driver, const Dump& dump) {
  Dump::Timekeeper timekeeper = dump.is_on() ? add_to(dump, built) : nullptr;
  return std::make_unique<Launches>(std::move(built), driver, std::move(timekeeper));
}

const Built* built_of(const Executable& executable) {
  const auto* launches = dynamic_cast<const Launches*>(&executable);
  return launches == nullptr ? nullptr : &launches->built();
}

}  // namespace ingot::runtime
