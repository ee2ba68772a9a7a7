// The "sim" device: host memory, and a queue that runs each launch at once in the interpreter.
#include "runtime/driver.hpp"

#include <algorithm>
#include <map>
#include <mutex>

#include "codegen/cxx/emit.hpp"
#include "codegen/targets.hpp"
#include "ir/fail.hpp"
#include "tests/sim/interpreter.hpp"
#include "tests/sim/nvrtc.hpp"

namespace ingot::sim {
namespace {

constexpr std::size_t capacity = std::size_t{4} << 30;
/// NaN in every float type, so that a result that no kernel wrote does not pass for one.
constexpr std::byte poison{0xff};

/// What is allocated, and the lock that makes one queue of all threads' calls.
struct Machine {
  std::mutex mutex;
  std::map<std::uintptr_t, std::vector<std::byte>> allocations;  // by address
  std::size_t allocated = 0;

  void* allocate(std::size_t bytes, std::byte fill) {
    if (bytes > capacity - allocated) return nullptr;
    std::vector<std::byte> memory(std::max<std::size_t>(bytes, 1), fill);
    void* start = memory.data();
    allocated += memory.size();
    allocations.emplace(reinterpret_cast<std::uintptr_t>(start), std::move(memory));
    return start;
  }

  void require_allocated(std::uintptr_t address, std::size_t bytes, std::string_view user) const {
    auto holder = allocations.upper_bound(address);
    if (holder != allocations.begin()) {
      --holder;
      if (address + bytes <= holder->first + holder->second.size()) return;
    }
    fail(Error::Kind::Device, "sim: {} is given {} bytes that are not all allocated", user, bytes);
  }
};

class SimKernel final : public runtime::LoadedKernel {
 public:
  SimKernel(Machine& machine, Interpreter interpreter) : machine_(machine), interpreter_(std::move(interpreter)) {}

  void launch(std::int64_t workgroups, std::span<const std::uint64_t> arguments) const override {
    const std::scoped_lock lock(machine_.mutex);
    const kir::Kernel& kernel = interpreter_.kernel();
    for (std::size_t i = 0; i < std::min(arguments.size(), kernel.parameters.size()); ++i) {
      const kir::Parameter& parameter = kernel.parameters[i];
      if (!parameter.is_buffer) continue;
      machine_.require_allocated(arguments[i], parameter.size * ir::size_of(parameter.dtype), kernel.name);
    }
    interpreter_.run(workgroups, arguments);
  }

 private:
  Machine& machine_;
  Interpreter interpreter_;
};

struct IdleKernel final : runtime::LoadedKernel {
  void launch(std::int64_t, std::span<const std::uint64_t>) const override {}
};

class SimDriver final : public runtime::Driver {
 public:
  explicit SimDriver(ir::Target target)
      : target_(std::move(target)), uses_nvrtc_(!is_cpu() && !codegen::cxx::is_amd(target_) && uses_nvrtc()) {}

  std::string description() const override {
    if (is_cpu()) return fmt::format("a simulated CPU with {} threads", target_.processors);
    return fmt::format("a simulated GPU {} clusters, {}", target_.max_cluster_size > 1 ? "with" : "without",
                       uses_nvrtc_ ? "compiling each kernel with NVRTC too" : "not using NVRTC");
  }
  const ir::Target& target() const override { return target_; }
  bool checks_sizes() const override { return true; }
  Addresses addresses() const override { return Addresses::Host; }
  bool accelerates(DType dtype) const override { return ir::is_half(dtype) || dtype == DType::F32; }

  void* allocate(std::size_t bytes) override {
    const std::scoped_lock lock(machine_.mutex);
    return machine_.allocate(bytes, poison);
  }

  void release(void* memory) noexcept override {
    const std::scoped_lock lock(machine_.mutex);
    const auto allocation = machine_.allocations.extract(reinterpret_cast<std::uintptr_t>(memory));
    if (allocation) machine_.allocated -= allocation.mapped().size();
  }

  std::uint32_t* allocate_flags(std::size_t count) override {
    const std::scoped_lock lock(machine_.mutex);
    void* flags = machine_.allocate(count * sizeof(std::uint32_t), std::byte{0});
    if (flags == nullptr) fail(Error::Kind::OutOfMemory, "sim: out of memory");
    return static_cast<std::uint32_t*>(flags);
  }

  void upload(void* to, std::span<const std::byte> from) override {
    if (from.empty()) return;
    const std::scoped_lock lock(machine_.mutex);
    machine_.require_allocated(reinterpret_cast<std::uintptr_t>(to), from.size(), "an upload");
    std::ranges::copy(from, static_cast<std::byte*>(to));
  }

  void download(std::span<std::byte> to, const void* from) override {
    if (to.empty()) return;
    const std::scoped_lock lock(machine_.mutex);
    machine_.require_allocated(reinterpret_cast<std::uintptr_t>(from), to.size(), "a download");
    std::copy_n(static_cast<const std::byte*>(from), to.size(), to.begin());
  }

  void wait() override { const std::scoped_lock lock(machine_.mutex); }

  runtime::Binary compile(const kir::Kernel& kernel, bool with_listings) override {
    kir::verify(kernel);
    if (uses_nvrtc_) return sim::compile(kernel, target_, runtime::cuda::Output::Ptx, with_listings);
    runtime::Binary binary;
    if (with_listings && !is_cpu())
      binary.listings = {{codegen::cxx::is_amd(target_) ? "hip" : "cu", codegen::cxx::emit(kernel, target_)}};
    return binary;
  }

  std::unique_ptr<runtime::LoadedKernel> load(const kir::Kernel& kernel, const runtime::Binary&) override {
    return std::make_unique<SimKernel>(machine_, Interpreter(kernel, target_));
  }

  /// The source is compiled, and a launch does nothing.
  std::unique_ptr<runtime::LoadedKernel> load_source(const codegen::UserKernel& kernel) override {
    if (!uses_nvrtc_) return nullptr;
    sim::compile(kernel, target_);
    return std::make_unique<IdleKernel>();
  }

 private:
  bool is_cpu() const { return target_.kind == ir::Target::Kind::Cpu; }

  ir::Target target_;
  bool uses_nvrtc_;
  Machine machine_;
};

ir::Target small_gfx942() {
  ir::Target small = codegen::find_target("gfx942").target;
  small.processors = target(false).processors;
  return small;
}

/// Its threads are many and slow, so that even small tensors are shared out among them.
ir::Target many_slow_threads() {
  return {.kind = ir::Target::Kind::Cpu,
          .architecture = "simulated",
          .processors = 6,
          .subgroup_size = 1,
          .max_workgroup_size = 1,
          .workgroup_memory_bytes = 64 * 1024,
          .multiplies_bf16_pairs = true,
          .multiplies_four_bytes = true,
          .bytes_per_second = 1e9,
          .instructions_per_second = 5e9};
}

}  // namespace
}  // namespace ingot::sim

ingot::runtime::Driver* ingot_open_driver(int ordinal) {
  if (ordinal < 0 || ordinal > 3) {
    ingot::fail(ingot::Error::Kind::Device, "sim:{} is not available: there are sim:0 to sim:3", ordinal);
  }
  if (ordinal == 3) return new ingot::sim::SimDriver(ingot::sim::many_slow_threads());
  return new ingot::sim::SimDriver(ordinal == 2 ? ingot::sim::small_gfx942() : ingot::sim::target(ordinal == 0));
}
