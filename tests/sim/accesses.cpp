// Loads and stores.
#include <algorithm>

#include "tests/sim/cluster.hpp"

namespace ingot::sim {
namespace {

using ir::Bits;

/// Calls `move(index, elements)` for each stretch of consecutive elements that the access moves.
template <class Function>
void access(Cluster& cluster, const Threads& active, Register data, Register index, const Register* mask,
            Function move) {
  const auto alignment = static_cast<std::int64_t>(cluster.at.instruction->immediate);
  const auto is_on = [](Bits condition) { return condition != 0; };
  cluster.for_each(active, [&](int thread) {
    const std::span<const Bits> conditions = mask == nullptr ? std::span<Bits>() : mask->lanes(thread);
    const bool all_on = std::ranges::all_of(conditions, is_on);
    if (!all_on && std::ranges::none_of(conditions, is_on)) return;
    const bool consecutive = index.type.lanes == 1;
    if (consecutive) check_alignment("index", index.index(thread), alignment);
    if (consecutive && all_on) return move(index.index(thread), data.lanes(thread));
    for (int lane = 0; lane < data.type.lanes; ++lane) {
      if (!all_on && !is_on(conditions[lane])) continue;
      move(index.index(thread, lane) + (consecutive ? lane : 0), data.lanes(thread).subspan(lane, 1));
    }
  });
}

}  // namespace

void load(Cluster& cluster, const Threads& active) {
  const kir::Instruction& instruction = *cluster.at.instruction;
  const kir::Memory memory = instruction.memory;
  const bool is_masked = instruction.operands.size() > 1;
  const Register mask = cluster[instruction.operands.back()];
  if (is_masked) cluster.fill(active, [](int, int) { return 0; });
  const auto move = [&](std::int64_t index, std::span<Bits> to) {
    if (memory.space == kir::Memory::Space::Global)
      return cluster.global.load(memory.index, index, to, cluster.launch_thread());
    cluster.shared.load(cluster.own(memory, index, to.size()), to.data(), cluster.at.thread);
  };
  access(cluster, active, cluster.result(), cluster.operand(0), is_masked ? &mask : nullptr, move);
}

void store(Cluster& cluster, const Threads& active) {
  const kir::Instruction& instruction = *cluster.at.instruction;
  const kir::Memory memory = instruction.memory;
  const bool is_masked = instruction.operands.size() > 2, is_global = memory.space == kir::Memory::Space::Global;
  const Register mask = cluster[instruction.operands.back()];
  const auto move = [&](std::int64_t index, std::span<Bits> from) {
    if (instruction.code == kir::Code::Store) {
      return is_global ? cluster.global.store(memory.index, index, from, cluster.launch_thread())
                       : cluster.shared.store(cluster.own(memory, index, from.size()), from.data(), cluster.at.thread);
    }
    for (const Bits term : from) {
      is_global ? cluster.global.add(memory.index, index++, cluster.kernel.dtype(memory), term, cluster.launch_thread())
                : cluster.shared.add(cluster.own(memory, index++), term, cluster.at.thread);
    }
  };
  access(cluster, active, cluster.operand(0), cluster.operand(1), is_masked ? &mask : nullptr, move);
}

void cluster_load(Cluster& cluster, const Threads& active) {
  const Register rank = cluster.operand(1);
  access(cluster, active, cluster.result(), cluster.operand(0), nullptr, [&](std::int64_t index, std::span<Bits> to) {
    const auto [instruction, thread] = cluster.at;
    cluster.shared.load(cluster.of_member(rank.index(thread), instruction->memory, index, to.size()), to.data(),
                        thread);
  });
}

}  // namespace ingot::sim
