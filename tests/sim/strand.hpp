// Threads that run in step: each instruction for all of them before the next, which spreads the cost of interpreting
// it. That is a whole cluster or, in a kernel with signals, one subgroup.
#pragma once
#include "tests/sim/cluster.hpp"

namespace ingot::sim {

class Strand {
 public:
  Strand(Cluster& cluster, int first_thread, int threads);

  /// Runs until it ends or has to wait, and says whether it did anything.
  bool advance();
  bool has_ended() const { return frames_.empty(); }

 private:
  /// A block that is being run.
  struct Frame {
    const kir::Instruction* owner;  ///< null for the kernel's body
    const kir::Block* block;
    Threads active;
    std::size_t next = 0;
  };

  bool is_blocked(const Threads& active);
  bool waits_at_barrier(const Threads& active, int size, const char* what);
  bool waits_for_signal(const Threads& active);

  void run(const Threads& active);
  void compute(const Threads& active);
  void shuffle(const Threads& active);
  void vote(const Threads& active);
  void signal(const Threads& active);
  void track_sums();

  void copy(std::span<const kir::Value> from, std::span<const kir::Value> to, const Threads& active);
  void branch(const kir::Instruction& instruction, const Threads& active);
  void enter_loop(const kir::Instruction& loop, const Threads& active);
  void iterate(const kir::Instruction& loop, const Threads& active);
  void step_counter(const kir::Instruction& loop, const Threads& active);
  void leave_block();

  Cluster& cluster_;
  int threads_;
  std::vector<Frame> frames_;
  bool has_arrived_ = false;  // at the barrier that is next

  // Warpgroup products count from 1. Each value has the number of the one that it is the result of, or 0.
  std::vector<int> made_by_;
  int products_started_ = 0, products_done_ = 0;
};

}  // namespace ingot::sim
