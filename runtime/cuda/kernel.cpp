#include "runtime/cuda/kernel.hpp"

#include <algorithm>

#include "codegen/kir/images.hpp"

namespace ingot::runtime::cuda {
namespace {

constexpr std::uint64_t piece_bytes = 16;

// A tile load only moves bits.
CUtensorMapDataType type_of_size(std::uint32_t bytes) {
  if (bytes == 1) return CU_TENSOR_MAP_DATA_TYPE_UINT8;
  return bytes == 2 ? CU_TENSOR_MAP_DATA_TYPE_UINT16 : CU_TENSOR_MAP_DATA_TYPE_UINT32;
}

}  // namespace

void CudaKernel::Unload::operator()(CUmodule module) const {
  drain();
  const RelaxedScope scope(context);
  api().cuModuleUnload(module);
}

CudaKernel::CudaKernel(Queue queue, std::function<void()> drain, const kir::Kernel& kernel, const Binary& binary)
    : queue_(queue),
      name_(codegen::cxx::entry_name(kernel)),
      workgroup_size_(static_cast<unsigned>(kernel.workgroup_size)),
      dynamic_bytes_(static_cast<unsigned>(codegen::cxx::dynamic_workgroup_bytes(kernel))),
      parameters_(kernel.parameters),
      early_buffers_(codegen::cxx::early_buffers(kernel)),
      module_(nullptr, {queue.context, std::move(drain)}) {
  ensure(kernel.parameters.size() + kernel.tile_maps.size() <= Parameters::max_count &&
             kernel.tile_maps.size() <= Parameters::max_tile_maps,
         "a kernel has too many parameters");
  for (const kir::TileMap& map : kernel.tile_maps) {
    tile_maps_.push_back({map, static_cast<std::uint32_t>(ir::size_of(kernel.parameters[map.buffer].dtype))});
  }
  const RelaxedScope scope(queue_.context);
  CUmodule module = nullptr;
  check(api().cuModuleLoadData(&module, binary.code.data()), "load", name_);
  module_.reset(module);
  check(api().cuModuleGetFunction(&function_, module, name_.c_str()), "load", name_);
  if (dynamic_bytes_ == 0) return;
  check(api().cuFuncSetAttribute(function_, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                 static_cast<int>(dynamic_bytes_)),
        "reserve shared memory for", name_);
}

// The third axis steps through the buffer piece by piece, so that one descriptor serves a matrix at any of them.
void CudaKernel::encode(const TileMap& map, std::span<const std::uint64_t> arguments, CUtensorMap* descriptor) const {
  const std::uint64_t columns = arguments[map.sizes], rows = arguments[map.sizes + 1];
  const std::uint64_t pitch = arguments[map.sizes + 2], elements = arguments[map.sizes + 3];
  const std::uint64_t pieces =
      std::max<std::uint64_t>(1, (elements * map.element_bytes + piece_bytes - 1) / piece_bytes);
  const std::array<cuuint64_t, 3> extents{columns, rows, pieces};
  const std::array<cuuint64_t, 2> strides{pitch * map.element_bytes, piece_bytes};
  const std::array<cuuint32_t, 3> box{kir::tile_line_bytes / map.element_bytes, static_cast<cuuint32_t>(map.lines), 1};
  const std::array<cuuint32_t, 3> steps{1, 1, 1};
  check(api().cuTensorMapEncodeTiled(
            descriptor, type_of_size(map.element_bytes), extents.size(), reinterpret_cast<void*>(arguments[map.buffer]),
            extents.data(), strides.data(), box.data(), steps.data(), CU_TENSOR_MAP_INTERLEAVE_NONE,
            CU_TENSOR_MAP_SWIZZLE_128B, CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE),
        "describe the tiles of", name_);
}

void CudaKernel::encode_windows(const TileMap& map, std::span<const std::uint64_t> arguments,
                                CUtensorMap* descriptor) const {
  constexpr std::size_t max_rank = kir::Images::max_axes + 2;
  const auto images = kir::Images::from(arguments.subspan(map.sizes), map.window_axes);
  std::array<cuuint64_t, max_rank> extents{static_cast<cuuint64_t>(images.channels)}, strides{};
  std::array<cuuint32_t, max_rank> steps{1, 1, 1, 1, 1};
  std::array<int, max_rank> lower{}, upper{};
  std::size_t i = 0;
  for (const kir::Images::Axis& axis : images.axes()) {
    strides[i] = axis.pitch * map.element_bytes;
    lower[i] = static_cast<int>(axis.first);
    upper[i] = static_cast<int>(axis.last() - (axis.extent - 1));
    extents[++i] = axis.extent;
    steps[i] = axis.stride;
  }
  strides[i] = images.pitch * map.element_bytes;
  extents[i + 1] = images.count;
  void* start = reinterpret_cast<void*>(arguments[map.buffer] + images.start * map.element_bytes);
  check(api().cuTensorMapEncodeIm2col(descriptor, type_of_size(map.element_bytes), i + 2, start, extents.data(),
                                      strides.data(), lower.data(), upper.data(),
                                      kir::tile_line_bytes / map.element_bytes, map.lines, steps.data(),
                                      CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
                                      CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE),
        "describe the windows of", name_);
}

CUDA_KERNEL_NODE_PARAMS CudaKernel::describe(std::int64_t workgroups, std::span<const std::uint64_t> arguments,
                                             Parameters& parameters) const {
  if (workgroups > INT32_MAX) {
    fail(Error::Kind::Unsupported, "cuda: could not launch {}: {} workgroups are too many", name_, workgroups);
  }
  void** address = parameters.addresses.data();
  for (const std::uint64_t& argument : arguments) *address++ = const_cast<std::uint64_t*>(&argument);
  for (CUtensorMap* descriptor = parameters.descriptors.data(); const TileMap& map : tile_maps_) {
    map.window_axes > 0 ? encode_windows(map, arguments, descriptor) : encode(map, arguments, descriptor);
    *address++ = descriptor++;
  }
  *address = &parameters.turn;
  CUDA_KERNEL_NODE_PARAMS node{};
  node.func = function_;
  node.gridDimX = static_cast<unsigned>(workgroups);
  node.blockDimX = workgroup_size_;
  node.gridDimY = node.gridDimZ = node.blockDimY = node.blockDimZ = 1;
  node.sharedMemBytes = dynamic_bytes_;
  node.kernelParams = parameters.addresses.data();
  return node;
}

std::vector<Use> CudaKernel::uses(std::span<const std::uint64_t> arguments) const {
  std::vector<Use> found;
  for (std::size_t i = 0; i < parameters_.size(); ++i) {
    if (parameters_[i].is_buffer) found.push_back({arguments[i], parameters_[i].written});
  }
  return found;
}

void CudaKernel::launch_on(const Queue& queue, std::int64_t workgroups,
                           std::span<const std::uint64_t> arguments) const {
  if (workgroups == 0) return;
  const ContextScope scope(queue.context);
  Parameters parameters;
  const CUDA_KERNEL_NODE_PARAMS node = describe(workgroups, arguments, parameters);
  CUlaunchAttribute overlap{};
  overlap.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
  overlap.value.programmaticStreamSerializationAllowed = 1;
  const CUlaunchConfig config{.gridDimX = node.gridDimX,
                              .gridDimY = 1,
                              .gridDimZ = 1,
                              .blockDimX = node.blockDimX,
                              .blockDimY = 1,
                              .blockDimZ = 1,
                              .sharedMemBytes = node.sharedMemBytes,
                              .hStream = queue.stream(),
                              .attrs = &overlap,
                              .numAttrs = queue.overlaps_launches ? 1U : 0U};
  check(api().cuLaunchKernelEx(&config, function_, node.kernelParams, nullptr), "launch", name_);
}

}  // namespace ingot::runtime::cuda
