#include "tests/sim/strand.hpp"

#include <algorithm>
#include <utility>

#include "tests/sim/arithmetic.hpp"

namespace ingot::sim {

using ir::Bits;
using kir::Code;
using kir::Instruction;
using kir::Value;

namespace {

Bits add_words(Bits left, Bits right, Bits sum, DType dtype, int bits) {
  const DType half = dtype == DType::F32 ? DType::BF16 : DType::I16;
  for (int shift = 32 - bits; shift >= 0; shift -= bits) {
    const auto part = [&](Bits word, DType byte) {
      return ir::convert(word >> shift & ((1U << bits) - 1), bits == 8 ? byte : half, dtype);
    };
    const Bits product = ir::apply(ir::Op::Mul, dtype, dtype, part(left, DType::U8), part(right, DType::I8));
    sum = ir::apply(ir::Op::Add, dtype, dtype, sum, product);
  }
  return sum;
}

}  // namespace

Strand::Strand(Cluster& cluster, int first_thread, int threads)
    : cluster_(cluster), threads_(threads), frames_{{nullptr, &cluster.kernel.body, {first_thread, threads}}} {}

bool Strand::advance() {
  for (bool has_moved = false;; has_moved = true) {
    if (has_ended()) return has_moved;
    Frame& frame = frames_.back();
    if (frame.next == frame.block->instructions.size()) {
      leave_block();
      continue;
    }
    cluster_.at = {&frame.block->instructions[frame.next], frame.active.runs().front().begin};
    if (is_blocked(frame.active)) return has_moved;
    ++frame.next;
    track_sums();
    run(frame.active);
  }
}

// ---- Waiting

bool Strand::is_blocked(const Threads& active) {
  switch (cluster_.at.instruction->code) {
    case Code::Barrier: return waits_at_barrier(active, cluster_.kernel.workgroup_size, "barrier");
    case Code::ClusterBarrier: return waits_at_barrier(active, cluster_.thread_count, "cluster barrier");
    case Code::SignalWait: return waits_for_signal(active);
    default: return false;
  }
}

bool Strand::waits_at_barrier(const Threads& active, int size, const char* what) {
  Order& order = cluster_.order;
  if (!has_arrived_) {
    cluster_.require_whole(active, std::min(size, threads_), what);
    active.for_each_group(order.agent_size(), [&](int first) { order.arrive(first, size); });
  }
  has_arrived_ = order.is_waiting(cluster_.at.thread);
  return has_arrived_;
}

bool Strand::waits_for_signal(const Threads& active) {
  const Register index = cluster_.operand(0), parity = cluster_.operand(1);
  bool is_over = true;
  std::pair<std::int64_t, int> last{-1, -1};
  cluster_.for_each(active, [&](int thread) {
    const std::pair awaited(index.index(thread), static_cast<int>(parity.index(thread)));
    if (std::exchange(last, awaited) == awaited) return;
    is_over &=
        cluster_.signals.wait(cluster_.own(cluster_.at.instruction->memory, awaited.first), awaited.second, thread);
  });
  return !is_over;
}

// ---- Instructions

void Strand::run(const Threads& active) {
  const Instruction& instruction = *cluster_.at.instruction;
  switch (instruction.code) {
    case Code::Load: return load(cluster_, active);
    case Code::Store:
    case Code::AtomicAdd: return store(cluster_, active);
    case Code::ClusterLoad: return cluster_load(cluster_, active);
    case Code::ShuffleXor: return shuffle(active);
    case Code::SubgroupAny: return vote(active);
    case Code::FragmentLoad:
    case Code::FragmentStore: return move_fragment(cluster_, active);
    case Code::FragmentMultiply: return multiply_fragments(cluster_, active);
    case Code::CopyAsync: return copy_async(cluster_, active);
    case Code::CopyCommit: return commit_copies(cluster_, active);
    case Code::CopyWait: return wait_for_copies(cluster_, active);
    case Code::SignalInit:
    case Code::SignalArrive:
    case Code::SignalExpect: return signal(active);
    case Code::SignalCopies: return signal_copies(cluster_, active);
    case Code::TileLoad: return load_tile(cluster_, active);
    case Code::TileFence: return active.for_each([&](int thread) { cluster_.order.fence(thread); });
    case Code::WarpgroupMultiply: return multiply_tiles(cluster_, active);
    case Code::WarpgroupWait:
      wait_for_products(cluster_, active);
      return copy(instruction.operands, instruction.results, active);
    case Code::SetRegisters:
      return cluster_.require_whole(active, cluster_.target.subgroup_size, "change of registers");
    case Code::If: return branch(instruction, Threads(active));
    case Code::For: return enter_loop(instruction, Threads(active));
    case Code::Prefetch:
    case Code::Barrier:
    case Code::ClusterBarrier:
    case Code::SignalWait: return;
    default: return compute(active);
  }
}

void Strand::compute(const Threads& active) {
  Cluster& c = cluster_;
  const Instruction& instruction = *c.at.instruction;
  const Bits immediate = instruction.immediate;
  switch (instruction.code) {
    case Code::Constant: return c.fill(active, [=](int, int) { return immediate; });
    case Code::Argument: return c.fill(active, [bits = c.arguments[immediate]](int, int) { return bits; });
    case Code::ThreadId: return c.fill(active, [&](int thread, int) { return thread % c.kernel.workgroup_size; });
    case Code::WorkgroupId:
      return c.fill(active, [&](int thread, int) { return c.first_workgroup + c.member_of(thread); });
    case Code::Ticks: return c.fill(active, [](int, int) { return 0; });
    case Code::Splat: return c.fill(active, [x = c.operand(0)](int thread, int) { return x.data[thread]; });
    case Code::Ramp: return c.fill(active, [](int, int lane) { return lane; });
    case Code::Extract:
      return c.fill(active, [=, x = c.operand(0)](int thread, int lane) { return x.at(thread)[immediate + lane]; });
    case Code::Pack: return c.fill(active, [&](int thread, int lane) { return c.operand(lane).data[thread]; });
    case Code::WordProducts:
      return c.fill(active, [=, x = c.operand(0), y = c.operand(1), sum = c.operand(2)](int thread, int lane) {
        return add_words(x.at(thread)[lane], y.at(thread)[lane], sum.at(thread)[lane], sum.type.dtype,
                         immediate == 4 ? 8 : 16);
      });
    case Code::Scalar: break;
    default: throw Fault{"an instruction that the simulator lacks"};
  }
  const std::size_t last = instruction.operands.size() - 1;
  const Register to = c.result(), x = c.operand(0), y = c.operand(std::min<std::size_t>(1, last)), z = c.operand(last);
  for (const auto [begin, end] : active.runs()) {
    apply(instruction.op, to.type.dtype, z.type.dtype, {to.at(begin), to.at(end)},
          {x.at(begin), y.at(begin), z.at(begin)});
  }
}

void Strand::shuffle(const Threads& active) {
  const auto distance = static_cast<int>(cluster_.at.instruction->immediate);
  const int subgroup = cluster_.target.subgroup_size;
  if (distance >= subgroup) throw Fault{"a shuffle leaves its subgroup"};
  if (cluster_.kernel.workgroup_size % subgroup != 0) throw Fault{"divergent shuffle: the last subgroup is not whole"};
  cluster_.require_whole(active, subgroup, "shuffle");
  cluster_.fill(active, [=, x = cluster_.operand(0)](int thread, int lane) { return x.at(thread ^ distance)[lane]; });
}

void Strand::vote(const Threads& active) {
  const int subgroup = cluster_.target.subgroup_size;
  cluster_.require_whole(active, subgroup, "vote");
  cluster_.fill(active, [=, x = cluster_.operand(0)](int thread, int) {
    const Bits* votes = x.at(thread - thread % subgroup);
    return std::count(votes, votes + subgroup, 0) < subgroup;
  });
}

void Strand::signal(const Threads& active) {
  const Instruction& instruction = *cluster_.at.instruction;
  const Register index = cluster_.operand(0), last = cluster_[instruction.operands.back()];
  const bool is_remote = instruction.code == Code::SignalArrive && instruction.operands.size() > 1;
  cluster_.for_each(active, [&](int thread) {
    const Stretch at = cluster_.of_member(is_remote ? last.index(thread) : cluster_.member_of(thread),
                                          instruction.memory, index.index(thread));
    if (instruction.code == Code::SignalInit)
      return cluster_.signals.init(at, static_cast<int>(instruction.immediate), thread);
    cluster_.signals.arrive(at, instruction.code == Code::SignalExpect ? last.index(thread) : 0, thread);
  });
}

// Nothing may take a warpgroup product's sums before a wait for it, but the next product, and control flow.
void Strand::track_sums() {
  const Instruction& instruction = *cluster_.at.instruction;
  if (instruction.code == Code::WarpgroupMultiply) {
    made_by_.resize(cluster_.kernel.types.size());
    made_by_[instruction.results[0].id] = ++products_started_;
    return;
  }
  if (made_by_.empty() || instruction.code == Code::For) return;
  if (instruction.code == Code::WarpgroupWait) {
    products_done_ = std::max(products_done_, products_started_ - static_cast<int>(instruction.immediate));
    return;
  }
  if (std::ranges::any_of(instruction.operands, [&](Value value) { return made_by_[value.id] > products_done_; })) {
    throw Fault{"missing wait: uses the sums of a warpgroup product that may not be done"};
  }
}

// ---- Control

void Strand::copy(std::span<const Value> from, std::span<const Value> to, const Threads& active) {
  for (std::size_t i = 0; i < from.size(); ++i) {
    const Register source = cluster_[from[i]], target = cluster_[to[i]];
    for (const auto [begin, end] : active.runs()) std::copy(source.at(begin), source.at(end), target.at(begin));
    if (!made_by_.empty()) made_by_[to[i].id] = made_by_[from[i].id];
  }
}

void Strand::branch(const Instruction& instruction, const Threads& active) {
  const Register condition = cluster_.operand(0);
  for (const bool taken : {false, true}) {
    Threads chosen = active.where([&](int thread) { return (condition.data[thread] != 0) == taken; });
    if (!chosen.empty()) frames_.push_back({&instruction, &instruction.blocks[taken ? 0 : 1], std::move(chosen)});
  }
}

void Strand::enter_loop(const Instruction& loop, const Threads& active) {
  copy(std::span(loop.operands).first(1), loop.blocks[0].arguments, active);
  copy(std::span(loop.operands).subspan(3), loop.results, active);
  iterate(loop, active);
}

void Strand::iterate(const Instruction& loop, const Threads& active) {
  const kir::Block& body = loop.blocks[0];
  const Register counter = cluster_[body.arguments[0]], end = cluster_[loop.operands[1]];
  Threads going_on = active.where([&](int thread) { return counter.index(thread) < end.index(thread); });
  if (going_on.empty()) return;
  copy(loop.results, std::span(body.arguments).subspan(1), going_on);
  frames_.push_back({&loop, &body, std::move(going_on)});
}

void Strand::step_counter(const Instruction& loop, const Threads& active) {
  const Register counter = cluster_[loop.blocks[0].arguments[0]], step = cluster_[loop.operands[2]];
  const bool narrow = counter.type.dtype == DType::I32;
  const std::int64_t highest = narrow ? INT32_MAX : INT64_MAX;
  cluster_.at.instruction = &loop;
  cluster_.for_each(active, [&](int thread) {
    if (step.index(thread) <= 0) throw Fault{"a loop's step is not positive"};
    if (counter.index(thread) > highest - step.index(thread)) throw Fault{"a loop's counter overflows"};
    const auto next = static_cast<Bits>(counter.index(thread) + step.index(thread));
    counter.data[thread] = narrow ? static_cast<std::uint32_t>(next) : next;
  });
}

void Strand::leave_block() {
  const Frame frame = std::move(frames_.back());
  frames_.pop_back();
  if (frame.owner == nullptr) return;
  copy(frame.block->yields, frame.owner->results, frame.active);
  if (frame.owner->code != Code::For) return;
  step_counter(*frame.owner, frame.active);
  iterate(*frame.owner, frame.active);
}

}  // namespace ingot::sim
