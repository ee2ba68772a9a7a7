#include "runtime/inspect/report.hpp"

#include <algorithm>
#include <map>

#include "ir/add_once.hpp"
#include "ir/fail.hpp"
#include "ir/origin.hpp"
#include "runtime/inspect/holders.hpp"

namespace ingot::runtime::inspect {
namespace {

using fusion::Cause;
using fusion::Optimization;
using ir::NodeId;
using ir::Op;

// Far past any memory, and low enough for two such counts to be added.
constexpr std::int64_t max_counted_bytes = std::int64_t{1} << 61;

constexpr const char* unknown_cause = "the plan is from a saved state, which keeps no reasons";

std::span<const Cause> causes_of(const fusion::Plan& plan, std::size_t step) {
  return plan.causes.empty() ? std::span<const Cause>() : plan.causes[step];
}

const char* in_words(Cause cause) {
  switch (cause) {
    case Cause::Asked: return "it is stored anyway, so it is read rather than computed again";
    case Cause::Unfused: return "fusion is off, or a fused kernel could not be built";
    case Cause::Reduction:
      return "it is a reduction's result, which fuses only into a kernel over the same rows that needs just each row's "
             "own";
    case Cause::ColumnSum: return "it is a sum over all rows, which is whole only when this kernel ends";
    case Cause::Product: return "a product takes in only the elementwise work after it, which ends here";
    case Cause::Factor: return "it is an operand of a product, which would compute it again for each tile";
    case Cause::Pick: return "it is picked from a large product at once, so that later work can take that buffer";
    case Cause::Update: return "an update may write any element, so none is final until this kernel ends";
    case Cause::Line: return "a scan or a sort takes in only the work that reads it in place, which ends here";
    case Cause::Barrier: return "a checkpoint lies in between, which such work is not put off past";
    case Cause::NoRoom:
      return "the reader has as many operations or buffers as a kernel may, or needs it at too many places";
    case Cause::Cheaper: return "storing it is cheaper than computing it again wherever it is needed";
  }
  return "";
}

/// The planner stores the end of an epilogue for its own reasons, but it is the work before it that ends the kernel.
Cause root_cause(const Optimization& optimization, NodeId output, Cause cause) {
  if (cause != Cause::Asked && cause != Cause::Cheaper && cause != Cause::Factor) return cause;
  const bool has_rows = optimization.domain && !has_norm_in_front(optimization);
  if (has_rows && optimization.graph[output].size() < optimization.domain->size()) return Cause::Reduction;
  if (optimization.anchor == ir::no_node || cause == Cause::Factor) return cause;
  return optimization.graph[optimization.anchor].op == Op::Matmul ? Cause::Product : Cause::Line;
}

bool is_update(const Optimization& optimization) {
  return optimization.anchor != ir::no_node && ir::is_update(optimization.graph[optimization.anchor].op);
}

std::vector<Work> work_of(const ir::Graph& graph) {
  std::vector<Work> work;
  for (const ir::Node& node : graph.nodes) {
    if (node.op == Op::Input || ir::is_constant(node.op)) continue;
    const std::string line = ir::place_of(node.origin);
    auto found = std::ranges::find_if(
        work, [&](const Work& known) { return known.call == node.origin.operation && known.line == line; });
    if (found == work.end()) found = work.insert(found, {node.origin.operation, line, {}});
    ir::add_once(found->primitives, std::string(ir::info(node.op).name));
  }
  return work;
}

void count_bytes(const Optimization& optimization, KernelReport& kernel) {
  const ir::Graph& graph = optimization.graph;
  const bool skips_base = is_update(optimization) && is_in_place(optimization);
  const auto add = [](std::int64_t& total, std::int64_t bytes) { total = std::min(total + bytes, max_counted_bytes); };
  std::vector<std::int64_t> needed(graph.nodes.size());
  for (const NodeId output : graph.outputs) {
    needed[output] = graph[output].size();
    add(kernel.bytes_written, graph[skips_base ? graph[output].operand_ids[2] : output].bytes());
  }
  for (NodeId id = graph.size() - 1; id >= 0; --id) {
    const ir::Node& node = graph[id];
    if (node.op == Op::Input) add(kernel.bytes_read, needed[id] * ir::size_of(node.dtype));
    for (const NodeId operand : node.operands().subspan(skips_base && id == optimization.anchor ? 1 : 0)) {
      const std::int64_t size = graph[operand].size();
      needed[operand] = ir::needs_schedule(node.op) ? size : std::min(size, needed[operand] + needed[id]);
    }
  }
}

/// Follows the plan's buffers from kernel to kernel.
class Flow {
 public:
  explicit Flow(Report& report) : report_(report) {}

