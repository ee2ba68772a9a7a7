// The server's transport: a thread for each client, which feeds its session.
#include "runtime/remote/server.hpp"

#include <grpcpp/resource_quota.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include <atomic>
#include <cstdio>

#include "ir/fail.hpp"
#include "runtime/remote/address.hpp"
#include "runtime/remote/protocol.grpc.pb.h"
#include "runtime/remote/protocol.hpp"
#include "runtime/remote/secrets.hpp"
#include "runtime/remote/session.hpp"

namespace ingot::runtime::remote {
namespace {

using Stream = grpc::ServerReaderWriter<wire::Reply, wire::Request>;

// Beside those of the clients and their pings: for gRPC's own polling, and to turn callers away.
constexpr int spare_threads = 16;
// What gRPC may buffer, beside a few messages for each client.
constexpr std::int64_t spare_transport_bytes = 256 << 20, messages_in_transport = 4;

/// No Error, so that a session does not take it for the device's.
struct ClientIsGone {};

void log(const std::string& line) { std::fputs(("ingot serve: " + line + '\n').c_str(), stderr); }

class Service final : public wire::Device::Service {
 public:
  explicit Service(const ServerOptions& options)
      : offer_(options.devices, options.limits), max_clients_(options.max_clients) {}

  grpc::Status Ping(grpc::ServerContext* call, const wire::Nothing* /*request*/, wire::Nothing* /*reply*/) override {
    return check_token(*call);
  }

  grpc::Status Open(grpc::ServerContext* call, Stream* stream) override {
    if (grpc::Status refusal = admit(*call); !refusal.ok()) {
      log(fmt::format("a caller from {} is refused: {}", call->peer(), refusal.error_message()));
      return refusal;
    }
    const std::int64_t number = ++clients_seen_;
    log(fmt::format("client {} came from {}", number, call->peer()));
    const auto [refusal, bytes] = serve(*stream);
    --clients_;
    log(fmt::format("client {} left, and {} bytes are freed{}", number, bytes, refusal.empty() ? "" : ": " + refusal));
    // gRPC does not tell the end of the requests from one that it could not parse.
    return {grpc::INVALID_ARGUMENT, refusal.empty() ? "the requests ended, or one was malformed" : refusal};
  }

 private:
  struct Parting {
    std::string refusal;
    std::int64_t bytes = 0;
  };

  grpc::Status check_token(const grpc::ServerContext& call) const {
    const auto given = call.client_metadata().find(token_key);
    if (given != call.client_metadata().end() && is_same_token({given->second.data(), given->second.size()}, token_)) {
      return grpc::Status::OK;
    }
    return {grpc::UNAUTHENTICATED, "the token is wrong: INGOT_TOKEN must be the same as the server's"};
  }

  grpc::Status admit(const grpc::ServerContext& call) {
    if (grpc::Status refusal = check_token(call); !refusal.ok()) return refusal;
    if (++clients_ <= max_clients_) return grpc::Status::OK;
    --clients_;
    return {grpc::RESOURCE_EXHAUSTED, fmt::format("the server is full: its --max-clients is {}", max_clients_)};
  }

  Parting serve(Stream& stream) {
    Session session(offer_, [&](const wire::Reply& reply) {
      if (!stream.Write(reply)) throw ClientIsGone();
    });
    try {
      for (wire::Request request; stream.Read(&request);) session.handle(request);
    } catch (const ClientIsGone&) {
      return {"it was being answered", session.used_bytes()};
    } catch (const std::exception& error) {
      return {error.what(), session.used_bytes()};
    }
    return {"", session.used_bytes()};
  }

  std::string token_ = read_token();
  Offer offer_;
  int max_clients_;
  std::atomic<int> clients_ = 0;
  std::atomic<std::int64_t> clients_seen_ = 0;
};

std::shared_ptr<grpc::ServerCredentials> credentials_for(const ServerOptions& options) {
  if (!options.has_tls()) return grpc::InsecureServerCredentials();
  grpc::SslServerCredentialsOptions tls;
  tls.pem_key_cert_pairs.push_back({read_pem(options.key_file), read_pem(options.certificate_file)});
  return grpc::SslServerCredentials(tls);
}

void set_limits(grpc::ServerBuilder& builder, const ServerOptions& options) {
  builder.SetMaxReceiveMessageSize(static_cast<int>(options.limits.message_bytes));
  // The limit is on a message as it travels, and a compressed one could be a thousand times that.
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_DEFLATE, false);
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_GZIP, false);
  grpc::ResourceQuota quota;
  quota.SetMaxThreads(2 * options.max_clients + spare_threads);
  quota.Resize(spare_transport_bytes + messages_in_transport * options.max_clients * options.limits.message_bytes);
  builder.SetResourceQuota(quota);

  const int half_timeout_ms = 500 * options.timeout_seconds;
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, half_timeout_ms);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, half_timeout_ms);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  builder.AddChannelArgument(GRPC_ARG_MAX_CONNECTION_IDLE_MS, 2 * half_timeout_ms);  // with no call at all
}

class Listener final : public Server {
 public:
  Listener(Address address, const ServerOptions& options) : address_(std::move(address)), service_(options) {
    grpc::ServerBuilder builder;
    set_limits(builder, options);
    builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);  // or a second server would get some of our clients
    int port = 0;
    builder.AddListeningPort(address_.pinned_text(), credentials_for(options), &port);
    server_ = builder.RegisterService(&service_).BuildAndStart();
    if (server_ == nullptr || port == 0) {
      fail(Error::Kind::Device, "cannot listen on {}: the port is taken or the address is not this machine's{}",
           address_.text(), options.has_tls() ? ", or the key does not fit the certificate" : "");
    }
    address_.port = port;
  }
  ~Listener() override { server_->Shutdown(std::chrono::system_clock::now()); }

  std::string address() const override { return address_.text(); }

 private:
  Address address_;
  Service service_;
  std::unique_ptr<grpc::Server> server_;
};

Server* start(const ServerOptions& options) {
  const std::optional<Address> address = Address::parse(options.listen);
  if (!address) fail(Error::Kind::Argument, R"(--listen is "{}", but must be HOST:PORT)", options.listen);
  require_protected(*address, options.has_tls());
  return new Listener(*address, options);
}

}  // namespace
}  // namespace ingot::runtime::remote

ingot::runtime::remote::Server* ingot_start_server(const ingot::runtime::remote::ServerOptions& options) {
  return ingot::runtime::remote::start(options);
}
