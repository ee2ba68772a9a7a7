// The client's transport: one ordered stream of messages each way.
#pragma once
#include <memory>
#include <string>

#include "runtime/remote/address.hpp"
#include "runtime/remote/protocol.pb.h"

namespace ingot::runtime::remote {

/// One thread may send while another receives. Both throw a Device error once the server has ended the call, or has
/// shown no sign of life for the timeout. A server that is only busy still shows some.
class Connection {
 public:
  virtual ~Connection() = default;
  /// Waits only until the transport has taken the request before this one.
  virtual void send(const wire::Request& request) = 0;
  virtual wire::Reply receive() = 0;
  virtual bool is_lost() const = 0;
};

/// Does not wait. Reads INGOT_TOKEN, INGOT_TLS_CA and INGOT_REMOTE_TIMEOUT.
std::unique_ptr<Connection> connect(const Address& address);

}  // namespace ingot::runtime::remote
