#include "tests/sim/interpreter.hpp"

#include <algorithm>

#include "codegen/kir/print.hpp"
#include "codegen/targets.hpp"
#include "ir/fail.hpp"
#include "tests/sim/strand.hpp"

namespace ingot::sim {
namespace {

using kir::Code;

constexpr int processors = 4;

// Each strand runs until it has to wait.
void run_strands(Cluster& cluster) {
  const int size = cluster.order.has_signals() ? cluster.target.subgroup_size : cluster.thread_count;
  std::vector<Strand> strands;
  for (int first = 0; first < cluster.thread_count; first += size) strands.emplace_back(cluster, first, size);
  for (bool has_moved = true; has_moved;) {
    has_moved = false;
    for (Strand& strand : strands) has_moved |= strand.advance();
  }
  const auto stuck = std::ranges::find_if_not(strands, &Strand::has_ended);
  if (stuck == strands.end()) return;
  stuck->advance();
  throw Fault{"deadlock: every thread that has not ended waits"};
}

void run_cluster(Cluster& cluster, int first_workgroup) try {
  cluster.start(first_workgroup);
  run_strands(cluster);
  cluster.require_settled();
} catch (const Fault& fault) {
  const kir::Kernel& kernel = cluster.kernel;
  fail(Error::Kind::Device, "sim: {}; in `{}` of kernel {}, thread {} of workgroup {}", fault.what,
       kir::to_string(kernel, *cluster.at.instruction), kernel.name, cluster.at.thread % kernel.workgroup_size,
       first_workgroup + cluster.member_of(cluster.at.thread));
}

bool has_instruction(const ir::Target& target, Code code) {
  if (code >= Code::FragmentLoad && code <= Code::FragmentStore) return target.matrix.rows > 0;
  if (code >= Code::CopyAsync && code <= Code::CopyWait) return target.has_async_copies;
  return code < Code::SignalInit || code > Code::SetRegisters || target.has_warpgroups;
}

void require_features(const kir::Kernel& kernel, const kir::Block& block, const ir::Target& target) {
  for (const kir::Instruction& instruction : block.instructions) {
    for (const kir::Block& nested : instruction.blocks) require_features(kernel, nested, target);
    if (has_instruction(target, instruction.code)) continue;
    fail(Error::Kind::Device, "sim: the target lacks `{}` of kernel {}", kir::to_string(kernel, instruction),
         kernel.name);
  }
}

void check_limit(const kir::Kernel& kernel, std::int64_t count, std::int64_t limit, const char* what) {
  if (count <= limit) return;
  fail(Error::Kind::Device, "sim: kernel {} has {} {}, and the limit is {}", kernel.name, count, what, limit);
}

}  // namespace

ir::Target target(bool is_hopper) {
  ir::Target small = codegen::find_target(is_hopper ? "sm_90a" : "sm_80").target;
  small.processors = processors;
  return small;
}

Interpreter::Interpreter(kir::Kernel kernel, ir::Target target)
    : kernel_(std::move(kernel)), target_(std::move(target)) {
  kir::verify(kernel_);
  require_features(kernel_, kernel_.body, target_);
  const std::int64_t buffers = std::ranges::count_if(kernel_.parameters, &kir::Parameter::is_buffer);
  check_limit(kernel_, kir::workgroup_offsets(kernel_).back(),
              std::max(target_.workgroup_memory_bytes, target_.large_workgroup_memory_bytes),
              "bytes of workgroup memory");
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
  Cluster cluster(kernel_, target_, slots_, arguments);
  for (int first = 0; first < workgroups; first += kernel_.cluster_size) run_cluster(cluster, first);
}

}  // namespace ingot::sim
