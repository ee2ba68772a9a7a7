#include "tests/fuzz/words.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <random>

namespace ingot::fuzz {
namespace {

/// Around the limits of ranks, elements and integer types.
constexpr auto edges = std::to_array<std::string_view>(
    {"0", "1", "2", "3", "-1", "11", "12", "13", "255", "65536", "2147483647", "2147483648", "4294967296", "1e400",
     "72057594037927936", "9223372036854775807", "-9223372036854775808", "18446744073709551615"});

bool is_in_word(unsigned char c) { return std::isalnum(c) != 0 || c == '_'; }

std::vector<std::string_view> words_of(std::string_view text) {
  std::vector<std::string_view> words;
  for (const char* at = text.begin(); (at = std::find_if(at, text.end(), is_in_word)) != text.end();) {
    at = words.emplace_back(at, std::find_if_not(at, text.end(), is_in_word)).end();
  }
  return words;
}

}  // namespace

void WordMutator::learn(std::string_view text) {
  for (std::string_view previous; const std::string_view word : words_of(text)) {
    std::vector<std::string>& known = followers_[std::string(previous)];
    if (std::ranges::count(known, word) == 0) known.emplace_back(word);
    previous = word;
  }
}

std::string WordMutator::mutate(std::string_view text, unsigned seed) const {
  const std::vector<std::string_view> words = words_of(text);
  if (words.size() < 2) return std::string(text);
  std::minstd_rand random(seed);
  const std::size_t chosen = 1 + random() % (words.size() - 1);
  const auto known = followers_.find(words[chosen - 1]);
  const bool is_number = std::isdigit(static_cast<unsigned char>(words[chosen][0])) != 0;
  const bool takes_edge = known == followers_.end() || (is_number && random() % 2 == 0);
  const std::string_view replacement =
      takes_edge ? edges[random() % edges.size()] : known->second[random() % known->second.size()];
  const bool is_everywhere = random() % 2 == 0;

  std::string result;
  const char* copied = text.begin();
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (is_everywhere ? words[i] != words[chosen] : i != chosen) continue;
    result.append(copied, words[i].begin()).append(replacement);
    copied = words[i].end();
  }
  return result.append(copied, text.end());
}

}  // namespace ingot::fuzz
