// What `ingot serve` asks of the plug-in. It names nothing of gRPC, so the command starts without that.
#pragma once
#include <cstdint>
#include <string>
#include <vector>

#include "runtime/backend.hpp"

namespace ingot::runtime::remote {

struct ServedDevice {
  std::string name;
  Backend* backend = nullptr;
  const ir::Target* target = nullptr;  ///< null if ingot generates no kernels for it
  /// Whether an executable allocates its temporaries as it runs, as an interpreter does, instead of asking for slots.
  bool (*hides_temporaries)(const Executable& executable) = nullptr;
};

/// Of each client.
struct Limits {
  /// Far enough below 2^63 that no sum over a graph's nodes overflows.
  static constexpr std::int64_t least_memory = 1 << 20, most_memory = std::int64_t{1} << 40;
  static constexpr std::int64_t least_message = 1 << 16, most_message = 1 << 27;

  std::int64_t memory_bytes = std::int64_t{8} << 30;
  std::int64_t message_bytes = 16 << 20;
};

struct ServerOptions {
  std::vector<ServedDevice> devices;
  std::string listen = "127.0.0.1:7411";
  std::string certificate_file, key_file;  ///< both empty for no TLS
  Limits limits;
  int max_clients = 16;
  int timeout_seconds = 60;  ///< a client that is silent this long has vanished

  bool has_tls() const { return !certificate_file.empty(); }
};

/// Destroying it ends every client's call, and waits until what they held is freed.
class Server {
 public:
  virtual ~Server() = default;
  /// "127.0.0.1:7411", with the port that it got if it asked for 0.
  virtual std::string address() const = 0;
};

}  // namespace ingot::runtime::remote

/// Serves on its own threads. Throws an Error if it cannot. The caller owns the result.
extern "C" [[gnu::visibility("default")]] ingot::runtime::remote::Server* ingot_start_server(
    const ingot::runtime::remote::ServerOptions& options);
