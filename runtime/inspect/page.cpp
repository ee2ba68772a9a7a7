#include "runtime/inspect/page.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <nlohmann/json.hpp>

#include "ir/fail.hpp"
#include "runtime/jit/saving/files.hpp"
#include "runtime/warning.hpp"

namespace ingot::runtime::inspect {
namespace {

using ir::Json;

// Past these a browser would struggle, and a long run's memory would grow without end. The files beside it go on.
constexpr std::int64_t max_listing_bytes = std::int64_t{64} << 20, max_kernels = 20'000;
// Keeping the page fresh takes no more than one part in this many of a program's time.
constexpr int rest_per_write = 20;
constexpr std::string_view data_mark = "{{data}}";

struct Pages {
  std::mutex mutex;
  std::map<std::filesystem::path, Page*> by_folder;
  pid_t process = getpid();
};

Pages& pages() {
  static Pages& all = *new Pages;
  return all;
}

Json code_json(const Code& code) {
  Json json{{"name", code.name},
            {"file", code.file},
            {"workgroup_size", code.workgroup_size},
            {"workgroup_bytes", code.workgroup_bytes},
            {"listings", Json::object()}};
  for (const auto& [extension, text] : code.listings) json["listings"][extension] = text;
  return json;
}

Json kernels_json(const ShownPlan& plan, const std::map<CodeKey, std::size_t>& code_numbers) {
  Json kernels = to_json(plan.report);
  for (std::size_t step = 0; const ir::Graph& graph : plan.graphs) {
    Json& kernel = kernels[step++];
    kernel["operations"] = ir::to_string(graph);
    kernel["graph"] = ir::to_json(graph);
    kernel["parts"] = Json::array();
  }
  for (const auto& [step, code, workgroups, runs, seconds] : plan.launches) {
    const auto number = code_numbers.find(code);
    kernels[step]["parts"].push_back({{"code", number == code_numbers.end() ? Json() : Json(number->second)},
                                      {"workgroups", workgroups},
                                      {"runs", runs},
                                      {"seconds", seconds}});
  }
  return kernels;
}

/// Within a script element, only "<" can start anything but text.
std::string as_script_text(const Json& json) {
  std::string escaped;
  for (const char c : json.dump(-1, ' ', false, Json::error_handler_t::replace)) {
    escaped += c == '<' ? std::string_view("\\u003c") : std::string_view(&c, 1);
  }
  return escaped;
}

}  // namespace

Page& Page::in(const std::filesystem::path& folder) {
  const std::scoped_lock lock(pages().mutex);
  if (pages().by_folder.empty()) {
    std::atexit([] {
      if (getpid() != pages().process) return;
      const std::scoped_lock exit_lock(pages().mutex);
      for (const auto& [path, page] : pages().by_folder) page->write_if_changed();
    });
  }
  Page*& page = pages().by_folder[folder];
  if (page == nullptr) page = new Page(folder);
  return *page;
}

void Page::add(CodeKey key, Code code) {
  std::erase_if(code.listings, [](const Listing& listing) { return listing.text.find('\0') != std::string::npos; });
  const std::scoped_lock lock(mutex_);
  if (listing_bytes_ > max_listing_bytes) return;
  for (const Listing& listing : code.listings) listing_bytes_ += std::ssize(listing.text);
  codes_.insert_or_assign(std::move(key), std::move(code));
}

void Page::add(std::shared_ptr<ShownPlan> plan) {
  if (plan->report.empty()) return;
  std::unique_lock lock(mutex_);
  is_changed_ = true;
  const auto earlier = std::ranges::find_if(
      plans_, [&](const auto& other) { return other->key == plan->key && other->where == plan->where; });
  if (earlier != plans_.end()) {
    *earlier = std::move(plan);
  } else if (kernels_ > max_kernels) {
    ++plans_left_out_;
  } else {
    kernels_ += std::ssize(plan->report);
    plans_.push_back(std::move(plan));
  }
  if (Clock::now() < next_write_) return;
  lock.unlock();
  write_if_changed();
}

void Page::add_run(ShownPlan& plan, std::span<const double> seconds) {
  const std::scoped_lock lock(mutex_);
  is_changed_ = true;
  for (std::size_t i = 0; ShownLaunch& launch : plan.launches) {
    launch.seconds = launch.runs++ == 0 ? seconds[i] : std::min(launch.seconds, seconds[i]);
    ++i;
  }
}

std::string Page::data_text() const {
  Json data{{"plans_left_out", plans_left_out_}, {"plans", Json::array()}, {"codes", Json::array()}};
  std::map<CodeKey, std::size_t> code_numbers;
  for (const auto& plan : plans_) {
    for (const ShownLaunch& launch : plan->launches) {
      const auto code = codes_.find(launch.code);
      if (code == codes_.end() || !code_numbers.emplace(launch.code, code_numbers.size()).second) continue;
      data["codes"].push_back(code_json(code->second));
    }
    data["plans"].push_back({{"where", plan->where}, {"kernels", kernels_json(*plan, code_numbers)}});
  }
  return as_script_text(data);
}

std::filesystem::path Page::write() {
  const std::scoped_lock lock(mutex_);
  const Clock::time_point start = Clock::now();
  std::string text(page_template());
  text.replace(text.find(data_mark), data_mark.size(), data_text());
  std::filesystem::path file = folder_ / "index.html";
  write_atomically(file, text, Access::Anyone);
  is_changed_ = false;
  next_write_ = Clock::now() + rest_per_write * (Clock::now() - start);
  return file;
}

void Page::write_if_changed() noexcept {
  try {
    // A program may have removed its own dump by the time it exits.
    if (is_changed_ && exists(folder_)) write();
  } catch (const std::exception& error) {
    warn_once("dump", std::string("INGOT_DUMP: ") + error.what());
  }
}

}  // namespace ingot::runtime::inspect
