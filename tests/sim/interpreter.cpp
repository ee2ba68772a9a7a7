// Each instruction runs for all the threads of a cluster before the next, which spreads the cost of interpreting it.
#include "tests/sim/interpreter.hpp"

#include <algorithm>
#include <tuple>

#include "codegen/kir/print.hpp"
#include "ir/fail.hpp"
#include "tests/sim/arithmetic.hpp"
#include "tests/sim/memory.hpp"

namespace ingot::sim {
namespace {

using ir::Bits;
using kir::Code;
using kir::Instruction;
using kir::Value;

constexpr int processors = 4;
constexpr int cluster_size = 8;

/// The threads that an instruction runs for, counted through the cluster.
class Threads {
 public:
  struct Run {
    int begin, end;
  };

  Threads() = default;
  explicit Threads(int count) : runs_{{0, count}} {}

  bool empty() const { return runs_.empty(); }
  const std::vector<Run>& runs() const { return runs_; }

  template <class Function>
  void for_each(Function function) const {
    for (const Run run : runs_) {
      for (int thread = run.begin; thread < run.end; ++thread) function(thread);
    }
  }

  template <class Predicate>
  Threads where(Predicate predicate) const {
    Threads chosen;
    for_each([&](int thread) {
      if (!predicate(thread)) return;
      if (chosen.empty() || chosen.runs_.back().end != thread) chosen.runs_.push_back({thread, thread});
      ++chosen.runs_.back().end;
    });
    return chosen;
  }

 private:
  std::vector<Run> runs_;
};

/// One value in every thread.
struct Register {
  Bits* data;
  kir::Type type;

  Bits* at(int thread) const { return data + static_cast<std::ptrdiff_t>(thread) * type.lanes; }
  std::span<Bits> lanes(int thread) const { return {at(thread), static_cast<std::size_t>(type.lanes)}; }
  /// A scalar is the same in every lane.
  Bits lane(int thread, int number) const { return at(thread)[type.lanes == 1 ? 0 : number]; }
  std::int64_t index(int thread, int number = 0) const {
    const Bits bits = lane(thread, number);
    return type.dtype == DType::I32 ? static_cast<std::int32_t>(bits) : static_cast<std::int64_t>(bits);
  }
};

class Launch {
 public:
  Launch(const kir::Kernel& kernel, const Slots& slots, int subgroup_size, std::span<const std::uint64_t> arguments)
      : kernel_(kernel),
        slots_(slots),
        subgroup_size_(subgroup_size),
        thread_count_(kernel.workgroup_size * kernel.cluster_size),
        arguments_(arguments),
        registers_(slots.size * thread_count_),
        global_(kernel, arguments),
        shared_(kernel) {}

  void run_cluster(std::int64_t first_workgroup) try {
    first_workgroup_ = static_cast<int>(first_workgroup);
    shared_.start();
    run(kernel_.body, Threads(thread_count_));
    if (!shared_.has_remote_reads()) return;
    std::tie(instruction_, thread_) = last_remote_load_;
    throw Fault{"a cluster load from a workgroup that may have ended: no cluster barrier follows it"};
  } catch (const Fault& fault) {
    fail(Error::Kind::Device, "sim: {}; in `{}` of kernel {}, thread {} of workgroup {}", fault.what,
         kir::to_string(kernel_, *instruction_), kernel_.name, thread_ % kernel_.workgroup_size,
         first_workgroup_ + member_of(thread_));
  }

 private:
  Register operator[](Value value) {
    return {registers_.data() + slots_.offsets[value.id] * thread_count_, kernel_.type(value)};
  }
  Register operand(std::size_t position) { return (*this)[instruction_->operands[position]]; }
  Register result() { return (*this)[instruction_->results[0]]; }
  int member_of(int thread) const { return thread / kernel_.workgroup_size; }

  void run(const kir::Block& block, const Threads& active) {
    for (const Instruction& instruction : block.instructions) {
      instruction_ = &instruction;
      run(instruction, active);
    }
  }

