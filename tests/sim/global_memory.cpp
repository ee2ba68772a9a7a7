#include "tests/sim/global_memory.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <numeric>

#include "tests/sim/fault.hpp"

namespace ingot::sim {
namespace {

/// Calls `function` with an unsigned integer of that size.
template <class Function>
void with_word(int bytes, Function function) {
  switch (bytes) {
    case 1: return function(std::uint8_t{});
    case 2: return function(std::uint16_t{});
    case 4: return function(std::uint32_t{});
    default: return function(std::uint64_t{});
  }
}

}  // namespace

GlobalMemory::GlobalMemory(const kir::Kernel& kernel, std::span<const std::uint64_t> arguments)
    : workgroup_size_(kernel.workgroup_size), buffers_(arguments.size()) {
  std::vector<Buffer*> by_address;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const kir::Parameter& parameter = kernel.parameters[i];
    if (!parameter.is_buffer) continue;
    buffers_[i] = {reinterpret_cast<std::byte*>(arguments[i]), parameter.size, ir::size_of(parameter.dtype)};
    if (!parameter.is_flag && !parameter.is_contested) by_address.push_back(&buffers_[i]);
  }
  std::ranges::sort(by_address, {}, &Buffer::start);
  const auto is_written = [&](const Buffer* buffer) { return kernel.parameters[buffer - buffers_.data()].written; };
  for (auto first = by_address.begin(), last = first; first != by_address.end(); first = last) {
    std::byte* end = (*last++)->end();
    for (; last != by_address.end() && (*last)->start < end; ++last) end = std::max(end, (*last)->end());
    if (std::any_of(first, last, is_written)) watch({first, last}, end);
  }
}

void GlobalMemory::watch(std::span<Buffer* const> overlapping, const std::byte* end) {
  const std::byte* start = overlapping.front()->start;
  int granule = 0;
  for (const Buffer* buffer : overlapping) granule = std::gcd(granule, buffer->element_bytes);
  Touch* touches = regions_.emplace_back((end - start) / granule).data();
  for (Buffer* buffer : overlapping) {
    buffer->touches = touches + (buffer->start - start) / granule;
    buffer->touches_per_element = buffer->element_bytes / granule;
  }
}

std::span<GlobalMemory::Touch> GlobalMemory::Buffer::touches_of(std::int64_t index, std::size_t count) const {
  if (touches == nullptr) return {};
  return {touches + index * touches_per_element, count * touches_per_element};
}

void GlobalMemory::report_race(const char* access, std::int64_t index, Touch earlier) const {
  throw Fault{fmt::format("race in global memory: {} at index {} what thread {} of workgroup {}{} {}", access, index,
                          earlier.thread % workgroup_size_, earlier.thread / workgroup_size_,
                          earlier.state == Touch::ReadByMany ? " and others" : "",
                          earlier.state == Touch::Written ? "wrote" : "read")};
}

void GlobalMemory::load(int parameter, std::int64_t index, std::span<ir::Bits> values, std::uint32_t thread) {
  const Buffer& buffer = buffers_[parameter];
  check_bounds(index, values.size(), buffer.size);
  for (Touch& touch : buffer.touches_of(index, values.size())) {
    if (touch.state == Touch::None) touch = {thread, Touch::Read};
    if (touch.thread == thread) continue;
    if (touch.state == Touch::Written) report_race("reads", index, touch);
    touch.state = Touch::ReadByMany;
  }
  with_word(buffer.element_bytes, [&](auto word) {
    for (const std::byte* from = buffer.start + index * sizeof word; ir::Bits& value : values) {
      std::memcpy(&word, from, sizeof word);
      value = word;
      from += sizeof word;
    }
  });
}

void GlobalMemory::store(int parameter, std::int64_t index, std::span<const ir::Bits> values, std::uint32_t thread) {
  const Buffer& buffer = buffers_[parameter];
  check_bounds(index, values.size(), buffer.size);
  for (Touch& touch : buffer.touches_of(index, values.size())) {
    const bool is_mine = touch.thread == thread && touch.state != Touch::ReadByMany;
    if (touch.state != Touch::None && !is_mine) report_race("writes", index, touch);
    touch = {thread, Touch::Written};
  }
  with_word(buffer.element_bytes, [&](auto word) {
    for (std::byte* to = buffer.start + index * sizeof word; const ir::Bits value : values) {
      word = static_cast<decltype(word)>(value);
      std::memcpy(to, &word, sizeof word);
      to += sizeof word;
    }
  });
}

void GlobalMemory::add(int parameter, std::int64_t index, DType dtype, ir::Bits term, std::uint32_t thread) {
  check_bounds(index, 1, buffers_[parameter].size);
  for (Touch& touch : buffers_[parameter].touches_of(index, 1)) {
    if (touch.thread == thread && touch.state != Touch::ReadByMany) touch.thread = adders;
  }
  ir::Bits total = 0;
  load(parameter, index, {&total, 1}, adders);
  total = ir::apply(ir::Op::Add, dtype, dtype, total, term);
  store(parameter, index, {&total, 1}, adders);
}

}  // namespace ingot::sim
