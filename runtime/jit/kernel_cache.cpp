#include "runtime/jit/kernel_cache.hpp"

#include "codegen/kir/hash.hpp"
#include "ingot/error.hpp"

namespace ingot::runtime {
namespace {

// Past this the cache starts afresh. Plans keep the kernels that they use.
constexpr std::size_t max_kernels = 16384;

}  // namespace

KernelCache::KernelCache(Driver& driver)
    : driver_(driver), dump_(driver), disk_("kernel", {driver.binary_kind(), driver.compiler_version()}) {}

std::shared_ptr<KernelCache::Entry> KernelCache::find_or_add(const ir::Hash& key) {
  const std::scoped_lock lock(mutex_);
  if (entries_.size() >= max_kernels) entries_.clear();
  std::shared_ptr<Entry>& entry = entries_[key];
  if (entry == nullptr) entry = std::make_shared<Entry>();
  return entry;
}

void KernelCache::adopt(std::shared_ptr<const SavedKernel> kernel) {
  const std::shared_ptr<Entry> entry = find_or_add(kernel->key);
  const std::scoped_lock lock(entry->mutex);
  if (entry->kernel.loaded == nullptr) entry->kernel.saved = std::move(kernel);
}

std::unique_ptr<LoadedKernel> KernelCache::load(kir::Kernel& kernel, const SavedKernel& saved) {
  kernel.name = saved.name;
  return driver_.load(kernel, saved.binary);
}

bool KernelCache::load_saved(const ir::Hash& key, kir::Kernel& kernel, ReadyKernel& ready) {
  if (ready.saved == nullptr) {
    const std::optional<std::string> payload = disk_.find(key);
    if (!payload) return false;
    ready.saved = std::make_shared<SavedKernel>(SavedKernel::from_payload(key, *payload));
  }
  try {
    ready.loaded = load(kernel, *ready.saved);
    return true;
  } catch (const Error&) {
    return false;
  }
}

ReadyKernel KernelCache::get(kir::Kernel kernel, const codegen::Schedule& schedule, const ir::Graph& operations,
                             Counters& counters) {
  const ir::Hash key = kir::hash(kernel);
  const std::shared_ptr<Entry> entry = find_or_add(key);
  const std::scoped_lock lock(entry->mutex);
  ReadyKernel& ready = entry->kernel;
  if (ready.loaded) return driver_.checks_sizes() ? ReadyKernel{load(kernel, *ready.saved), ready.saved} : ready;
  if (load_saved(key, kernel, ready)) {
    ++counters.cache_loads;
    return ready;
  }

  kir::verify(kernel);
  Binary binary = driver_.compile(kernel, dump_.is_on());
  ++counters.compiles;
  if (dump_.is_on()) dump_.add_kernel(kernel, schedule, operations, std::move(binary.listings));
  auto saved = std::make_shared<SavedKernel>(SavedKernel{key, kernel.name, std::move(binary)});
  ready = {load(kernel, *saved), saved};
  if (disk_.is_on()) disk_.store(key, saved->payload());
  return ready;
}

}  // namespace ingot::runtime
