// Recording calls of code that ingot did not generate, on tensors.
#pragma once
#include <vector>

#include "runtime/calls/callee.hpp"
#include "tensor/call.hpp"

namespace ingot {

/// Fills in the record's origin and inputs, which must be on `device`. The results have no history.
std::vector<Tensor> record_call(const Call& call, Device device, runtime::CallRecord record,
                                std::span<const Tensor> inputs);

/// A built-in's result, or else what a user's rule for that operation gives, with the built-in's gradient. Inputs that
/// hold nothing are left out.
Tensor overridden(const char* operation, const Call& call, Tensor result, std::initializer_list<const Tensor*> inputs,
                  std::initializer_list<double> numbers = {});

}  // namespace ingot
