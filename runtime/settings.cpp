#include "runtime/settings.hpp"

#include <charconv>
#include <cstdlib>

#include "ir/fail.hpp"

namespace ingot::runtime {

std::string text_setting(const char* name) {
  const char* found = std::getenv(name);
  return found == nullptr ? "" : found;
}

bool switch_setting(const char* name, bool absent) {
  const std::string text = text_setting(name);
  if (text.empty()) return absent;
  if (text != "0" && text != "1") fail(Error::Kind::Argument, R"({} is "{}", but must be 0 or 1)", name, text);
  return text == "1";
}

double number_setting(const char* name, double absent) {
  constexpr double most = 1e15;
  const std::string text = text_setting(name);
  if (text.empty()) return absent;
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error == std::errc() && *end == '\0' && number >= 0 && number <= most) return number;
  fail(Error::Kind::Argument, R"({} is "{}", but must be a number from 0 to 1e15)", name, text);
}

}  // namespace ingot::runtime
