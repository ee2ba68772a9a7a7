#include "codegen/kir/hash.hpp"

namespace ingot::kir {
namespace {

class Hasher {
 public:
  explicit Hasher(const Kernel& kernel) : kernel_(kernel), numbers_(kernel.types.size()) {}

  ir::Hash hash() {
    add(kernel_.workgroup_size, kernel_.cluster_size, kernel_.resident_workgroups, kernel_.is_compute_bound);
    add(kernel_.parameters.size(), kernel_.workgroup_arrays.size());
    for (const Parameter& each : kernel_.parameters) {
      add(each.is_buffer, each.dtype, each.written, each.is_flag, each.is_streamed);
    }
    for (const WorkgroupArray& array : kernel_.workgroup_arrays) add(array.dtype, array.size, array.holds_tiles);
    for (const TileMap& map : kernel_.tile_maps) add(map.buffer, map.sizes, map.lines, map.multicasts, map.window_axes);
    add_block(kernel_.body);
    return ir::hash(words_);
  }

 private:
  void add(auto... fields) { (words_.push_back(static_cast<std::uint64_t>(fields)), ...); }

  void define(const std::vector<Value>& values) {
    add(values.size());
    for (const Value value : values) {
      numbers_[value.id] = words_.size();
      add(kernel_.type(value).dtype, kernel_.type(value).lanes, kernel_.type(value).fragment);
    }
  }

  void use(const std::vector<Value>& values) {
    add(values.size());
    for (const Value value : values) add(numbers_[value.id]);
  }

  void add_block(const Block& block) {
    define(block.arguments);
    add(block.instructions.size());
    for (const Instruction& each : block.instructions) {
      add(each.code, each.op, each.approximate, each.memory.space, each.memory.index, each.second.index,
          each.immediate);
      use(each.operands);
      for (const Block& nested : each.blocks) add_block(nested);
      define(each.results);
    }
    use(block.yields);
  }

  const Kernel& kernel_;
  std::vector<std::size_t> numbers_;
  ir::Words words_;
};

}  // namespace

ir::Hash hash(const Kernel& kernel) { return Hasher(kernel).hash(); }

}  // namespace ingot::kir
