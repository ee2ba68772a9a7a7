// A client's side of its session, shared by all its threads: the order of requests, and the account of its memory.
#pragma once
#include <atomic>
#include <mutex>

#include "ingot/remote.hpp"
#include "runtime/remote/connection.hpp"

namespace ingot::runtime::remote {

class Link {
 public:
  /// The right to send. What is charged or refunded meanwhile reaches the server's account in the same order.
  class Turn {
   public:
    explicit Turn(Link& link) : link_(link), lock_(link.sending_) {}

    void send(const wire::Request& request);
    /// False, with nothing charged, if it would pass the limit.
    bool try_charge(std::int64_t bytes);
    void refund(std::int64_t bytes) { link_.used_bytes_ -= bytes; }
    /// Sends the end of something that was charged. On a lost server it has ended already.
    void give_up(const wire::Request& request, std::int64_t bytes) noexcept;

   private:
    Link& link_;
    std::scoped_lock<std::mutex> lock_;
  };

  /// The right to wait for replies. Other threads go on sending. Take it before a Turn.
  class Exchange {
   public:
    explicit Exchange(Link& link) : link_(link), lock_(link.exchanging_) {}
    /// Counts a round trip for the first.
    wire::Reply receive();

   private:
    Link& link_;
    std::scoped_lock<std::mutex> lock_;
    bool has_received_ = false;
  };

  /// Waits for the server's welcome.
  Link(const Address& address, std::string_view device);

  /// Before each run, with no Turn. Waits if the server has fallen far behind, but never until it is idle.
  void keep_pace();

  const wire::Welcome& welcome() const { return welcome_; }
  std::int64_t memory_limit() const { return static_cast<std::int64_t>(welcome_.memory_limit()); }
  std::int64_t message_limit() const { return static_cast<std::int64_t>(welcome_.message_limit()); }
  std::int64_t spare_bytes() const { return memory_limit() - used_bytes_; }
  bool is_lost() const { return connection_->is_lost(); }
  Traffic traffic() const { return {requests_, round_trips_, bytes_sent_, bytes_received_}; }

 private:
  /// False if none was due.
  bool take_echo();

  std::unique_ptr<Connection> connection_;
  wire::Welcome welcome_;
  std::mutex exchanging_, sending_;
  bool is_echo_due_ = false;                // an Exchange guards it
  std::atomic<int> runs_since_answer_ = 0;  // or since an echo was asked for
  std::atomic<std::int64_t> used_bytes_ = 0;
  std::atomic<std::int64_t> requests_ = 0, round_trips_ = 0, bytes_sent_ = 0, bytes_received_ = 0;
};

/// Throws the Error that the server met, if it met one.
void throw_if_failed(const wire::Reply& reply);
/// Throws a Device error unless it holds.
void require_of_server(bool holds);

}  // namespace ingot::runtime::remote
