// Each limit of docs/limits.md, in a process with little memory.
#include <sys/resource.h>

#include "ingot/ingot.hpp"
#include "ir/json.hpp"
#include "tests/support/device.hpp"
#include "tests/tensor/files.hpp"

namespace ingot::test {
namespace {

using Kind = Error::Kind;

constexpr rlim_t memory_cap = rlim_t{400} << 20;

std::string repeated(std::string_view part, std::int64_t times) {
  const std::size_t size = part.size() * times;
  std::string text(part);
  while (text.size() < size) text.append(text, 0, size - text.size());
  return text;
}

struct Capped : OneFile {
  Capped() {
    const rlimit cap{memory_cap, memory_cap};
    REQUIRE(setrlimit(RLIMIT_DATA, &cap) == 0);
  }

  /// The rest of a file of `size` bytes is a hole.
  void check_refused(std::string_view cause, const std::string& start, const std::function<void()>& load,
                     std::uintmax_t size = 0) const {
    holding(start);
    if (size > 0) std::filesystem::resize_file(path, size);
    check_fails(Kind::File, cause, load);
  }
};

TEST_CASE_FIXTURE(Capped, "pass every limit" * doctest::test_suite("child") * doctest::skip()) {
  constexpr std::int64_t huge = std::int64_t{1} << 32;

  SUBCASE("tensors") {
    check_fails(Kind::Argument, "at most 12 axes", [] { zeros(std::vector<std::int64_t>(13, 1)); });
    check_fails(Kind::Argument, "at most 2^56 elements", [] { zeros({huge, huge}); });
    check_fails(Kind::OutOfMemory, "out of memory", [] { eval(arange(huge)); });
    CHECK(sum(arange(5)).item<int>() == 10);
  }

  SUBCASE(".npy") {
    const auto read = [&] { load_npy(path); };
    const auto with_shape = [](const std::string& shape) {
      const std::string header = "{'descr': '<f4', 'fortran_order': False, 'shape': (" + shape + ")}";
      return "\x93NUMPY" + little_endian(1, 2) + little_endian(header.size(), 2) + header;
    };
    check_refused("the limit is 65535", "\x93NUMPY" + little_endian(2, 2) + little_endian(huge - 1, 4), read, 2 * huge);
    check_refused("more than 12 axes", with_shape(repeated("1,", 13)), read);
    check_refused("at most 2^56 elements", with_shape("4294967296, 4294967296"), read);
    check_refused("it is cut short", with_shape("4294967296,"), read);
  }

  SUBCASE("safetensors") {
    const auto read = [&] { load(path); };
    const auto with_entry = [](const std::string& entry) {
      return little_endian(entry.size() + 6, 8) + R"({"x":)" + entry + "}";
    };
    check_refused("the limit is 100000000", little_endian(huge, 8), read, 2 * huge);
    check_refused("nests more than 8 levels", with_entry(repeated("[", 1'000'000)), read);
    check_refused("more than 1000000 values", with_entry("[" + repeated("0,", 30'000'000) + "0]"), read);
    check_refused("more than 64 lists and objects", with_entry("[" + repeated("{},", 1'000'000) + "0]"), read);
    check_refused("it is cut short", with_entry(R"({"dtype":"U8","shape":[4294967296],"data_offsets":[0,4294967296]})"),
                  read);
  }

  SUBCASE("programs") {
    const auto read = [&] { Program::load(path); };
    const std::string start = R"({"format": "ingot program", "version": 1, "nodes": [)";
    check_refused("larger than 128 MiB", start, read, huge);
    check_refused("nests more than 16 levels", start + repeated("[", 1'000'000), read);
    check_refused("at most 250000 are allowed", start + repeated("0,", ir::max_json_nodes) + "0]}", read);
    check_refused("more than 1000000 items", start + repeated("0,", 30'000'000) + "0]}", read);
    check_refused("more than 8000000 values", start + repeated('[' + repeated("0,", 500'000) + "0],", 60) + "0]}",
                  read);
  }
}

TEST_SUITE("host: limits") {
  TEST_CASE("what is past a limit is refused in 400 MiB of memory") {
    if (!variable("ASAN_OPTIONS").empty()) return say_skipped("AddressSanitizer reserves more than the cap");
    const Outcome outcome = run_child("pass every limit");
    CHECK_MESSAGE(outcome.passed(), outcome.output);
  }
}

}  // namespace
}  // namespace ingot::test