  void run(const Instruction& instruction, const Threads& active) {
    const Bits immediate = instruction.immediate;
    switch (instruction.code) {
      case Code::Constant: return fill(active, [=](int, int) { return immediate; });
      case Code::Argument: return fill(active, [bits = arguments_[immediate]](int, int) { return bits; });
      case Code::ThreadId: return fill(active, [&](int thread, int) { return thread % kernel_.workgroup_size; });
      case Code::WorkgroupId:
        return fill(active, [&](int thread, int) { return first_workgroup_ + member_of(thread); });
      case Code::Scalar: return scalar(active);
      case Code::Splat: return fill(active, [x = operand(0)](int thread, int) { return x.data[thread]; });
      case Code::Ramp: return fill(active, [](int, int lane) { return lane; });
      case Code::Extract:
        return fill(active, [=, x = operand(0)](int thread, int lane) { return x.at(thread)[immediate + lane]; });
      case Code::Pack: return fill(active, [&](int thread, int lane) { return operand(lane).data[thread]; });
      case Code::Load: return load(active);
      case Code::Store:
      case Code::AtomicAdd: return store(active);
      case Code::Prefetch: return;
      case Code::ShuffleXor: return shuffle(active);
      case Code::Barrier: return barrier(active);
      case Code::ClusterBarrier:
        require_whole(active, thread_count_, "cluster barrier");
        return shared_.cluster_barrier();
      case Code::ClusterLoad: return cluster_load(active);
      case Code::If: return branch(instruction, active);
      case Code::For: return loop(instruction, active);
      default: throw Fault{"an instruction that the simulator lacks"};
    }
  }

  template <class Function>
  void fill(const Threads& active, Function value_of) {
    const Register to = result();
    active.for_each([&](int thread) {
      for (int lane = 0; lane < to.type.lanes; ++lane) to.at(thread)[lane] = static_cast<Bits>(value_of(thread, lane));
    });
  }

  void scalar(const Threads& active) {
    const std::size_t last = instruction_->operands.size() - 1;
    const Register to = result(), a = operand(0), b = operand(std::min<std::size_t>(1, last)), c = operand(last);
    for (const auto [begin, end] : active.runs()) {
      apply(instruction_->op, to.type.dtype, c.type.dtype, {to.at(begin), to.at(end)},
            {a.at(begin), b.at(begin), c.at(begin)});
    }
  }

  // ---- Memory

  /// Calls `move(index, elements)` for each stretch of consecutive elements that the access moves.
  template <class Function>
  void access(const Threads& active, Register data, Register index, const Register* mask, Function move) {
    const auto alignment = static_cast<std::int64_t>(instruction_->immediate);
    const auto is_on = [](Bits condition) { return condition != 0; };
    active.for_each([&](int thread) {
      thread_ = thread;
      const std::span<const Bits> conditions = mask == nullptr ? std::span<Bits>() : mask->lanes(thread);
      const bool all_on = std::ranges::all_of(conditions, is_on);
      if (!all_on && std::ranges::none_of(conditions, is_on)) return;
      const bool consecutive = index.type.lanes == 1;
      if (consecutive && (index.index(thread) & (alignment - 1)) != 0) {
        throw Fault{fmt::format("misaligned: index {} is no multiple of {}", index.index(thread), alignment)};
      }
      if (consecutive && all_on) return move(index.index(thread), data.lanes(thread));
      for (int lane = 0; lane < data.type.lanes; ++lane) {
        if (!all_on && !is_on(conditions[lane])) continue;
        move(index.index(thread, lane) + (consecutive ? lane : 0), data.lanes(thread).subspan(lane, 1));
      }
    });
  }

  std::uint32_t launch_thread() const { return first_workgroup_ * kernel_.workgroup_size + thread_; }

