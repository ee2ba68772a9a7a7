// Calls that bring their own gradient rule.
#pragma once
#include "tensor/call.hpp"
#include "tensor/history.hpp"

namespace ingot {

/// Refuses an empty function, and inputs or results that hold nothing.
std::vector<Tensor> checked_call(const Call& call, const Function& function, const std::vector<Tensor>& inputs);

std::vector<History::Input> saved_inputs(const std::vector<Tensor>& inputs);
/// The first `count` of a step's, with their histories.
std::vector<Tensor> restored_inputs(const History& step, std::size_t count);

/// A function with a derivative of its own, where that of its primitives would take more steps, be wrong where its
/// pieces meet, or be NaN where an unused piece overflows.
Tensor with_slope(const Tensor& v, Tensor (*function)(const Tensor&), Tensor (*slope)(const Tensor&));

}  // namespace ingot
