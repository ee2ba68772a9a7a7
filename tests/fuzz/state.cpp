// An input is a letter that names one of the files of a state folder or of the cache, and then that file.
#include "runtime/jit/saving/files.hpp"
#include "runtime/jit/saving/formats.hpp"
#include "runtime/jit/saving/state_folder.hpp"
#include "tests/fuzz/graphs.hpp"
#include "tests/fuzz/target.hpp"
#include "tests/support/process.hpp"

namespace ingot::fuzz {
namespace {

namespace fs = std::filesystem;
using namespace runtime;

constexpr char manifest = 'm', kernel = 'k', whole_plan = 'p', changed_plan = 'c', tuning = 't';

std::shared_ptr<const Blueprint> draw(const ir::Graph& graph) {
  Blueprint blueprint{.graph = std::make_shared<ir::Graph>(graph), .target = sample_target(), .plan = plan(graph)};
  blueprint.choices.resize(blueprint.plan.optimizations.size());
  return std::make_shared<Blueprint>(std::move(blueprint));
}

/// A state folder with one plan and one kernel, for each kind of file that is to be replaced.
fs::path folder_for(char kind) { return scratch() / std::string(1, kind); }

fs::path file_of(char kind) {
  if (kind == manifest) return folder_for(kind) / "ingot-state.json";
  return files_named_by_hash(folder_for(kind) / (kind == kernel ? "kernels" : "plans")).front();
}

void read_folder(char kind, std::string_view file) {
  write_file(file_of(kind), file);
  for (const Blueprint& request : read_state(folder_for(kind), sample_target().architecture).requests) {
    plan(*request.graph);
  }
}

}  // namespace

std::vector<std::string> seeds() {
  const std::vector<ir::Graph> graphs = sample_graphs();
  const State state{sample_target().architecture,
                    {draw(graphs.front())},
                    {std::make_shared<SavedKernel>(SavedKernel::from_payload({}, "name\ncode"))}};
  std::vector<std::string> all{tuning + tuning_text({}), tuning + tuning_text({.variant = unfused_variant})};
  for (const char kind : {manifest, kernel, changed_plan}) {
    write_state(folder_for(kind), state);
    all.push_back(kind + test::read_file(file_of(kind)));
  }
  for (const ir::Graph& graph : graphs) all.push_back(whole_plan + plan_text(*draw(graph), WithGraph::Yes));
  return all;
}

// A plan whose checksum holds is trusted like the machine code beside it, so it is read, but not built.
void read(std::string_view input) {
  if (input.empty()) return;
  const char kind = input.front();
  const std::string_view file = input.substr(1);
  if (kind == manifest || kind == kernel || kind == changed_plan) read_folder(kind, file);
  if (kind == whole_plan) plan(*read_plan("a plan", file).graph);
  if (kind == tuning) read_tuning("a tuning", file);
}

}  // namespace ingot::fuzz
