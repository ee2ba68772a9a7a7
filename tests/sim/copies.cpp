// Asynchronous copies and tile loads. The elements move at once, and only the records say when they have landed.
#include <algorithm>

#include "codegen/kir/images.hpp"
#include "tests/sim/cluster.hpp"

namespace ingot::sim {
namespace {

using ir::Bits;

constexpr int piece_bytes = 16;
constexpr int max_copy_elements = 16;

/// The lines that the current thread's TileLoad brings.
std::vector<Bits> read_lines(Cluster& cluster, const kir::TileMap& map, int element_bytes) {
  const auto size = [&](int number) { return static_cast<std::int64_t>(cluster.arguments[map.sizes + number]); };
  const auto operand = [&](std::size_t position) { return cluster.operand(position).index(cluster.at.thread); };
  const std::int64_t columns = size(0), rows = size(1), pitch = size(2), left = operand(2), top = operand(3);
  const std::int64_t line = kir::tile_line_bytes / element_bytes, piece = piece_bytes / element_bytes;
  check_alignment("pitch", pitch, piece);
  check_alignment("column", left, piece);

  std::vector<Bits> lines(map.lines * line);
  const std::int64_t first = std::max<std::int64_t>(left, 0), end = std::min(left + line, columns);
  for (std::int64_t row = std::max<std::int64_t>(top, 0); row < std::min(top + map.lines, rows) && first < end; ++row) {
    cluster.global.load(map.buffer, operand(4) * piece + row * pitch + first,
                        std::span(lines).subspan((row - top) * line + first - left, end - first),
                        cluster.launch_thread());
  }
  return lines;
}

std::vector<Bits> read_windows(Cluster& cluster, const kir::TileMap& map, int element_bytes) {
  const auto images = kir::Images::from(std::span(cluster.arguments).subspan(map.sizes), map.window_axes);
  const auto operand = [&](std::size_t position) { return cluster.operand(position).index(cluster.at.thread); };
  const std::size_t axes = images.axes().size();
  const std::int64_t line = kir::tile_line_bytes / element_bytes, channel = operand(2);
  std::vector<std::int64_t> corner(axes + 1);  // and last its image
  for (std::size_t i = 0; i <= axes; ++i) corner[i] = operand(3 + i);
  for (std::size_t i = 0; i < axes; ++i) {
    if (corner[i] < images.axes()[i].first || corner[i] > images.axes()[i].last())
      throw Fault{"no window starts there"};
  }
  if (channel < 0 || channel + line > images.channels) throw Fault{"a line is not within the channels"};

  std::vector<Bits> lines(map.lines * line);
  for (std::int64_t row = 0; row < map.lines && corner[axes] < images.count; ++row) {
    std::int64_t index = images.start + corner[axes] * images.pitch + channel;
    bool is_inside = true;
    for (std::size_t i = 0; i < axes; ++i) {
      const std::int64_t along = corner[i] + operand(4 + axes + i);
      is_inside &= along >= 0 && along < images.axes()[i].extent;
      index += along * images.axes()[i].pitch;
    }
    check_alignment("pixel", index, piece_bytes / element_bytes);
    if (is_inside)
      cluster.global.load(map.buffer, index, std::span(lines).subspan(row * line, line), cluster.launch_thread());
    std::size_t axis = 0;
    for (; axis < axes && corner[axis] == images.axes()[axis].last(); ++axis) corner[axis] = images.axes()[axis].first;
    corner[axis] += axis < axes ? images.axes()[axis].stride : 1;
  }
  return lines;
}

}  // namespace

void copy_async(Cluster& cluster, const Threads& active) {
  const kir::Instruction& copy = *cluster.at.instruction;
  const Register index = cluster.operand(0), source = cluster.operand(1), mask = cluster[copy.operands.back()];
  const auto count = static_cast<std::int64_t>(copy.immediate);
  cluster.for_each(active, [&](int thread) {
    std::array<Bits, max_copy_elements> values{};
    check_alignment("index", index.index(thread), count);
    if (copy.operands.size() == 2 || mask.data[thread] != 0) {
      check_alignment("source index", source.index(thread), count);
      cluster.global.load(copy.second.index, source.index(thread), std::span(values).first(count),
                          cluster.launch_thread());
    }
    const Stretch to = cluster.own(copy.memory, index.index(thread), count);
    cluster.shared.start_copy(to, values.data(), thread);
    cluster.copies[thread].pending.push_back(to);
  });
  cluster.last_copy = cluster.at;
}

void commit_copies(Cluster& cluster, const Threads& active) {
  active.for_each([&](int thread) {
    Copies& copies = cluster.copies[thread];
    copies.batch_ends.push_back(copies.pending.size());
  });
}

void wait_for_copies(Cluster& cluster, const Threads& active) {
  const auto kept = static_cast<std::ptrdiff_t>(cluster.at.instruction->immediate);
  active.for_each([&](int thread) {
    auto& [pending, batch_ends] = cluster.copies[thread];
    if (std::ssize(batch_ends) <= kept) return;
    const std::size_t landed = *(batch_ends.end() - kept - 1);
    for (const Stretch& copy : std::span(pending).first(landed)) cluster.shared.land(copy, thread);
    pending.erase(pending.begin(), pending.begin() + static_cast<std::ptrdiff_t>(landed));
    batch_ends.erase(batch_ends.begin(), batch_ends.end() - kept);
    for (std::size_t& end : batch_ends) end -= landed;
  });
}

void signal_copies(Cluster& cluster, const Threads& active) {
  const Register index = cluster.operand(0);
  cluster.for_each(active, [&](int thread) {
    Copies& copies = cluster.copies[thread];
    cluster.signals.arrive_for_copies(cluster.own(cluster.at.instruction->memory, index.index(thread)), copies.pending,
                                      thread);
    copies.pending.clear();
    copies.batch_ends.clear();
  });
}

void load_tile(Cluster& cluster, const Threads& active) {
  const kir::Instruction& instruction = *cluster.at.instruction;
  const kir::TileMap& map = cluster.kernel.tile_maps[instruction.immediate];
  const int element_bytes = ir::size_of(cluster.kernel.dtype(instruction.memory));
  cluster.for_each(active, [&](int thread) {
    const std::int64_t index = cluster.operand(0).index(thread), signal = cluster.operand(1).index(thread);
    check_alignment("index", index, kir::tile_alignment / element_bytes);
    const std::vector<Bits> lines = (map.window_axes > 0 ? read_windows : read_lines)(cluster, map, element_bytes);
    std::vector<Bits> tile(lines.size());
    for (std::size_t i = 0; i < lines.size(); ++i) tile[swizzled(i, kir::tile_line_bytes / element_bytes)] = lines[i];
    for (int member = 0; member < cluster.kernel.cluster_size; ++member) {
      if (!map.multicasts && member != cluster.member_of(thread)) continue;
      const Stretch to = cluster.of_member(member, instruction.memory, index, tile.size());
      cluster.shared.store(to, tile.data(), thread);
      cluster.signals.count_tile_load(cluster.of_member(member, instruction.second, signal), to,
                                      std::int64_t{map.lines} * kir::tile_line_bytes, thread);
    }
  });
}

}  // namespace ingot::sim
