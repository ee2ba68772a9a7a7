// The devices of one card use each other's values with no copy.
#pragma once
#include <span>

#include "runtime/reference.hpp"

namespace ingot::runtime {

/// The device that work on these operands goes to: a caller's stream if one of them is on one, else `context`.
Context& device_for(Context& context, std::span<Value* const> operands);

/// The value for use on a device of its card. A view, or elementwise work that was never shared, is recorded there
/// again so that it still fuses. Anything else is stored where it is.
Reference shared_with(Value& value, Context& context);

/// Records a primitive whose operands are on several devices of a card.
Value* record_across(Context& context, const ir::Primitive& primitive, std::span<Value* const> operands);

}  // namespace ingot::runtime
