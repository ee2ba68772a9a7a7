// Cuts a failing program down to what it needs in order to fail.
#pragma once

#include "tests/programs/program.hpp"

namespace ingot::test {

/// No statement of the result can go, and no definition can become stored data, without the failure going too.
Statements shrunk(Statements program, const std::function<bool(const Statements&)>& fails);

}  // namespace ingot::test
