#include "runtime/jit/saving/saved_plans.hpp"

#include <utility>

#include "ingot/error.hpp"
#include "runtime/jit/executable.hpp"
#include "runtime/jit/saving/formats.hpp"

namespace ingot::runtime {
namespace {

bool fits(const ir::MatrixUnit& made_for, const ir::MatrixUnit& at_hand) {
  if (made_for.rows == 0) return true;
  return made_for.rows == at_hand.rows && made_for.columns == at_hand.columns && made_for.depth == at_hand.depth &&
         (at_hand.takes_bf16 || !made_for.takes_bf16) && (at_hand.takes_tf32 || !made_for.takes_tf32) &&
         (at_hand.takes_i8 || !made_for.takes_i8) && (at_hand.takes_fp8 || !made_for.takes_fp8) &&
         (at_hand.takes_f64 || !made_for.takes_f64);
}

void add(State& state, const Built& built) {
  state.plans.push_back(built.blueprint);
  for (const auto& compiled : built.compiled) {
    for (const ReadyKernel& kernel : compiled->kernels) state.kernels.push_back(kernel.saved);
  }
}

}  // namespace

bool fits(const ir::Target& made_for, const ir::Target& at_hand) {
  using ir::Target;
  for (const auto limit :
       {&Target::max_buffers, &Target::max_scalars, &Target::max_workgroup_size, &Target::max_cluster_size,
        &Target::workgroup_memory_bytes, &Target::large_workgroup_memory_bytes}) {
    if (made_for.*limit > at_hand.*limit) return false;
  }
  for (const auto feature : {&Target::has_async_copies, &Target::has_warpgroups}) {
    if (made_for.*feature && !(at_hand.*feature)) return false;
  }
  return made_for.kind == at_hand.kind && made_for.architecture == at_hand.architecture &&
         made_for.vector_bytes == at_hand.vector_bytes && made_for.subgroup_size == at_hand.subgroup_size &&
         fits(made_for.matrix, at_hand.matrix);
}

SavedPlans::SavedPlans(Driver& driver, Builder& builder, double tuning_seconds)
    : driver_(driver),
      builder_(builder),
      disk_("plan", {driver.description(), driver.binary_kind(), driver.compiler_version(),
                     target_text(driver.target()), std::to_string(tuning_seconds)}) {}

std::optional<Built> SavedPlans::find(const Blueprint& request, Counters& counters) {
  const ir::Hash key = request.key();
  if (const std::scoped_lock lock(mutex_); adopted_.contains(key)) return adopted_.at(key);
  const std::optional<std::string> text = disk_.find(key);
  if (!text) return {};
  try {
    Built built =
        builder_.build(std::make_shared<Blueprint>(read_plan("a cached plan", *text, request.graph)), counters);
    if (!built.failures.empty()) return {};
    return built;
  } catch (const Error&) {
    return {};
  }
}

void SavedPlans::store(const Blueprint& blueprint) const {
  if (disk_.is_on()) disk_.store(blueprint.key(), plan_text(blueprint, WithGraph::No));
}

bool SavedPlans::imitate(Blueprint& blueprint) {
  const std::scoped_lock lock(mutex_);
  if (precedents_.empty() || blueprint.choices.empty()) return false;
  std::vector<Choice> choices;
  const ir::Target* target = &blueprint.target;
  for (const fusion::Optimization& optimization : blueprint.plan.optimizations) {
    const auto found = precedents_.find({GraphKey::of(optimization.graph), blueprint.is_deterministic});
    if (found == precedents_.end()) return false;
    const auto& [earlier, step] = found->second;
    choices.push_back(earlier->choices[step]);
    target = &earlier->target;
  }
  blueprint.choices = std::move(choices);
  blueprint.target = *target;
  return true;
}

bool SavedPlans::try_adopt(const std::shared_ptr<const Blueprint>& blueprint, Counters& counters) {
  if (!fits(blueprint->target, driver_.target())) return false;
  Built built = builder_.build(blueprint, counters);
  if (!built.failures.empty()) return false;
  const std::scoped_lock lock(mutex_);
  for (std::size_t step = 0; const fusion::Optimization& optimization : blueprint->plan.optimizations) {
    precedents_.insert_or_assign({GraphKey::of(optimization.graph), blueprint->is_deterministic},
                                 Precedent{blueprint, step++});
  }
  adopted_.insert_or_assign(blueprint->key(), std::move(built));
  return true;
}

void SavedPlans::adopt(State& state, Counters& counters) {
  for (const auto& kernel : state.kernels) builder_.kernels().adopt(kernel);
  for (std::shared_ptr<const Blueprint>& blueprint : std::exchange(state.plans, {})) {
    if (try_adopt(blueprint, counters)) {
      state.plans.push_back(std::move(blueprint));
    } else {
      state.requests.push_back(*blueprint);
    }
  }
}

State SavedPlans::gather(std::span<const Executable* const> executables) {
  State state{driver_.binary_kind()};
  for (const Executable* executable : executables) {
    const Built* built = built_of(*executable);
    if (built != nullptr) add(state, *built);
  }
  const std::scoped_lock lock(mutex_);
  for (const auto& [key, built] : adopted_) add(state, built);
  return state;
}

}  // namespace ingot::runtime
