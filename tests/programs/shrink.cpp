#include "tests/programs/shrink.hpp"

#include <algorithm>

#include "ir/types.hpp"

namespace ingot::test {
namespace {

using Kind = Statement::Kind;

bool uses(const Statement& statement, std::size_t slot) {
  const std::string name = variable_name(slot), text = statement.term.text + ' ';
  for (std::size_t at = text.find(name); at != std::string::npos; at = text.find(name, at + 1)) {
    if (std::isdigit(text[at + name.size()]) == 0) return true;
  }
  return std::ranges::count(statement.slots, slot) > 0;
}

/// Without all that depends on it, too.
Statements without(const Statements& program, std::size_t place) {
  Statements rest;
  std::vector<std::size_t> gone;
  for (std::size_t i = 0; i < program.size(); ++i) {
    const Statement& statement = program[i];
    if (i != place && std::ranges::none_of(gone, [&](std::size_t slot) { return uses(statement, slot); })) {
      rest.push_back(statement);
    } else if (statement.kind == Kind::Define) {
      gone.push_back(statement.slots[0]);
    }
  }
  return rest;
}

Statements with_data_at(Statements program, std::size_t place) {
  Term& term = program[place].term;
  const Array array = download(term.value);
  term.text = "upload(/* a constant of the file: " + ir::to_string(array.dtype, array.shape) + " */)";
  term.evaluate = [array](const Tensors&) { return upload(array); };
  return program;
}

}  // namespace

Statements shrunk(Statements program, const std::function<bool(const Statements&)>& fails) {
  for (bool has_shrunk = true; std::exchange(has_shrunk, false);) {
    const auto attempt = [&](Statements smaller) {
      if (!fails(smaller)) return false;
      program = std::move(smaller);
      return has_shrunk = true;
    };
    // Backwards, so that what goes never moves the places that are still to come.
    for (std::size_t place = program.size(); place-- > 0;) {
      if (attempt(without(program, place))) continue;
      if (program[place].kind == Kind::Define && !program[place].term.text.starts_with("upload(")) {
        attempt(with_data_at(program, place));
      }
    }
  }
  return program;
}

}  // namespace ingot::test
