// Reports as text and as JSON.
#include <fmt/format.h>

#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>

#include "runtime/inspect/report.hpp"

namespace ingot::runtime::inspect {
namespace {

std::string bytes_text(std::int64_t bytes) {
  constexpr std::array units{"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  constexpr int bits_per_unit = 10;
  int unit = 0;
  while (unit + 1 < std::ssize(units) && bytes >> (bits_per_unit * (unit + 1)) > 0) ++unit;
  return fmt::format("{:.4g} {}", std::ldexp(static_cast<double>(bytes), -bits_per_unit * unit), units[unit]);
}

std::vector<int> numbers_of(std::vector<int> steps) {
  for (int& step : steps) ++step;
  return steps;
}

std::string field(std::string_view label, std::string_view text) { return fmt::format("  {:<10}{}\n", label, text); }

std::string work_text(const std::vector<Work>& work) {
  std::size_t width = 0;
  for (const Work& part : work) width = std::max(width, part.line.size());
  std::string text;
  for (const auto& [call, line, primitives] : work) {
    const bool is_primitive = primitives.size() == 1 && primitives[0] == call;
    const std::string what = is_primitive ? call : fmt::format("{}: {}", call, fmt::join(primitives, ", "));
    text += field(text.empty() ? "computes" : "", fmt::format("{:<{}}  {}", line, width, what));
  }
  return text;
}

std::string write_text(const Write& write) {
  std::string text = write.value + (write.is_result ? ", a result" : "");
  if (write.readers.empty()) return field("writes", text);
  text +=
      fmt::format(", for kernel{} {}", write.readers.size() > 1 ? "s" : "", fmt::join(numbers_of(write.readers), ", "));
  return field("writes", text) + field("", "not fused: " + write.reason);
}

std::string kernel_text(const KernelReport& kernel, int number) {
  std::string text = fmt::format("\nkernel {}: {}", number, kernel.name);
  text += kernel.launches > 1 ? fmt::format(", in {} launches\n", kernel.launches) : "\n";
  text += work_text(kernel.work);
  text += field("moves", fmt::format("{} in, {} out", bytes_text(kernel.bytes_read), bytes_text(kernel.bytes_written)));
  text += field("schedule", kernel.schedule);
  if (!kernel.update.empty()) text += field("update", kernel.update);
  for (const Write& write : kernel.writes) text += write_text(write);
  if (!kernel.apart.empty())
    text += field("next", fmt::format("kernel {} reads none of that, and {}", number + 1, kernel.apart));
  return text;
}

ir::Json kernel_json(const KernelReport& kernel, std::size_t number) {
  ir::Json json{{"number", number},
                {"name", kernel.name},
                {"launches", kernel.launches},
                {"schedule", kernel.schedule},
                {"bytes_read", kernel.bytes_read},
                {"bytes_written", kernel.bytes_written},
                {"computes", ir::Json::array()}};
  for (const auto& [call, line, primitives] : kernel.work) {
    json["computes"].push_back({{"call", call}, {"line", line}, {"primitives", primitives}});
  }
  for (const auto& [value, is_result, readers, reason] : kernel.writes) {
    json["writes"].push_back(
        {{"value", value}, {"is_result", is_result}, {"readers", numbers_of(readers)}, {"reason", reason}});
  }
  json["update"] = kernel.update;
  json["apart"] = kernel.apart;
  return json;
}

}  // namespace

std::string to_text(const Report& report, std::string_view where) {
  std::string kernels;
  std::int64_t bytes = 0;
  for (int number = 0; const KernelReport& kernel : report) {
    kernels += kernel_text(kernel, ++number);
    bytes += std::min(kernel.bytes_read + kernel.bytes_written, std::numeric_limits<std::int64_t>::max() - bytes);
  }
  return fmt::format("{} kernel{} on {}, moving {}\n{}", report.size(), report.size() == 1 ? "" : "s", where,
                     bytes_text(bytes), kernels);
}

ir::Json to_json(const Report& report) {
  ir::Json kernels = ir::Json::array();
  for (const KernelReport& kernel : report) kernels.push_back(kernel_json(kernel, kernels.size() + 1));
  return kernels;
}

}  // namespace ingot::runtime::inspect
