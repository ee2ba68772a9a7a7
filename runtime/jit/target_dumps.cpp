#include "runtime/jit/target_dumps.hpp"

#include <cstdlib>
#include <deque>
#include <set>
#include <sstream>

#include "codegen/kir/hash.hpp"
#include "codegen/targets.hpp"
#include "fusion/plan.hpp"
#include "ir/fail.hpp"
#include "runtime/jit/dump.hpp"
#include "runtime/jit/parallel.hpp"
#include "runtime/jit/size_history.hpp"
#include "runtime/plug_in.hpp"
#include "runtime/settings.hpp"
#include "runtime/warning.hpp"

namespace ingot::runtime {
namespace {

/// Plans, schedules and compiles as a device of the target would, and runs nothing.
class TargetDump {
 public:
  explicit TargetDump(const codegen::NamedTarget& named)
      : target_(named.target), compile_(open_cross_compiler(named.device)), dump_(named.target) {
    if (!dump_.is_on()) fail(Error::Kind::Argument, "INGOT_DUMP must name the folder to write to");
  }

  /// A kernel that cannot be built is left out, with a warning.
  void write(std::shared_ptr<const ir::Graph> graph, Preparation preparation, const Progress& progress = {}) {
    Blueprint blueprint{std::move(graph), preparation.fuse, preparation.is_deterministic, target_};
    blueprint.plan =
        fusion::plan(*blueprint.graph, target_, std::vector(blueprint.graph->nodes.size(), !preparation.fuse));
    for (const fusion::Optimization& optimization : blueprint.plan.optimizations) {
      blueprint.choices.push_back({history_.choose(optimization, preparation)});
    }
    std::vector<Dump::Step> steps(blueprint.choices.size());
    std::size_t done = 0;
    in_parallel(steps.size(), [&](std::size_t step) {
      steps[step] = try_write(blueprint, step);
      const std::scoped_lock lock(mutex_);
      if (progress) progress(++done, steps.size());
    });
    dump_.add_plan(*blueprint.graph, blueprint.key(), blueprint.plan, steps);
  }

 private:
  Dump::Step try_write(const Blueprint& blueprint, std::size_t number) {
    try {
      Dump::Step step{blueprint.schedule(number), {}};
      for (const codegen::Launch& launch : step.schedule.launches) {
        if (!is_new(step.kernels.emplace_back(kir::hash(launch.kernel)))) continue;
        kir::verify(launch.kernel);
        dump_.add_kernel(launch.kernel, step.schedule, blueprint.plan.optimizations[number].graph,
                         compile_(launch.kernel, target_).listings);
      }
      return step;
    } catch (const Error& error) {
      warn_once(target_.architecture,
                fmt::format("a kernel for {} is left out of the dump: {}", target_.architecture, error.what()));
      return {{fmt::format("none: {}", error.what()), {}, {}}, {}};
    }
  }

  bool is_new(const ir::Hash& kernel) {
    const std::scoped_lock lock(mutex_);
    return seen_.insert(kernel).second;
  }

  const ir::Target& target_;
  CrossCompiler compile_;
  Dump dump_;
  SizeHistory history_;
  std::mutex mutex_;
  std::set<ir::Hash> seen_;
};

class DumpingBackend final : public Backend {
 public:
  DumpingBackend(std::unique_ptr<Backend> backend, const std::string& names) : backend_(std::move(backend)) {
    std::istringstream list(names);
    for (std::string name; std::getline(list, name, ',');) targets_.emplace_back(codegen::find_target(name));
  }

  Hardware& hardware() override { return backend_->hardware(); }
  SavedStates* saved_states() override { return backend_->saved_states(); }
  std::unique_ptr<Backend> on_queue(Driver& driver) override { return with_target_dumps(backend_->on_queue(driver)); }

  std::unique_ptr<Executable> prepare(std::shared_ptr<const ir::Graph> graph, Preparation preparation,
                                      Counters& counters) override {
    for (TargetDump& target : targets_) {
      if (!preparation.is_hot) target.write(graph, preparation);
    }
    return backend_->prepare(std::move(graph), preparation, counters);
  }

 private:
  std::unique_ptr<Backend> backend_;
  std::deque<TargetDump> targets_;
};

}  // namespace

void dump_for_target(ir::Graph graph, std::string_view target, const Progress& progress) {
  TargetDump(codegen::find_target(target))
      .write(std::make_shared<ir::Graph>(std::move(graph)),
             {switch_setting("INGOT_FUSION", true), Specialization::Always}, progress);
}

std::unique_ptr<Backend> with_target_dumps(std::unique_ptr<Backend> backend) {
  const std::string names = text_setting("INGOT_DUMP_TARGETS");
  if (names.empty()) return backend;
  try {
    return std::make_unique<DumpingBackend>(std::move(backend), names);
  } catch (const Error& error) {
    // A Device error would pass for a device that the machine lacks.
    fail(error.kind() == Error::Kind::Device ? Error::Kind::Argument : error.kind(), "INGOT_DUMP_TARGETS={}: {}", names,
         error.what());
  }
}

}  // namespace ingot::runtime
