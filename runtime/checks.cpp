#include "runtime/checks.hpp"

#include <fmt/core.h>

#include <utility>

#include "ir/origin.hpp"
#include "runtime/driver.hpp"

namespace ingot::runtime {
namespace {

constexpr std::size_t flags_per_allocation = 1024;
// A loop that never reads waits for the device this often, which keeps its memory flat.
constexpr std::size_t max_unresolved = 1024;

Error index_error(const ir::Graph& graph, const Checks::Gather& gather) {
  const ir::Node& node = graph[gather.node];
  const std::int64_t extent = graph[node.operand_ids[0]].shape[node.axis];
  return {Error::Kind::Index, fmt::format("{}: an index is out of range for an axis of size {} ({})",
                                          gather.origin.operation, extent, ir::place_of(gather.origin))};
}

}  // namespace

const Error* Checks::error(ir::NodeId node) const {
  const auto found = errors_.find(node);
  return found == errors_.end() ? nullptr : &found->second;
}

void Checks::resolve() {
  for (const Gather& gather : gathers) {
    if (*gather.flag != 0) errors_.emplace(gather.node, index_error(*graph, gather));
  }
  errors_.insert(failed_calls.begin(), failed_calls.end());
  for (const Input& input : inputs) {
    if (const Error* found = input.checks->error(input.node_there)) errors_.emplace(input.node, *found);
  }
  const bool is_clean = errors_.empty() && !failure;
  for (ir::NodeId id = 0; !is_clean && id < graph->size(); ++id) {
    if (failure) errors_.emplace(id, *failure);
    for (const ir::NodeId operand : (*graph)[id].operands()) {
      if (const Error* found = error(operand)) errors_.insert_or_assign(id, *found);
    }
  }
  graph.reset();
  inputs = {};
  resolved_.store(true, std::memory_order_release);
}

void Checks::resolve_when_done() const {
  if (!is_resolved()) log_->resolve_first(number_);
}

void CheckLog::assign_flags(Checks& checks) {
  std::unique_lock lock(mutex_);
  if (unresolved_.size() >= max_unresolved) {
    lock.unlock();
    resolve();
    lock.lock();
  }
  while (free_flags_.size() < checks.gathers.size()) {
    std::uint32_t* flags = hardware_.allocate_flags(flags_per_allocation);
    for (std::size_t i = 0; i < flags_per_allocation; ++i) free_flags_.push_back(flags + i);
  }
  for (Checks::Gather& gather : checks.gathers) {
    gather.flag = free_flags_.back();
    free_flags_.pop_back();
  }
}

void CheckLog::add(std::shared_ptr<Checks> checks) {
  const std::scoped_lock lock(mutex_);
  if (checks->log_ == nullptr) {
    checks->log_ = this;
    checks->number_ = resolved_ + unresolved_.size() + 1;
  }
  unresolved_.push_back(std::move(checks));
}

// Other threads go on flushing while this one waits.
void CheckLog::resolve() {
  std::unique_lock lock(mutex_);
  const std::uint64_t count = resolved_ + unresolved_.size();
  lock.unlock();
  hardware_.wait();
  resolve_first(count);
}

void CheckLog::resolve_first(std::uint64_t count) {
  std::unique_lock lock(mutex_);
  while (resolved_ < count) {
    const std::shared_ptr<Checks> checks = unresolved_.front();
    if (checks->log_ == this) {
      checks->resolve();
      if (const Error* error = checks->error(checks->apart); error != nullptr && !unread_) unread_ = *error;
      // From the last, so that a loop's plan gets the same flags again and its replay stays as it is.
      for (std::vector<Checks::Gather>& gathers = checks->gathers; !gathers.empty(); gathers.pop_back()) {
        *gathers.back().flag = 0;
        free_flags_.push_back(gathers.back().flag);
      }
    } else if (!checks->is_resolved()) {
      lock.unlock();  // no two logs are ever locked together
      checks->resolve_when_done();
      lock.lock();
      continue;
    }
    unresolved_.pop_front();
    ++resolved_;
  }
}

void CheckLog::throw_unread() {
  const std::scoped_lock lock(mutex_);
  if (const std::optional<Error> error = std::exchange(unread_, {})) throw Error(*error);
}

}  // namespace ingot::runtime
