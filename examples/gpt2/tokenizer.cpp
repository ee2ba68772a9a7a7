#include "tokenizer.hpp"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <algorithm>
#include <fstream>
#include <iterator>
#include <limits>
#include <memory>
#include <nlohmann/json.hpp>
#include <sstream>
#include <stdexcept>

namespace gpt2 {
namespace {

// Part of the model: its weights were trained on words cut in just this way.
constexpr std::string_view word_pattern =
    R"('(?:[stmd]|re|ve|ll)| ?\pL+| ?\pN+| ?[^\p{WSpace}\pL\pN]+|\p{WSpace}+(?!\P{WSpace})|\p{WSpace}+)";

// Merging takes the square of a word's length, so a longer one goes in parts.
constexpr std::size_t longest_word = 1024;

PCRE2_SPTR code_units(std::string_view text) { return reinterpret_cast<PCRE2_SPTR>(text.data()); }

std::vector<std::string_view> words_of(std::string_view text) {
  int error = 0;
  PCRE2_SIZE offset = 0;
  const std::unique_ptr<pcre2_code, decltype(&pcre2_code_free)> pattern(
      pcre2_compile(code_units(word_pattern), word_pattern.size(), PCRE2_UTF, &error, &offset, nullptr),
      pcre2_code_free);
  if (!pattern) throw std::runtime_error("this PCRE2 does not know Unicode's properties");
  const std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> match(pcre2_match_data_create(1, nullptr),
                                                                                  pcre2_match_data_free);
  std::vector<std::string_view> words;
  for (std::size_t start = 0; start < text.size(); start += words.back().size()) {
    // The first match checks the whole text.
    const std::uint32_t options = start == 0 ? 0 : PCRE2_NO_UTF_CHECK;
    if (pcre2_match(pattern.get(), code_units(text), text.size(), start, options, match.get(), nullptr) < 0) {
      throw std::runtime_error("the text is not UTF-8 at byte " + std::to_string(pcre2_get_startchar(match.get())));
    }
    words.push_back(text.substr(start, pcre2_get_ovector_pointer(match.get())[1] - start));
  }
  return words;
}

/// What is printable in Latin-1 stands for itself, and the other bytes for the characters from U+0100 on.
std::array<std::string, 256> byte_spellings() {
  std::array<std::string, 256> spellings;
  for (int byte = 0, spare = 0x100; byte < 256; ++byte) {
    const bool is_printable = (byte > ' ' && byte <= '~') || (byte > 0xA0 && byte != 0xAD);
    spellings[byte] = std::filesystem::path(std::u32string(1, is_printable ? byte : spare++)).string();
  }
  return spellings;
}

}  // namespace

std::string read_file(const std::filesystem::path& file) {
  std::ifstream in(file, std::ios::binary);
  if (!in || is_directory(file)) throw std::runtime_error("cannot read " + file.string());
  return {std::istreambuf_iterator<char>(in), {}};
}

Tokenizer::Tokenizer(const std::filesystem::path& folder) : spellings_(byte_spellings()) {
  nlohmann::json::parse(read_file(folder / "vocab.json")).get_to(tokens_);
  for (const auto& [piece, token] : tokens_) pieces_[token] = piece;
  std::istringstream merges(read_file(folder / "merges.txt"));
  for (std::string line; std::getline(merges, line);) ranks_.emplace(line, ranks_.size());
}

std::vector<std::int64_t> Tokenizer::encode(std::string_view text) const {
  std::vector<std::int64_t> tokens;
  for (const std::string_view word : words_of(text)) {
    for (std::size_t start = 0; start < word.size(); start += longest_word) {
      for (const std::string& piece : merged(word.substr(start, longest_word))) tokens.push_back(token_of(piece));
    }
  }
  return tokens;
}

std::string Tokenizer::decode(std::int64_t token) const {
  const std::string lack = "the vocabulary cannot spell token " + std::to_string(token);
  if (!pieces_.contains(token)) throw std::runtime_error(lack);
  std::string bytes;
  for (std::string_view rest = pieces_.at(token); !rest.empty();) {
    const auto* found = std::ranges::find_if(spellings_, [&](const std::string& one) { return rest.starts_with(one); });
    if (found == spellings_.end()) throw std::runtime_error(lack);
    bytes += static_cast<char>(found - spellings_.begin());
    rest.remove_prefix(found->size());
  }
  return bytes;
}

std::int64_t Tokenizer::token_of(const std::string& piece) const {
  if (!tokens_.contains(piece)) throw std::runtime_error("the vocabulary has no " + piece);
  return tokens_.at(piece);
}

std::vector<std::string> Tokenizer::merged(std::string_view word) const {
  constexpr std::size_t never = std::numeric_limits<std::size_t>::max();
  std::vector<std::string> pieces;
  for (const unsigned char byte : word) pieces.push_back(spellings_[byte]);
  while (true) {
    std::size_t best_rank = never;
    auto best = pieces.end();
    for (auto right = pieces.begin() + 1; right != pieces.end(); ++right) {
      const auto found = ranks_.find(right[-1] + ' ' + *right);
      if (found == ranks_.end() || found->second >= best_rank) continue;
      best_rank = found->second;
      best = right;
    }
    if (best_rank == never) return pieces;
    best[-1] += *best;
    pieces.erase(best);
  }
}

}  // namespace gpt2
