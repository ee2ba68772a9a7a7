// No caller ever blocks inside gRPC, where a write to a full socket can outlast both keepalive and cancellation. One
// thread drains the completion queue, and callers wait for it on a condition, asking the server for signs of life.
#include "runtime/remote/connection.hpp"

#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>
#include <unistd.h>

#include <atomic>
#include <condition_variable>
#include <deque>
#include <thread>

#include "ir/fail.hpp"
#include "runtime/remote/protocol.grpc.pb.h"
#include "runtime/remote/protocol.hpp"
#include "runtime/remote/secrets.hpp"
#include "runtime/settings.hpp"

namespace ingot::runtime::remote {
namespace {

// The timeout is counted in waits rather than read from a clock, so time that this process spends stopped is no
// silence.
constexpr int waits_per_timeout = 8;
constexpr double usual_timeout_seconds = 20, most_timeout_seconds = 1e6;
// Holds the graphs of many flushes while the server compiles, and keeps the socket fed with a tensor's chunks.
constexpr std::size_t most_outgoing_bytes = 8 << 20;

double read_timeout() {
  const double seconds = number_setting("INGOT_REMOTE_TIMEOUT", usual_timeout_seconds);
  if (seconds == 0) fail(Error::Kind::Argument, "INGOT_REMOTE_TIMEOUT must be more than 0");
  return std::min(seconds, most_timeout_seconds);
}

// A child would share its parent's poller, and take its events.
void require_first_process() {
  static const pid_t first = getpid();
  if (getpid() == first) return;
  fail(Error::Kind::Device, "a remote device was opened before this process was forked, so none can be opened in it");
}

std::shared_ptr<grpc::Channel> open_channel(const Address& address) {
  const std::string authority = text_setting("INGOT_TLS_CA");
  grpc::SslCredentialsOptions tls;
  if (!authority.empty()) tls.pem_root_certs = read_pem(authority);
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);
  arguments.SetString(GRPC_ARG_DEFAULT_AUTHORITY, address.text());  // which a certificate must name
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, address.is_loopback() ? 0 : 1);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);  // so that no earlier failure delays this attempt
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);             // which would keep copies of the requests
  const bool has_tls = uses_tls(address, !authority.empty());
  return grpc::CreateCustomChannel(address.uri(),
                                   has_tls ? grpc::SslCredentials(tls) : grpc::InsecureChannelCredentials(), arguments);
}

class GrpcConnection final : public Connection {
 public:
  GrpcConnection(const Address& address, Receiver receiver)
      : receiver_(std::move(receiver)), place_(address.text()), stub_(wire::Device::NewStub(open_channel(address))) {
    call_.AddMetadata(token_key, token_);
    stream_ = stub_->AsyncOpen(&call_, &queue_, tag(Step::Started));
    poller_ = std::thread([this] { poll(); });
  }

  ~GrpcConnection() override {
    {
      const std::scoped_lock lock(mutex_);
      is_closing_ = true;
      call_.TryCancel();
      if (ping_) ping_->call.TryCancel();
    }
    queue_.Shutdown();
    poller_.join();
  }

  void send(wire::Request request) override {
    const std::size_t bytes = sizeof(Outgoing) + request.ByteSizeLong();
    std::unique_lock lock(mutex_);
    await(lock, [&] { return outgoing_bytes_ < most_outgoing_bytes && !is_lost_; });
    outgoing_.push_back({std::move(request), bytes});
    outgoing_bytes_ += bytes;
    write_next();
  }

  void await(const std::function<bool()>& is_so) override {
    std::unique_lock lock(mutex_);
    await(lock, is_so);
  }

  bool is_lost() const override { return is_lost_; }

 private:
  enum class Step : std::uintptr_t { Started = 1, Written, Read, Finished, Pinged };
  static void* tag(Step step) { return reinterpret_cast<void*>(step); }

  struct Outgoing {
    wire::Request request;
    std::size_t bytes;
  };

  struct Ping {
    grpc::ClientContext call;
    std::unique_ptr<grpc::ClientAsyncResponseReader<wire::Nothing>> reader;
    wire::Nothing reply;
    grpc::Status status;
  };

