// The "simrocm" device: the rocm plug-in itself, on HIP's double, which is told each kernel's IR so that it can run it.
#include "codegen/user_kernel.hpp"
#include "runtime/plug_in.hpp"
#include "tests/rocm/hip_double.hpp"

namespace ingot::hip_double {
namespace {

class AnnouncingDriver final : public runtime::Driver {
 public:
  explicit AnnouncingDriver(Driver& rocm) : rocm_(rocm) {}

  std::string description() const override { return rocm_.description(); }
  const ir::Target& target() const override { return rocm_.target(); }
  bool checks_sizes() const override { return true; }
  bool accelerates(DType dtype) const override { return rocm_.accelerates(dtype); }
  void* allocate(std::size_t bytes) override { return rocm_.allocate(bytes); }
  void release(void* memory) noexcept override { rocm_.release(memory); }
  std::uint32_t* allocate_flags(std::size_t count) override { return rocm_.allocate_flags(count); }
  void upload(void* to, std::span<const std::byte> from) override { rocm_.upload(to, from); }
  void download(std::span<std::byte> to, const void* from) override { rocm_.download(to, from); }
  void wait() override { rocm_.wait(); }
  Addresses addresses() const override { return rocm_.addresses(); }
  void* native_stream() const override { return rocm_.native_stream(); }
  void* allocate_pinned(std::size_t bytes) override { return rocm_.allocate_pinned(bytes); }
  void release_pinned(void* memory) noexcept override { rocm_.release_pinned(memory); }
  void queue_upload(void* to, std::span<const std::byte> from) override { rocm_.queue_upload(to, from); }
  void queue_download(std::span<std::byte> to, const void* from) override { rocm_.queue_download(to, from); }
  std::unique_ptr<runtime::Event> mark() override { return rocm_.mark(); }
  std::unique_ptr<runtime::Stamp> stamp() override { return rocm_.stamp(); }

  bool copy_from(Hardware& source, void* to, const void* from, std::size_t bytes) override {
    const auto* peer = dynamic_cast<AnnouncingDriver*>(&source);
    return rocm_.copy_from(peer != nullptr ? peer->rocm_ : source, to, from, bytes);
  }

  runtime::Binary compile(const kir::Kernel& kernel, bool with_listings) override {
    return rocm_.compile(kernel, with_listings);
  }

  std::unique_ptr<runtime::LoadedKernel> load(const kir::Kernel& kernel, const runtime::Binary& binary) override {
    announce(kernel);
    return rocm_.load(kernel, binary);
  }

  /// The double checks a launch against the compiled code, and then runs a kernel with no body.
  std::unique_ptr<runtime::LoadedKernel> load_source(const codegen::UserKernel& kernel) override {
    const kir::Kernel interface = kernel.interface();
    announce(interface);
    return rocm_.load_source(kernel);
  }

 private:
  Driver& rocm_;
};

}  // namespace
}  // namespace ingot::hip_double

// This plug-in links the double, so the rocm plug-in finds it loaded.
ingot::runtime::Driver* ingot_open_driver(int ordinal) {
  void* open_rocm = ingot::runtime::find_in_plug_in("rocm", "ingot_open_driver");
  return new ingot::hip_double::AnnouncingDriver(*reinterpret_cast<decltype(&ingot_open_driver)>(open_rocm)(ordinal));
}
