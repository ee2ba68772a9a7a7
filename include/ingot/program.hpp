// Programs: recorded once without running, and then run on any device, saved, or compiled ahead of time.
#pragma once
#include <filesystem>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ingot/files.hpp"

namespace ingot {

struct Port {
  std::string name;
  Shape shape;
  DType dtype;

  bool operator==(const Port&) const = default;
};

/// Immutable, and cheap to copy. Any number of threads may run one at once.
class Program {
 public:
  /// An input in a braced list, from which the call can take it.
  struct Input {
    std::string name;
    mutable Tensor tensor;
  };

  /// A file that is missing, damaged or too new throws a File error that gives the place and the cause.
  static Program load(const std::filesystem::path& path, Caller = {});
  /// Writes JSON, and any constants to a safetensors file beside it. Replaces an earlier program atomically.
  void save(const std::filesystem::path& path, Caller = {}) const;

  /// Both are sorted by name.
  std::vector<Port> inputs() const;
  std::vector<Port> outputs() const;

  /// Compiles, and copies the constants, so that the first run on this device does not have to.
  void prepare(Device device, Caller = {}) const;
  /// The kernels that a run would launch if its inputs were moved in, and why each one ends where it does.
  std::string explain(std::optional<Device> device = {}) const;

  /// Submits a run on the inputs' device, or with no inputs on the default one. Does not wait.
  /// An input that is moved in, and that nothing else holds, may be updated in place.
  NamedTensors operator()(const NamedTensors& inputs, Caller = {}) const;
  NamedTensors operator()(NamedTensors&& inputs, Caller = {}) const;  ///< Empties `inputs`, unless it throws.
  NamedTensors operator()(std::initializer_list<Input> inputs, Caller = {}) const;

#ifndef INGOT_INSIDE
 private:
#endif
  class Contents;
  explicit Program(std::shared_ptr<const Contents> contents) : contents_(std::move(contents)) {}
  const Contents& contents() const;

 private:
  std::shared_ptr<const Contents> contents_;
};

/// Until it finishes, the capture device is this thread's default: it records the thread's operations and runs none.
/// A tensor from any other device becomes a constant. Destroyed before finish(), it is abandoned without a trace.
class Recording {
 public:
  Recording();
  ~Recording();
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;

  /// Sizes are fixed.
  Tensor input(std::string name, Shape shape, DType dtype = DType::F32, Caller = {});
  Program finish(const NamedTensors& outputs, Caller = {});

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace ingot
