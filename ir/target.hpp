// What planning and scheduling know about a device.
#pragma once
#include <cstdint>
#include <string>

namespace ingot::ir {

/// Hardware that multiplies small matrices, summing in F32 unless a type says otherwise.
struct MatrixUnit {
  int rows = 0, columns = 0, depth = 0;  ///< of a subgroup's product of half types. Zero if there is no such unit
  bool takes_bf16 = false;               ///< as well as F16
  bool takes_tf32 = false;               ///< at half the depth
  double operations_per_second = 0;      ///< of the whole device, counting a multiply-add as two
  bool takes_i8 = false;                 ///< at twice the depth and rate, summing in I32
  bool takes_fp8 = false;                ///< at twice the depth and rate
  bool takes_f64 = false;                ///< at a quarter of the depth and a sixteenth of the rate, summing in F64
};

struct Target {
  enum class Kind : std::uint8_t { Cpu, Gpu };

  Kind kind = Kind::Gpu;
  std::string architecture;  ///< "sm_90a"; for a CPU, its model and features

  int processors = 1;     ///< multiprocessors, or CPU threads
  int vector_bytes = 16;  ///< the widest load of one thread. Buffers are aligned to it, except a user's on a CPU
  int max_buffers = 64;   ///< that one kernel may take
  int max_scalars = 256;  ///< likewise

  int subgroup_size = 32;
  int max_workgroup_size = 1024;
  int max_cluster_size = 1;  ///< workgroups that can read each other's memory
  int workgroup_memory_bytes = 48 * 1024;
  /// What a workgroup may take if it has its processor to itself, where that is more.
  int large_workgroup_memory_bytes = 0;

  MatrixUnit matrix = {};
  bool has_async_copies = false;  ///< from a buffer into workgroup memory, passing no register
  bool has_warpgroups = false;    ///< Hopper's: their products, tile loads and signals

  /// Of a CPU core.
  int vector_registers = 16;
  int level1_cache_bytes = 32 * 1024, level2_cache_bytes = 512 * 1024;
  bool multiplies_bf16_pairs = false;  ///< twice as fast as it does F32
  bool multiplies_four_bytes = false;  ///< in each lane, unsigned by signed

  // The planner's cost model.
  double bytes_per_second = 3e12;
  double instructions_per_second = 3e13;  ///< counting each lane
  double launch_seconds = 4e-6;
};

}  // namespace ingot::ir
