#pragma once
#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "workloads.hpp"

namespace bench {

struct Result {
  std::string name;
  double us = 0;                          ///< one warm call
  std::optional<double> unfused_us = {};  ///< the same with fusion off
  std::optional<double> cold_s = {};      ///< the first call; absent if an earlier workload left it nothing to compile
  std::int64_t launches = 0;              ///< in one warm call
  double gb_per_s = 0;                    ///< counting each input and output once
  std::optional<double> copy_share = {};  ///< of the bandwidth of `copy`
  std::optional<double> tflop_per_s = {};
  std::optional<double> ns_per_op = {};
  std::optional<double> peak_gib = {};  ///< of memory in use; absent if an earlier workload used more
  std::optional<std::int64_t> cache_loads = {};
};

/// Warms up a few of the leading workloads as one plan, so that their kernels and the tuner's candidates compile side
/// by side. Returns how many it took.
std::size_t rehearse(std::span<const Workload> workloads);

/// Checks and times a workload on the default device. Throws if a result is wrong or a slower path stood in.
/// `copy` may be null.
Result measure(const Workload& workload, const Workload* copy, bool also_unfused);
/// Times only its first call, and checks nothing.
Result measure_first_call(const Workload& workload);

}  // namespace bench
