#include "runtime/wgpu/api.hpp"

#include <utility>

namespace ingot::runtime::wgpu {
namespace {

// The library's file name has no version, and the layouts of its structures change from one to the next.
constexpr std::uint32_t major_version = 27;

thread_local std::optional<Failure> first_failure;

void note_failure(WGPUErrorType type, WGPUStringView message) {
  if (!first_failure) first_failure = Failure{type, std::string(text(message))};
}

Api open() {
  Api opened{open_library(device_kind, {INGOT_WGPU_LIBRARIES "/libwgpu_native.so", "libwgpu_native.so"},
                          "Is wgpu-native 27 installed?")};
  // A build that was not told its version gives zero.
  if (const std::uint32_t found = opened.wgpuGetVersion() >> 24; found != major_version && found != 0) {
    fail(Error::Kind::Device, "{} is not available: {} is wgpu-native {}, and ingot needs {}", device_kind,
         opened.library.name, found, major_version);
  }
  return opened;
}

}  // namespace

const Api& api() {
  static const Api& instance = *new Api(open());
  return instance;
}

std::string_view text(WGPUStringView view) {
  if (view.data == nullptr) return {};
  return view.length == WGPU_STRLEN ? std::string_view(view.data) : std::string_view(view.data, view.length);
}

WGPUUncapturedErrorCallbackInfo error_callback() {
  return {.callback = [](const WGPUDevice*, WGPUErrorType type, WGPUStringView message, void*, void*) {
    note_failure(type, message);
  }};
}

WGPUDeviceLostCallbackInfo loss_callback() {
  return {.mode = WGPUCallbackMode_AllowSpontaneous,
          .callback = [](const WGPUDevice*, WGPUDeviceLostReason, WGPUStringView message, void*, void*) {
            note_failure(WGPUErrorType_Unknown, message);
          }};
}

std::optional<Failure> take_failure() { return std::exchange(first_failure, {}); }

void check(const char* action, std::string_view subject) {
  const std::optional<Failure> failure = take_failure();
  if (!failure) return;
  fail(failure->type == WGPUErrorType_OutOfMemory ? Error::Kind::OutOfMemory : Error::Kind::Device,
       "{}: could not {}{}{}: {}", device_kind, action, subject.empty() ? "" : " ", subject, failure->message);
}

}  // namespace ingot::runtime::wgpu
