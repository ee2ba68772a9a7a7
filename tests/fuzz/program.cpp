// An input is a program's JSON file. One that loads is written again, planned and, if it is small, run.
#include <algorithm>

#include "ingot/creation.hpp"
#include "program/contents.hpp"
#include "program/format.hpp"
#include "tests/fuzz/graphs.hpp"
#include "tests/fuzz/target.hpp"
#include "tests/support/process.hpp"

namespace ingot::fuzz {
namespace {

constexpr std::int64_t most_elements_to_run = 4096;

void check_round_trip(const program::Definition& definition) try {
  const std::string text = program::document_text(definition, "constants.safetensors");
  const auto [again, constants_file] = program::parse_document("the copy", text);
  require(program::document_text(again, "constants.safetensors") == text, "a program stays the same in a file");
} catch (const Error& error) {
  require(false, error.what());
}

void run(const Program& program) {
  NamedTensors inputs;
  for (const Port& port : program.inputs()) inputs[port.name] = ones(port.shape, {.dtype = port.dtype});
  const NamedTensors outputs = program(std::move(inputs));
  for (const Port& port : program.outputs()) {
    const Tensor& output = outputs.at(port.name);
    require(output.shape() == port.shape && output.dtype() == port.dtype, "an output is as the program says");
    output.to_vector<double>();
  }
}

}  // namespace

std::vector<std::string> seeds() {
  std::vector<std::string> all;
  for (const Program& program : sample_programs()) {
    // Each has its own name, so that its constants stay.
    const std::filesystem::path path = scratch() / std::to_string(all.size());
    program.save(path);
    all.push_back(test::read_file(path));
  }
  return all;
}

void read(std::string_view input) {
  const Program program = Program::load(write_file(scratch() / "input", input));
  const program::Definition& definition = program.contents().definition;
  check_round_trip(definition);
  plan(definition.graph);
  const auto is_small = [](const ir::Node& node) { return node.size() <= most_elements_to_run; };
  if (std::ranges::all_of(definition.graph.nodes, is_small) && definition.draws <= most_elements_to_run) run(program);
}

}  // namespace ingot::fuzz
