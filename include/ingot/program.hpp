// Programs: recorded once without running, and then run on any device, saved, or compiled ahead of time.
#pragma once
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "ingot/files.hpp"

namespace ingot {

struct Port {
  std::string name;
  Shape shape;
  DType dtype;
};

/// Immutable, and cheap to copy.
class Program {
 public:
  struct Contents;  ///< For ingot's own use.
  explicit Program(std::shared_ptr<const Contents> contents) : contents_(std::move(contents)) {}
  const Contents& contents() const { return *contents_; }

  static Program load(const std::filesystem::path& path);
  void save(const std::filesystem::path& path) const;

  /// Plans and compiles, so that the first run on this device does not have to.
  void prepare(Device device) const;
  std::vector<Port> inputs() const;
  std::vector<Port> outputs() const;
  /// Runs on the inputs' device. An input that is moved in may be updated in place.
  NamedTensors operator()(NamedTensors inputs) const;

 private:
  std::shared_ptr<const Contents> contents_;
};

/// While it lives, the capture device is this thread's default: it records operations and runs none. Destroyed before
/// finish(), it is abandoned without a trace.
class Recording {
 public:
  Recording();
  ~Recording();
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;

  /// Sizes are fixed.
  Tensor input(std::string name, Shape shape, DType dtype = DType::F32);
  Program finish(const NamedTensors& outputs);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace ingot
