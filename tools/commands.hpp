// What the `ingot` command can do. docs/command.md describes each.
#pragma once
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "runtime/remote/server.hpp"

namespace ingot::tools {

/// An empty one was not given.
struct Arguments {
  std::string program, inputs, outputs, device, target, state, out;
  std::optional<std::uint64_t> seed;
  std::vector<std::string> served_devices;
  runtime::remote::ServerOptions server;
  bool is_json = false;
};

// Each returns what to print, and throws if it fails.
std::string list_devices(const Arguments& arguments);
std::string run(const Arguments& arguments);
std::string explain(const Arguments& arguments);
std::string dump(const Arguments& arguments);
std::string compile(const Arguments& arguments);
/// Prints its address itself, and returns at SIGINT or SIGTERM.
std::string serve(const Arguments& arguments);
std::string show_cache(const Arguments& arguments);
std::string clear_cache(const Arguments& arguments);

/// "cpu, sm_80, ..."
std::string target_names();
std::string error_json(const std::string& kind, const std::string& message);

}  // namespace ingot::tools