  void await(std::unique_lock<std::mutex>& lock, const auto& is_ready) {
    const std::chrono::duration<double> one_wait(timeout_seconds_ / waits_per_timeout);
    for (int silent_waits = 0;;) {
      const std::int64_t signs = signs_of_life_;
      if (changed_.wait_for(lock, one_wait, [&] { return is_ready() || is_lost_; })) break;
      silent_waits = signs == signs_of_life_ ? silent_waits + 1 : 0;
      if (silent_waits == waits_per_timeout) {
        lose(fmt::format("it has not answered for {} seconds (INGOT_REMOTE_TIMEOUT)", timeout_seconds_));
      } else if (!ping_) {
        start_ping();
      }
    }
    if (!is_ready()) throw Error(Error::Kind::Device, loss_);
  }

  // gRPC takes one write at a time, and serializes it at once.
  void write_next() {
    if (!may_write_ || is_lost_ || outgoing_.empty()) return;
    may_write_ = false;
    stream_->Write(outgoing_.front().request, tag(Step::Written));
    outgoing_bytes_ -= outgoing_.front().bytes;
    outgoing_.pop_front();
  }

  // A reply that waited for its caller would keep the server from reading the requests that the caller is sending.
  void pass_on_reply() {
    has_heard_ = true;
    try {
      if (!is_lost_) receiver_(reply_);
    } catch (const Error& error) {
      lose(error.what());
    }
    stream_->Read(&reply_, tag(Step::Read));
  }

  void start_ping() {
    Ping& ping = ping_.emplace();
    ping.call.AddMetadata(token_key, token_);
    ping.reader = stub_->AsyncPing(&ping.call, {}, &queue_);
    ping.reader->Finish(&ping.reply, &ping.status, tag(Step::Pinged));
  }

  void lose(const std::string& cause) {
    if (is_lost_) return;
    loss_ = has_heard_ ? fmt::format("the server at {} is lost, and so are the tensors on it: {}", place_, cause)
                       : fmt::format("the server at {} is not available: {}", place_, cause);
    is_lost_ = true;
    call_.TryCancel();
    changed_.notify_all();
  }

  void poll() {
    void* step = nullptr;
    for (bool is_ok = false; queue_.Next(&step, &is_ok); changed_.notify_all()) {
      const std::scoped_lock lock(mutex_);
      if (!is_closing_) complete(static_cast<Step>(reinterpret_cast<std::uintptr_t>(step)), is_ok);
    }
  }

  // Whatever ends the call also fails the next read, and the status then tells why.
  void complete(Step step, bool is_ok) {
    switch (step) {
      case Step::Started: stream_->Read(&reply_, tag(Step::Read)); [[fallthrough]];
      case Step::Written:
        may_write_ = is_ok;
        write_next();
        break;
      case Step::Read:
        if (!is_ok) return stream_->Finish(&status_, tag(Step::Finished));
        pass_on_reply();
        break;
      case Step::Finished: return lose(status_.error_message());
      case Step::Pinged:
        is_ok = ping_->status.ok();
        ping_.reset();
        break;
    }
    if (is_ok) ++signs_of_life_;
  }

  Receiver receiver_;
  std::string place_, token_ = read_token();
  double timeout_seconds_ = read_timeout();
  std::unique_ptr<wire::Device::Stub> stub_;
  grpc::CompletionQueue queue_;
  grpc::ClientContext call_;
  std::unique_ptr<grpc::ClientAsyncReaderWriter<wire::Request, wire::Reply>> stream_;

  std::mutex mutex_;
  std::condition_variable changed_;
  bool may_write_ = false, has_heard_ = false, is_closing_ = false;
  std::atomic<bool> is_lost_ = false;
  std::string loss_;
  std::int64_t signs_of_life_ = 0;
  std::deque<Outgoing> outgoing_;
  std::size_t outgoing_bytes_ = 0;
  wire::Reply reply_;
  grpc::Status status_;
  std::optional<Ping> ping_;
  std::thread poller_;
};

}  // namespace

std::unique_ptr<Connection> connect(const Address& address, Connection::Receiver receiver) {
  require_first_process();
  return std::make_unique<GrpcConnection>(address, std::move(receiver));
}

}  // namespace ingot::runtime::remote
