#include "tests/support/capabilities.hpp"

#include "program/explain.hpp"
#include "runtime/context.hpp"

namespace ingot::test {

bool generates_kernels() { return program::target_of(default_device()) != nullptr; }

bool generates_kernels_here() {
  return dynamic_cast<const runtime::Driver*>(&default_device().context().hardware()) != nullptr;
}

const ir::Target* gpu_target() {
  const ir::Target* target = program::target_of(default_device());
  return target != nullptr && target->kind == ir::Target::Kind::Gpu ? target : nullptr;
}

}  // namespace ingot::test
