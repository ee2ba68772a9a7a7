// The registry from a device and an operation's name to a user's rule.
#pragma once
#include <atomic>
#include <optional>

#include "ingot/custom.hpp"
#include "runtime/calls/callee.hpp"

namespace ingot::runtime {

inline constinit std::atomic<std::size_t> rule_count = 0;
/// All that recording pays while there are none.
inline bool has_rules() { return rule_count.load(std::memory_order_relaxed) != 0; }

/// Throws an Argument error in the name of `function` unless an operation can have this name.
void check_operation_name(const char* function, std::string_view name);

std::vector<TensorType> types_of(std::span<Value* const> values);
std::vector<ir::Bits> bits_of(std::span<const double> numbers);

/// The callee of the rule that takes these inputs on this device.
std::optional<ir::Bits> find_rule(const Context& context, std::string_view operation,
                                  const std::vector<TensorType>& inputs);
/// A callee that finds the rule each time that it runs, as a program's must, which has no device yet.
ir::Bits rule_finder(const std::string& operation);

/// Records a built-in operation whose result is like `result` as a call of a user's rule. Null if none takes it.
Value* record_by_rule(Context& context, std::string_view operation, const ir::Primitive& result,
                      std::span<Value* const> inputs, std::span<const double> numbers);
/// The same for a primitive, under its name in the table, with its axes as the numbers.
Value* record_by_rule(Context& context, const ir::Primitive& primitive, std::span<Value* const> operands);

}  // namespace ingot::runtime
