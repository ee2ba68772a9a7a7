// A dump's index.html: all its plans and kernels in one page that needs no other file.
#pragma once
#include <atomic>
#include <chrono>
#include <filesystem>
#include <map>
#include <memory>
#include <mutex>

#include "ir/hash.hpp"
#include "runtime/driver.hpp"
#include "runtime/inspect/report.hpp"

namespace ingot::runtime::inspect {

struct CodeKey {
  std::string architecture;
  ir::Hash kernel;
  auto operator<=>(const CodeKey&) const = default;
};

/// One compiled kernel.
struct Code {
  std::string name, file;
  int workgroup_size = 1;
  std::int64_t workgroup_bytes = 0;
  std::vector<Listing> listings;
};

struct ShownLaunch {
  std::size_t step;  ///< of the plan
  CodeKey code;
  std::int64_t workgroups;
  int runs = 0;
  double seconds = 0;  ///< of the quickest
};

struct ShownPlan {
  std::string where;
  ir::Hash key;  ///< a later plan with the same key and place, as a tuned one is, takes its place
  Report report;
  std::vector<ir::Graph> graphs;  ///< by step
  std::vector<ShownLaunch> launches;
};

/// Any thread may call any method. It is written as plans are added, if that is quick enough, and again at exit.
class Page {
 public:
  /// Never destroyed.
  static Page& in(const std::filesystem::path& folder);

  void add(CodeKey key, Code code);
  void add(std::shared_ptr<ShownPlan> plan);
  /// One time for each of its launches.
  void add_run(ShownPlan& plan, std::span<const double> seconds);

  /// Returns its path. Throws a File error.
  std::filesystem::path write();

 private:
  using Clock = std::chrono::steady_clock;

  explicit Page(std::filesystem::path folder) : folder_(std::move(folder)) {}
  void write_if_changed() noexcept;
  std::string data_text() const;

  std::filesystem::path folder_;
  std::mutex mutex_;
  std::map<CodeKey, Code> codes_;
  std::vector<std::shared_ptr<ShownPlan>> plans_;
  std::int64_t listing_bytes_ = 0, kernels_ = 0, plans_left_out_ = 0;
  std::atomic<bool> is_changed_ = false;
  Clock::time_point next_write_;
};

/// The files of page/, joined when the library is built.
std::string_view page_template();

}  // namespace ingot::runtime::inspect
