// A client's side of its session, shared by all its threads: the order of requests, the answers that are due, and the
// account of its memory.
#pragma once
#include <atomic>
#include <deque>
#include <mutex>
#include <span>

#include "ingot/remote.hpp"
#include "runtime/remote/connection.hpp"
#include "runtime/remote/flags.hpp"

namespace ingot::runtime::remote {

/// To one request. It is the connection's until it has come.
struct Answer {
  std::span<std::byte> room;        ///< for the data that is still due
  bool settles = false;             ///< the device has done all that came before
  std::int64_t runs = 0, work = 0;  ///< what the link had sent until then
  wire::Reply last_reply = {};      ///< less its data
  std::atomic<bool> has_come = false;
  bool was_awaited = false;
};

class Link {
 public:
  /// The right to send. What is charged or refunded meanwhile reaches the server's account in the same order.
  class Turn {
   public:
    explicit Turn(Link& link) : link_(link), lock_(link.sending_) {}

    void send(wire::Request request);
    /// False, with nothing charged, if it would pass the limit.
    bool try_charge(std::int64_t bytes);
    /// Sends the end of something that was charged. On a lost server it has ended already.
    void give_up(wire::Request request, std::int64_t bytes) noexcept;

   private:
    Link& link_;
    std::scoped_lock<std::mutex> lock_;
  };

  /// Waits for the server's welcome.
  Link(const Address& address, std::string_view device);

  // None of the next five is for a thread that has a Turn.

  /// Sends a request that is answered. The room must last until the answer has come, or the server is lost.
  std::shared_ptr<Answer> ask(wire::Request request, std::span<std::byte> room = {});
  /// Throws the Error that the server met, if it met one. Does nothing the second time.
  void await(Answer& answer);
  /// Waits until the device has done all that was sent, unless that is known.
  void settle();
  /// Waits until `counts` covers every run, or the server is lost.
  void catch_up();
  /// Before each run. Waits if the server has fallen far behind, but never until it is idle.
  void keep_pace();

  const wire::Welcome& welcome() const { return welcome_; }
  std::int64_t memory_limit() const { return static_cast<std::int64_t>(welcome_.memory_limit()); }
  std::int64_t message_limit() const { return static_cast<std::int64_t>(welcome_.message_limit()); }
  std::int64_t spare_bytes() const { return memory_limit() - used_bytes_; }
  bool is_lost() const { return connection_->is_lost(); }
  Traffic traffic() const { return {requests_, round_trips_, bytes_sent_, bytes_received_}; }
  /// As of the last answer.
  wire::Counts counts() const;
  Flags& flags() { return flags_; }

 private:
  std::shared_ptr<Answer> ask_for_echo();
  void receive(wire::Reply& reply);

  wire::Welcome welcome_;
  Flags flags_;
  std::mutex sending_;
  mutable std::mutex receiving_;  // guards the next two
  std::deque<std::shared_ptr<Answer>> due_;
  wire::Counts counts_;
  std::atomic<std::int64_t> runs_ = 0, runs_asked_after_ = 0, runs_answered_ = 0;
  std::atomic<std::int64_t> work_ = 0, work_settled_ = 0;  // runs and copies
  std::atomic<std::int64_t> used_bytes_ = 0;
  std::atomic<std::int64_t> requests_ = 0, round_trips_ = 0, bytes_sent_ = 0, bytes_received_ = 0;
  std::unique_ptr<Connection> connection_;  // the last, since its thread uses the others
};

}  // namespace ingot::runtime::remote
