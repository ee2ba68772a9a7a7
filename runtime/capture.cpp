#include "runtime/capture.hpp"

#include <algorithm>

#include "runtime/context.hpp"
#include "runtime/host/backend.hpp"
#include "runtime/packed.hpp"
#include "runtime/stream.hpp"

namespace ingot::runtime {
namespace {

thread_local Capture* innermost = nullptr;
std::atomic<std::uint64_t> capture_count = 0;
std::atomic<std::uint32_t> value_count = 0;

}  // namespace

void trim_capture_device() noexcept {
  if (Context* context = opened_capture_device) context->pool.trim();
}

Context& capture_device() {
  static Context& context = *(opened_capture_device = new Context("capture", make_host_backend()));
  return context;
}

Capture::Capture()
    : scope_(std::make_unique<DeviceScope>(Device(capture_device()))),
      outer_(std::exchange(innermost, this)),
      id_(++capture_count) {}

Capture::~Capture() {
  Capture* inner = nullptr;
  for (Capture* each = innermost; each != nullptr && each != this; each = each->outer_) inner = each;
  if (inner == nullptr) {
    innermost = outer_;
  } else {
    // The one that ends later is left to put back the first default device.
    inner->outer_ = outer_;
    std::swap(inner->scope_, scope_);
  }
}

Capture* Capture::active() {
  return innermost != nullptr && is_capture_device(default_device().context()) ? innermost : nullptr;
}

Value* record_captured(const ir::Primitive& primitive, std::span<Value* const> operands) {
  if (primitive.size() != 0 && std::ranges::any_of(operands, &Value::packed)) {
    return record_unpacking(primitive, operands, record_captured);
  }
  Value* value = capture_device().stream().adopt(primitive, {});
  if (primitive.size() == 0) return value;
  value->stored = false;
  value->node = static_cast<ir::NodeId>(value_count++);
  for (std::size_t i = 0; i < operands.size(); ++i) retain(value->operands[i] = operands[i]);
  return value;
}

// By their difference, since the count wraps.
bool is_recorded_before(const Value* a, const Value* b) {
  return static_cast<std::int32_t>(static_cast<std::uint32_t>(a->node) - static_cast<std::uint32_t>(b->node)) < 0;
}

}  // namespace ingot::runtime
