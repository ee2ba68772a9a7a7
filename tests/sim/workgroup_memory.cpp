#include "tests/sim/workgroup_memory.hpp"

#include <algorithm>
#include <utility>

#include "tests/sim/fault.hpp"

namespace ingot::sim {
namespace {

bool overlap(const Stretch& a, const Stretch& b) {
  const auto end = [](const Stretch& stretch) { return stretch.index + static_cast<std::int64_t>(stretch.count); };
  return a.member == b.member && a.array == b.array && a.index < end(b) && b.index < end(a);
}

[[noreturn]] void report_missing_wait(const char* access, std::int64_t index, const char* what) {
  throw Fault{fmt::format("missing wait: {} element {} of workgroup memory, which {}", access, index, what)};
}

}  // namespace

WorkgroupMemory::WorkgroupMemory(const kir::Kernel& kernel, const Order& order)
    : order_(order), workgroup_size_(kernel.workgroup_size), arrays_(kernel.cluster_size) {
  for (std::vector<Array>& arrays : arrays_) {
    for (const kir::WorkgroupArray& array : kernel.workgroup_arrays) {
      arrays.push_back({std::vector<Cell>(array.size), std::vector<std::vector<Read>>(order.thread_agents())});
    }
  }
}

std::span<WorkgroupMemory::Cell> WorkgroupMemory::cells(const Stretch& stretch) {
  if (stretch.member < 0 || stretch.member >= std::ssize(arrays_)) {
    throw Fault{fmt::format("out of bounds: member {} of a cluster of {}", stretch.member, arrays_.size())};
  }
  const std::span all(arrays_[stretch.member][stretch.array].cells);
  check_bounds(stretch.index, stretch.count, std::ssize(all));
  return all.subspan(stretch.index, stretch.count);
}

std::span<WorkgroupMemory::Read> WorkgroupMemory::reads(const Stretch& stretch, int thread) {
  Array& array = arrays_[stretch.member][stretch.array];
  std::vector<Read>& all = array.reads[order_.agent_of(thread)];
  all.resize(array.cells.size());
  return std::span(all).subspan(stretch.index, stretch.count);
}

void WorkgroupMemory::report_race(const char* access, std::int64_t index, const char* earlier, int agent,
                                  int thread) const {
  const bool is_remote = agent * order_.agent_size() / workgroup_size_ != thread / workgroup_size_;
  throw Fault{
      fmt::format("race in workgroup memory: {} element {}, which another {} {} with no barrier or signal between",
                  access, index, is_remote ? "workgroup" : "thread", earlier)};
}

void WorkgroupMemory::report_write(const char* access, std::int64_t index, const Cell& cell, int thread) const {
  if (cell.written_at == in_flight) report_missing_wait(access, index, "a copy may still be writing");
  if (cell.agent >= order_.thread_agents()) report_missing_wait(access, index, "lands on a signal");
  report_race(access, index, "wrote", cell.agent, thread);
}

void WorkgroupMemory::check_readable(const Cell& cell, std::int64_t index, int thread, const Clock& clock) const {
  if (cell.written_at < started_at_) throw Fault{fmt::format("uninitialised workgroup memory: element {}", index)};
  if (cell.written_at >= clock.ordered[cell.agent] && cell.writer != thread) report_write("reads", index, cell, thread);
}

void WorkgroupMemory::check_unread(const Stretch& stretch, int thread) const {
  if (std::ranges::any_of(being_read_, [&](const Stretch& read) { return overlap(read, stretch); })) {
    report_missing_wait("writes", stretch.index, "a warpgroup product may still be reading");
  }
  const Clock& clock = order_.clock_of(thread);
  for (int agent = 0; const std::vector<Read>& all : arrays_[stretch.member][stretch.array].reads) {
    for (std::int64_t index = stretch.index; !all.empty() && std::cmp_less(index - stretch.index, stretch.count);
         ++index) {
      const Read& read = all[index];
      if (read.at >= clock.ordered[agent] && read.reader != thread) report_race("writes", index, "read", agent, thread);
    }
    ++agent;
  }
}

void WorkgroupMemory::load(const Stretch& from, ir::Bits* values, int thread) {
  const Clock& clock = order_.clock_of(thread);
  for (std::int64_t index = from.index; const Cell& cell : cells(from)) {
    check_readable(cell, index++, thread, clock);
    *values++ = cell.value;
  }
  const Time ordered = clock.ordered[order_.agent_of(thread)];
  for (Read& read : reads(from, thread))
    read = {order_.now(), read.at < ordered || read.reader == thread ? thread : many};
}

void WorkgroupMemory::store(const Stretch& to, const ir::Bits* values, int thread) {
  const Clock& clock = order_.clock_of(thread);
  Cell written{0, order_.now(), static_cast<std::int16_t>(thread), static_cast<std::uint16_t>(order_.agent_of(thread))};
  for (std::int64_t index = to.index; Cell& cell : cells(to)) {
    if (cell.written_at >= clock.ordered[cell.agent] && cell.writer != thread)
      report_write("writes", index, cell, thread);
    written.value = *values++;
    cell = written;
    ++index;
  }
  check_unread(to, thread);
}

void WorkgroupMemory::add(const Stretch& to, ir::Bits term, int thread) {
  Cell& cell = cells(to).front();
  if (cell.writer == many) cell.writer = static_cast<std::int16_t>(thread);
  check_readable(cell, to.index, thread, order_.clock_of(thread));
  const ir::Bits total = static_cast<std::uint32_t>(cell.value + term);
  store(to, &total, thread);
  cell.writer = many;
}

void WorkgroupMemory::start_copy(const Stretch& to, const ir::Bits* values, int thread) {
  store(to, values, thread);
  for (Cell& cell : cells(to)) {
    cell.written_at = in_flight;
    cell.writer = nobody;
  }
}

void WorkgroupMemory::land(const Stretch& copy, int thread) {
  for (Cell& cell : cells(copy)) {
    cell.written_at = order_.now();
    cell.writer = static_cast<std::int16_t>(thread);
  }
}

void WorkgroupMemory::land_on_signal(const Stretch& copy, int agent, bool is_tile_load) {
  for (Cell& cell : cells(copy)) {
    cell = {cell.value, order_.now(), nobody, static_cast<std::uint16_t>(agent), !is_tile_load};
  }
}

void WorkgroupMemory::start_reading(const Stretch& from, ir::Bits* values, int thread) {
  const Clock& clock = order_.clock_of(thread);
  for (std::int64_t next = from.index; const Cell& cell : cells(from)) {
    const std::int64_t index = next++;
    if (cell.written_at < started_at_) continue;
    check_readable(cell, index, thread, clock);
    if (cell.needs_fence && cell.written_at >= clock.fenced[cell.agent]) {
      throw Fault{fmt::format("missing fence: a warpgroup product reads element {}, which no tile load wrote", index)};
    }
    values[index - from.index] = cell.value;
  }
  being_read_.push_back(from);
}

void WorkgroupMemory::finish_reading(const Stretch& from, int thread) {
  being_read_.erase(std::ranges::find(being_read_, from));
  std::ranges::fill(reads(from, thread), Read{order_.now(), many});
}

}  // namespace ingot::sim
