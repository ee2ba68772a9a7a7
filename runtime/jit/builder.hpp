// Schedules and compiles optimizations, and remembers the results, so that a model's repeated layers are built once.
#pragma once
#include "runtime/jit/blueprint.hpp"
#include "runtime/jit/kernel_cache.hpp"

namespace ingot::runtime {

/// An optimization's kernels, ready to launch.
struct Compiled {
  codegen::Schedule schedule;        ///< with no kernel IR any more
  std::vector<ReadyKernel> kernels;  ///< one for each launch
};

/// A blueprint, ready to link.
struct Built {
  std::shared_ptr<const Blueprint> blueprint;
  std::vector<std::shared_ptr<const Compiled>> compiled;  ///< one for each optimization; null where building failed
  std::vector<std::string> failures;                      ///< a cause for each distinct one that failed
};

class Builder {
 public:
  explicit Builder(Driver& driver) : kernels_(driver) {}

  /// One of a blueprint's optimizations. Throws if it cannot be built.
  std::shared_ptr<const Compiled> build(const Blueprint& blueprint, std::size_t step, Choice choice,
                                        Counters& counters);
  /// All of them, in parallel.
  Built build(std::shared_ptr<const Blueprint> blueprint, Counters& counters);

  KernelCache& kernels() { return kernels_; }

 private:
  struct Key {
    GraphKey graph;
    bool is_deterministic;
    Choice choice;
    ir::Hash target;
    auto operator<=>(const Key&) const = default;
  };

  std::shared_ptr<const Compiled> find(const Key& key);
  std::shared_ptr<const Compiled> compile(const Blueprint& blueprint, std::size_t step, const Key& key,
                                          Counters& counters);

  KernelCache kernels_;
  std::mutex mutex_;
  std::map<Key, std::shared_ptr<const Compiled>> compiled_;
};

}  // namespace ingot::runtime
