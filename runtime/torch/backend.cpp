// The "torch" devices: LibTorch's memory, and one call of it after another for each primitive.
#include <ATen/ops/empty.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/zeros.h>
#include <c10/core/InferenceMode.h>
#include <c10/core/StreamGuard.h>
#include <torch/headeronly/version.h>

#include <charconv>
#include <mutex>
#include <unordered_map>

#include "ir/fail.hpp"
#include "runtime/host/interpreter.hpp"
#include "runtime/host/node_by_node.hpp"
#include "runtime/plug_in.hpp"
#include "runtime/torch/primitives.hpp"
#include "runtime/warning.hpp"

namespace ingot::runtime::aten {
namespace {

using ir::NodeId;
using ir::Op;

at::Tensor over(const void* memory, at::IntArrayRef sizes, at::ScalarType type, at::Device device) {
  return at::for_blob(const_cast<void*>(memory), sizes)
      .options(at::TensorOptions(device).dtype(type))
      .target_device(device)
      .make_tensor();
}

at::Tensor bytes_at(const void* memory, std::size_t count, at::Device device) {
  return over(memory, {static_cast<std::int64_t>(count)}, at::kByte, device);
}

/// The CPU's allocator has no exception of its own.
bool is_out_of_memory(const c10::Error& error) {
  return dynamic_cast<const c10::OutOfMemoryError*>(&error) != nullptr ||
         error.msg().find("DefaultCPUAllocator") != std::string::npos;
}

/// A LibTorch device's default stream.
class Queue {
 public:
  explicit Queue(at::Device device) : stream_(c10::Stream::DEFAULT, device) {}

  at::Device device() const { return stream_.device(); }
  bool is_cpu() const { return device().is_cpu(); }
  std::string name() const { return is_cpu() ? "torch" : "torch:" + device().str(); }

  /// Calls LibTorch, whatever stream, autograd mode and autocasting the calling thread has set for its own work.
  template <class Action>
  auto run(const Action& action) const try {
    const c10::InferenceMode no_autograd;
    const c10::impl::ExcludeDispatchKeyGuard no_autocast(c10::autocast_dispatch_keyset);
    const c10::OptionalStreamGuard on_stream(is_cpu() ? std::nullopt : std::optional(stream_));
    return action();
  } catch (const c10::Error& error) {
    if (is_out_of_memory(error)) fail(Error::Kind::OutOfMemory, "{} is out of memory: {}", name(), error.msg());
    fail(Error::Kind::Device, "{}: {}", name(), error.msg());
  }

  void wait() const {
    if (!is_cpu()) run([&] { stream_.synchronize(); });
  }

 private:
  c10::Stream stream_;
};

class Dispatched final : public NodeByNode {
 public:
  Dispatched(std::shared_ptr<const ir::Graph> graph, Queue queue, bool has_fma)
      : NodeByNode(std::move(graph)), queue_(queue), has_fma_(has_fma) {}

  bool needs_host(NodeId id) const { return !has_fma_ && graph()[id].op == Op::Fma && !is_dead(id); }

 private:
  void run_nodes(const Frame& frame, KernelTimer* timer) const override {
    queue_.run([&] {
      std::vector<at::Tensor> values(graph().nodes.size());
      walk(values, timer, [&](NodeId id) {
        values[id] = value_of(id, values, frame);
        const bool is_output = graph()[id].op != Op::Input && storage.slot_of[id] != fusion::Storage::no_slot;
        if (is_output) values[id] = slot_of(id, frame).copy_(values[id]);
      });
    });
  }

  at::Tensor slot_of(NodeId id, const Frame& frame) const {
    const ir::Node& node = graph()[id];
    return over(frame.memory[storage.slot_of[id]], sizes_of(node.shape), held_type(node.dtype), queue_.device());
  }

  at::Tensor value_of(NodeId id, const std::vector<at::Tensor>& values, const Frame& frame) const {
    const ir::Node& node = graph()[id];
    if (node.op == Op::Input) return slot_of(id, frame);
    if (ir::is_constant(node.op)) return constant(frame.words[id], node.dtype);
    Operands operands;
    for (int k = 0; k < node.arity(); ++k) operands[k] = values[node.operand_ids[k]];
    if (needs_host(id)) return on_host(id, operands);
    auto [value, is_out_of_range] = compute(graph(), node, operands, queue_.device());
    if (is_out_of_range.defined()) {
      over(std::bit_cast<void*>(frame.words[id]), {}, at::kBool, at::kCPU).copy_(is_out_of_range, true);
    }
    return value;
  }

  /// On the device, since a GPU would take a CPU's number as one, and multiply by its reciprocal to divide.
  at::Tensor constant(ir::Bits bits, DType dtype) const {
    const DType word = signed_like(dtype);
    const at::Tensor held = at::empty({}, at::TensorOptions(queue_.device()).dtype(native_type(word)));
    return held.fill_(ir::to_integer(bits, word)).view(held_type(dtype));
  }

