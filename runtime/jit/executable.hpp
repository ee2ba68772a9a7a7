// A plan's launches, with their arguments resolved to places in a Frame.
#pragma once
#include "runtime/backend.hpp"
#include "runtime/jit/builder.hpp"

namespace ingot::runtime {

/// Once the result has repeated, it runs as the driver's Replay where there is one. For a dump, its first runs are
/// timed instead.
std::unique_ptr<Executable> link(Built built, Driver& driver, const Dump& dump);

/// What an executable was linked from. Null for any other kind.
const Built* built_of(const Executable& executable);

}  // namespace ingot::runtime