  void add(const Optimization& optimization, std::span<const Cause> causes) {
    const ir::Graph& graph = optimization.graph;
    const int step = static_cast<int>(report_.size()) - 1;
    for (NodeId id = 0; id < graph.size(); ++id) {
      const auto writer = graph[id].op == Op::Input ? writers_.find(optimization.slots[id]) : writers_.end();
      if (writer == writers_.end()) continue;
      ir::add_once(write_of(writer->second).readers, step);
      write_of(writer->second).reason = writer->second.reason;
    }
    for (std::size_t i = 0; i < graph.outputs.size(); ++i) {
      const NodeId output = graph.outputs[i];
      report_.back().writes.push_back({describe(graph[output]), false, {}, {}});
      writers_[optimization.slots[output]] = {
          step, i, causes.empty() ? unknown_cause : in_words(root_cause(optimization, output, causes[i]))};
    }
  }

  void mark_results(const fusion::Storage& storage) {
    for (const NodeId result : storage.results) {
      if (const auto writer = writers_.find(storage.slot_of[result]); writer != writers_.end())
        write_of(writer->second).is_result = true;
    }
  }

 private:
  struct Writer {
    int step;
    std::size_t output;
    const char* reason;
  };

  Write& write_of(const Writer& writer) { return report_[writer.step].writes[writer.output]; }

  Report& report_;
  std::map<int, Writer> writers_;  // by slot
};

const char* why_apart(const fusion::Plan& plan, std::size_t step) {
  const Optimization &first = plan.optimizations[step], &second = plan.optimizations[step + 1];
  if (plan.causes.empty()) return unknown_cause;
  if (plan.causes[step][0] == Cause::Unfused || plan.causes[step + 1][0] == Cause::Unfused)
    return in_words(Cause::Unfused);
  if (first.anchor != ir::no_node || second.anchor != ir::no_node)
    return "a product, an update, a sort or a lone scan has its kernel to itself";
  if (first.domain || second.domain)
    return "a reduction or a scan shares its kernel only with work on the same elements";
  return "elementwise work shares a launch only if it reads the same elements, or is small and at the same depth, and "
         "if there is room";
}

}  // namespace

Report describe(const ir::Graph& graph, const fusion::Plan& plan, std::span<const Standing> standings) {
  Report report;
  Flow flow(report);
  for (std::size_t step = 0; step < plan.optimizations.size(); ++step) {
    const Optimization& optimization = plan.optimizations[step];
    KernelReport& kernel = report.emplace_back();
    kernel.name = "unscheduled";
    kernel.work = work_of(optimization.graph);
    count_bytes(optimization, kernel);
    if (is_update(optimization)) kernel.update = describe_update(graph, plan, step, standings);
    flow.add(optimization, causes_of(plan, step));
  }
  flow.mark_results(plan.storage);
  for (std::size_t step = 0; step + 1 < report.size(); ++step) {
    const auto feeds_next = [&](const Write& write) {
      return std::ranges::count(write.readers, static_cast<int>(step) + 1) > 0;
    };
    if (std::ranges::none_of(report[step].writes, feeds_next)) report[step].apart = why_apart(plan, step);
  }
  return report;
}

void add_schedule(KernelReport& kernel, const Optimization& optimization, const codegen::Schedule& schedule) {
  kernel.schedule = schedule.description;
  for (const codegen::Launch& launch : schedule.launches) {
    if (!launch.is_needed(optimization)) continue;
    if (kernel.launches++ == 0 || is_update(optimization)) kernel.name = launch.kernel.name;
  }
}

Report foresee(const ir::Graph& graph, const ir::Target& target, bool fuse, std::span<const Standing> standings) {
  const fusion::Plan plan = fusion::plan(graph, target, std::vector(graph.nodes.size(), !fuse));
  Report report = describe(graph, plan, standings);
  for (std::size_t step = 0; step < report.size(); ++step) {
    const Optimization& optimization = plan.optimizations[step];
    try {
      add_schedule(report[step], optimization, codegen::schedule({optimization, target, codegen::Sizes::Exact}));
    } catch (const Error& error) {
      report[step].schedule = fmt::format("none, so a slower path would run: {}", error.what());
    }
  }
  return report;
}

}  // namespace ingot::runtime::inspect
