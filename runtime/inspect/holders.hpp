// Why an update copies its base.
#pragma once
#include <span>
#include <string>

#include "fusion/plan.hpp"
#include "runtime/storing.hpp"

namespace ingot::runtime::inspect {

/// "f32[2, 3] from exp (model.cpp:41)"
std::string describe(const ir::Node& node);

bool is_in_place(const fusion::Optimization& update);

/// Of the update that is optimization number `step`: "in place", or the copy and its cause.
std::string describe_update(const ir::Graph& graph, const fusion::Plan& plan, std::size_t step,
                            std::span<const Standing> standings);

}  // namespace ingot::runtime::inspect
