#include <doctest/doctest.h>

#include <thread>

#include "ingot/program.hpp"
#include "ir/op.hpp"
#include "ir/types.hpp"
#include "tests/programs/shrink.hpp"
#include "tests/support/device.hpp"
#include "tests/support/process.hpp"
#include "tests/support/sample.hpp"

namespace ingot::test {
namespace {

constexpr std::uint64_t default_count = 16;
constexpr std::uint64_t default_elements = 20'000;
constexpr std::uint64_t seeds_at_once = 64;
constexpr Tolerance softmax_tolerance{32};

std::uint64_t setting(const char* name, std::uint64_t otherwise) {
  const std::string text = variable(name);
  return text.empty() ? otherwise : std::stoull(text);
}

struct Result {
  std::vector<Reading> readings;
  std::string error;
};

Result run_on(const Device& device, const Statements& program) {
  const DeviceScope scope(device);
  const std::int64_t fallbacks = device.stats().fallbacks;
  Result result;
  try {
    result.readings = run(program);
  } catch (const Error& error) {
    result.error = error.what();
  }
  if (device.stats().fallbacks != fallbacks) result.error += " a kernel fell back, here or on another thread";
  return result;
}

Result run_in(Mode mode, const Statements& program) {
  const ModeScope scope(mode);
  return run_on(default_device(), program);
}

std::string first_difference(const Result& actual, const Result& expected, bool same_device) {
  if (!actual.error.empty() || !expected.error.empty()) return actual.error + expected.error;
  for (std::size_t i = 0; i < expected.readings.size(); ++i) {
    const auto& [variable, agreement, array] = expected.readings[i];
    if (agreement.needs_one_device && !same_device) continue;
    const std::string found =
        difference(actual.readings[i].array, array, agreement.is_rough ? softmax_tolerance : exact);
    if (!found.empty()) return variable + ": " + found;
  }
  return {};
}

struct Trial {
  Statements program;
  Result host = {}, unfused = {}, fused = {};

