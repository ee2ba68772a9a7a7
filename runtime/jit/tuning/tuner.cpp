#include "runtime/jit/tuning/tuner.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>

#include "ir/fail.hpp"
#include "runtime/jit/parallel.hpp"
#include "runtime/jit/tuning/trial.hpp"
#include "runtime/settings.hpp"

namespace ingot::runtime {
namespace {

using fusion::Optimization;

constexpr double default_budget_seconds = 10;
// Of the budget. No compilation starts after that, and timing then has the rest.
constexpr double compiling_share = 0.7;
// Every schedule of less than this takes about as long as its launch.
constexpr std::int64_t min_bytes_to_tune = std::int64_t{128} << 10;
// A system that overcommits would grant more than it has, and kill the process when the trial touches it.
constexpr std::int64_t max_cpu_trial_bytes = std::int64_t{512} << 20;
// Candidates take turns, so that a clock that drifts with the heat treats them alike.
constexpr int rounds = 5;
constexpr int min_runs = 4;             // to compare anything: two candidates, each warmed up first
constexpr double hopeless_ratio = 1.5;  // to the best: such a candidate is timed no more
constexpr double noise_ratio = 1.02;    // by which a candidate must beat the heuristic

bool has_product(const Optimization& optimization) {
  return optimization.anchor != ir::no_node && optimization.graph[optimization.anchor].op == ir::Op::Matmul;
}

// Elementwise work alone has nothing that could run apart from the rest.
bool has_unfused_path(const Optimization& optimization) {
  const auto does_work = [](const ir::Node& node) { return ir::info(node.op).cost > 0; };
  const bool is_elementwise = optimization.anchor == ir::no_node && !optimization.domain;
  return !is_elementwise && std::ranges::count_if(optimization.graph.nodes, does_work) > 1;
}

/// Only to tell which optimizations matter most.
double rough_seconds(const ir::Graph& graph, const ir::Target& target) {
  const double rate = std::max(target.matrix.operations_per_second / 2, target.instructions_per_second);
  double bytes = 0, multiplications = 0;
  for (const ir::NodeId output : graph.outputs) bytes += static_cast<double>(graph[output].bytes());
  for (const ir::Node& node : graph.nodes) {
    if (node.op == ir::Op::Input) bytes += static_cast<double>(node.bytes());
    if (node.op != ir::Op::Matmul) continue;
    multiplications += static_cast<double>(node.size()) * static_cast<double>(graph[node.operand_ids[0]].shape[-1]);
  }
  return target.launch_seconds + std::max(bytes / target.bytes_per_second, multiplications / rate);
}

struct Candidate {
  int variant;
  std::shared_ptr<const Compiled> compiled = nullptr;
  std::string failure = {};
  std::vector<double> timings = {};  ///< in ascending order

  double seconds() const { return timings.empty() ? HUGE_VAL : timings[(timings.size() - 1) / 2]; }
};

}  // namespace

class Tuner::Deadline {
 public:
  explicit Deadline(double seconds) : seconds_(seconds) {}
  bool has_passed() const { return std::chrono::duration<double>(Clock::now() - start_).count() > seconds_; }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
  double seconds_;
};

/// The candidates for one size class.
struct Tuner::Contest {
  ir::Hash size_class;
  const ir::Graph* graph;
  std::vector<std::size_t> steps;     ///< that fall into it. The first stands for all
  double weight;                      ///< their rough seconds
  std::vector<Candidate> candidates;  ///< the heuristic's is the first
  std::string failure = {};           ///< of the timing

