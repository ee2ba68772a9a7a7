#include "runtime/jit/executable.hpp"

#include <bit>

#include "ir/fail.hpp"

namespace ingot::runtime {
namespace {

using Kind = codegen::Argument::Kind;

// CUDA takes 4 KiB of parameters, and no other target more.
constexpr std::size_t max_arguments = 512;

struct Binding {
  enum class Source : std::uint8_t { Memory, Word, Constant };
  Source source;
  std::uint64_t value;
};

struct Step {
  std::shared_ptr<const LoadedKernel> kernel;
  std::int64_t workgroups;
  std::vector<Binding> bindings;
};

class Launches final : public Executable {
 public:
  Launches(fusion::Plan plan, std::span<const std::shared_ptr<const Compiled>> compiled) {
    storage = std::move(plan.storage);
    first_scratch_ = storage.slots.size();
    for (std::size_t i = 0; i < compiled.size(); ++i) add(plan.optimizations[i], *compiled[i]);
    launches = std::ssize(steps_);
  }

  void run(const Frame& frame) const override {
    std::array<std::uint64_t, max_arguments> arguments;
    for (const Step& step : steps_) {
      for (std::size_t i = 0; const auto [source, value] : step.bindings) {
        arguments[i++] = source == Binding::Source::Memory ? std::bit_cast<std::uintptr_t>(frame.memory[value])
                         : source == Binding::Source::Word ? frame.words[value]
                                                           : value;
      }
      step.kernel->launch(step.workgroups, {arguments.data(), step.bindings.size()});
    }
  }

 private:
  // Optimizations run one after the other, so they all share the same scratch.
  void add(const fusion::Optimization& optimization, const Compiled& compiled) {
    for (std::size_t slot = first_scratch_; const std::int64_t bytes : compiled.schedule.scratch_bytes) {
      if (slot == storage.slots.size()) storage.add_slot({});
      storage.slots[slot].bytes = std::max(storage.slots[slot].bytes, bytes);
      ++slot;
    }
    const std::vector<int>& slots = optimization.slots;
    for (std::size_t i = 0; const codegen::Launch& launch : compiled.schedule.launches) {
      const std::shared_ptr<const LoadedKernel>& kernel = compiled.kernels[i++];
      if (launch.copies != ir::no_node && slots[launch.copies] == slots[optimization.anchor]) continue;
      ensure(launch.arguments.size() <= max_arguments, "a kernel has too many parameters");
      Step& step = steps_.emplace_back(Step{kernel, launch.workgroups, {}});
      for (const codegen::Argument& argument : launch.arguments) step.bindings.push_back(bind(optimization, argument));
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

  std::vector<Step> steps_;
  std::size_t first_scratch_;
};

}  // namespace

std::unique_ptr<Executable> link(fusion::Plan plan, std::span<const std::shared_ptr<const Compiled>> compiled) {
  return std::make_unique<Launches>(std::move(plan), compiled);
}

}  // namespace ingot::runtime
