// The binary interface of DLPack 1.x. Packages of its header are older than that, and users bring their own.
#pragma once
#include <cstdint>

namespace ingot::dlpack {

inline constexpr std::uint32_t major_version = 1, minor_version = 1;
inline constexpr std::uint64_t read_only = 1;

enum class Place : std::int32_t { Cpu = 1, Cuda = 2, CudaHost = 3, Rocm = 10, RocmHost = 11, CudaManaged = 13 };
enum class Code : std::uint8_t { Int = 0, Unsigned = 1, Float = 2, BFloat = 4, Bool = 6, E4M3 = 10, E5M2 = 12 };

struct Array {
  void* data;
  Place place = Place::Cpu;
  std::int32_t ordinal;
  std::int32_t rank;
  Code code;
  std::uint8_t bits;
  std::uint16_t lanes;
  const std::int64_t* shape;
  const std::int64_t* strides;  ///< in elements. Null if it is row-major
  std::uint64_t byte_offset;
};

/// DLManagedTensorVersioned. Only the fields up to the deleter are the same in every major version.
struct Managed {
  std::uint32_t major, minor;
  void* owner;
  void (*deleter)(Managed*);
  std::uint64_t flags;
  Array array;
};

}  // namespace ingot::dlpack