  const Candidate& winner() const {
    const Candidate& best = *std::ranges::min_element(candidates, {}, &Candidate::seconds);
    return best.seconds() * noise_ratio < candidates[0].seconds() ? best : candidates[0];
  }
};

Tuner::Tuner(Driver& driver, Builder& builder)
    : driver_(driver),
      builder_(builder),
      budget_seconds_(number_setting("INGOT_TUNING_SECONDS", default_budget_seconds)),
      tunings_(driver) {}

bool Tuner::could_improve(const Built& built, std::size_t step) const {
  const Optimization& optimization = built.blueprint->plan.optimizations[step];
  const auto is_large = [](const ir::Node& node) { return node.bytes() >= min_bytes_to_tune; };
  const bool has_choice =
      built.compiled[step]->schedule.variants > 1 || (has_product(optimization) && has_unfused_path(optimization));
  return budget_seconds_ > 0 && has_choice && std::ranges::any_of(optimization.graph.nodes, is_large);
}

/// Those that are not decided yet, costliest first. The others' results go into `choices`.
std::vector<Tuner::Contest> Tuner::find_contests(const Built& built, std::vector<Choice>& choices) {
  std::vector<Contest> contests;
  for (std::size_t step = 0; step < choices.size(); ++step) {
    if (!could_improve(built, step)) continue;
    const Optimization& optimization = built.blueprint->plan.optimizations[step];
    const ir::Graph& graph = optimization.graph;
    const ir::Hash key = size_class(graph, choices[step].sizes);
    auto contest = std::ranges::find(contests, key, &Contest::size_class);
    if (contest == contests.end()) {
      if (const std::optional<int> known = tunings_.find(key)) {
        choices[step].variant = *known;
        continue;
      }
      contest = contests.insert(contest, {key, &graph, {}, 0, {{0, built.compiled[step]}}});
      for (int variant = 1; variant < built.compiled[step]->schedule.variants; ++variant) {
        contest->candidates.push_back({variant});
      }
      if (has_unfused_path(optimization)) contest->candidates.push_back({unfused_variant});
    }
    contest->steps.push_back(step);
    contest->weight += rough_seconds(graph, driver_.target());
  }
  std::ranges::stable_sort(contests, std::greater(), &Contest::weight);
  return contests;
}

void Tuner::compile(const Blueprint& blueprint, std::span<Contest> contests, Deadline deadline, Counters& counters) {
  std::vector<std::pair<std::size_t, Candidate*>> tasks;
  for (Contest& contest : contests) {
    for (Candidate& candidate : std::span(contest.candidates).subspan(1))
      tasks.emplace_back(contest.steps[0], &candidate);
  }
  in_parallel(tasks.size(), [&](std::size_t i) {
    if (deadline.has_passed()) return;
    const auto [step, candidate] = tasks[i];
    try {
      candidate->compiled =
          builder_.build(blueprint, step, {blueprint.choices[step].sizes, candidate->variant}, counters);
    } catch (const std::exception& error) {
      candidate->failure = error.what();
    }
  });
}

void Tuner::time(Contest& contest, std::int64_t spare_bytes, Deadline deadline) {
  std::vector<Candidate*> runners;
  std::vector<const Compiled*> compiled;
  for (Candidate& candidate : contest.candidates) {
    if (candidate.compiled == nullptr) continue;
    runners.push_back(&candidate);
    compiled.push_back(candidate.compiled.get());
  }
  if (runners.size() < 2 || Trial::bytes_for(*contest.graph, compiled) > spare_bytes) return;
  if (flag_ == nullptr) flag_ = driver_.allocate_flags(1);
  Trial trial(driver_, *contest.graph, compiled, flag_);
  for (int round = 0; round < rounds; ++round) {
    for (std::size_t i = 0; i < runners.size() && !deadline.has_passed(); ++i) {
      Candidate& runner = *runners[i];
      if (round > 1 && runner.seconds() > hopeless_ratio * contest.winner().seconds()) continue;
      runner.timings.push_back(trial.time(i));
      std::ranges::sort(runner.timings);
    }
  }
}

void Tuner::report(const Contest& contest) const {
  std::string text = ir::to_string(*contest.graph) + fmt::format("steps of its plan: {}\n", contest.steps.size());
  for (const Candidate& candidate : contest.candidates) {
    const std::string name = candidate.variant == unfused_variant ? "unfused" : std::to_string(candidate.variant);
    const std::string time =
        candidate.timings.empty() ? "not timed" : fmt::format("{:.2f} us", candidate.seconds() * 1e6);
    text += fmt::format("{} {:>7} {:>12}  {}\n", &candidate == &contest.winner() ? '*' : ' ', name, time,
                        candidate.compiled ? candidate.compiled->schedule.description : candidate.failure);
  }
  if (!contest.failure.empty()) text += "failed: " + contest.failure + '\n';
  builder_.kernels().dump().write(contest.candidates[0].compiled->kernels.back().saved->name,
                                  std::array{Listing{"tuning", text}});
}

std::vector<Choice> Tuner::tune(const Built& built, std::int64_t spare_bytes, Counters& counters) {
  const std::scoped_lock lock(mutex_);
  if (driver_.target().kind == ir::Target::Kind::Cpu) spare_bytes = std::min(spare_bytes, max_cpu_trial_bytes);
  const double timing_seconds = (1 - compiling_share) * budget_seconds_;
  std::vector<Choice> choices = built.blueprint->choices;
  std::vector<Contest> contests = find_contests(built, choices);
  std::erase_if(contests, [&](const Contest& contest) {
    return Trial::bytes_for(*contest.graph, {}) > spare_bytes ||
           min_runs * rough_seconds(*contest.graph, driver_.target()) > timing_seconds;
  });
  compile(*built.blueprint, contests, Deadline(compiling_share * budget_seconds_), counters);
  const Deadline deadline(timing_seconds);
  for (Contest& contest : contests) {
    try {
      if (!deadline.has_passed()) time(contest, spare_bytes, deadline);
    } catch (const std::exception& error) {
      contest.failure = error.what();  // the user's work does not depend on it, so it goes on
    }
    if (builder_.kernels().dump().is_on()) report(contest);
    if (contest.candidates[0].timings.empty()) continue;
    ++counters.tunings;
    for (const std::size_t step : contest.steps) choices[step].variant = contest.winner().variant;
    const auto had_its_turn = [](const Candidate& each) { return !each.timings.empty() || !each.failure.empty(); };
    if (std::ranges::all_of(contest.candidates, had_its_turn))
      tunings_.insert(contest.size_class, choices[contest.steps[0]]);
  }
  return choices;
}

}  // namespace ingot::runtime
