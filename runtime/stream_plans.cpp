// What a stream does with a closed window or a job: finds its plan, gives that buffers, and runs it.
#include <algorithm>
#include <bit>
#include <mutex>

#include "ir/calls.hpp"
#include "runtime/at_exit.hpp"
#include "runtime/calls/sequence.hpp"
#include "runtime/context.hpp"
#include "runtime/stream.hpp"

namespace ingot::runtime {
namespace {

constexpr std::uint64_t has_destination = 1U << 31;

struct JobValues {
  const ir::Graph& origins;
  std::span<Value* const> values;
  std::span<std::uint64_t> bits;

  Value& operator[](ir::NodeId node) const { return *values[node]; }
  std::span<std::uint64_t> words() const { return bits; }
  const ir::Origin& origin(ir::NodeId node) const { return origins[node].origin; }
};

Preparation preparation_of(const Context& context) {
  return {context.fuses, context.specialization, context.is_deterministic, context.forced_variant};
}

std::uint64_t word_of(const Preparation& preparation) {
  return std::uint64_t{static_cast<std::uint32_t>(preparation.forced_variant)} << 32 |
         static_cast<std::uint64_t>(preparation.specialization) << 2 | (preparation.is_deterministic ? 2U : 0U) |
         (preparation.fuse ? 1U : 0U);
}

}  // namespace

void Stream::run_window(bool ends_loans) {
  forget_settled_borrowers();
  if (window_.is_empty()) return;
  context_.counters.ops += window_.recorded();
  const Preparation preparation = preparation_of(context_);
  const std::uint64_t settings = word_of(preparation) | (destined_ != nullptr ? has_destination : 0);
  const auto make_graph = [&] {
    ir::Graph graph = window_.graph();
    if (destined_ != nullptr) graph.nodes[destined_->node].is_apart = true;
    return graph;
  };
  const auto flush = [&] {
    const auto plan = find_plan(window_.close(settings, ends_loans), preparation, make_graph);
    if (plan->executable) run(*plan, window_);
  };
  context_.submit(std::cref(flush));
  effects_.clear();
}

void Stream::plan(const Job& job) { find_plan(job); }

void Stream::run(const Job& job, const ir::Graph& origins, std::span<Value* const> values,
                 std::span<std::uint64_t> words) {
  const std::scoped_lock lock(mutex_);
  const AtExit release_the_buffers([&] { buffers_.clear(); });
  const auto flush = [&] {
    const std::shared_ptr<BoundPlan> plan = find_plan(job);
    for (const ir::NodeId output : plan->graph->outputs) values[output]->node = output;
    JobValues job_values{origins, values, words};
    if (plan->executable) run(*plan, job_values);
  };
  context_.submit(std::cref(flush));
}

std::shared_ptr<BoundPlan> Stream::find_plan(const Job& job) {
  const Preparation preparation = preparation_of(context_);
  return find_plan(ir::hash(std::array{job.key.low, job.key.high, word_of(preparation)}), preparation, job.graph);
}

std::shared_ptr<BoundPlan> Stream::find_plan(const ir::Hash& key, Preparation preparation, const auto& make_graph) {
  std::shared_ptr<BoundPlan> plan = context_.plans.find(key);
  if (plan == nullptr) {
    plan = prepare(std::make_shared<ir::Graph>(make_graph()), preparation);
    if (plan->executable) ++context_.counters.plans;
    context_.plans.insert(key, plan);
  } else if (plan->executable) {
    ++context_.counters.replays;
    if (!plan->executable->is_provisional || ++plan->runs != Preparation::hot_runs) return plan;
    preparation.is_hot = true;
    preparation.spare_bytes = context_.pool.spare_bytes();
    if (std::shared_ptr<BoundPlan> better = prepare(plan->graph, preparation); better->executable) {
      context_.plans.insert(key, plan = std::move(better));
    }
  }
  return plan;
}

std::shared_ptr<BoundPlan> Stream::prepare(std::shared_ptr<const ir::Graph> graph, Preparation preparation) {
  auto plan = std::make_shared<BoundPlan>();
  plan->graph = graph;
  for (ir::NodeId id = 0; id < graph->size(); ++id) {
    if ((*graph)[id].op == ir::Op::Input) plan->inputs.push_back(id);
    if (ir::checks_indices((*graph)[id].op)) plan->gathers.push_back(id);
    if ((*graph)[id].is_apart) plan->apart = id;
  }
  if (graph->outputs.empty() && std::ranges::none_of(graph->nodes, ir::is_effect)) return plan;
  ir::verify(*graph);
  plan->executable = ir::has_calls(*graph)
                         ? prepare_sequence(context_, std::move(graph), preparation)
                         : context_.backend().prepare(std::move(graph), preparation, context_.counters);
  if (plan->executable == nullptr) return plan;
  const fusion::Storage& storage = plan->executable->storage;
  for (int slot = 0; const auto& [bytes, input] : storage.slots) {
    if (input == ir::no_node && (plan->apart == ir::no_node || slot != storage.slot_of[plan->apart]))
      plan->wants.push_back({bytes, slot});
    ++slot;
  }
  return plan;
}

// Everything that can fail cleanly comes before the first launch, which may overwrite an input.
void Stream::run(BoundPlan& plan, auto& values) {
  const fusion::Storage& storage = plan.executable->storage;
  buffers_.resize(storage.slots.size());
  context_.pool.allocate(plan.wants, buffers_);
  if (plan.apart != ir::no_node) buffers_[storage.slot_of[plan.apart]] = destination_;
  memory_.clear();
  for (const auto& [bytes, input] : storage.slots) {
    memory_.push_back((input == ir::no_node ? buffers_[memory_.size()] : values[input].buffer).memory());
  }

  std::shared_ptr<Checks> checks = gather_checks(plan, values);
  const auto doubt = [&]() -> Checks& {
    if (!checks) checks = std::make_shared<Checks>();
    checks->graph = plan.graph;
    return *checks;
  };
  try {
    context_.run(*plan.executable, {values.words(), memory_, &failed_calls_});
  } catch (const Error& error) {
    if (!storage.overwrites_inputs) {
      failed_calls_.clear();
      if (checks) context_.checks.add(checks);
      throw;
    }
    doubt().failure = error;
  }
  if (!failed_calls_.empty()) doubt().failed_calls = std::exchange(failed_calls_, {});
  if (checks) {
    checks->apart = plan.apart;
    context_.checks.add(checks);
  }
  context_.counters.launches += plan.executable->launches;

  for (const ir::NodeId node : storage.results) {
    const int slot = storage.slot_of[node];
    const ir::NodeId input = storage.slots[slot].input;
    Value& value = values[node];
    value.buffer = input == ir::no_node ? buffers_[slot] : values[input].buffer;
    value.checks = checks;
    value.stored.store(true, std::memory_order_release);
  }
}

// None if nothing can spoil the results.
std::shared_ptr<Checks> Stream::gather_checks(const BoundPlan& plan, auto& values) {
  const auto is_doubtful = [&](ir::NodeId input) {
    return values[input].checks && !values[input].checks->is_known_clean();
  };
  if (plan.gathers.empty() && std::ranges::none_of(plan.inputs, is_doubtful)) return nullptr;

  auto checks = std::make_shared<Checks>();
  checks->graph = plan.graph;
  for (const ir::NodeId input : plan.inputs) {
    if (is_doubtful(input)) checks->inputs.push_back({input, values[input].checks, values[input].node});
  }
  for (const ir::NodeId gather : plan.gathers) checks->gathers.push_back({gather, values.origin(gather)});
  context_.checks.assign_flags(*checks);
  for (const auto& gather : checks->gathers) values.words()[gather.node] = std::bit_cast<std::uintptr_t>(gather.flag);
  return checks;
}

}  // namespace ingot::runtime
