#include "ingot/device.hpp"

#include <algorithm>
#include <bit>
#include <optional>
#include <ostream>

#include "ingot/memory.hpp"
#include "ir/fail.hpp"
#include "runtime/context.hpp"
#include "runtime/jit/saving/state_folder.hpp"
#include "runtime/loans.hpp"
#include "runtime/remote_backend.hpp"
#include "runtime/stream.hpp"

namespace ingot {
namespace {

/// A saved random state, in little-endian words. The tag ends in the format's version.
struct RandomState {
  std::array<char, 8> tag{'i', 'n', 'g', 'o', 't', 'r', 'n', '1'};
  runtime::Draw next{};
};
using RandomStateBytes = std::array<std::byte, sizeof(RandomState)>;
static_assert(std::endian::native == std::endian::little);

void use_threads(const char* operation, const Device& device, int count, const std::shared_ptr<Executor>& executor) {
  device.context().require_usable();
  if (device.context().hardware().use_threads(count, executor)) return;
  fail(Error::Kind::Unsupported, "{}: it is for the cpu device, not {}", operation, device.name());
}

runtime::Context& open_named(const char* name) {
  if (name == nullptr) fail(Error::Kind::Argument, "Device: the name is a null pointer");
  return runtime::open_device(name);
}

}  // namespace

Device::Device(std::string_view name) : context_(&runtime::open_device(name)) {}
Device::Device(const char* name) : context_(&open_named(name)) {}
Device::Device(const std::string& name) : context_(&runtime::open_device(name)) {}

Device Device::cuda_on_stream(int ordinal, void* cuda_stream) {
  if (ordinal < 0) fail(Error::Kind::Argument, "cuda_on_stream: the ordinal is negative: {}", ordinal);
  runtime::Context& card = runtime::open_device(fmt::format("cuda:{}", ordinal));
  card.require_usable();
  return Device(card.sibling_on(*dynamic_cast<runtime::Driver&>(card.hardware()).on_stream(cuda_stream)));
}

std::string Device::name() const { return context_->name(); }
std::string Device::description() const { return context_->hardware().description(); }

DTypeUsage Device::usage(DType dtype) const {
  if (ir::is_fp8(dtype)) return {true, false, false};
  return {true, context_->hardware().computes(dtype), context_->hardware().accelerates(dtype)};
}

void Device::flush() const { context_->stream().flush(); }

void Device::sync() const {
  flush();
  context_->checks.resolve();
  runtime::settle_loans();
  context_->checks.throw_unread();
}

void* Device::native_stream() const {
  context_->require_usable();
  void* stream = context_->hardware().native_stream();
  if (stream == nullptr) fail(Error::Kind::Unsupported, "native_stream: {} has no CUDA or HIP stream", name());
  return stream;
}

void Device::set_threads(int count) const {
  if (count < 0) fail(Error::Kind::Argument, "set_threads: the count is negative: {}", count);
  use_threads("set_threads", *this, count, nullptr);
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): the public signature says that it is kept
void Device::set_executor(std::shared_ptr<Executor> executor) const { use_threads("set_executor", *this, 0, executor); }

void Device::seed(std::uint64_t seed) const { context_->set_random({seed, 0}); }
std::uint64_t Device::current_seed() const { return context_->advance_random(0).seed; }

std::vector<std::byte> Device::rng_state() const {
  const auto bytes = std::bit_cast<RandomStateBytes>(RandomState{.next = context_->advance_random(0)});
  return {bytes.begin(), bytes.end()};
}

void Device::restore_rng_state(std::span<const std::byte> state) const {
  RandomStateBytes bytes{};
  if (state.size() != bytes.size()) {
    fail(Error::Kind::Argument, "restore_rng_state: a state has {} bytes, not {}", bytes.size(), state.size());
  }
  std::ranges::copy(state, bytes.begin());
  const auto saved = std::bit_cast<RandomState>(bytes);
  if (saved.tag != RandomState().tag) {
    fail(Error::Kind::Argument, "restore_rng_state: these bytes did not come from rng_state()");
  }
  context_->set_random(saved.next);
}

void Device::set_fusion(bool enabled) const { context_->fuses = enabled; }
void Device::set_deterministic(bool enabled) const { context_->is_deterministic = enabled; }

void Device::set_memory_limit(std::int64_t bytes) const {
  if (bytes < 0) fail(Error::Kind::Argument, "set_memory_limit: the limit is negative: {}", bytes);
  context_->require_usable();
  context_->pool.set_limit(bytes);
}

void Device::trim_memory() const {
  context_->require_usable();
  runtime::settle_loans();
  context_->pool.trim();
}

Stats Device::stats() const {
  context_->require_usable();
  const runtime::Counters& counters = context_->counters;
  Stats stats{};
  stats.ops = counters.ops;
  stats.plans = counters.plans;
  stats.compiles = counters.compiles;
  stats.cache_loads = counters.cache_loads;
  stats.launches = counters.launches;
  stats.replays = counters.replays;
  stats.fallbacks = counters.fallbacks;
  stats.tunings = counters.tunings;
  context_->pool.report(stats);
  if (auto* remote = dynamic_cast<runtime::RemoteBackend*>(&context_->hardware())) remote->add_served(stats);
  return stats;
}

void Device::save_state(const std::filesystem::path& folder) const try {
  context_->require_usable();
  const std::vector<std::shared_ptr<runtime::BoundPlan>> plans = context_->plans.all();
  std::vector<const runtime::Executable*> executables;
  for (const auto& plan : plans) {
    if (plan->executable) plan->executable->list_parts(executables);
  }
  runtime::SavedStates* states = context_->backend().saved_states();
  runtime::write_state(folder, states == nullptr ? runtime::State() : states->gather(executables));
} catch (const Error& error) {
  fail(error.kind(), "save_state: {}", error.what());
}

void Device::load_state(const std::filesystem::path& folder) const try {
  context_->require_usable();
  if (runtime::SavedStates* states = context_->backend().saved_states()) {
    states->load(folder, context_->counters);
  } else {
    runtime::read_state(folder, {});  // nothing is compiled here, but a wrong folder is refused as anywhere else
  }
} catch (const Error& error) {
  fail(error.kind(), "load_state: {}", error.what());
}

Traffic traffic(Device device) {
  const auto* backend = dynamic_cast<const runtime::PlugInBackend*>(&device.context().hardware());
  return backend == nullptr ? Traffic{} : backend->traffic();
}

PersistentScope::PersistentScope() {
  runtime::try_flush_thread();
  outer_ = runtime::set_persistent(true);
}

PersistentScope::~PersistentScope() {
  runtime::try_flush_thread();
  runtime::set_persistent(outer_);
}

std::ostream& operator<<(std::ostream& out, const Device& device) { return out << device.name(); }

std::ostream& operator<<(std::ostream& out, const Stats& stats) {
  return out << fmt::format(
             "ops {}, plans {}, compiles {}, cache loads {}, launches {}, replays {}, fallbacks {}, allocations {}, "
             "bytes in use {}, reserved {}, peak {}, tunings {}, persistent {}",
             stats.ops, stats.plans, stats.compiles, stats.cache_loads, stats.launches, stats.replays, stats.fallbacks,
             stats.allocations, stats.bytes_in_use, stats.bytes_reserved, stats.peak_bytes, stats.tunings,
             stats.bytes_persistent);
}

}  // namespace ingot
