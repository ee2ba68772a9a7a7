// Scans across the threads of a workgroup.
#pragma once
#include "codegen/schedule/scan.hpp"
#include "codegen/schedule/writer.hpp"

namespace ingot::codegen::gpu {

struct Prefix {
  kir::Value before;  ///< of the earlier members
  kir::Value total;
};

/// A team is `members` threads, `spacing` apart; both are powers of two. Its members within one subgroup are
/// neighbours, and form a group. Every thread of the workgroup takes part in each scan.
/// A backward team scans from its last member, and from the last lane of that member's last vector.
class PrefixTeam {
 public:
  PrefixTeam(KernelWriter& writer, const Accumulator& accumulator, int members, int spacing = 1,
             bool is_backward = false);

  int neighbours() const { return neighbours_; }

  Prefix across_neighbours(kir::Value value);
  /// Of a value on which neighbours agree. With several groups it has a barrier, and needs another before it is reused.
  Prefix across_groups(kir::Value value);
  Prefix across_members(kir::Value value);

  /// Replaces terms by their scan, which starts from `carry` if there is one, and returns the total with that. Each
  /// group has one stretch, in which its members' first vectors come first.
  kir::Value scan_stretches(kir::Values& vectors, int lanes, kir::Value carry = {}, bool is_reused = false);

 private:
  kir::Builder& b_;
  Accumulator accumulator_;
  bool is_backward_;
  kir::Value thread_;
  int spacing_, neighbours_, groups_;
  kir::Memory totals_;
};

}  // namespace ingot::codegen::gpu
