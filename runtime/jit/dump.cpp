#include "runtime/jit/dump.hpp"

#include <atomic>
#include <fstream>

#include "codegen/kir/hash.hpp"
#include "ir/fail.hpp"
#include "runtime/inspect/page.hpp"
#include "runtime/settings.hpp"
#include "runtime/warning.hpp"

namespace ingot::runtime {
namespace {

std::filesystem::path create_folder() {
  const std::string name = text_setting("INGOT_DUMP");
  if (name.empty()) return {};
  std::error_code error;
  std::filesystem::create_directories(name, error);
  std::filesystem::path folder = error ? "" : std::filesystem::absolute(name, error);
  if (error) fail(Error::Kind::File, "INGOT_DUMP: cannot create the folder {}: {}", name, error.message());
  return folder;
}

}  // namespace

Dump::Dump(const Driver& driver)
    : folder_(create_folder()),
      architecture_(driver.target().architecture),
      where_(is_on() ? driver.description() : "") {}

Dump::Dump(const ir::Target& named_target)
    : folder_(create_folder()),
      architecture_(named_target.architecture),
      where_(architecture_),
      suffix_('.' + architecture_) {}

std::string Dump::write(const std::string& name, std::span<const Listing> listings) const {
  static std::atomic<int> count = 0;
  std::string stem = fmt::format("{:03}_{}{}", ++count, name, suffix_);
  for (const auto& [extension, text] : listings) {
    const std::string path = folder_ / fmt::format("{}.{}", stem, extension);
    if (!(std::ofstream(path) << text << std::flush)) warn_once("dump", "INGOT_DUMP: cannot write " + path);
  }
  return stem;
}

void Dump::add_kernel(const kir::Kernel& kernel, const codegen::Schedule& schedule, const ir::Graph& operations,
                      std::vector<Listing> listings) const {
  listings.push_back({"kir", kir::to_string(kernel)});
  listings.push_back({"ops", ir::to_string(operations) + "schedule: " + schedule.description + '\n'});
  const std::string stem = write(kernel.name, listings);
  listings.pop_back();  // the page shows each use of a kernel with its own lines
  inspect::Page::in(folder_).add(
      {architecture_ + suffix_, kir::hash(kernel)},
      {kernel.name, stem, kernel.workgroup_size, kir::workgroup_offsets(kernel).back(), std::move(listings)});
}

Dump::Timekeeper Dump::add_plan(const ir::Graph& graph, const ir::Hash& key, const fusion::Plan& plan,
                                std::span<const Step> steps) const {
  const auto shown =
      std::make_shared<inspect::ShownPlan>(inspect::ShownPlan{where_, key, inspect::describe(graph, plan), {}, {}});
  for (std::size_t step = 0; step < steps.size(); ++step) {
    const fusion::Optimization& optimization = plan.optimizations[step];
    const auto& [schedule, kernels] = steps[step];
    shown->graphs.push_back(optimization.graph);
    inspect::add_schedule(shown->report[step], optimization, schedule);
    for (std::size_t i = 0; i < kernels.size(); ++i) {
      const codegen::Launch& launch = schedule.launches[i];
      if (launch.is_needed(optimization))
        shown->launches.push_back({step, {architecture_ + suffix_, kernels[i]}, launch.workgroups});
    }
  }
  inspect::Page& page = inspect::Page::in(folder_);
  page.add(shown);
  return [&page, shown](std::span<const double> seconds) { page.add_run(*shown, seconds); };
}

std::filesystem::path write_dump_page() { return inspect::Page::in(create_folder()).write(); }

}  // namespace ingot::runtime
