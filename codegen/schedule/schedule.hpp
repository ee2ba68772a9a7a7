// Turns an Optimization into kernels. A pure function: every decision comes from the Target.
#pragma once
#include <string>
#include <vector>

#include "codegen/kir/kernel.hpp"
#include "fusion/optimization.hpp"
#include "ir/target.hpp"

namespace ingot::codegen {

/// What a launch passes for one kernel parameter.
struct Argument {
  enum class Kind : std::uint8_t {
    Buffer,   ///< that of the input or output node `value`
    Number,   ///< the bits of the Number node `value`
    Flag,     ///< the word in which the gather or update `value` reports an index out of range
    Scratch,  ///< scratch buffer number `value`
    Size,     ///< `value` itself
  };
  Kind kind;
  std::int64_t value;
};

struct Launch {
  kir::Kernel kernel;
  std::int64_t workgroups = 1;
  std::vector<Argument> arguments;
  /// The Input, if any, that this launch only copies into an update's output. It is left out if they share a buffer.
  ir::NodeId copies = ir::no_node;

  bool is_needed(const fusion::Optimization& of) const {
    return copies == ir::no_node || of.slots[copies] != of.slots[of.anchor];
  }
};

struct Schedule {
  std::string description;  ///< the decisions, for dumps
  std::vector<Launch> launches;
  std::vector<std::int64_t> scratch_bytes;
  int variants = 1;  ///< how many the tuner may try for this problem, itself included

  /// With one launch, which a braced list would copy.
  static Schedule of(std::string description, Launch launch);
};

/// In each case a schedule is right for the optimization's own sizes, and need be for no others. A Generic one passes
/// them as arguments and makes only coarse decisions from them, so that many sizes arrive at the very same kernel IR.
/// A Sliding one is Exact but for where its slices start, as the steps of a loop through a tensor need.
enum class Sizes : std::uint8_t { Exact, Generic, Sliding };

struct Problem {
  const fusion::Optimization& optimization;
  const ir::Target& target;
  Sizes sizes;
  int variant = 0;                ///< 0 is the heuristic's choice. Each is right, also past Schedule::variants
  bool is_deterministic = false;  ///< no sum may depend on timing, as one of float atomics does

  const ir::Graph& graph() const { return optimization.graph; }
  bool is_exact() const { return sizes != Sizes::Generic; }
  /// Whether the kernel may rely on `size` being a multiple of `factor`.
  bool divides(std::int64_t factor, std::int64_t size) const {
    return factor == 1 || (is_exact() && size % factor == 0);
  }
};

Schedule schedule(const Problem& problem);
class Attention;
Schedule schedule_attention_on_cpu(const Problem& problem, const Attention& attention);
Schedule schedule_attention_on_gpu(const Problem& problem, const Attention& attention);
Schedule schedule_cpu(const Problem& problem);
Schedule schedule_gpu(const Problem& problem);

}  // namespace ingot::codegen
