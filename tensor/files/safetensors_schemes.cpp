#include "tensor/files/safetensors_schemes.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "ir/json.hpp"
#include "tensor/quantized/parts.hpp"
#include "tensor/quantized/scheme.hpp"

namespace ingot::safetensors {
namespace {

using ir::Json;
using ir::JsonField;
using Kind = Granularity::Kind;

constexpr const char* format_name = "ingot-quantized";
constexpr int format_version = 1;
constexpr const char *values_suffix = ".values", *scales_suffix = ".scales", *zero_points_suffix = ".zero_points";

Json description_of(const std::string& name, const QuantizedParts& parts) {
  const auto& [format, granularity, zero_point, scales] = parts.scheme;
  Json json{{"name", name},
            {"dtype", ir::name(parts.dtype)},
            {"shape", ir::shape_json(parts.shape)},
            {"values", quantized::format_names[static_cast<std::size_t>(format)]},
            {"scales", quantized::scale_names[static_cast<std::size_t>(scales)]},
            {"granularity", quantized::granularity_names[static_cast<std::size_t>(granularity.kind)]}};
  if (granularity.kind != Kind::Tensor) json["axis"] = granularity.axis;
  if (granularity.kind == Kind::Block) json["block_size"] = granularity.size;
  if (zero_point) json["zero_point"] = true;
  if (!std::ranges::is_sorted(parts.order)) json["order"] = ir::shape_json(parts.order);
  return json;
}

template <class Enum>
Enum one_of(std::span<const std::string_view> names, const JsonField& field) {
  const auto found = std::ranges::find(names, field.text());
  if (found == names.end()) field.refuse(fmt::format("{} is not known", ir::in_quotes(field.text())));
  return static_cast<Enum>(found - names.begin());
}

Scheme read_scheme(const JsonField& entry) {
  Granularity granularity{one_of<Kind>(quantized::granularity_names, entry["granularity"])};
  if (granularity.kind != Kind::Tensor) granularity.axis = static_cast<int>(entry["axis"].integer(0, Dims::capacity));
  if (granularity.kind == Kind::Block) granularity.size = entry["block_size"].integer(1, ir::max_elements);
  return {one_of<Format>(quantized::format_names, entry["values"]), granularity, entry.flag("zero_point"),
          one_of<ScaleType>(quantized::scale_names, entry["scales"])};
}

Dims read_order(const JsonField& entry) {
  if (!entry.has("order")) return {};
  Dims order;
  for (const JsonField& axis : entry["order"].items(Dims::capacity)) order.push_back(axis.integer(0, Dims::capacity));
  return order;
}

/// Takes the parts out of `tensors`.
QuantizedParts read_parts(const JsonField& entry, const std::string& name, NamedTensors& tensors) {
  const auto take = [&](const char* suffix) {
    const auto part = tensors.extract(name + suffix);
    if (part.empty()) entry.refuse(fmt::format("the file has no tensor {}", excerpt(name + suffix)));
    return part.mapped();
  };
  QuantizedParts parts{read_scheme(entry), entry["shape"].shape(), take(values_suffix), take(scales_suffix)};
  if (parts.scheme.zero_point) parts.zero_points = take(zero_points_suffix);
  parts.dtype = entry["dtype"].dtype();
  parts.order = read_order(entry);
  const std::string problem = quantized::parts_problem(parts);
  if (!problem.empty()) entry.refuse(fmt::format("in {}, {}", excerpt(name), problem));
  return parts;
}

void join_described(const Call& call, NamedTensors& tensors, const std::string& text) {
  const ir::JsonDocument document(fmt::format("its metadata {}", schemes_key), text);
  const JsonField root = document.root();
  root.check_version(format_name, format_version);
  root.allow_only({"format", "version", "tensors"});
  NamedTensors joined;
  for (const JsonField& entry : root["tensors"].items()) {
    entry.allow_only(
        {"name", "dtype", "shape", "values", "scales", "granularity", "axis", "block_size", "zero_point", "order"});
    const std::string& name = entry["name"].text(text.size());
    if (joined.contains(name)) entry.refuse(fmt::format("{} is described twice", excerpt(name)));
    joined[name] = quantized::assembled(call, read_parts(entry, name, tensors));
  }
  tensors.merge(joined);
  if (!joined.empty()) root.refuse(fmt::format("{} is also an ordinary tensor", excerpt(joined.begin()->first)));
}

}  // namespace

void split_quantized(const Call& call, NamedTensors& tensors, Metadata& metadata) {
  if (metadata.contains(schemes_key))
    call.refuse("the metadata {} is kept for quantized tensors", excerpt(schemes_key));
  Json descriptions = Json::array();
  NamedTensors stored;
  for (const auto& [name, tensor] : tensors) {
    if (!is_quantized(tensor)) continue;
    const QuantizedParts parts = quantized::parts(tensor);
    descriptions.push_back(description_of(name, parts));
    stored[name + values_suffix] = parts.values;
    stored[name + scales_suffix] = parts.scales;
    if (parts.zero_points) stored[name + zero_points_suffix] = *parts.zero_points;
  }
  if (stored.empty()) return;

  std::erase_if(tensors, [](const auto& named) { return is_quantized(named.second); });
  tensors.merge(stored);
  if (!stored.empty()) {
    call.refuse("the name {} is needed for a part of a quantized tensor", excerpt(stored.begin()->first));
  }
  metadata[schemes_key] =
      ir::to_text({{"format", format_name}, {"version", format_version}, {"tensors", descriptions}});
}

void join_quantized(const File& file, NamedTensors& tensors, const Metadata& metadata) {
  const auto described = metadata.find(schemes_key);
  if (described == metadata.end()) return;
  try {
    join_described(file.call(), tensors, described->second);
  } catch (const Error& error) {
    file.throw_problem(error.kind(), error.what());
  }
}

}  // namespace ingot::safetensors
