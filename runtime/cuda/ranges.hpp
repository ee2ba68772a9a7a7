// NVTX ranges in the domain "ingot", which Nsight shows. With no tool attached, one costs a few nanoseconds.
#pragma once

namespace ingot::runtime::cuda {

class Range {
 public:
  [[nodiscard]] explicit Range(const char* name);
  ~Range();
  Range(const Range&) = delete;
  Range& operator=(const Range&) = delete;
};

}  // namespace ingot::runtime::cuda
