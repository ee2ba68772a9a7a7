// The names here are frozen.
#include "ir/target_json.hpp"

#include <climits>
#include <nlohmann/json.hpp>

namespace ingot::ir {
namespace {

void visit_fields(auto& target, const auto& visit) {
  // Bound all at once, so that a new field cannot be forgotten.
  auto& [kind, architecture, processors, vector_bytes, max_buffers, max_scalars, subgroup_size, max_workgroup_size,
         max_cluster_size, workgroup_memory, large_workgroup_memory, matrix, has_async_copies, has_warpgroups,
         vector_registers, level1_cache, level2_cache, multiplies_bf16_pairs, multiplies_four_bytes, bytes_per_second,
         instructions_per_second, launch_seconds] = target;
  auto& [rows, columns, depth, takes_bf16, takes_tf32, operations_per_second, takes_i8, takes_fp8, takes_f64] = matrix;
  visit("processors", processors);
  visit("vector_bytes", vector_bytes);
  visit("max_buffers", max_buffers);
  visit("max_scalars", max_scalars);
  visit("subgroup_size", subgroup_size);
  visit("max_workgroup_size", max_workgroup_size);
  visit("max_cluster_size", max_cluster_size);
  visit("workgroup_memory_bytes", workgroup_memory);
  visit("large_workgroup_memory_bytes", large_workgroup_memory);
  visit("matrix_rows", rows);
  visit("matrix_columns", columns);
  visit("matrix_depth", depth);
  visit("matrix_takes_bf16", takes_bf16);
  visit("matrix_takes_tf32", takes_tf32);
  visit("matrix_takes_i8", takes_i8);
  visit("matrix_takes_fp8", takes_fp8);
  visit("matrix_takes_f64", takes_f64);
  visit("matrix_operations_per_second", operations_per_second);
  visit("has_async_copies", has_async_copies);
  visit("has_warpgroups", has_warpgroups);
  visit("vector_registers", vector_registers);
  visit("level1_cache_bytes", level1_cache);
  visit("level2_cache_bytes", level2_cache);
  visit("multiplies_bf16_pairs", multiplies_bf16_pairs);
  visit("multiplies_four_bytes", multiplies_four_bytes);
  visit("bytes_per_second", bytes_per_second);
  visit("instructions_per_second", instructions_per_second);
  visit("launch_seconds", launch_seconds);
}

void read_member(const JsonField& from, const char* key, bool& value) { value = from.flag(key); }
void read_member(const JsonField& from, const char* key, int& value) {
  value = static_cast<int>(from[key].integer(0, INT_MAX));
}
void read_member(const JsonField& from, const char* key, double& value) { value = from[key].number(); }

}  // namespace

Json to_json(const Target& target) {
  Json json{{"is_cpu", target.kind == Target::Kind::Cpu}, {"architecture", target.architecture}};
  visit_fields(target, [&](const char* key, auto value) { json[key] = value; });
  return json;
}

Target target_from_json(const JsonField& field) {
  Target target{.kind = field.flag("is_cpu") ? Target::Kind::Cpu : Target::Kind::Gpu,
                .architecture = field["architecture"].text(max_architecture_bytes)};
  visit_fields(target, [&](const char* key, auto& value) {
    if (field.has(key)) read_member(field, key, value);
  });
  return target;
}

}  // namespace ingot::ir
