// Builds a state folder for a target, with no such device at hand.
#pragma once
#include <filesystem>
#include <functional>
#include <span>
#include <string_view>

#include "ir/graph.hpp"

namespace ingot::runtime {

/// Told how many of the kernels are compiled, by one thread at a time.
using Progress = std::function<void(std::size_t done, std::size_t total)>;

/// The graphs are as a flush hands them to its backend. The target is one of codegen::named_targets(), or "cpu" for
/// this machine's. Kernels have exact sizes and the heuristic's schedules. Throws if one cannot be built.
void compile_state(std::span<const ir::Graph> graphs, std::string_view target, const std::filesystem::path& folder,
                   const Progress& progress);

}  // namespace ingot::runtime
