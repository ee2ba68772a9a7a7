// The client's transport: one ordered stream of messages each way.
#pragma once
#include <functional>
#include <memory>
#include <string>

#include "runtime/remote/address.hpp"
#include "runtime/remote/protocol.pb.h"

namespace ingot::runtime::remote {

/// Any thread may call it. `send` and `await` throw a Device error once the server has ended the call, or has shown no
/// sign of life for the timeout. A server that is only busy still shows some.
class Connection {
 public:
  /// Gets each reply as it comes, on the connection's thread, and none once that is lost. An Error from it loses it.
  using Receiver = std::function<void(wire::Reply& reply)>;

  virtual ~Connection() = default;
  /// Waits only while several MiB of earlier requests have yet to leave.
  virtual void send(wire::Request request) = 0;
  /// Until the receiver has made it so.
  virtual void await(const std::function<bool()>& is_so) = 0;
  virtual bool is_lost() const = 0;
};

/// Does not wait. Reads INGOT_TOKEN, INGOT_TLS_CA and INGOT_REMOTE_TIMEOUT.
std::unique_ptr<Connection> connect(const Address& address, Connection::Receiver receiver);

}  // namespace ingot::runtime::remote