  void load(const Threads& active) {
    const kir::Memory memory = instruction_->memory;
    const bool is_masked = instruction_->operands.size() > 1;
    const Register mask = (*this)[instruction_->operands.back()];
    if (is_masked) fill(active, [](int, int) { return 0; });
    access(active, result(), operand(0), is_masked ? &mask : nullptr, [&](std::int64_t index, std::span<Bits> to) {
      if (memory.space == kir::Memory::Space::Global) return global_.load(memory.index, index, to, launch_thread());
      shared_.load(memory.index, member_of(thread_), index, to, thread_);
    });
  }

  void store(const Threads& active) {
    const kir::Memory memory = instruction_->memory;
    const bool is_masked = instruction_->operands.size() > 2;
    const Register mask = (*this)[instruction_->operands.back()];
    access(active, operand(0), operand(1), is_masked ? &mask : nullptr, [&](std::int64_t index, std::span<Bits> from) {
      const bool is_global = memory.space == kir::Memory::Space::Global;
      if (instruction_->code == Code::Store) {
        return is_global ? global_.store(memory.index, index, from, launch_thread())
                         : shared_.store(memory.index, index, from, thread_);
      }
      for (const Bits term : from) {
        is_global ? global_.add(memory.index, index++, kernel_.dtype(memory), term, launch_thread())
                  : shared_.add(memory.index, index++, term, thread_);
      }
    });
  }

  void cluster_load(const Threads& active) {
    const Register rank = operand(1);
    access(active, result(), operand(0), nullptr, [&](std::int64_t index, std::span<Bits> to) {
      const auto member = static_cast<int>(rank.index(thread_));
      shared_.load(instruction_->memory.index, member, index, to, thread_);
      if (member != member_of(thread_)) last_remote_load_ = {instruction_, thread_};
    });
  }

  // ---- Threads together

  /// Of each `group` consecutive threads, all or none must be active.
  void require_whole(const Threads& active, int group, const char* what) {
    for (const auto [begin, end] : active.runs()) {
      if (begin % group == 0 && end % group == 0) continue;
      thread_ = begin % group == 0 ? end : begin - 1;
      throw Fault{fmt::format("divergent {}: others reach it and this thread does not", what)};
    }
  }

  void barrier(const Threads& active) {
    require_whole(active, kernel_.workgroup_size, "barrier");
    for (const auto [begin, end] : active.runs()) {
      for (int member = member_of(begin); member < member_of(end); ++member) shared_.barrier(member);
    }
  }

  void shuffle(const Threads& active) {
    const auto distance = static_cast<int>(instruction_->immediate);
    thread_ = active.runs().front().begin;
    if (distance >= subgroup_size_) throw Fault{"a shuffle leaves its subgroup"};
    if (kernel_.workgroup_size % subgroup_size_ != 0) throw Fault{"divergent shuffle: the last subgroup is not whole"};
    require_whole(active, subgroup_size_, "shuffle");
    fill(active, [=, x = operand(0)](int thread, int lane) { return x.at(thread ^ distance)[lane]; });
  }

  // ---- Control

  void copy(std::span<const Value> from, std::span<const Value> to, const Threads& active) {
    for (std::size_t i = 0; i < from.size(); ++i) {
      const Register source = (*this)[from[i]], target = (*this)[to[i]];
      for (const auto [begin, end] : active.runs()) std::copy(source.at(begin), source.at(end), target.at(begin));
    }
  }

  void branch(const Instruction& instruction, const Threads& active) {
    const Register condition = operand(0);
    for (const bool taken : {true, false}) {
      const kir::Block& side = instruction.blocks[taken ? 0 : 1];
      const Threads chosen = active.where([&](int thread) { return (condition.data[thread] != 0) == taken; });
      if (chosen.empty()) continue;
      run(side, chosen);
      copy(side.yields, instruction.results, chosen);
    }
  }

  void loop(const Instruction& instruction, Threads active) {
    const kir::Block& body = instruction.blocks[0];
    const std::span operands(instruction.operands), arguments(body.arguments);
    const Register counter = (*this)[arguments[0]], end = operand(1), step = operand(2);
    copy(operands.first(1), arguments.first(1), active);
    copy(operands.subspan(3), instruction.results, active);
    while (true) {
      active = active.where([&](int thread) { return counter.index(thread) < end.index(thread); });
      if (active.empty()) return;
      copy(instruction.results, arguments.subspan(1), active);
      run(body, active);
      copy(body.yields, instruction.results, active);
      instruction_ = &instruction;
      advance(counter, step, active);
    }
  }

