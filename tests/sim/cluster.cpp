#include "tests/sim/cluster.hpp"

namespace ingot::sim {

Cluster::Cluster(const kir::Kernel& code, const ir::Target& gpu, const Slots& places,
                 std::span<const std::uint64_t> words)
    : kernel(code),
      target(gpu),
      slots(places),
      arguments(words),
      thread_count(kernel.workgroup_size * kernel.cluster_size),
      registers(slots.size * thread_count),
      global(kernel, arguments),
      order(kernel, target.subgroup_size),
      shared(kernel, order),
      signals(order, shared),
      copies(thread_count),
      products(target.has_warpgroups ? thread_count / target.subgroup_size : 0) {}

void Cluster::start(int first) {
  first_workgroup = first;
  order.start();
  shared.start();
  signals.clear();
}

void Cluster::require_settled() {
  if (remote_access_at >= order.met_at()) {
    at = last_remote_access;
    throw Fault{"an access to a workgroup that may have ended: no cluster barrier follows it"};
  }
  for (int thread = 0; thread < thread_count; ++thread) {
    copies[thread].batch_ends.clear();
    if (copies[thread].pending.empty()) continue;
    at = {last_copy.instruction, thread};
    throw Fault{"missing wait: the thread ends before its copies have landed"};
  }
  for (const auto& running : products) {
    if (running.empty()) continue;
    at = running.back().place;
    throw Fault{"missing wait: the thread ends before its products are done"};
  }
}

void Cluster::require_whole(const Threads& active, int group, const char* what) {
  for (const auto [begin, end] : active.runs()) {
    if (begin % group == 0 && end % group == 0) continue;
    at.thread = begin % group == 0 ? end : begin - 1;
    throw Fault{fmt::format("divergent {}: others reach it and this thread does not", what)};
  }
}

Stretch Cluster::of_member(std::int64_t member, kir::Memory array, std::int64_t index, std::size_t count) {
  if (member != member_of(at.thread)) {
    last_remote_access = at;
    remote_access_at = order.now();
  }
  return {static_cast<int>(member), array.index, index, count};
}

}  // namespace ingot::sim
