#include "runtime/jit/ahead_of_time.hpp"

#include <mutex>
#include <set>

#include "codegen/kir/hash.hpp"
#include "codegen/targets.hpp"
#include "runtime/context.hpp"
#include "runtime/jit/parallel.hpp"
#include "runtime/jit/saving/state_folder.hpp"
#include "runtime/plug_in.hpp"

namespace ingot::runtime {
namespace {

struct Toolchain {
  ir::Target target;
  std::string binary_kind;
  std::function<Binary(const kir::Kernel&)> compile;
};

Toolchain open_toolchain(std::string_view name) {
  if (name == "cpu") {
    auto& driver = dynamic_cast<Driver&>(open_device(name).hardware());
    return {driver.target(), driver.binary_kind(),
            [&](const kir::Kernel& kernel) { return driver.compile(kernel, false); }};
  }
  const codegen::NamedTarget& named = codegen::find_target(name);
  const CrossCompiler compile = open_cross_compiler(named.device);
  return {named.target, named.target.architecture,
          [&named, compile](const kir::Kernel& kernel) { return compile(kernel, named.target); }};
}

std::shared_ptr<const Blueprint> draw(const ir::Graph& graph, const ir::Target& target) {
  auto blueprint =
      std::make_shared<Blueprint>(Blueprint{.graph = std::make_shared<ir::Graph>(graph), .target = target});
  blueprint->plan = fusion::plan(graph, target, std::vector(graph.nodes.size(), false));
  blueprint->choices.resize(blueprint->plan.optimizations.size());
  return blueprint;
}

std::vector<kir::Kernel> distinct_kernels(const State& state) {
  std::vector<kir::Kernel> kernels;
  std::set<GraphKey> scheduled;
  std::set<ir::Hash> seen;
  for (const auto& blueprint : state.plans) {
    for (std::size_t step = 0; step < blueprint->choices.size(); ++step) {
      if (!scheduled.insert(GraphKey::of(blueprint->plan.optimizations[step].graph)).second) continue;
      for (codegen::Launch& launch : blueprint->schedule(step).launches) {
        if (seen.insert(kir::hash(launch.kernel)).second) kernels.push_back(std::move(launch.kernel));
      }
    }
  }
  return kernels;
}

}  // namespace

void compile_state(std::span<const ir::Graph> graphs, std::string_view target, const std::filesystem::path& folder,
                   const Progress& progress) {
  const Toolchain toolchain = open_toolchain(target);
  State state{toolchain.binary_kind};
  for (const ir::Graph& graph : graphs) {
    if (!graph.outputs.empty()) state.plans.push_back(draw(graph, toolchain.target));
  }
  const std::vector<kir::Kernel> kernels = distinct_kernels(state);
  state.kernels.resize(kernels.size());
  std::mutex mutex;
  std::size_t done = 0;
  in_parallel(kernels.size(), [&](std::size_t i) {
    const kir::Kernel& kernel = kernels[i];
    kir::verify(kernel);
    state.kernels[i] =
        std::make_shared<SavedKernel>(SavedKernel{kir::hash(kernel), kernel.name, {toolchain.compile(kernel).code}});
    const std::scoped_lock lock(mutex);
    if (progress) progress(++done, kernels.size());
  });
  write_state(folder, state);
}

}  // namespace ingot::runtime
