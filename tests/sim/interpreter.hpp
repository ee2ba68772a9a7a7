// Runs a GPU kernel's IR, and checks what a GPU would let pass.
#pragma once
#include <span>

#include "codegen/kir/kernel.hpp"
#include "ir/target.hpp"
#include "tests/sim/slots.hpp"

namespace ingot::sim {

/// An H100 or else an A100, but for its size, so that small tensors already fill it.
ir::Target target(bool is_hopper);

class Interpreter {
 public:
  /// Throws if the kernel does not verify, or asks for more than the target has.
  Interpreter(kir::Kernel kernel, ir::Target target);

  const kir::Kernel& kernel() const { return kernel_; }

  /// Buffers are host addresses. Throws a Device error that names the first fault, its instruction and its thread: an
  /// access out of bounds or less aligned than it says, a read of uninitialised workgroup memory, a race, a barrier or
  /// shuffle that only some threads reach, a missing wait or fence, a deadlock, or an access to a workgroup that may
  /// have ended.
  void run(std::int64_t workgroups, std::span<const std::uint64_t> arguments) const;

 private:
  kir::Kernel kernel_;
  ir::Target target_;
  Slots slots_;
};

}  // namespace ingot::sim
