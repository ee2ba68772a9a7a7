// GPT-2's tokenizer: text is cut into words, and the bytes of each are merged in pairs, the commonest first.
#pragma once
#include <array>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace gpt2 {

std::string read_file(const std::filesystem::path& file);

class Tokenizer {
 public:
  /// Reads vocab.json and merges.txt.
  explicit Tokenizer(const std::filesystem::path& folder);

  /// The text is UTF-8. None of it is special, not even "<|endoftext|>".
  std::vector<std::int64_t> encode(std::string_view text) const;
  /// A token's bytes, which may be part of a character.
  std::string decode(std::int64_t token) const;
  std::int64_t end_of_text() const { return token_of("<|endoftext|>"); }

 private:
  std::int64_t token_of(const std::string& piece) const;
  std::vector<std::string> merged(std::string_view word) const;

  // The files spell each byte as a printable character, and so do these.
  std::array<std::string, 256> spellings_;
  std::unordered_map<std::string, std::int64_t> tokens_;
  std::unordered_map<std::int64_t, std::string> pieces_;
  std::unordered_map<std::string, std::size_t> ranks_;  // by "left right"
};

}  // namespace gpt2
