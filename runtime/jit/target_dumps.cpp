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
#include "runtime/jit/size_history.hpp"
#include "runtime/plug_in.hpp"
#include "runtime/warning.hpp"

namespace ingot::runtime {
namespace {

/// Plans, schedules and compiles as a device of the target would, and runs nothing.
class TargetDump {
 public:
  explicit TargetDump(const codegen::NamedTarget& named)
      : target_(named.target), compile_(open_cross_compiler(named.device)) {
    if (!dump_.is_on()) fail(Error::Kind::Argument, "INGOT_DUMP must name the folder to write to");
  }

  void write(const ir::Graph& graph, Preparation preparation) {
    const fusion::Plan plan = fusion::plan(graph, target_, std::vector(graph.nodes.size(), !preparation.fuse));
    for (const fusion::Optimization& optimization : plan.optimizations) {
      try {
        write({optimization, target_, history_.choose(optimization, preparation), 0, preparation.is_deterministic});
      } catch (const Error& error) {
        warn_once(target_.architecture, fmt::format("INGOT_DUMP_TARGETS: a kernel for {} is left out: {}",
                                                    target_.architecture, error.what()));
      }
    }
  }

 private:
  void write(const codegen::Problem& problem) {
    const codegen::Schedule schedule = codegen::schedule(problem);
    for (const codegen::Launch& launch : schedule.launches) {
      if (!is_new(launch.kernel)) continue;
      kir::verify(launch.kernel);
      std::vector<Listing> listings = compile_(launch.kernel, target_).listings;
      listings.push_back({"ops", ir::to_string(problem.graph()) + "schedule: " + schedule.description + '\n'});
      listings.push_back({"kir", kir::to_string(launch.kernel)});
      dump_.write(launch.kernel.name + '.' + target_.architecture, listings);
    }
  }

  bool is_new(const kir::Kernel& kernel) {
    const std::scoped_lock lock(mutex_);
    return seen_.insert(kir::hash(kernel)).second;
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

  std::unique_ptr<Executable> prepare(std::shared_ptr<const ir::Graph> graph, Preparation preparation,
                                      Counters& counters) override {
    for (TargetDump& target : targets_) {
      if (!preparation.is_hot) target.write(*graph, preparation);
    }
    return backend_->prepare(std::move(graph), preparation, counters);
  }

 private:
  std::unique_ptr<Backend> backend_;
  std::deque<TargetDump> targets_;
};

}  // namespace

std::unique_ptr<Backend> with_target_dumps(std::unique_ptr<Backend> backend) {
  const char* names = std::getenv("INGOT_DUMP_TARGETS");
  if (names == nullptr || *names == '\0') return backend;
  try {
    return std::make_unique<DumpingBackend>(std::move(backend), names);
  } catch (const Error& error) {
    // A Device error would pass for a device that the machine lacks.
    fail(error.kind() == Error::Kind::Device ? Error::Kind::Argument : error.kind(), "INGOT_DUMP_TARGETS={}: {}", names,
         error.what());
  }
}

}  // namespace ingot::runtime
