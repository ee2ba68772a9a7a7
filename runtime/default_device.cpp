// Which devices there are, and which of them is the default.
#include <algorithm>
#include <optional>

#include "ingot/device.hpp"
#include "ir/fail.hpp"
#include "runtime/context.hpp"
#include "runtime/settings.hpp"

namespace ingot {
namespace {

thread_local runtime::Context* scoped_device = nullptr;

// A GPU's own API is the faster way to it.
constexpr std::array gpu_kinds{"cuda", "rocm", "vulkan", "metal", "wgpu"};

bool is_software(const Device& device) { return device.context().hardware().is_software(); }

/// None if the machine lacks the device. A wrong setting still throws.
std::optional<Device> try_open(const std::string& name) {
  try {
    return Device(name);
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::Device) throw;
    return {};
  }
}

Device choose_default() {
  if (const std::string name = runtime::text_setting("INGOT_DEVICE"); !name.empty()) {
    try {
      return name;
    } catch (const Error& error) {
      fail(error.kind(), "INGOT_DEVICE={}: {}", name, error.what());
    }
  }
  for (const char* name : gpu_kinds) {
    if (const std::optional<Device> gpu = try_open(name); gpu && !is_software(*gpu)) return *gpu;
  }
  if (const std::optional<Device> cpu = try_open("cpu")) return *cpu;
  return "host";
}

}  // namespace

std::vector<Device> Device::available() {
  std::vector<Device> devices;
  for (const char* kind : gpu_kinds) {
    int ordinal = 0;
    while (const std::optional<Device> gpu = try_open(fmt::format("{}:{}", kind, ordinal++))) devices.push_back(*gpu);
  }
  if (const std::optional<Device> cpu = try_open("cpu")) devices.push_back(*cpu);
  std::ranges::stable_sort(devices, {}, is_software);
  devices.emplace_back("host");
  return devices;
}

Device default_device() {
  if (scoped_device != nullptr) return Device(*scoped_device);
  static const Device chosen = choose_default();
  return chosen;
}

DeviceScope::DeviceScope(Device device) : outer_(std::exchange(scoped_device, &device.context())) {}
DeviceScope::~DeviceScope() { scoped_device = outer_; }

}  // namespace ingot
