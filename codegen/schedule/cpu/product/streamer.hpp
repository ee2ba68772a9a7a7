// Multiplies a few packed lines by a factor that is read once, as it lies in memory.
#pragma once
#include "codegen/schedule/cpu/product/packer.hpp"

namespace ingot::codegen::cpu {

inline constexpr int usual_group = 4;

/// How so many packed lines are taken: a group at a time, in registers.
struct Grouping {
  Grouping(const Problem& problem, std::int64_t lines, std::int64_t bound, int largest = usual_group);

  int group;
  std::int64_t most_lines;  ///< that arrays need room for. A Generic kernel serves all counts up to `bound`
};

class Streamer {
 public:
  Streamer(KernelWriter& writer, const Work& work, const Grouping& grouping);

  /// A count of lines, in whole groups.
  kir::Value padded(kir::Value count) const;
  void clear(const Lines& sums, kir::Value count, kir::Value length) const;
  /// Adds to each of `count` lines of sums its packed line times the patch. Those run along the patch's depth, and the
  /// sums along its outer axis. Its ranges begin at whole granules.
  void multiply(const Factor& factor, const Patch& patch, const Lines& packed, kir::Value count,
                const Lines& sums) const;

 private:
  /// A group of lines, from some place along them.
  struct Group {
    const Lines& lines;
    kir::Value start;
  };

  void dot(const Reader& reader, const Patch& patch, const Group& packed, const Group& sums) const;
  void add_packed(const Scaled& vector, const kir::Values& factors, int line, kir::Values& terms) const;
  void scale(const Reader& reader, const Patch& patch, const Stretch& stretch, const Group& packed,
             const Group& sums) const;
  kir::Value place(const Group& group, int line) const { return b_.add(group.start, line * group.lines.pitch); }
  void add_to(const Group& sums, int line, kir::Value terms, kir::Value mask) const;

  KernelWriter& writer_;
  kir::Builder& b_ = writer_.builder();
  const Work& work_;
  int group_;
  // Of the factor, that are read side by side when its vectors run along the depth, and along the outer axis.
  int dotted_lines_, scaled_lines_;
};

}  // namespace ingot::codegen::cpu
