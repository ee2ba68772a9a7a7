#include "tensor/files/safetensors_header.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "tensor/checks.hpp"

namespace ingot::safetensors {
namespace {

using Json = nlohmann::json;

constexpr const char* metadata_key = "__metadata__";
constexpr std::int64_t data_alignment = 8;
/// The format needs 3 levels. A few more leave room for fields that it may gain.
constexpr int deepest_nesting = 8;
/// Of one tensor's entry, or of the metadata, which is built in full. The JSON library goes through a list each time
/// that an object in it ends, so those are few.
constexpr int most_parts = 1'000'000, most_nested_parts = 64;

/// In the order of DType.
constexpr auto type_names = std::to_array<std::string_view>(
    {"BOOL", "I8", "I16", "I32", "I64", "U8", "U16", "U32", "U64", "F8_E4M3", "F8_E5M2", "F16", "BF16", "F32", "F64"});
static_assert(type_names.size() == static_cast<std::size_t>(DType::F64) + 1);

class EntryParser {
 public:
  EntryParser(const File& file, const std::string& name, const Json& fields)
      : file_(file), name_(name), fields_(fields) {}

  Entry parse() const {
    if (!fields_.is_object()) refuse("is not described by an object");
    Entry entry{.name = name_, .dtype = dtype(), .shape = shape()};
    const std::vector<std::int64_t> offsets = counts("data_offsets");
    if (offsets.size() != 2 || offsets[0] > offsets[1]) refuse("has data_offsets that are not a start and an end");
    entry.begin = static_cast<std::uint64_t>(offsets[0]);
    entry.end = static_cast<std::uint64_t>(offsets[1]);
    const std::size_t needed = byte_count(entry.dtype, entry.shape);
    if (entry.end - entry.begin != needed) {
      refuse(fmt::format("is {}, which takes {} bytes, but its data_offsets span {}",
                         ir::to_string(entry.dtype, entry.shape), needed, entry.end - entry.begin));
    }
    return entry;
  }

 private:
  [[noreturn]] void refuse(const std::string& problem) const {
    file_.refuse("the tensor {} {}", excerpt(name_), problem);
  }

  const Json& field(const char* key) const {
    if (!fields_.contains(key)) refuse(fmt::format("has no {}", key));
    return fields_[key];
  }

  DType dtype() const {
    const auto* name = field("dtype").get_ptr<const std::string*>();
    if (name == nullptr) refuse("has a dtype that is not a string");
    const auto* found = std::ranges::find(type_names, *name);
    if (found == type_names.end()) refuse(fmt::format("has the unknown dtype {}", excerpt(*name)));
    return static_cast<DType>(found - type_names.begin());
  }

  std::vector<std::int64_t> counts(const char* key) const {
    const Json& list = field(key);
    const auto is_count = [](const Json& item) {
      return item.is_number_unsigned() && std::in_range<std::int64_t>(item.get<std::uint64_t>());
    };
    if (!list.is_array() || !std::all_of(list.begin(), list.end(), is_count)) {
      refuse(fmt::format("has a field {} that is not a list of integers from 0 to 2^63 - 1", key));
    }
    return list.get<std::vector<std::int64_t>>();
  }

  Shape shape() const {
    const std::vector<std::int64_t> extents = counts("shape");
    if (extents.size() > Dims::capacity) {
      refuse(fmt::format("has {} axes, and a tensor has at most {}", extents.size(), Dims::capacity));
    }
    if (const char* problem = shape_problem(extents)) {
      refuse(fmt::format("has the shape {}, which {}", ir::to_string(extents), problem));
    }
    return extents;
  }

  const File& file_;
  const std::string& name_;
  const Json& fields_;
};

Metadata parse_metadata(const File& file, const Json& fields) {
  if (fields.is_null()) return {};
  if (!fields.is_object()) file.refuse("its metadata is not an object");
  for (const auto& [key, value] : fields.items()) {
    if (!value.is_string()) file.refuse("its metadata {} is not a string", excerpt(key));
  }
  return fields.get<Metadata>();
}

/// Takes each member of the header as soon as it is parsed. A finished document would hide a repeated name, and would
/// be built in full however deep it nested.
class HeaderParser {
 public:
  explicit HeaderParser(const File& file) : file_(file) {}

  Header parse(std::string_view text) {
    try {
      std::ignore = Json::parse(text, [this](int depth, Event event, Json& part) { return keep(depth, event, part); });
    } catch (const Json::parse_error& error) {
      file_.refuse("its header is not valid JSON, at byte {} of the header", error.byte);
    } catch (const Json::out_of_range&) {
      file_.refuse("its header holds a number that is too large");
    }
    return std::move(header_);
  }

 private:
  using Event = Json::parse_event_t;

  /// Tells whether the document still needs this part.
  bool keep(int depth, Event event, const Json& part) {
    if (depth > deepest_nesting) file_.refuse("its header nests more than {} levels deep", deepest_nesting);
    if (depth == 0 && (event == Event::array_start || event == Event::value)) {
      file_.refuse("its header is not a JSON object");
    }
    if (depth > 1) count_part(event);
    if (depth != 1 || event == Event::object_start || event == Event::array_start) return true;
    if (event == Event::key) {
      name_ = part.get<std::string>();
      parts_ = nested_parts_ = 0;
      if (!names_.insert(name_).second) file_.refuse("its header names {} twice", excerpt(name_));
      return true;
    }
    if (name_ == metadata_key) {
      header_.metadata = parse_metadata(file_, part);
    } else {
      header_.entries.push_back(EntryParser(file_, name_, part).parse());
    }
    return false;
  }

  void count_part(Event event) {
    if (event == Event::value && ++parts_ > most_parts)
      file_.refuse("{} holds more than {} values", excerpt(name_), most_parts);
    if ((event == Event::object_start || event == Event::array_start) && ++nested_parts_ > most_nested_parts) {
      file_.refuse("{} holds more than {} lists and objects", excerpt(name_), most_nested_parts);
    }
  }

  const File& file_;
  Header header_;
  int parts_ = 0, nested_parts_ = 0;
  std::string name_;
  std::set<std::string> names_;
};

}  // namespace

Header parse_header(const File& file, std::string_view text) { return HeaderParser(file).parse(text); }

std::string header_text(const Call& call, const Header& header) {
  Json document = Json::object();
  if (!header.metadata.empty()) document[metadata_key] = header.metadata;
  for (const Entry& entry : header.entries) {
    if (entry.name == metadata_key) call.refuse("the format keeps the name {} for itself", excerpt(entry.name));
    document[entry.name] = {{"dtype", type_names[static_cast<std::size_t>(entry.dtype)]},
                            {"shape", std::vector(entry.shape.begin(), entry.shape.end())},
                            {"data_offsets", {entry.begin, entry.end}}};
  }
  try {
    std::string text = document.dump();
    text.resize(static_cast<std::size_t>(ir::round_up(std::ssize(text), data_alignment)), ' ');
    return text;
  } catch (const Json::type_error&) {
    call.refuse("names and metadata must be valid UTF-8");
  }
}

}  // namespace ingot::safetensors
