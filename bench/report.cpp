#include "report.hpp"

#include <fmt/core.h>

#include <iostream>
#include <nlohmann/json.hpp>

namespace bench {
namespace {

constexpr std::string_view table_columns = "{:<32}{:>10}{:>12}{:>8}{:>10}{:>9}{:>12}{:>9}{:>8}{:>10}";

std::string cell(std::optional<double> value, int decimals) {
  return value ? fmt::format("{:.{}f}", *value, decimals) : "";
}

// Flushed, so that a run that is cut short keeps what it measured.
void print_line(const std::string& line) { std::cout << line << '\n' << std::flush; }

void print_table_header(ingot::Device device) {
  print_line(fmt::format("{}: {}", device.name(), device.description()));
  print_line(fmt::format(table_columns, "workload", "us", "unfused us", "cold s", "launches", "GB/s", "copy share",
                         "TFLOP/s", "ns/op", "peak GiB"));
}

void print_table_row(const Result& result) {
  print_line(fmt::format(table_columns, result.name, cell(result.us, 1), cell(result.unfused_us, 1),
                         cell(result.cold_s, 3), result.launches, cell(result.gb_per_s, 1), cell(result.copy_share, 2),
                         cell(result.tflop_per_s, 2), cell(result.ns_per_op, 0), cell(result.peak_gib, 2)));
}

void print_table_failure(const std::string& name, const std::string& cause) {
  print_line(fmt::format("{:<32}FAILED: {}", name, cause));
}

void print_json(const Result& result) {
  nlohmann::ordered_json line{{"name", result.name}, {"us", result.us}};
  if (result.unfused_us) line["unfused_us"] = *result.unfused_us;
  if (result.cold_s) line["cold_s"] = *result.cold_s;
  line["launches"] = result.launches;
  line["gb_per_s"] = result.gb_per_s;
  if (result.copy_share) line["copy_share"] = *result.copy_share;
  if (result.tflop_per_s) line["tflop_per_s"] = *result.tflop_per_s;
  if (result.ns_per_op) line["ns_per_op"] = *result.ns_per_op;
  if (result.peak_gib) line["peak_gib"] = *result.peak_gib;
  if (result.cache_loads) line["cache_loads"] = *result.cache_loads;
  line["hardware"] = ingot::default_device().description();
  print_line(line.dump());
}

void print_json_failure(const std::string& name, const std::string& cause) {
  print_line(nlohmann::ordered_json{{"name", name}, {"error", cause}}.dump());
}

}  // namespace

const Report table_report{print_table_header, print_table_row, print_table_failure};
const Report json_report{[](ingot::Device) {}, print_json, print_json_failure};

}  // namespace bench
