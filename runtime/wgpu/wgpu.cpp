#include "codegen/wgsl/emit.hpp"
#include "runtime/plug_in.hpp"
#include "runtime/wgpu/driver.hpp"

const char* const ingot::runtime::wgpu::device_kind = "wgpu";

ingot::runtime::Driver* ingot_open_driver(int ordinal) {
  return ingot::runtime::wgpu::open_driver(WGPUInstanceBackend_Primary, ordinal);
}

// WGSL is the last form that a kernel has without an adapter.
ingot::runtime::CrossCompiler ingot_open_compiler() {
  return [](const ingot::kir::Kernel& kernel, const ingot::ir::Target& target) {
    namespace wgsl = ingot::codegen::wgsl;
    const std::string text = wgsl::emit(kernel, target, wgsl::features(true));
    return ingot::runtime::Binary{text, {{"wgsl", text}}};
  };
}
