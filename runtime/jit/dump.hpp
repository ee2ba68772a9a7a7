// INGOT_DUMP: writes each compiled kernel's operations, kernel IR and listings into a folder, and one page of them all.
#pragma once
#include <filesystem>
#include <functional>
#include <span>
#include <string>

#include "codegen/schedule/schedule.hpp"
#include "fusion/plan.hpp"
#include "ir/hash.hpp"
#include "runtime/driver.hpp"

namespace ingot::runtime {

class Dump {
 public:
  /// An optimization's schedule, and the hash of each launch's kernel IR.
  struct Step {
    codegen::Schedule schedule;  ///< of its kernels, only the names are read
    std::vector<ir::Hash> kernels;
  };
  /// Takes the seconds of each launch of one run.
  using Timekeeper = std::function<void(std::span<const double>)>;

  /// Reads the variable and creates the folder. Throws a File error if it cannot. A named target's files end in its
  /// name.
  explicit Dump(const Driver& driver);
  explicit Dump(const ir::Target& named_target);

  bool is_on() const { return !folder_.empty(); }
  /// Writes NNN_name.extension for each listing, with a new number, and returns NNN_name. A failure is only a warning.
  std::string write(const std::string& name, std::span<const Listing> listings) const;
  /// Writes its files, and keeps it for the page.
  void add_kernel(const kir::Kernel& kernel, const codegen::Schedule& schedule, const ir::Graph& operations,
                  std::vector<Listing> listings) const;
  /// Shows it on the page, after its kernels.
  Timekeeper add_plan(const ir::Graph& graph, const ir::Hash& key, const fusion::Plan& plan,
                      std::span<const Step> steps) const;

 private:
  std::filesystem::path folder_;
  std::string architecture_, where_, suffix_;
};

/// Brings the page up to date, and returns its path. Throws a File error.
std::filesystem::path write_dump_page();

}  // namespace ingot::runtime
