#include "runtime/remote/secrets.hpp"

#include <openssl/crypto.h>
#include <openssl/sha.h>

#include <array>
#include <cerrno>
#include <fstream>
#include <system_error>

#include "ir/fail.hpp"
#include "runtime/settings.hpp"

namespace ingot::runtime::remote {
namespace {

// gRPC allows 8 KiB for all of a call's metadata.
constexpr std::size_t max_token_bytes = 1024;
// Ten times a system's whole list of authorities.
constexpr std::streamsize max_pem_bytes = 4 << 20;

auto digest_of(std::string_view text) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest.data());
  return digest;
}

}  // namespace

std::string read_token() {
  std::string token = text_setting("INGOT_TOKEN");
  if (token.empty()) {
    fail(Error::Kind::Argument, "INGOT_TOKEN is not set: a server and its clients need the same secret in it");
  }
  if (token.size() > max_token_bytes)
    fail(Error::Kind::Argument, "INGOT_TOKEN has more than {} bytes", max_token_bytes);
  return token;
}

bool is_same_token(std::string_view a, std::string_view b) {
  return CRYPTO_memcmp(digest_of(a).data(), digest_of(b).data(), SHA256_DIGEST_LENGTH) == 0;
}

std::string read_pem(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) fail(Error::Kind::File, "cannot open {}: {}", path, std::generic_category().message(errno));
  std::string text(max_pem_bytes, '\0');
  text.resize(static_cast<std::size_t>(file.read(text.data(), max_pem_bytes).gcount()));
  if (!file.eof() || text.find("-----BEGIN ") == std::string::npos) fail(Error::Kind::File, "{} is no PEM file", path);
  return text;
}

}  // namespace ingot::runtime::remote
