#include "codegen/kir/kernel.hpp"

namespace ingot::kir {

std::vector<std::int64_t> workgroup_offsets(const Kernel& kernel) {
  constexpr int widest_access = 16;
  std::vector<std::int64_t> offsets{0};
  for (const WorkgroupArray& array : kernel.workgroup_arrays) {
    offsets.back() = ir::round_up(offsets.back(), array.holds_tiles ? tile_alignment : widest_access);
    offsets.push_back(offsets.back() + array.size * ir::size_of(array.dtype));
  }
  return offsets;
}

}  // namespace ingot::kir
