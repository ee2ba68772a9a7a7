// Runs plain tensor code on the best device, shows the kernel that it became, and times it against the unfused path.
#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <ingot/ingot.hpp>
#include <iomanip>
#include <iostream>
#include <set>

namespace {

using namespace ingot;
using Clock = std::chrono::steady_clock;
namespace fs = std::filesystem;

constexpr int width = 2048;
constexpr int compiled_rows = 8192;  // Far more than a cache holds.
constexpr int interpreted_rows = 64;
// Repeated work is tuned once, and a dump times the first runs. Both are over by then.
constexpr int warm_up_calls = 32;
constexpr std::chrono::milliseconds timing_budget{500};

/// A residual connection, an RMS norm and a SiLU, from primitives. Nothing here asks for fusion.
Tensor layer(const Tensor& x, const Tensor& residual, const Tensor& weight) {
  const Tensor h = x + residual;
  const Tensor mean_square = mean(h * h, -1, keepdims);
  const Tensor normed = h * rsqrt(mean_square + 1e-6) * weight;
  return normed / (1 + exp(-normed));
}

/// Has ingot write its kernels to a folder: the one in INGOT_DUMP, or else a temporary one.
class KernelDump {
 public:
  KernelDump() : temporary_(fs::temp_directory_path() / ("ingot-demo-" + std::to_string(getpid()))) {
    setenv("INGOT_DUMP", temporary_.c_str(), /*overwrite=*/0);
  }
  ~KernelDump() {
    std::error_code ignored;
    fs::remove_all(temporary_, ignored);
  }

  /// The files that list each kernel's operations. The time tells a new one from an earlier run's.
  static std::set<std::pair<fs::path, fs::file_time_type>> listings() {
    std::set<std::pair<fs::path, fs::file_time_type>> files;
    std::error_code no_folder_yet;
    for (const auto& entry : fs::directory_iterator(std::getenv("INGOT_DUMP"), no_folder_yet)) {
      if (entry.path().extension() == ".ops") files.emplace(entry.path(), entry.last_write_time());
    }
    return files;
  }

 private:
  fs::path temporary_;
};

void show_kernels_of(const auto& compute) {
  const auto earlier = KernelDump::listings();
  eval(compute());
  for (const auto& file : KernelDump::listings()) {
    if (!earlier.contains(file)) std::cout << std::ifstream(file.first).rdbuf() << '\n';
  }
}

/// Prints the launches and the time of one warm call, and returns that time.
double time_calls(const char* label, const auto& compute) {
  const Device device = default_device();
  for (int call = 0; call < warm_up_calls; ++call) eval(compute());
  device.sync();

  const std::int64_t launches = device.stats().launches;
  const Clock::time_point start = Clock::now();
  int calls = 0;
  for (; Clock::now() - start < timing_budget; ++calls) eval(compute());
  device.sync();
  const double milliseconds = std::chrono::duration<double, std::milli>(Clock::now() - start).count() / calls;

  std::cout << std::setw(8) << label << std::setw(10) << (device.stats().launches - launches) / calls << std::setw(12)
            << std::fixed << std::setprecision(3) << milliseconds << '\n';
  return milliseconds;
}

}  // namespace

int main() try {
  const KernelDump dump;
  const Device device = default_device();
  const bool interpreted = device == "host";
  if (interpreted) std::cout << "The host device only interprets, so nothing will be fused: see docs/building.md.\n";
  const int rows = interpreted ? interpreted_rows : compiled_rows;
  std::cout << "A residual add, RMS norm and SiLU over f32" << Shape(rows, width) << ", on " << device << " ("
            << device.description() << ").\n\n";

  const Tensor x = randn({rows, width}), residual = randn({rows, width}), weight = randn(width);
  eval({x, residual, weight});
  const auto compute = [&] { return layer(x, residual, weight); };

  device.set_fusion(true);
  show_kernels_of(compute);
  std::cout << "          launches   ms a call\n";
  const double fused_time = time_calls("fused", compute);
  const Tensor fused = contiguous(compute());

  device.set_fusion(false);
  const double unfused_time = time_calls("unfused", compute);
  const auto difference = max(abs(compute() - fused)).item<double>();

  std::cout << "\nFused is " << std::setprecision(1) << unfused_time / fused_time
            << " times as fast, and the results differ by at most " << std::scientific << difference << ".\n"
            << "Set INGOT_DUMP=folder to keep each kernel's operations, IR, source and assembly.\n";
  return difference < 1e-3 ? EXIT_SUCCESS : EXIT_FAILURE;
} catch (const std::exception& error) {
  std::cerr << "ingot-demo: " << error.what() << '\n';
  return EXIT_FAILURE;
}
