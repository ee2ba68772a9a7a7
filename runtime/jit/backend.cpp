#include "runtime/jit/backend.hpp"

#include "ir/fail.hpp"
#include "runtime/host/backend.hpp"
#include "runtime/jit/executable.hpp"
#include "runtime/jit/saving/saved_plans.hpp"
#include "runtime/jit/size_history.hpp"
#include "runtime/jit/tuning/tuner.hpp"
#include "runtime/warning.hpp"

namespace ingot::runtime {
namespace {

bool is_forced(const Preparation& preparation) { return preparation.forced_variant != Preparation::no_variant; }

/// Whether no test has asked for particular kernels.
bool is_ordinary(const Preparation& preparation) {
  return preparation.specialization == Specialization::UntilSizesVary && !is_forced(preparation);
}

/// What all the queues of a card share.
struct Workshop {
  explicit Workshop(Driver& driver)
      : builder(driver), tuner(driver, builder), saved(driver, builder, tuner.budget_seconds()) {}

  SizeHistory history;
  Builder builder;
  Tuner tuner;
  SavedPlans saved;
};

class Jit final : public Backend, SavedStates {
 public:
  Jit(Driver& driver, std::shared_ptr<Workshop> workshop) : driver_(driver), workshop_(std::move(workshop)) {}

  Hardware& hardware() override { return driver_; }
  SavedStates* saved_states() override { return this; }
  std::unique_ptr<Backend> on_queue(Driver& driver) override { return std::make_unique<Jit>(driver, workshop_); }

  std::unique_ptr<Executable> prepare(std::shared_ptr<const ir::Graph> graph, Preparation preparation,
                                      Counters& counters) override {
    const Blueprint request{graph, preparation.fuse, preparation.is_deterministic, driver_.target()};
    if (preparation.is_hot) return improve(request, preparation, counters);
    if (std::optional<Built> saved = is_ordinary(preparation) ? saved_.find(request, counters) : std::nullopt) {
      choose(saved->blueprint->plan, preparation);  // so that later plans get the kernels that they got then
      return link(std::move(*saved), driver_, builder_.kernels().dump());
    }
    if (auto executable = build(request, preparation, counters)) return executable;
    return prepare_interpreted(std::move(graph), driver_);
  }

 private:
  State gather(std::span<const Executable* const> executables) override { return saved_.gather(executables); }

  void load(const std::filesystem::path& folder, Counters& counters) override {
    State state = read_state(folder, driver_.binary_kind());
    saved_.adopt(state, counters);
    // So that new sizes get the generic kernels that the state may have.
    for (const auto& adopted : state.plans) choose(adopted->plan, {.is_deterministic = adopted->is_deterministic});
    for (const Blueprint& request : state.requests) {
      prepare(request.graph, {.fuse = request.fuse, .is_deterministic = request.is_deterministic}, counters);
    }
  }

  std::vector<Choice> choose(const fusion::Plan& plan, const Preparation& preparation) {
    std::vector<Choice> choices;
    choices.reserve(plan.optimizations.size());
    for (const fusion::Optimization& optimization : plan.optimizations) {
      choices.push_back(
          {history_.choose(optimization, preparation), is_forced(preparation) ? preparation.forced_variant : 0});
    }
    return choices;
  }

  std::shared_ptr<Blueprint> draw(const Blueprint& request, const std::vector<bool>& alone,
                                  const Preparation& preparation) {
    auto blueprint = std::make_shared<Blueprint>(request);
    blueprint->plan = fusion::plan(*request.graph, request.target, alone);
    blueprint->choices = choose(blueprint->plan, preparation);
    return blueprint;
  }

  /// What cannot be built fused is tried unfused. Null if that fails too.
  std::unique_ptr<Executable> build(const Blueprint& request, const Preparation& preparation, Counters& counters) {
    std::vector<bool> alone(request.graph->nodes.size(), !request.fuse);
    for (int attempt = 0; attempt < (request.fuse ? 2 : 1); ++attempt) {
      const std::shared_ptr<Blueprint> blueprint = draw(request, alone, preparation);
      const bool is_as_saved = is_ordinary(preparation) && saved_.imitate(*blueprint);
      Built built = builder_.build(blueprint, counters);
      if (built.failures.empty()) {
        const bool is_provisional = attempt == 0 && !is_as_saved && could_improve(built, preparation);
        std::unique_ptr<Executable> executable = link(std::move(built), driver_, builder_.kernels().dump());
        executable->is_provisional = is_provisional;
        return executable;
      }
      require_memory(blueprint->plan.storage);
      report_failures(built, counters);
      for (std::size_t step = 0; const fusion::Optimization& optimization : blueprint->plan.optimizations) {
        if (built.compiled[step++] != nullptr) continue;
        for (const ir::NodeId node : optimization.sources) alone[node] = true;
      }
    }
    return nullptr;
  }

  // A value too large for one launch is too large for the memory too, which is the better message.
  void require_memory(const fusion::Storage& storage) {
    constexpr std::int64_t min_bytes_past_a_launch = std::int64_t{1} << 36;
    for (const auto& [bytes, input] : storage.slots) {
      if (input != ir::no_node || bytes < min_bytes_past_a_launch) continue;
      void* memory = driver_.allocate(static_cast<std::size_t>(bytes));
      if (memory == nullptr)
        fail(Error::Kind::OutOfMemory, "{} is out of memory: {} bytes are wanted", driver_.description(), bytes);
      driver_.release(memory);
    }
  }

  static void report_failures(const Built& built, Counters& counters) {
    counters.fallbacks += std::ssize(built.failures);
    warn_once("fallback", "a kernel could not be built, so its operations run unfused or, failing that, on the host: " +
                              built.failures.front());
  }

  bool could_improve(const Built& built, const Preparation& preparation) {
    if (preparation.is_deterministic || is_forced(preparation)) return false;
    for (std::size_t step = 0; step < built.compiled.size(); ++step) {
      if (tuner_.could_improve(built, step)) return true;
    }
    return specialized(*built.blueprint) != built.blueprint->choices;
  }

  /// Null if the better kernels cannot be built.
  std::unique_ptr<Executable> improve(const Blueprint& request, const Preparation& preparation, Counters& counters) {
    const auto blueprint = draw(request, std::vector(request.graph->nodes.size(), !request.fuse), preparation);
    blueprint->choices = specialized(*blueprint);
    Built built = builder_.build(blueprint, counters);
    if (built.failures.empty()) {
      blueprint->choices = tuner_.tune(built, preparation.spare_bytes, counters);
      built = builder_.build(blueprint, counters);
    }
    if (!built.failures.empty()) {
      report_failures(built, counters);
      return nullptr;
    }
    // Under a memory limit the tuner may have left out what a later process can do.
    if (is_ordinary(preparation) && preparation.spare_bytes == INT64_MAX) saved_.store(*blueprint);
    return link(std::move(built), driver_, builder_.kernels().dump());
  }

  Driver& driver_;
  std::shared_ptr<Workshop> workshop_;
  SizeHistory& history_ = workshop_->history;
  Builder& builder_ = workshop_->builder;
  Tuner& tuner_ = workshop_->tuner;
  SavedPlans& saved_ = workshop_->saved;
};

}  // namespace

std::unique_ptr<Backend> make_jit_backend(Driver& driver) {
  return std::make_unique<Jit>(driver, std::make_shared<Workshop>(driver));
}

}  // namespace ingot::runtime
