// The cpu device. Its queue is always empty: a launch returns when the kernel has run.
#include "runtime/driver.hpp"

#include <llvm/Config/llvm-config.h>
#ifdef __x86_64__
#include <xmmintrin.h>
#endif

#include <algorithm>
#include <cfenv>
#include <memory>
#include <optional>

#include "codegen/mlir/emit.hpp"
#include "codegen/passes/fp8.hpp"
#include "codegen/passes/passes.hpp"
#include "ir/fail.hpp"
#include "runtime/cpu/compiler.hpp"
#include "runtime/cpu/loader.hpp"
#include "runtime/cpu/memory.hpp"
#include "runtime/cpu/threads.hpp"
#include "runtime/plug_in.hpp"

namespace ingot::runtime::cpu {
namespace {

// A row that is longer than this would not stay in a core's own cache anyway.
constexpr int workgroup_memory_bytes = 1 << 20;
// A product keeps more. This is one huge page, so it falls evenly on the sets of the L2 cache.
constexpr int large_workgroup_memory_bytes = 2 << 20;

// Not on the stack, whose size the host program chooses.
void* workgroup_memory() {
  thread_local std::unique_ptr<void, decltype(&release_memory)> memory{nullptr, release_memory};
  if (!memory) memory.reset(allocate_memory(large_workgroup_memory_bytes));
  if (!memory) {
    fail(Error::Kind::OutOfMemory, "cpu is out of memory for a thread's {} bytes", large_workgroup_memory_bytes);
  }
  return memory.get();
}

/// LLVM's code assumes that floats round to nearest, keep subnormals and never trap. A host program may have set its
/// threads otherwise, as -ffast-math does, and oneTBB's get the settings that their arena began with.
class DefaultFloatMode {
 public:
  DefaultFloatMode() {
    if (is_known_to_hold()) return;
    fegetmode(&displaced_.emplace());
    fesetmode(FE_DFL_MODE);
  }
  ~DefaultFloatMode() {
    if (displaced_) fesetmode(&*displaced_);
  }
  DefaultFloatMode(const DefaultFloatMode&) = delete;
  DefaultFloatMode& operator=(const DefaultFloatMode&) = delete;

 private:
  // Setting a mode and putting it back takes tens of nanoseconds, which a small launch would feel.
  static bool is_known_to_hold() {
#ifdef __x86_64__
    return (_mm_getcsr() & ~_MM_EXCEPT_MASK) == _MM_MASK_MASK;
#else
    return false;
#endif
  }

  std::optional<femode_t> displaced_;
};

class CpuKernel final : public LoadedKernel {
 public:
  CpuKernel(const Threads& threads, const kir::Kernel& kernel, const Binary& binary)
      : threads_(threads),
        object_(binary.code),
        entry_(reinterpret_cast<codegen::MlirEntry*>(object_.address_of(codegen::mlir_symbol(kernel)))),
        has_arrays_(!kernel.workgroup_arrays.empty()) {}

  void launch(std::int64_t workgroups, std::span<const std::uint64_t> arguments) const override {
    const auto run = [&](std::int64_t workgroup) {
      const DefaultFloatMode mode;
      entry_(arguments.data(), static_cast<std::int32_t>(workgroup), has_arrays_ ? workgroup_memory() : nullptr);
    };
    if (workgroups == 1) return run(0);
    threads_.share_out(workgroups, std::cref(run));
  }

 private:
  const Threads& threads_;
  LoadedObject object_;
  codegen::MlirEntry* entry_;
  bool has_arrays_;
};

ir::Target make_target(const Processor& processor) {
  // Typical of one core of a server.
  constexpr double bytes_per_second = 1e10;
  constexpr double vector_instructions_per_second = 6e9;
  const int threads = core_count();
  const int f32_lanes = processor.vector_bytes / 4;
  return {.kind = ir::Target::Kind::Cpu,
          .architecture = processor.model + " " + processor.features,
          .processors = threads,
          .vector_bytes = processor.vector_bytes,
          .subgroup_size = 1,
          .max_workgroup_size = 1,
          .workgroup_memory_bytes = workgroup_memory_bytes,
          .large_workgroup_memory_bytes = large_workgroup_memory_bytes,
          .vector_registers = processor.vector_registers,
          .level1_cache_bytes = processor.level1_cache_bytes,
          .level2_cache_bytes = processor.level2_cache_bytes,
          .multiplies_bf16_pairs = processor.multiplies_bf16_pairs,
          .multiplies_four_bytes = processor.multiplies_four_bytes,
          .bytes_per_second = bytes_per_second * threads,
          .instructions_per_second = vector_instructions_per_second * f32_lanes * threads,
          .launch_seconds = 5e-7};
}

class CpuDriver final : public Driver {
 public:
  std::string description() const override {
    return fmt::format("{} CPU, {} threads, {}-bit vectors", processor_.model, target_.processors,
                       8 * target_.vector_bytes);
  }
  bool accelerates(DType dtype) const override { return !ir::is_float(dtype) || ir::size_of(dtype) >= 4; }
  const ir::Target& target() const override { return target_; }

  void* allocate(std::size_t bytes) override { return allocate_memory(bytes); }
  void release(void* memory) noexcept override { release_memory(memory); }
  std::uint32_t* allocate_flags(std::size_t count) override { return new std::uint32_t[count](); }

  void upload(void* to, std::span<const std::byte> from) override {
    std::ranges::copy(from, static_cast<std::byte*>(to));
  }
  void download(std::span<std::byte> to, const void* from) override {
    std::copy_n(static_cast<const std::byte*>(from), to.size(), to.begin());
  }
  void wait() override {}
  Addresses addresses() const override { return Addresses::Host; }
  int alignment() const override { return 1; }

  bool use_threads(int count, const std::shared_ptr<Executor>& executor) override {
    threads_.use(count, executor);
    return true;
  }

  Binary compile(const kir::Kernel& kernel, bool with_listings) override {
    const kir::Kernel expanded =
        codegen::expand_math(codegen::expand_half_types(codegen::expand_fp8(kernel), processor_.converts_f16));
    static const auto compile_mlir =
        reinterpret_cast<decltype(&ingot_compile_mlir)>(find_in_plug_in("cpu-compiler", "ingot_compile_mlir"));
    Binary binary;
    compile_mlir(codegen::emit_mlir(expanded, target_), processor_, with_listings, binary);
    return binary;
  }
  std::string compiler_version() const override { return LLVM_VERSION_STRING; }
  std::unique_ptr<LoadedKernel> load(const kir::Kernel& kernel, const Binary& binary) override {
    return std::make_unique<CpuKernel>(threads_, kernel, binary);
  }

 private:
  Processor processor_ = host_processor();
  ir::Target target_ = make_target(processor_);
  Threads threads_;
};

}  // namespace
}  // namespace ingot::runtime::cpu

ingot::runtime::Driver* ingot_open_driver(int ordinal) {
  if (ordinal != 0) ingot::fail(ingot::Error::Kind::Device, "there is only one cpu device");
  return new ingot::runtime::cpu::CpuDriver;
}
