#include "runtime/plan_cache.hpp"

#include <algorithm>

namespace ingot::runtime {
namespace {

// Together these keep the cache near 200 MB.
constexpr std::size_t max_plans = 8192;
constexpr std::int64_t max_nodes = 400'000;

}  // namespace

std::shared_ptr<BoundPlan> PlanCache::find(const ir::Hash& key) {
  const std::scoped_lock lock(mutex_);
  const auto found = entries_.find(key);
  if (found == entries_.end()) return nullptr;
  found->second.last_use = ++clock_;
  return found->second.plan;
}

void PlanCache::insert(const ir::Hash& key, std::shared_ptr<BoundPlan> plan) {
  const std::scoped_lock lock(mutex_);
  if (entries_.size() >= max_plans || nodes_ >= max_nodes) evict_older_half();
  Entry& entry = entries_[key];
  if (!entry.plan) nodes_ += plan->graph->size();
  entry = {std::move(plan), ++clock_};
}

std::vector<std::shared_ptr<BoundPlan>> PlanCache::all() {
  const std::scoped_lock lock(mutex_);
  std::vector<std::shared_ptr<BoundPlan>> plans;
  plans.reserve(entries_.size());
  for (const auto& [key, entry] : entries_) plans.push_back(entry.plan);
  return plans;
}

void PlanCache::clear() {
  const std::scoped_lock lock(mutex_);
  entries_.clear();
  nodes_ = 0;
}

void PlanCache::evict_older_half() {
  std::vector<std::int64_t> uses;
  uses.reserve(entries_.size());
  for (const auto& [key, entry] : entries_) uses.push_back(entry.last_use);
  const auto median = uses.begin() + (std::ssize(uses) - 1) / 2;
  std::ranges::nth_element(uses, median);
  std::erase_if(entries_, [&](const auto& pair) { return pair.second.last_use <= *median; });
  nodes_ = 0;
  for (const auto& [key, entry] : entries_) nodes_ += entry.plan->graph->size();
}

}  // namespace ingot::runtime
