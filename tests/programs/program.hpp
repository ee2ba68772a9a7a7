// Random programs over the public API, made so that their results can be compared bit for bit.
#pragma once

#include <filesystem>
#include <memory>

#include "tests/programs/operations.hpp"

namespace ingot::test {

struct Reading {
  std::string variable;
  Agreement agreement;
  Array array;
};

struct Statement {
  enum class Kind : std::uint8_t { Define, Drop, Read, Store, Flush };
  Kind kind;
  std::vector<std::size_t> slots = {};  ///< of its variables: one, or any number to store
  Term term = {};                       ///< of the variable that it defines or reads
};
using Statements = std::vector<Statement>;

/// Past this many elements, a program's sums of whole numbers could round in F32.
inline constexpr std::int64_t most_exact_elements = 1'000'000;

/// No tensor in it has more than `most_elements`.
Statements random_program(std::uint64_t seed, std::int64_t most_elements, Variation variation = {});

/// Runs on this thread's default device.
std::vector<Reading> run(const Statements& program);

std::string variable_name(std::size_t slot);

/// As C++.
std::string to_string(const Statements& program);

/// As a program file with an output for each variable that is read. That keeps no flush.
void save(const Statements& program, const std::filesystem::path& path);

}  // namespace ingot::test
