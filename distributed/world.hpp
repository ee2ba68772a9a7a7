// This process among the ranks of its job.
//
// Ranks transfer nothing before they have told each other what they are about to do. So one that differs, or has ended,
// is an error on all of them, and they stay in step.
#pragma once
#include <mutex>
#include <optional>

#include "runtime/network.hpp"
#include "tensor/call.hpp"

namespace ingot::distributed {

using runtime::Transfer;
using Seconds = runtime::Network::Seconds;

/// There is one, which is never destroyed. What is not const needs a Meeting.
class World {
 public:
  /// Starts MPI the first time, if a launcher started this process.
  static World& get();

  int rank() const { return network_->rank; }
  int size() const { return network_->size; }
  int local_rank() const { return network_->local_rank; }

  /// Transfers in the host's memory, in order.
  void run(const Transfer& transfer) { network_->run(transfer, timeout_); }
  void start(const Transfer& transfer) { network_->start(transfer, timeout_); }
  void finish() { network_->finish(); }

  /// After this, nothing is transferred any more, unless there is no other rank to be out of step with.
  void note_failure(const std::string& cause);

 private:
  friend class Meeting;

  /// What a rank says first. Its text follows only if the ranks' differ.
  struct Summary {
    static constexpr std::int64_t has_ended = -1;

    std::uint64_t hash = 0;
    std::int64_t length = has_ended;
    bool operator==(const Summary&) const = default;
  };

  World();
  std::vector<std::string> exchange(const std::string& text);
  void gather(const void* from, void* to, std::int64_t bytes);
  void leave() noexcept;

  std::unique_ptr<runtime::Network> network_;
  std::recursive_mutex mutex_;  // a gradient's rule may hold a meeting within that of its backward pass
  Seconds timeout_{};
  std::optional<std::string> end_;  // why no more meetings can be held
  bool is_sound_ = true;            // no transfer was left half done

  // Members, since a transfer that has failed may still write to them.
  Summary summary_;
  std::vector<Summary> summaries_;
  std::string text_, texts_;
  std::vector<Tensor> abandoned_;
};

/// One call's use of the world, which all ranks enter together. It keeps other threads out.
class Meeting {
 public:
  Meeting(const Call& call, Seconds timeout);
  ~Meeting();
  Meeting(const Meeting&) = delete;
  Meeting& operator=(const Meeting&) = delete;

  const Call& call() const { return call_; }

  /// Every rank's text, or just one if all are the same.
  std::vector<std::string> exchange(const std::string& text);
  /// Refuses unless every rank gives this text, which says what it is about to do.
  void agree(const std::string& text);
  /// Refuses unless the texts are the same up to their first line break.
  void check_headings(std::span<const std::string> texts) const;

  /// From here the other ranks count on this one's transfers: leaving before `conclude` ends the world's use.
  void commit() { is_committed_ = true; }
  /// Holds a tensor that a transfer uses: for ever, if the meeting fails.
  void hold(const Tensor& tensor) { in_use_.push_back(tensor); }
  /// Throws if a transfer has failed.
  void conclude();

 private:
  void check_working() const;

  const Call& call_;
  World& world_ = World::get();
  std::scoped_lock<std::recursive_mutex> lock_{world_.mutex_};
  bool is_committed_ = false;
  std::vector<Tensor> in_use_;
};

}  // namespace ingot::distributed
