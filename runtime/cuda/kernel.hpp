// A kernel on the GPU.
#pragma once
#include <array>

#include "codegen/cxx/emit.hpp"
#include "runtime/cuda/api.hpp"
#include "runtime/driver.hpp"
#include "runtime/hazards.hpp"

namespace ingot::runtime::cuda {

/// Where a launch's parameters lie: the 64-bit arguments, a descriptor for each tile map, and the turn. The
/// driver copies them to their places, which only it knows, since descriptors are aligned in constant memory.
struct Parameters {
  static constexpr std::size_t max_count = 512, max_tile_maps = 16;

  explicit Parameters(codegen::cxx::Turn given = codegen::cxx::Turn::Waits) : turn(given) {}

  std::array<void*, max_count + 1> addresses;
  std::array<CUtensorMap, max_tile_maps> descriptors;
  codegen::cxx::Turn turn;
};

class CudaKernel final : public LoadedKernel {
 public:
  /// `drain` waits for all the queues that may launch it, and does not throw.
  CudaKernel(Queue queue, std::function<void()> drain, const kir::Kernel& kernel, const Binary& binary);

  void launch(std::int64_t workgroups, std::span<const std::uint64_t> arguments) const override {
    launch_on(queue_, workgroups, arguments);
  }
  /// On any queue of its GPU.
  void launch_on(const Queue& queue, std::int64_t workgroups, std::span<const std::uint64_t> arguments) const;
  /// A launch as a graph's node has it. It points into the last two.
  CUDA_KERNEL_NODE_PARAMS describe(std::int64_t workgroups, std::span<const std::uint64_t> arguments,
                                   Parameters& parameters) const;
  std::vector<Use> uses(std::span<const std::uint64_t> arguments) const;
  /// The parameters that it reads before its turn, if that is Turn::Early.
  std::span<const int> early_buffers() const { return early_buffers_; }

 private:
  /// Waits first, since launches in any stream may still need the code.
  struct Unload {
    CUcontext context;
    std::function<void()> drain;
    void operator()(CUmodule module) const;
  };
  struct TileMap : kir::TileMap {
    std::uint32_t element_bytes;
  };

  void encode(const TileMap& map, std::span<const std::uint64_t> arguments, CUtensorMap* descriptor) const;
  void encode_windows(const TileMap& map, std::span<const std::uint64_t> arguments, CUtensorMap* descriptor) const;

  Queue queue_;
  std::string name_;
  unsigned workgroup_size_, dynamic_bytes_;
  std::vector<kir::Parameter> parameters_;
  std::vector<int> early_buffers_;
  std::vector<TileMap> tile_maps_;
  std::unique_ptr<CUmod_st, Unload> module_;
  CUfunction function_ = nullptr;
};

}  // namespace ingot::runtime::cuda
