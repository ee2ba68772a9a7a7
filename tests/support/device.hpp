// The device under test: its modes and its counters.
#pragma once
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "ingot/device.hpp"
#include "ingot/error.hpp"

namespace ingot::test {

/// Whether the device under test is of this kind: "host", "sim". A DeviceScope changes nothing.
bool device_is(std::string_view kind);
/// Whether the default device's description has these words.
bool is_described_as(std::string_view words);

/// Whether the default device runs shaders, which may take subnormal numbers, other than F16 ones, for zero.
bool may_flush_subnormals();
/// WGSL has no atomics on F64, so such a scatter_add falls back to the host.
bool runs_wgsl();

enum class Mode : std::uint8_t {
  Fused,    ///< as a user gets it
  Unfused,  ///< a kernel for each primitive
  Exact,    ///< fused, with sizes compiled in
  Generic,  ///< fused, with sizes as arguments
};
std::string name(Mode mode);

/// Puts the default device in a mode until the scope ends.
class ModeScope {
 public:
  [[nodiscard]] explicit ModeScope(Mode mode);
  ~ModeScope();
  ModeScope(const ModeScope&) = delete;
  ModeScope& operator=(const ModeScope&) = delete;

 private:
  Device device_;
};

/// Runs `test` in both modes, and checks that no kernel falls back.
void fused_and_unfused(const std::function<void()>& test);

/// What the default device has done since this was made.
class Counter {
 public:
  std::int64_t ops() const { return since(&Stats::ops); }
  std::int64_t plans() const { return since(&Stats::plans); }
  std::int64_t compiles() const { return since(&Stats::compiles); }
  std::int64_t launches() const { return since(&Stats::launches); }
  std::int64_t replays() const { return since(&Stats::replays); }
  std::int64_t fallbacks() const { return since(&Stats::fallbacks); }
  std::int64_t allocations() const { return since(&Stats::allocations); }
  std::int64_t bytes_in_use() const { return since(&Stats::bytes_in_use); }

 private:
  static Stats settled(const Device& device);
  std::int64_t since(std::int64_t Stats::* counter) const { return device_.stats().*counter - start_.*counter; }

  Device device_ = default_device();
  Stats start_ = settled(device_);
};

/// Checks that `action` throws an Error of this kind whose message contains `text`.
void check_fails(Error::Kind kind, std::string_view text, const std::function<void()>& action);

/// Says that a test cannot run here, and why.
void say_skipped(std::string_view reason);

}  // namespace ingot::test
