// Where a server is, and whether what is said to it stays on this machine. Nothing here touches the network.
#pragma once
#include <optional>
#include <string>
#include <string_view>

namespace ingot::runtime::remote {

struct Address {
  std::string host;  ///< a name in lower case, "10.0.0.1" or "[::1]"
  int port = 0;

  /// None unless it is HOST:PORT.
  static std::optional<Address> parse(std::string_view text);

  /// "localhost", 127.0.0.0/8 or [::1]. No other name counts, whatever it resolves to.
  bool is_loopback() const;
  std::string text() const;
  /// The same with "localhost" as a number, so that no resolver can lead it elsewhere.
  std::string pinned_text() const;
  /// For gRPC to dial. It names a scheme, so that a host is never taken for one.
  std::string uri() const;
};

/// Throws an Argument error if a server there would take tokens and tensors over a network in the clear.
void require_protected(const Address& address, bool has_tls);

/// For a client, which may have been given the certificates to trust.
inline bool uses_tls(const Address& address, bool has_authority) { return has_authority || !address.is_loopback(); }

}  // namespace ingot::runtime::remote
