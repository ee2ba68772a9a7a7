// The JSON of saved state. docs/caches.md specifies it. Reading throws a File error with the place and the cause.
#pragma once
#include <string>
#include <string_view>

#include "runtime/jit/blueprint.hpp"

namespace ingot::runtime {

std::string target_text(const ir::Target& target);

/// What the tuner found.
std::string tuning_text(Choice choice);
Choice read_tuning(const std::string& name, std::string_view text);

/// Whoever looks a plan up by its graph has that already.
enum class WithGraph : std::uint8_t { No, Yes };
std::string plan_text(const Blueprint& blueprint, WithGraph with_graph);
/// Reads what was asked for, and leaves out what was decided.
Blueprint read_request(const std::string& name, std::string_view text);
/// All of it. With no `graph`, that is read too.
Blueprint read_plan(const std::string& name, std::string_view text, std::shared_ptr<const ir::Graph> graph = nullptr);

/// What a state folder holds.
struct Manifest {
  std::string sources;  ///< the source_digest of the ingot that wrote it
  std::string binary_kind;
  std::vector<ir::Hash> plans = {};    ///< the digests of their files
  std::vector<ir::Hash> kernels = {};  ///< the hashes of their kernel IR
};
std::string manifest_text(const Manifest& manifest);
Manifest read_manifest(const std::string& name, std::string_view text);

}  // namespace ingot::runtime
