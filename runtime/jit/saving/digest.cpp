#include "runtime/jit/saving/digest.hpp"

#include <fmt/core.h>

#include <charconv>

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace ingot::runtime {

ir::Hash digest(std::initializer_list<std::string_view> parts) {
  ir::Words words;
  for (const std::string_view part : parts) {
    const XXH128_hash_t one = XXH3_128bits(part.data(), part.size());
    words.insert(words.end(), {one.low64, one.high64});
  }
  return ir::hash(words);
}

std::string to_hex(const ir::Hash& hash) { return fmt::format("{:016x}{:016x}", hash.high, hash.low); }

std::optional<ir::Hash> from_hex(std::string_view text) {
  if (text.size() != hex_length) return {};
  ir::Hash hash;
  std::from_chars(text.begin(), text.begin() + hex_length / 2, hash.high, 16);
  std::from_chars(text.begin() + hex_length / 2, text.end(), hash.low, 16);
  return to_hex(hash) == text ? std::optional(hash) : std::nullopt;
}

}  // namespace ingot::runtime