  void advance(Register counter, Register step, const Threads& active) {
    const bool narrow = counter.type.dtype == DType::I32;
    const std::int64_t highest = narrow ? INT32_MAX : INT64_MAX;
    active.for_each([&](int thread) {
      thread_ = thread;
      if (step.index(thread) <= 0) throw Fault{"a loop's step is not positive"};
      if (counter.index(thread) > highest - step.index(thread)) throw Fault{"a loop's counter overflows"};
      const auto next = static_cast<Bits>(counter.index(thread) + step.index(thread));
      counter.data[thread] = narrow ? static_cast<std::uint32_t>(next) : next;
    });
  }

  const kir::Kernel& kernel_;
  const Slots& slots_;
  int subgroup_size_, thread_count_;
  std::span<const std::uint64_t> arguments_;
  std::vector<Bits> registers_;
  GlobalMemory global_;
  WorkgroupMemory shared_;

  // Where the launch is, for reports.
  int first_workgroup_ = 0, thread_ = 0;
  const Instruction* instruction_ = nullptr;
  std::pair<const Instruction*, int> last_remote_load_;
};

void check_limit(const kir::Kernel& kernel, std::int64_t count, std::int64_t limit, const char* what) {
  if (count <= limit) return;
  fail(Error::Kind::Device, "sim: kernel {} has {} {}, and the limit is {}", kernel.name, count, what, limit);
}

}  // namespace

ir::Target target(bool with_clusters) {
  return {.architecture = "sm_90a", .processors = processors, .max_cluster_size = with_clusters ? cluster_size : 1};
}

Interpreter::Interpreter(kir::Kernel kernel, ir::Target target)
    : kernel_(std::move(kernel)), target_(std::move(target)) {
  kir::verify(kernel_);
  std::int64_t bytes = 0;
  for (const kir::WorkgroupArray& array : kernel_.workgroup_arrays) {
    bytes += ir::round_up(array.size * ir::size_of(array.dtype), target_.vector_bytes);
  }
  const std::int64_t buffers = std::ranges::count_if(kernel_.parameters, &kir::Parameter::is_buffer);
  check_limit(kernel_, bytes, target_.workgroup_memory_bytes, "bytes of workgroup memory");
  check_limit(kernel_, kernel_.workgroup_size, target_.max_workgroup_size, "threads in a workgroup");
  check_limit(kernel_, kernel_.cluster_size, target_.max_cluster_size, "workgroups in a cluster");
  check_limit(kernel_, buffers, target_.max_buffers, "buffers");
  check_limit(kernel_, std::ssize(kernel_.parameters) - buffers, target_.max_scalars, "scalar parameters");
  slots_ = assign_slots(kernel_);
}

void Interpreter::run(std::int64_t workgroups, std::span<const std::uint64_t> arguments) const {
  ensure(arguments.size() == kernel_.parameters.size(), "a launch has not one argument for each parameter");
  ensure(workgroups % kernel_.cluster_size == 0, "a launch ends within a cluster");
  check_limit(kernel_, workgroups * kernel_.workgroup_size, 1 << GlobalMemory::thread_bits, "threads");
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const kir::Parameter& parameter = kernel_.parameters[i];
    if (!parameter.is_buffer || parameter.is_flag || arguments[i] % target_.vector_bytes == 0) continue;
    fail(Error::Kind::Device, "sim: misaligned: the buffer p{} of kernel {}", i, kernel_.name);
  }
  Launch launch(kernel_, slots_, target_.subgroup_size, arguments);
  for (std::int64_t first = 0; first < workgroups; first += kernel_.cluster_size) launch.run_cluster(first);
}

}  // namespace ingot::sim
