// The folders of Device::save_state. docs/caches.md specifies them.
#pragma once
#include <filesystem>

#include "runtime/backend.hpp"
#include "runtime/jit/blueprint.hpp"
#include "runtime/jit/saving/saved_kernel.hpp"

namespace ingot::runtime {

struct State {
  std::string binary_kind;
  std::vector<std::shared_ptr<const Blueprint>> plans = {};
  std::vector<std::shared_ptr<const SavedKernel>> kernels = {};
  /// When reading: the plans whose decisions are of no use here, with only what was asked for.
  std::vector<Blueprint> requests = {};
};

/// Replaces the state in the folder, which is created if need be, and leaves other files alone. Throws a File error.
void write_state(const std::filesystem::path& folder, const State& state);

/// What is in the folder for a driver with this kind of binary. Throws a File error if it holds no state that this
/// release can read. Damaged plans and kernels cost a warning.
State read_state(const std::filesystem::path& folder, const std::string& binary_kind);

/// A backend's side of Device::save_state and load_state.
class SavedStates {
 public:
  /// The executables are this backend's own.
  virtual State gather(std::span<const Executable* const> executables) = 0;
  virtual void load(const std::filesystem::path& folder, Counters& counters) = 0;

 protected:
  ~SavedStates() = default;
};

}  // namespace ingot::runtime
