// Buffers that remember who touched each element. A race is found from those records, so it is found whatever the order
// in which the threads happen to run.
#pragma once
#include <cstdint>
#include <span>
#include <vector>

#include "codegen/kir/kernel.hpp"

namespace ingot::sim {

/// The buffers of one launch. Nothing orders two threads' accesses to them.
class GlobalMemory {
 public:
  static constexpr int thread_bits = 30;

  GlobalMemory(const kir::Kernel& kernel, std::span<const std::uint64_t> arguments);

  /// Of consecutive elements. `thread` counts through the whole launch.
  void load(int parameter, std::int64_t index, std::span<ir::Bits> values, std::uint32_t thread);
  void store(int parameter, std::int64_t index, std::span<const ir::Bits> values, std::uint32_t thread);
  void add(int parameter, std::int64_t index, DType dtype, ir::Bits term, std::uint32_t thread);

 private:
  /// Stands for all the threads that add atomically, which race with others but not among themselves.
  static constexpr std::uint32_t adders = (1U << thread_bits) - 1;

  struct Touch {
    std::uint32_t thread : thread_bits;
    enum State : std::uint32_t { None, Read, ReadByMany, Written } state : 2;
  };
  struct Buffer {
    std::byte* start = nullptr;
    std::int64_t size = 0;
    int element_bytes = 1;
    Touch* touches = nullptr;  ///< shared by buffers that overlap; null where none of them is written
    int touches_per_element = 1;

    std::byte* end() const { return start + size * element_bytes; }
    std::span<Touch> touches_of(std::int64_t index, std::size_t count) const;
  };

  void watch(std::span<Buffer* const> overlapping, const std::byte* end);
  [[noreturn]] void report_race(const char* access, std::int64_t index, Touch earlier) const;

  int workgroup_size_;
  std::vector<Buffer> buffers_;  // for each parameter
  std::vector<std::vector<Touch>> regions_;
};

}  // namespace ingot::sim
