// Checks a call of a user's operation, and records it.
#pragma once
#include "ingot/custom.hpp"
#include "tensor/call.hpp"

namespace ingot {

/// Refuses a bad name, in that of `function`. Returns what recorded calls cite, which is never freed.
const char* label_for_operation(const char* function, std::string_view name);

struct CustomCall {
  const std::string& name;
  const ShapeFunction& shapes;
  bool has_effects;
};

/// The results have no history.
std::vector<Tensor> record_custom(const Call& call, const CustomCall& custom, const std::vector<Tensor>& inputs,
                                  const std::vector<double>& numbers);

}  // namespace ingot
