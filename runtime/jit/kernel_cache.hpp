// Compiles each kernel once, by its kernel IR, unless a state folder or the disk cache has it.
#pragma once
#include <map>
#include <mutex>

#include "codegen/schedule/schedule.hpp"
#include "runtime/backend.hpp"
#include "runtime/jit/disk_cache.hpp"
#include "runtime/jit/dump.hpp"
#include "runtime/jit/saving/saved_kernel.hpp"

namespace ingot::runtime {

struct ReadyKernel {
  std::shared_ptr<const LoadedKernel> loaded;
  std::shared_ptr<const SavedKernel> saved;
};

class KernelCache {
 public:
  explicit KernelCache(Driver& driver);

  /// One of a schedule's kernels. Threads that want the same one wait for a single compilation.
  ReadyKernel get(kir::Kernel kernel, const codegen::Schedule& schedule, const ir::Graph& operations,
                  Counters& counters);
  /// Takes a kernel from a state folder.
  void adopt(std::shared_ptr<const SavedKernel> kernel);
  const Dump& dump() const { return dump_; }

 private:
  struct Entry {
    std::mutex mutex;
    ReadyKernel kernel;
  };

  std::shared_ptr<Entry> find_or_add(const ir::Hash& key);
  /// False if there is none, or the driver refuses it.
  bool load_saved(const ir::Hash& key, kir::Kernel& kernel, ReadyKernel& ready);
  std::unique_ptr<LoadedKernel> load(kir::Kernel& kernel, const SavedKernel& saved);

  Driver& driver_;
  Dump dump_;
  DiskCache disk_;
  std::mutex mutex_;
  std::map<ir::Hash, std::shared_ptr<Entry>> entries_;
};

}  // namespace ingot::runtime
