// Arguments are part of a recording, and cannot be changed there. So dispatches whose arguments keep changing are
// launched as usual, and each stretch of the others is one recording.
#include "runtime/vulkan/replay.hpp"

#include <algorithm>
#include <utility>

#include "runtime/vulkan/kernel.hpp"

namespace ingot::runtime::vulkan {
namespace {

// A dispatch is recorded again after this many runs with the same arguments.
constexpr int runs_to_settle = 4;

struct Step {
  const VulkanKernel* kernel;
  std::int64_t workgroups;
  std::vector<std::uint64_t> arguments;
  int unsettled_runs = 0;
  Queue::Recording recording = {};  ///< of the stretch that starts here
  std::size_t recorded_steps = 0;

  bool is_settled() const { return unsettled_runs == 0; }
};

class VulkanReplay final : public Replay {
 public:
  VulkanReplay(Queue& queue, std::span<const Dispatch> dispatches) : queue_(queue) {
    for (const auto& [kernel, workgroups, arguments] : dispatches) {
      steps_.push_back({&dynamic_cast<const VulkanKernel&>(*kernel), workgroups, {arguments.begin(), arguments.end()}});
    }
  }

  void rebind(std::size_t place, std::span<const std::uint64_t> arguments) override {
    Step& step = steps_[place];
    step.arguments.assign(arguments.begin(), arguments.end());
    if (std::exchange(step.unsettled_runs, runs_to_settle) > 0) return;
    for (std::size_t first = 0; first <= place; ++first) {
      if (first + steps_[first].recorded_steps > place) forget(steps_[first]);
    }
  }

  void run() override {
    for (auto next = steps_.begin(); next != steps_.end();) {
      if (next->is_settled()) {
        const auto end = std::find_if_not(next, steps_.end(), std::mem_fn(&Step::is_settled));
        execute({next, end});
        next = end;
      } else {
        next->kernel->launch(next->workgroups, next->arguments);
        --next->unsettled_runs;
        ++next;
      }
    }
  }

 private:
  static void forget(Step& step) {
    step.recording.reset();
    step.recorded_steps = 0;
  }

  void execute(std::span<Step> stretch) {
    Step& first = stretch.front();
    if (first.recorded_steps != stretch.size()) std::ranges::for_each(stretch, forget);
    queue_.execute(first.recording, [&stretch](Commands& commands) {
      for (const Step& step : stretch) step.kernel->record(commands, step.workgroups, step.arguments);
    });
    first.recorded_steps = stretch.size();
  }

  Queue& queue_;
  std::vector<Step> steps_;
};

}  // namespace

std::unique_ptr<Replay> make_replay(Queue& queue, std::span<const Dispatch> dispatches) {
  return std::make_unique<VulkanReplay>(queue, dispatches);
}

}  // namespace ingot::runtime::vulkan
