#include "tests/operations/table.hpp"

#include <doctest/doctest.h>

#include <cctype>
#include <sstream>

#include "tests/support/process.hpp"

namespace ingot::test {
namespace {

void check_section(Section section) { check_against_host(samples_of(cases(section))); }

/// The names of the free functions that a header declares as returning tensors, operators aside.
std::vector<std::string> declared_operations(const std::filesystem::path& header) {
  std::vector<std::string> names;
  std::istringstream text(read_file(header));
  for (std::string line; std::getline(text, line);) {
    if (!line.starts_with("Tensor ") && !line.starts_with("std::vector<Tensor> ")) continue;
    const std::size_t start = line.find(' ') + 1;
    if (line.compare(start, 8, "operator") != 0) names.push_back(line.substr(start, line.find('(') - start));
  }
  return names;
}

bool calls(const std::string& text, const std::string& function) {
  for (std::size_t at = text.find(function + "("); at != std::string::npos; at = text.find(function + "(", at + 1)) {
    if (at == 0 || (std::isalnum(text[at - 1]) == 0 && text[at - 1] != '_')) return true;
  }
  return false;
}

TEST_SUITE("operations") {
  TEST_CASE("operators agree with the host") { check_section(Section::Operators); }
  TEST_CASE("functions agree with the host") { check_section(Section::Functions); }
  TEST_CASE("activations agree with the host") { check_section(Section::Activations); }
  TEST_CASE("casts agree with the host") { check_section(Section::Casts); }
  TEST_CASE("created tensors agree with the host") { check_section(Section::Creation); }
  TEST_CASE("views agree with the host") { check_section(Section::Views); }
  TEST_CASE("updates agree with the host") { check_section(Section::Updates); }
  TEST_CASE("sorts agree with the host") { check_section(Section::Sorts); }
  TEST_CASE("scans agree with the host") { check_section(Section::Scans); }
  TEST_CASE("reductions agree with the host") { check_section(Section::Reductions); }
  TEST_CASE("norms agree with the host") { check_section(Section::Norms); }
  TEST_CASE("rearrangements agree with the host") { check_section(Section::Manipulation); }
  TEST_CASE("searches agree with the host") { check_section(Section::Searches); }
  TEST_CASE("pools and resamplings agree with the host") { check_section(Section::Windows); }
  TEST_CASE("losses agree with the host") { check_section(Section::Losses); }
  TEST_CASE("products agree with the host") { check_section(Section::Products); }
  TEST_CASE("convolutions agree with the host") { check_section(Section::Convolutions); }
  TEST_CASE("attention agrees with the host") { check_section(Section::Attention); }

  TEST_CASE("every public operation has a row") {
    const std::filesystem::path headers = INGOT_SOURCE_DIR "/include/ingot";
    if (!exists(headers)) return say_skipped("the sources are not on this machine");
    // The first two make every input, and the others have no formula.
    std::string table = "from_bytes() from_elements() load_npy() borrow() from_dlpack() composite()";
    table += " quantize() dequantize() from_parts()";  // in tests/quantized, as their gradients are no derivatives
    for (const Section section : all_sections()) {
      for (const Row& row : rows(section)) table += " " + row.expression.text;
    }
    for (const auto& header : std::filesystem::directory_iterator(headers)) {
      for (const std::string& name : declared_operations(header)) CHECK_MESSAGE(calls(table, name), name);
    }
  }
}

}  // namespace
}  // namespace ingot::test
