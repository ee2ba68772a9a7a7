#include "runtime/remote/address.hpp"

#include <arpa/inet.h>

#include <algorithm>
#include <charconv>
#include <cstdint>

#include "ir/fail.hpp"

namespace ingot::runtime::remote {
namespace {

std::optional<in_addr> as_ipv4(const std::string& host) {
  in_addr number{};
  return inet_pton(AF_INET, host.c_str(), &number) == 1 ? std::optional(number) : std::nullopt;
}

std::optional<in6_addr> as_ipv6(const std::string& host) {
  if (!host.starts_with('[') || !host.ends_with(']')) return {};
  in6_addr number{};
  const std::string inner = host.substr(1, host.size() - 2);
  return inet_pton(AF_INET6, inner.c_str(), &number) == 1 ? std::optional(number) : std::nullopt;
}

bool is_name(const std::string& host) {
  return !host.empty() && host.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789.-_") == std::string::npos;
}

}  // namespace

std::optional<Address> Address::parse(std::string_view text) {
  const std::size_t colon = text.rfind(':');
  if (colon == std::string_view::npos || text.find('\0') != std::string_view::npos) return {};
  std::string host(text.substr(0, colon));
  std::ranges::transform(host, host.begin(), [](char c) { return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c; });
  std::uint16_t port = 0;
  const auto [end, error] = std::from_chars(text.begin() + colon + 1, text.end(), port);
  if (error != std::errc() || end != text.end() || !(is_name(host) || as_ipv6(host))) return {};
  return Address{host, port};
}

bool Address::is_loopback() const {
  if (const std::optional<in_addr> number = as_ipv4(host)) return ntohl(number->s_addr) >> 24 == IN_LOOPBACKNET;
  if (const std::optional<in6_addr> number = as_ipv6(host)) return IN6_IS_ADDR_LOOPBACK(&*number);
  return host == "localhost";
}

std::string Address::text() const { return fmt::format("{}:{}", host, port); }
std::string Address::pinned_text() const { return host == "localhost" ? Address{"127.0.0.1", port}.text() : text(); }

std::string Address::uri() const {
  if (as_ipv6(host)) return "ipv6:" + text();
  return (as_ipv4(host) || host == "localhost" ? "ipv4:" : "dns:///") + pinned_text();
}

void require_protected(const Address& address, bool has_tls) {
  if (has_tls || address.is_loopback()) return;
  fail(Error::Kind::Argument, "{} is no loopback address, so it needs TLS: give --tls-certificate and --tls-key",
       address.text());
}

}  // namespace ingot::runtime::remote
