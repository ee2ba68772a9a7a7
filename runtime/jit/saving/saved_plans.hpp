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
  /// Into the disk cache.
  void store(const Blueprint& blueprint) const;

  /// Builds a state's plans. Returns those that do not fit, to be made anew.
  std::vector<Blueprint> adopt(State state, Counters& counters);
  /// These executables' plans, and the adopted ones.
  State gather(std::span<const Executable* const> executables);

 private:
  Driver& driver_;
  Builder& builder_;
  DiskCache disk_;
  std::mutex mutex_;
  std::map<ir::Hash, Built> adopted_;
};

}  // namespace ingot::runtime
