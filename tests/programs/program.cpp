#include "tests/programs/program.hpp"

#include <map>

#include "ingot/ingot.hpp"

namespace ingot::test {
namespace {

using Kind = Statement::Kind;

constexpr std::int64_t fewest_definitions = 4;
constexpr std::int64_t most_definitions = 14;

class Author {
 public:
  Author(std::uint64_t seed, std::int64_t most_elements, Variation variation)
      : seeds_(seed), source_{Dice(~seed), most_elements, variation} {}

  Statements write() {
    define(random_input(source_));
    for (std::int64_t left = seeds_.between(fewest_definitions, most_definitions); left > 0; --left) {
      // Each step has dice of its own, so that a rerun which has thrown them more often falls back into step.
      dice_ = Dice(seeds_.bits());
      define(dice_.one_in(10) ? random_input(source_) : next_term());
      dice_ = Dice(seeds_.bits());
      if (live_.size() > 1 && dice_.one_in(2)) drop(older_slot());
      if (dice_.one_in(8)) read(any_slot());
      if (dice_.one_in(12)) program_.push_back({Kind::Store, {any_slot()}});
      if (dice_.one_in(12)) program_.push_back({Kind::Store, {any_slot(), any_slot(), newest_slot()}});
      if (dice_.one_in(20)) program_.push_back({Kind::Flush});
    }
    // Newest first, so that the others have become recipes by the time they are read.
    for (auto variable = live_.rbegin(); variable != live_.rend(); ++variable) read(variable->first);
    return program_;
  }

 private:
  std::size_t any_slot() { return dice_.pick(live_).first; }
  std::size_t newest_slot() const { return live_.rbegin()->first; }
  std::size_t older_slot() { return std::next(live_.begin(), dice_.below(std::ssize(live_) - 1))->first; }

  /// Mostly builds on the newest variable, since chains are what fuses.
  Term next_term() {
    source_.variables.clear();
    for (const auto& [slot, term] : live_) source_.variables.push_back(term);
    Term first = random_operation(live_.at(dice_.one_in(3) ? any_slot() : newest_slot()), source_);
    if (first.agreement.is_rough || dice_.one_in(2)) return first;
    return random_operation(first, source_);
  }

  void define(const Term& term) {
    const std::size_t slot = source_.values.size();
    source_.values.push_back(term.value);
    program_.push_back({Kind::Define, {slot}, term});
    live_[slot] = {variable_name(slot), [slot](const Tensors& variables) { return variables[slot]; }, term.value,
                   term.agreement};
    if (!term.agreement.is_rough) return;
    read(slot);
    drop(slot);
  }

  void drop(std::size_t slot) {
    program_.push_back({Kind::Drop, {slot}});
    live_.erase(slot);
  }

  void read(std::size_t slot) { program_.push_back({Kind::Read, {slot}, live_.at(slot)}); }

  Dice seeds_;
  Source source_;
  Dice& dice_ = source_.dice;
  Statements program_;
  std::map<std::size_t, Term> live_;
};

/// Carries out the definitions and the drops, and hands the other statements on with their tensors.
void interpret(const Statements& program, const std::function<void(const Statement&, const Tensors&)>& other) {
  Tensors variables(most_definitions + 1);
  for (const Statement& statement : program) {
    if (statement.kind == Kind::Define || statement.kind == Kind::Drop) {
      variables[statement.slots[0]] = statement.kind == Kind::Define ? statement.term.evaluate(variables) : Tensor();
      continue;
    }
    Tensors tensors;
    for (const std::size_t slot : statement.slots) tensors.push_back(variables[slot]);
    other(statement, tensors);
  }
}

std::string to_string(const Statement& statement) {
  std::string names;
  for (const std::size_t slot : statement.slots) names += (names.empty() ? "" : ", ") + variable_name(slot);
  switch (statement.kind) {
    case Kind::Define: return "Tensor " + names + " = " + statement.term.text;
    case Kind::Drop: return names + " = {}";
    case Kind::Read: return "download(" + names + ")";
    case Kind::Store: return "eval({" + names + "})";
    default: return "default_device().flush()";
  }
}

}  // namespace

Statements random_program(std::uint64_t seed, std::int64_t most_elements, Variation variation) {
  const DeviceScope scope("host");
  return Author(seed, most_elements, variation).write();
}

std::vector<Reading> run(const Statements& program) {
  std::vector<Reading> readings;
  interpret(program, [&](const Statement& statement, const Tensors& tensors) {
    if (statement.kind == Kind::Store) eval(tensors);
    if (statement.kind == Kind::Flush) default_device().flush();
    if (statement.kind == Kind::Read) {
      readings.push_back({statement.term.text, statement.term.agreement, download(tensors[0])});
    }
  });
  return readings;
}

std::string variable_name(std::size_t slot) { return 'v' + std::to_string(slot); }

std::string to_string(const Statements& program) {
  std::string text;
  for (const Statement& statement : program) text += to_string(statement) + ";\n";
  return text;
}

void save(const Statements& program, const std::filesystem::path& path) {
  Recording recording;
  NamedTensors outputs;
  interpret(program, [&](const Statement& statement, const Tensors& tensors) {
    if (statement.kind == Kind::Read) outputs[statement.term.text] = tensors[0];
  });
  recording.finish(outputs).save(path);
}

}  // namespace ingot::test