  std::string differences() const {
    std::string report;
    const auto compare = [&](const char* what, const Result& actual, const Result& expected, bool same_device) {
      const std::string found = first_difference(actual, expected, same_device);
      if (!found.empty()) report += what + found + '\n';
    };
    compare("unfused against the host: ", unfused, host, false);
    compare("fused against the host: ", fused, host, false);
    compare("fused against unfused: ", fused, unfused, true);
    return report;
  }
};

/// Those of one program alone, whatever sizes the process has seen.
std::string differences_alone(const Statements& program) {
  Trial trial{program, run_on("host", program), run_in(Mode::Unfused, program)};
  for (const Mode mode : {Mode::Exact, Mode::Generic}) {
    trial.fused = run_in(mode, program);
    if (const std::string found = trial.differences(); !found.empty()) return name(mode) + " sizes\n" + found;
  }
  return {};
}

std::string report_on(const Trial& trial, std::uint64_t seed) {
  if (differences_alone(trial.program).empty()) {
    return "It fails only after other work:\n" + to_string(trial.program) + trial.differences();
  }
  const Statements small =
      shrunk(trial.program, [](const Statements& each) { return !differences_alone(each).empty(); });
  const std::filesystem::path file = std::filesystem::absolute("failure-" + std::to_string(seed) + ".json");
  save(small, file);
  return to_string(small) + differences_alone(small) + "It is saved as " + file.string();
}

/// A program and then its rerun, which meets what the first left in the caches.
using Pair = std::array<Trial, 2>;

/// On several threads, because a program's flushes are small and would compile one kernel at a time.
void run_all(std::vector<Pair>& pairs, const Device& device, Result Trial::* result) {
  in_parallel(pairs.size(), std::max(std::thread::hardware_concurrency(), 1U), [&](std::size_t i) {
    for (Trial& trial : pairs[i]) trial.*result = run_on(device, trial.program);
  });
}

void check_seeds(std::uint64_t first, std::uint64_t count, std::int64_t elements) {
  std::vector<Pair> pairs;
  for (std::uint64_t seed = first; seed < first + count; ++seed) {
    const Variation other{.growth = seed % 2 == 0 ? 0 : static_cast<std::int64_t>(seed % 5 + 1), .numbers = 1};
    pairs.push_back({{{random_program(seed, elements)}, {random_program(seed, elements, other)}}});
  }
  run_all(pairs, "host", &Trial::host);
  for (const auto& [mode, result] : {std::pair(Mode::Unfused, &Trial::unfused), {Mode::Fused, &Trial::fused}}) {
    const ModeScope scope(mode);
    run_all(pairs, default_device(), result);
  }
  for (std::uint64_t seed = first; const Pair& pair : pairs) {
    const auto* failed = std::ranges::find_if(pair, [](const Trial& trial) { return !trial.differences().empty(); });
    check_none(failed == pair.end() ? "" : report_on(*failed, seed),
               "INGOT_TEST_SEED=" + std::to_string(seed) + " INGOT_TEST_PROGRAMS=1\n");
    ++seed;
  }
}

TEST_SUITE("programs") {
  TEST_CASE("random programs agree fused, unfused and on the host") {
    const std::uint64_t first = setting("INGOT_TEST_SEED", 0),
                        end = first + setting("INGOT_TEST_PROGRAMS", default_count);
    const auto elements = static_cast<std::int64_t>(setting("INGOT_TEST_ELEMENTS", default_elements));
    REQUIRE((elements > 0 && elements <= most_exact_elements));
    for (std::uint64_t seed = first; seed < end; seed += seeds_at_once) {
      check_seeds(seed, std::min(seeds_at_once, end - seed), elements);
    }
  }
}

TEST_SUITE("host: random programs") {
  TEST_CASE("random programs reach every primitive and every type") {
    const TemporaryFolder folder;
    std::vector<std::string> missing{"rand(", "quantize("};
    for (const ir::OpInfo& op : ir::op_table) {
      if (op.op_class != ir::OpClass::Call && op.name != "random")
        missing.push_back(R"("op": ")" + std::string(op.name) + '"');
    }
    for (int i = 0; i <= static_cast<int>(DType::F64); ++i) {
      missing.push_back(R"("dtype": ")" + std::string(ir::name(static_cast<DType>(i))) + '"');
    }
    for (std::uint64_t seed = 0; seed < 1000 && !missing.empty(); ++seed) {
      const Statements program = random_program(seed, 100);
      save(program, folder.path() / "program.json");
      const std::string text = read_file(folder.path() / "program.json") + to_string(program);
      std::erase_if(missing, [&](const std::string& words) { return text.find(words) != std::string::npos; });
    }
    for (const std::string& words : missing) FAIL_CHECK("no program has " << words);
    CHECK(missing.empty());
  }

  TEST_CASE("a failure shrinks to its operands, its cause and a read, and its file gives the same values") {
    const auto fails = [](const Statements& program) {
      const auto is_read = [](const Statement& each) { return each.kind == Statement::Kind::Read; };
      return to_string(program).find("matmul") != std::string::npos && std::ranges::any_of(program, is_read);
    };
    const TemporaryFolder folder;
    int failures = 0;
    for (std::uint64_t seed = 0; seed < 20; ++seed) {
      const Statements program = random_program(seed, 100);
      if (!fails(program)) continue;
      ++failures;
      const Statements small = shrunk(program, fails);
      INFO(to_string(small));
      CHECK(fails(small));
      CHECK(small.size() <= 6);
      save(small, folder.path() / "small.json");
      const NamedTensors outputs = Program::load(folder.path() / "small.json")(NamedTensors{});
      for (const Reading& reading : run(small))
        check_none(difference(download(outputs.at(reading.variable)), reading.array), reading.variable);
    }
    CHECK(failures > 0);
  }
}

}  // namespace
}  // namespace ingot::test
