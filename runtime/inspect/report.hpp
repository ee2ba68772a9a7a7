// A plan in words and figures, for `explain` and for the dump's page.
#pragma once
#include <span>
#include <string>
#include <vector>

#include "codegen/schedule/schedule.hpp"
#include "fusion/plan.hpp"
#include "ir/json.hpp"
#include "runtime/storing.hpp"

namespace ingot::runtime::inspect {

/// What one call of a public function adds to a kernel.
struct Work {
  std::string call, line;
  std::vector<std::string> primitives;  ///< each once, in order
};

struct Write {
  std::string value;         ///< "f32[2, 3] from exp (model.cpp:41)"
  bool is_result = false;    ///< it outlives the run
  std::vector<int> readers;  ///< the later kernels that read it
  std::string reason;        ///< why those could not compute it themselves
};

/// One optimization, which is a kernel to its user even where it takes a few launches.
struct KernelReport {
  std::string name, schedule;
  int launches = 0;
  std::vector<Work> work;
  std::int64_t bytes_read = 0, bytes_written = 0;  ///< at the least: each element that is needed, once
  std::vector<Write> writes;
  std::string update;  ///< of one: whether it is in place, or who forces a copy
  std::string apart;   ///< why it is not one with the next kernel, if that reads nothing of its
};

using Report = std::vector<KernelReport>;

/// Tells a tensor that a gradient tape holds from any other by `standings`, if there are any. Leaves out what only a
/// schedule knows.
Report describe(const ir::Graph& graph, const fusion::Plan& plan, std::span<const Standing> standings = {});

void add_schedule(KernelReport& kernel, const fusion::Optimization& optimization, const codegen::Schedule& schedule);

/// Plans and schedules, with sizes compiled in and no tuning. Compiles nothing.
Report foresee(const ir::Graph& graph, const ir::Target& target, bool fuse, std::span<const Standing> standings = {});

/// `where` names the device or the target. Both count kernels from 1.
std::string to_text(const Report& report, std::string_view where);
ir::Json to_json(const Report& report);

}  // namespace ingot::runtime::inspect