  at::Tensor on_host(NodeId id, Operands operands) const {
    const ir::Node& node = graph()[id];
    std::array<const std::byte*, 3> bytes{};
    for (int k = 0; k < node.arity(); ++k) {
      operands[k] = operands[k].cpu().contiguous();
      bytes[k] = static_cast<const std::byte*>(operands[k].data_ptr());
    }
    const at::Tensor result = at::empty(sizes_of(node.shape), held_type(node.dtype));
    interpret(graph(), id, bytes, static_cast<std::byte*>(result.data_ptr()));
    return result.to(queue_.device());
  }

  Queue queue_;
  bool has_fma_;
};

class TorchBackend final : public PlugInBackend {
 public:
  explicit TorchBackend(at::Device device)
      : queue_(device), has_fma_(queue_.run([&] { return fuses_multiply_adds(device); })) {}

  std::string name() const override { return queue_.name(); }
  std::string description() const override { return "LibTorch " TORCH_VERSION " on " + queue_.device().str(); }
  bool accelerates(DType dtype) const override { return dtype == DType::F32 || dtype == DType::F64; }
  Addresses addresses() const override { return queue_.is_cpu() ? Addresses::Host : Addresses::Cuda; }

  std::unique_ptr<Executable> prepare(std::shared_ptr<const ir::Graph> graph, Preparation /*preparation*/,
                                      Counters& counters) override {
    const NodeId size = graph->size();
    auto executable = std::make_unique<Dispatched>(std::move(graph), queue_, has_fma_);
    for (NodeId id = 0; id < size; ++id) {
      if (!executable->needs_host(id)) continue;
      ++counters.fallbacks;
      warn_once("torch fma", "this LibTorch has no fused multiply-add here, so fma runs in the host's interpreter");
    }
    return executable;
  }

  void* allocate(std::size_t bytes) override try {
    const at::Tensor block = queue_.run([&] { return at::empty({static_cast<std::int64_t>(bytes)}, of_bytes()); });
    const std::scoped_lock lock(mutex_);
    return blocks_.emplace(block.data_ptr(), block).first->first;
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::OutOfMemory) throw;
    return nullptr;
  }

  // LibTorch's allocator hands the block out again only to work on the same stream.
  void release(void* memory) noexcept override {
    const std::scoped_lock lock(mutex_);
    blocks_.erase(memory);
  }

  std::uint32_t* allocate_flags(std::size_t count) override {
    const auto options = at::TensorOptions(at::kInt).pinned_memory(!queue_.is_cpu());
    const at::Tensor flags = queue_.run([&] { return at::zeros({static_cast<std::int64_t>(count)}, options); });
    const std::scoped_lock lock(mutex_);
    return static_cast<std::uint32_t*>(blocks_.emplace(flags.data_ptr(), flags).first->first);
  }

  void upload(void* to, std::span<const std::byte> from) override {
    queue_.run([&] { bytes_at(to, from.size(), queue_.device()).copy_(bytes_at(from.data(), from.size(), at::kCPU)); });
  }

  void download(std::span<std::byte> to, const void* from) override {
    queue_.run([&] { bytes_at(to.data(), to.size(), at::kCPU).copy_(bytes_at(from, to.size(), queue_.device())); });
  }

  void wait() override { queue_.wait(); }

 private:
  at::TensorOptions of_bytes() const { return at::TensorOptions(queue_.device()).dtype(at::kByte); }

  Queue queue_;
  bool has_fma_;
  std::mutex mutex_;
  std::unordered_map<void*, at::Tensor> blocks_;
};

at::Device find_device(std::string_view name) {
  if (name.empty() || name == "cpu") return at::kCPU;
  const std::string_view digits = name == "cuda" ? "0" : name.starts_with("cuda:") ? name.substr(5) : "";
  unsigned ordinal = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), ordinal);
  if (error != std::errc() || end != digits.end()) {
    fail(Error::Kind::Device, R"(there is no device "torch:{}": LibTorch's are "torch" and "torch:cuda:N")", name);
  }
  if (!at::hasCUDA()) {
    fail(Error::Kind::Device, "torch:{} is not available: this LibTorch lacks CUDA, or it found no GPU", name);
  }
  if (const std::size_t count = at::getNumGPUs(); ordinal >= count) {
    fail(Error::Kind::Device, "torch:{} is not available: LibTorch found {} GPUs", name, count);
  }
  at::globalContext().lazyInitDevice(at::kCUDA);
  return {at::kCUDA, static_cast<at::DeviceIndex>(ordinal)};
}

}  // namespace
}  // namespace ingot::runtime::aten

ingot::runtime::PlugInBackend* ingot_open_backend(std::string_view rest) {
  namespace aten = ingot::runtime::aten;
  return new aten::TorchBackend(aten::Queue(at::kCPU).run([&] { return aten::find_device(rest); }));
}
