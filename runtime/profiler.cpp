#include "ingot/profiler.hpp"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "ir/fail.hpp"
#include "runtime/context.hpp"
#include "runtime/jit/saving/files.hpp"
#include "runtime/timeline.hpp"

namespace ingot {
namespace {

using nlohmann::json;

constexpr double microseconds = 1e6;
// A trace's processes, which are its groups of tracks.
constexpr int host_process = 1, device_process = 2;

struct Row {
  std::string_view name, place;
  std::int64_t runs = 0;
  double seconds = 0, longest = 0;
};

std::vector<Row> rows_of(const std::vector<Profile::Kernel>& kernels) {
  std::vector<Row> rows;
  std::map<std::pair<std::string_view, std::string_view>, std::size_t> places;
  for (const Profile::Kernel& kernel : kernels) {
    const auto [found, is_new] = places.try_emplace({kernel.name, kernel.place}, rows.size());
    Row& row = is_new ? rows.emplace_back(Row{kernel.name, kernel.place}) : rows[found->second];
    ++row.runs;
    row.seconds += kernel.seconds;
    row.longest = std::max(row.longest, kernel.seconds);
  }
  std::ranges::stable_sort(rows, std::greater(), &Row::seconds);
  return rows;
}

json process_event(int process, std::string_view name) {
  return {{"ph", "M"}, {"name", "process_name"}, {"pid", process}, {"args", {{"name", name}}}};
}

json span_event(int process, std::string_view name, const auto& span) {
  return {{"ph", "X"},
          {"name", name},
          {"pid", process},
          {"tid", 2 * span.thread + process},  // Perfetto takes a thread to be of one process
          {"ts", span.start * microseconds},
          {"dur", span.seconds * microseconds},
          {"args", {{"thread", span.thread}}}};
}

}  // namespace

std::string Profile::table() const {
  const std::vector<Row> rows = rows_of(kernels);
  std::size_t width = std::string_view("kernel").size();
  double total = 0;
  for (const Row& row : rows) {
    width = std::max(width, row.name.size());
    total += row.seconds;
  }
  std::string text = fmt::format("{}: {} launches in {} flushes, {:.1f} us\n", device, kernels.size(), flushes.size(),
                                 total * microseconds);
  text += fmt::format("{:{}} {:>7} {:>11} {:>6} {:>10} {:>10}  place\n", "kernel", width, "runs", "total us", "share",
                      "mean us", "most us");
  for (const auto& [name, place, runs, seconds, longest] : rows) {
    text += fmt::format("{:{}} {:7} {:11.1f} {:5.1f}% {:10.1f} {:10.1f}  {}\n", name, width, runs,
                        seconds * microseconds, total > 0 ? 100 * seconds / total : 0,
                        seconds * microseconds / static_cast<double>(runs), longest * microseconds, place);
  }
  return text;
}

void Profile::save_trace(const std::filesystem::path& file) const try {
  json events =
      json::array({process_event(host_process, "ingot: flushes"), process_event(device_process, "ingot: " + device)});
  for (const Flush& flush : flushes) events.push_back(span_event(host_process, "flush", flush));
  for (const Kernel& kernel : kernels) {
    events.emplace_back(span_event(device_process, kernel.name, kernel))["args"]["place"] = kernel.place;
  }
  const json trace{{"displayTimeUnit", "ns"}, {"traceEvents", std::move(events)}};
  runtime::write_atomically(file, trace.dump(-1, ' ', false, json::error_handler_t::replace) + '\n',
                            runtime::Access::Anyone);
} catch (const Error& error) {
  fail(error.kind(), "save_trace: {}", error.what());
}

Profiler::Profiler(Device device) : context_(&device.context()) {
  device.flush();
  if (context_->timeline == nullptr) {
    auto* made = new runtime::Timeline(context_->hardware());
    if (runtime::Timeline* none = nullptr; !context_->timeline.compare_exchange_strong(none, made)) delete made;
  }
  if (!context_->timeline.load()->start()) {
    fail(Error::Kind::Argument, "Profiler: {} has one already, which must end first", device.name());
  }
}

Profile Profiler::finish() {
  if (context_ == nullptr) fail(Error::Kind::Argument, "Profiler: it has already ended, or was abandoned");
  Device(*context_).flush();
  Profile profile = context_->timeline.load()->end();
  profile.device = std::exchange(context_, nullptr)->name();
  return profile;
}

void Profiler::abandon() noexcept {
  if (context_ != nullptr) std::exchange(context_, nullptr)->timeline.load()->abandon();
}

}  // namespace ingot
