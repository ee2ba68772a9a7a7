#include "runtime/jit/builder.hpp"

#include "runtime/jit/parallel.hpp"
#include "runtime/jit/saving/digest.hpp"
#include "runtime/jit/saving/formats.hpp"

namespace ingot::runtime {
namespace {

// Past this, the map starts afresh.
constexpr std::size_t max_compiled = 16384;

GraphKey key_of(const Blueprint& blueprint, std::size_t step) {
  return GraphKey::of(blueprint.plan.optimizations[step].graph);
}

ir::Hash key_of(const ir::Target& target) { return digest({target_text(target)}); }

}  // namespace

std::shared_ptr<const Compiled> Builder::find(const Key& key) {
  const std::scoped_lock lock(mutex_);
  const auto found = compiled_.find(key);
  return found == compiled_.end() ? nullptr : found->second;
}

std::shared_ptr<const Compiled> Builder::compile(const Blueprint& blueprint, std::size_t step, const Key& key,
                                                 Counters& counters) {
  auto compiled = std::make_shared<Compiled>();
  codegen::Schedule& schedule = compiled->schedule = blueprint.schedule(step, key.choice);
  compiled->kernels.resize(schedule.launches.size());
  in_parallel(schedule.launches.size(), [&](std::size_t i) {
    compiled->kernels[i] = kernels_.get(std::move(schedule.launches[i].kernel), schedule,
                                        blueprint.plan.optimizations[step].graph, counters);
  });
  const std::scoped_lock lock(mutex_);
  if (compiled_.size() >= max_compiled) compiled_.clear();
  compiled_.emplace(key, compiled);
  return compiled;
}

std::shared_ptr<const Compiled> Builder::build(const Blueprint& blueprint, std::size_t step, Choice choice,
                                               Counters& counters) {
  const Key key{key_of(blueprint, step), blueprint.is_deterministic, choice, key_of(blueprint.target)};
  const std::shared_ptr<const Compiled> known = find(key);
  return known ? known : compile(blueprint, step, key, counters);
}

Built Builder::build(std::shared_ptr<const Blueprint> blueprint, Counters& counters) {
  const ir::Hash target = key_of(blueprint->target);
  Built built{blueprint, {}, {}};
  std::vector<Key> keys;
  std::map<Key, std::size_t> first_with_key;
  std::vector<std::size_t> missing;
  for (std::size_t step = 0; step < blueprint->choices.size(); ++step) {
    keys.push_back({key_of(*blueprint, step), blueprint->is_deterministic, blueprint->choices[step], target});
    built.compiled.push_back(find(keys[step]));
    if (first_with_key.emplace(keys[step], step).second && built.compiled[step] == nullptr) missing.push_back(step);
  }
  in_parallel(missing.size(), [&](std::size_t i) {
    try {
      built.compiled[missing[i]] = compile(*blueprint, missing[i], keys[missing[i]], counters);
    } catch (const std::exception& error) {
      const std::scoped_lock lock(mutex_);
      built.failures.emplace_back(error.what());
    }
  });
  for (std::size_t step = 0; const Key& key : keys) built.compiled[step++] = built.compiled[first_with_key.at(key)];
  return built;
}

}  // namespace ingot::runtime
