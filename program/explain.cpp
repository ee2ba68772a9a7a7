#include "program/explain.hpp"

#include <algorithm>

#include "fusion/stages.hpp"
#include "ingot/explain.hpp"
#include "ir/calls.hpp"
#include "ir/origin.hpp"
#include "program/contents.hpp"
#include "runtime/capture.hpp"
#include "runtime/context.hpp"
#include "runtime/inspect/report.hpp"
#include "runtime/packed.hpp"
#include "runtime/plug_in.hpp"
#include "runtime/stream.hpp"

namespace ingot {
namespace {

std::string explain_on(Device device, const ir::Graph& graph, std::span<const runtime::Standing> standings = {}) {
  const ir::Target* target = program::target_of(device);
  if (target == nullptr) {
    return fmt::format("no kernels on {}, which interprets each primitive alone:\n\n{}", device.name(),
                       ir::to_string(graph));
  }
  if (!ir::has_calls(graph)) {
    return to_text(runtime::inspect::foresee(graph, *target, device.context().fuses, standings), device.name());
  }
  std::string text;
  for (const fusion::Stage& stage : fusion::cut_at_calls(graph)) {
    if (!stage.graph.outputs.empty()) text += explain_on(device, stage.graph) + '\n';
    if (stage.call == ir::no_node) continue;
    const ir::Origin& origin = graph[stage.call].origin;
    text += fmt::format("a call of {} ({}), which nothing fuses with\n\n", origin.operation, ir::place_of(origin));
  }
  return text;
}

}  // namespace

const ir::Target* program::target_of(Device device) {
  const runtime::Hardware* hardware = &device.context().hardware();
  if (const auto* whole = dynamic_cast<const runtime::PlugInBackend*>(hardware)) return whole->planned_target();
  const auto* driver = dynamic_cast<const runtime::Driver*>(hardware);
  return driver == nullptr ? nullptr : &driver->target();
}

std::string Program::explain(std::optional<Device> device) const {
  return explain_on(device ? *device : default_device(), graph_to_run(contents().definition, contents().overwritable));
}

std::string explain(const std::vector<Tensor>& tensors) {
  std::vector<runtime::Value*> waiting;
  for (const Tensor& tensor : tensors) {
    if (!tensor.defined())
      fail(Error::Kind::Argument, "explain: the tensor holds nothing: it was default-constructed or moved from");
    if (runtime::is_captured(*tensor.value())) {
      fail(Error::Kind::Argument,
           "explain: {} is captured, so it has no device yet: finish the recording, and explain the program",
           describe(tensor));
    }
    waiting.push_back(tensor.value());
  }
  waiting = runtime::with_parts(waiting);
  std::erase_if(waiting, std::mem_fn(&runtime::Value::is_stored));
  std::string text;
  while (!waiting.empty()) {
    runtime::Stream& stream = *waiting.front()->stream;
    const auto own =
        std::ranges::stable_partition(waiting, [&](runtime::Value* value) { return value->stream != &stream; });
    const auto [graph, standings] = stream.preview(own);
    text += (text.empty() ? "" : "\n") + explain_on(Device(stream.context()), graph, standings);
    waiting.erase(own.begin(), own.end());
  }
  return text.empty() ? "no kernels: nothing is left to compute\n" : text;
}

}  // namespace ingot
