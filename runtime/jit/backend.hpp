// The backend of every device that runs generated code: plans a graph, schedules and compiles its kernels.
#pragma once
#include "runtime/backend.hpp"

namespace ingot::runtime {

/// Preparing a graph as hot gives null if nothing better can be built.
std::unique_ptr<Backend> make_jit_backend(Driver& driver);

}  // namespace ingot::runtime
