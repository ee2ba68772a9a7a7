// What a server does with one client's requests. It knows no transport, so a test or a fuzzer can be the client.
#pragma once
#include <deque>
#include <optional>

#include "runtime/remote/protocol.pb.h"
#include "runtime/remote/served_plan.hpp"

namespace ingot::runtime::remote {

/// What all of a server's sessions share.
struct Offer {
  Offer(std::vector<ServedDevice> served_devices, Limits client_limits);

  std::vector<ServedDevice> devices;
  std::deque<FlagBlocks> flag_blocks;  ///< for each device
  Limits limits;
};

/// Destroying it frees all that the client held.
class Session {
 public:
  using Send = std::function<void(const wire::Reply&)>;

  /// `send` takes each reply, and may throw to end the session.
  Session(Offer& offer, Send send) : offer_(offer), send_(std::move(send)) {}

  /// Throws an Error if the request breaks a rule of the protocol. The session must then end.
  void handle(const wire::Request& request);
  /// The same for a request as it travels.
  void handle(std::span<const std::byte> bytes);
  std::int64_t used_bytes() const { return workplace_ ? workplace_->holdings().used_bytes() : 0; }

 private:
  struct Entry {
    ServedPlan plan;
    std::int64_t cost;
  };

  Holdings& holdings() { return workplace_->holdings(); }
  void greet(const wire::Hello& hello);
  void prepare(const wire::Prepare& request);
  Entry& entry(std::uint64_t plan);
  void run(const wire::Run& request);
  void download(const wire::Download& request);
  void settle(wire::Reply& reply);
  /// Sends what `fill` leaves in a reply, or the Error that it throws.
  void answer(const std::function<void(wire::Reply&)>& fill);

  Offer& offer_;
  Send send_;
  std::optional<Workplace> workplace_;
  std::map<std::uint64_t, Entry> plans_;
  std::int64_t runs_ = 0;
};

}  // namespace ingot::runtime::remote
