// The plans that need no planning: those of loaded state folders, and the hot ones of earlier processes.
#pragma once
#include "runtime/jit/builder.hpp"
#include "runtime/jit/saving/state_folder.hpp"

namespace ingot::runtime {

/// Whether kernels scheduled for one target run on another. Their sizes and speeds may differ.
bool fits(const ir::Target& made_for, const ir::Target& at_hand);

class SavedPlans {
 public:
  SavedPlans(Driver& driver, Builder& builder, double tuning_seconds);

  /// `request` holds what was asked for.
  std::optional<Built> find(const Blueprint& request, Counters& counters);
  /// If adopted plans have every one of its optimizations, gives it their target and choices, whose kernels are here.
  bool imitate(Blueprint& blueprint);
  /// Into the disk cache.
  void store(const Blueprint& blueprint) const;

  /// Builds a state's plans. Those that do not fit move to its requests.
  void adopt(State& state, Counters& counters);
  /// These executables' plans, and the adopted ones.
  State gather(std::span<const Executable* const> executables);

 private:
  /// Where an adopted plan has an optimization.
  struct Precedent {
    std::shared_ptr<const Blueprint> blueprint;
    std::size_t step;
  };

  /// False if it does not fit, or cannot be built.
  bool try_adopt(const std::shared_ptr<const Blueprint>& blueprint, Counters& counters);

  Driver& driver_;
  Builder& builder_;
  DiskCache disk_;
  std::mutex mutex_;
  std::map<ir::Hash, Built> adopted_;
  std::map<std::pair<GraphKey, bool>, Precedent> precedents_;  // also by whether it is deterministic
};

}  // namespace ingot::runtime
