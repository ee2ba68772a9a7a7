#include "codegen/schedule/gpu/look_ahead.hpp"

#include <algorithm>

#include "codegen/kir/builder.hpp"

namespace ingot::codegen::gpu {
namespace {

using kir::Code;
using kir::Instruction;
using kir::Value;

// A launch with more does not fit the device at once, and its workgroups hide each other's waits.
constexpr std::int64_t max_threads_per_processor = 2048;
// For a smaller buffer, compiling the prefetches costs more than they save.
constexpr std::int64_t min_bytes = 1024;
// About what the memory delivers while the kernel waits. More would hold up the kernels that it waits for.
constexpr double lead_seconds = 5e-6;
// Of a thread, which bounds the time to compile them.
constexpr int max_prefetches = 24;

/// What is known of a value before anything is loaded.
struct Known {
  Value copy = {};
  bool is_own = false;  ///< it differs between workgroups
};

/// Walks a kernel, and writes what can be done of it ahead.
class Scout {
 public:
  Scout(const kir::Kernel& from, kir::Builder& to, std::int64_t bytes)
      : from_(from), b_(to), known_(from.types.size()), bytes_left_(bytes) {}

  void follow(const kir::Block& block) {
    for (const Instruction& instruction : block.instructions) {
      if (prefetches_ == max_prefetches) return;
      if (instruction.code <= Code::Scalar) copy(instruction);
      if (instruction.code == Code::Load) prefetch(instruction);
      if (instruction.code == Code::If) follow_branch(instruction);
      if (instruction.code == Code::For) follow_first_round(instruction);
    }
  }

  bool has_found_any() const { return prefetches_ > 0; }

 private:
  const Known& of(Value value) const { return known_[value.id]; }

  void copy(Instruction instruction) {
    const Value result = instruction.results[0];
    bool is_own = instruction.code == Code::WorkgroupId;
    for (Value& operand : instruction.operands) {
      if (!of(operand).copy) return;
      is_own |= of(operand).is_own;
      operand = of(operand).copy;
    }
    instruction.results.clear();
    known_[result.id] = {b_.emit(std::move(instruction), from_.type(result)), is_own};
  }

  // One workgroup is enough to ask for what they all read.
  void prefetch(const Instruction& load) {
    const Known& index = of(load.operands[0]);
    if (load.memory.space != kir::Memory::Space::Global || !index.copy) return;
    const kir::Type type = from_.type(load.results[0]);
    const std::int64_t bytes = index.is_own ? type.lanes * ir::size_of(type.dtype) : 0;
    if (bytes > bytes_left_) return;
    bytes_left_ -= bytes;
    const Value mask = load.operands.size() > 1 ? of(load.operands[1]).copy : Value{};
    b_.when(index.is_own ? mask : b_.both(mask, b_.equal(b_.workgroup_id(), 0)),
            [&] { b_.prefetch(load.memory, index.copy); });
    ++prefetches_;
  }

  // Where the condition is not known yet, either side may run.
  void follow_branch(const Instruction& branch) {
    const Value condition = of(branch.operands[0]).copy;
    b_.when(condition, [&] { follow(branch.blocks[0]); });
    b_.when(condition ? b_.apply(ir::Op::Not, {condition}) : condition, [&] { follow(branch.blocks[1]); });
  }

  void follow_first_round(const Instruction& loop) {
    const Known begin = of(loop.operands[0]), end = of(loop.operands[1]);
    if (!begin.copy || !end.copy) return;
    known_[loop.blocks[0].arguments[0].id] = begin;
    b_.when(b_.less(begin.copy, end.copy), [&] { follow(loop.blocks[0]); });
  }

  const kir::Kernel& from_;
  kir::Builder& b_;
  std::vector<Known> known_;
  std::int64_t bytes_left_;  // of a thread
  int prefetches_ = 0;
};

}  // namespace

void look_ahead(const Problem& problem, Launch& launch) {
  const ir::Target& target = problem.target;
  const std::int64_t threads = launch.workgroups * launch.kernel.workgroup_size;
  const auto is_worth_it = [](const ir::Node& node) { return node.op == ir::Op::Input && node.bytes() >= min_bytes; };
  const bool is_short =
      problem.is_exact() && threads <= max_threads_per_processor * target.processors && launch.kernel.tile_maps.empty();
  if (!target.has_warpgroups || !is_short || std::ranges::none_of(problem.graph().nodes, is_worth_it)) return;

  kir::Kernel ahead = launch.kernel;
  kir::Builder builder(ahead);
  Scout scout(launch.kernel, builder, static_cast<std::int64_t>(lead_seconds * target.bytes_per_second) / threads);
  scout.follow(launch.kernel.body);
  if (!scout.has_found_any()) return;
  builder.finish();
  std::ranges::move(launch.kernel.body.instructions, std::back_inserter(ahead.body.instructions));
  launch.kernel = std::move(ahead);
}

}  // namespace ingot::codegen::gpu
