#include "ir/json.hpp"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <utility>

#include "ir/fail.hpp"

namespace ingot::ir {
namespace {

constexpr std::size_t max_quoted_bytes = 80;
// Of one list. The JSON library copies a list to destroy it, and ends the process if it cannot.
constexpr std::size_t max_items = 1'000'000;
// Up to here a double holds every integer, so a formatter may have written one as 1e+15.
constexpr double max_exact_double = 0x1p53;

std::string compact(const Json& value) { return value.dump(-1, ' ', false, Json::error_handler_t::replace); }

/// Builds a document, and stops at the first limit: a finished one would have taken its time and memory already.
class Builder final : public Json::json_sax_t {
 public:
  Builder(const JsonDocument& document, Json& root) : document_(document), root_(root) {}

  bool null() override { return add(nullptr); }
  bool boolean(bool value) override { return add(value); }
  bool number_integer(std::int64_t value) override { return add(value); }
  bool number_unsigned(std::uint64_t value) override { return add(value); }
  bool number_float(double value, const std::string& /*text*/) override { return add(value); }
  bool string(std::string& value) override { return add(std::move(value)); }
  bool binary(binary_t& /*value*/) override { return false; }
  bool start_object(std::size_t /*size*/) override { return open(Json::object()); }
  bool start_array(std::size_t /*size*/) override { return open(Json::array()); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }

  bool key(std::string& key) override {
    if (open_.back()->contains(key)) refuse(fmt::format("it has the member {} twice", in_quotes(key)));
    if (open_.back()->size() == max_json_members) refuse(fmt::format("it has more than {} members", max_json_members));
    key_ = std::move(key);
    return true;
  }

  bool parse_error(std::size_t /*byte*/, const std::string& token, const Json::exception& error) override {
    std::string cause = error.what();
    cause.erase(0, cause.find(' ') + 1);  // the library's own number for it
    if (const std::size_t at = cause.rfind('\'' + token + '\''); at != std::string::npos) {
      cause.replace(at, token.size() + 2, in_quotes(token));
    }
    refuse(cause);
  }

 private:
  [[noreturn]] void refuse(std::string_view cause) const {
    document_.refuse(open_.empty() ? root_ : *open_.back(), cause);
  }

  Json& place(Json value) {
    if (++values_ > max_json_values) refuse(fmt::format("the file holds more than {} values", max_json_values));
    if (open_.empty()) return root_ = std::move(value);
    Json& parent = *open_.back();
    if (parent.size() == max_items) refuse(fmt::format("it has more than {} items", max_items));
    return parent.is_array() ? parent.emplace_back(std::move(value)) : parent[key_] = std::move(value);
  }

  bool add(Json value) {
    place(std::move(value));
    return true;
  }

  bool open(Json empty) {
    if (open_.size() == max_json_depth) refuse(fmt::format("it nests more than {} levels deep", max_json_depth));
    open_.push_back(&place(std::move(empty)));
    return true;
  }

  bool close() {
    open_.pop_back();
    return true;
  }

  const JsonDocument& document_;
  Json& root_;
  std::vector<Json*> open_;
  std::string key_;
  std::int64_t values_ = 0;
};

std::string member_step(const std::string& key) {
  const bool is_word =
      key.size() <= max_quoted_bytes && key.find_first_not_of("abcdefghijklmnopqrstuvwxyz_") == key.npos;
  return '.' + (is_word ? key : in_quotes(key));
}

/// Fields carry no path, since only a refusal needs one.
bool find_path(const Json& from, const Json& wanted, std::string& path) {
  if (&from == &wanted) return true;
  if (!from.is_structured()) return false;
  for (auto child = from.begin(); child != from.end(); ++child) {
    if (!find_path(*child, wanted, path)) continue;
    path.insert(0, from.is_array() ? fmt::format("[{}]", child - from.begin()) : member_step(child.key()));
    return true;
  }
  return false;
}

bool holds_object(const Json& value) {
  return value.is_structured() && std::any_of(value.begin(), value.end(),
                                              [](const Json& part) { return part.is_object() || holds_object(part); });
}

void append_text(std::string& text, const Json& value, std::size_t depth) {
  if (!value.is_structured()) {
    text += compact(value);
    return;
  }
  const bool is_long = holds_object(value);
  const auto new_line = [&](std::size_t level) { return is_long ? '\n' + std::string(2 * level, ' ') : std::string(); };
  text += value.is_array() ? '[' : '{';
  for (auto part = value.begin(); part != value.end(); ++part) {
    if (part != value.begin()) text += is_long ? "," : ", ";
    text += new_line(depth + 1);
    if (value.is_object()) text += compact(part.key()) + ": ";
    append_text(text, *part, depth + 1);
  }
  text += new_line(depth) + (value.is_array() ? ']' : '}');
}

}  // namespace

JsonDocument::JsonDocument(std::string name, std::string_view text)
    : name_(std::move(name)), root_(std::make_unique<Json>()) {
  if (std::ssize(text) > max_json_bytes) refuse(*root_, fmt::format("it is larger than {} MiB", max_json_bytes >> 20));
  Builder builder(*this, *root_);
  Json::sax_parse(text, static_cast<Json::json_sax_t*>(&builder));
}

JsonDocument::~JsonDocument() = default;

void JsonDocument::refuse(const Json& value, std::string_view cause) const {
  std::string path;
  find_path(*root_, value, path);
  if (path.empty()) fail(Error::Kind::File, "{}: {}", name_, cause);
  fail(Error::Kind::File, "{}: {}: {}", name_, path.substr(path.starts_with('.') ? 1 : 0), cause);
}

void JsonField::refuse(std::string_view cause) const { document_->refuse(*value_, cause); }

void JsonField::require(bool holds, const char* kind) const {
  if (!holds) refuse(fmt::format("it must be {}, but its type is {}", kind, value_->type_name()));
}

bool JsonField::has(std::string_view key) const {
  require(value_->is_object(), "an object");
  return value_->contains(std::string(key));
}

JsonField JsonField::operator[](std::string_view key) const {
  if (!has(key)) refuse(fmt::format("it has no member {}", in_quotes(key)));
  return {*document_, (*value_)[std::string(key)]};
}

void JsonField::allow_only(const std::vector<std::string_view>& keys) const {
  require(value_->is_object(), "an object");
  for (auto member = value_->begin(); member != value_->end(); ++member) {
    if (std::ranges::count(keys, member.key()) == 0)
      refuse(fmt::format("it takes no member {}", in_quotes(member.key())));
  }
}

std::vector<JsonField> JsonField::items(std::int64_t most) const {
  require(value_->is_array(), "a list");
  if (std::cmp_greater(value_->size(), most))
    refuse(fmt::format("it has {} items, and at most {} are allowed", value_->size(), most));
  std::vector<JsonField> fields;
  fields.reserve(value_->size());
  for (const Json& item : *value_) fields.emplace_back(*document_, item);
  return fields;
}

std::int64_t JsonField::integer(std::int64_t lowest, std::int64_t highest) const {
  const double rough = number();
  bool is_exact = value_->is_number_integer() || (rough == std::trunc(rough) && std::abs(rough) <= max_exact_double);
  if (value_->is_number_unsigned()) is_exact = std::in_range<std::int64_t>(value_->get<std::uint64_t>());
  const std::int64_t exact = is_exact ? value_->get<std::int64_t>() : 0;
  if (!is_exact || exact < lowest || exact > highest) {
    refuse(fmt::format("it must be an integer from {} to {}, but is {}", lowest, highest, compact(*value_)));
  }
  return exact;
}

double JsonField::number() const {
  require(value_->is_number(), "a number");
  return value_->get<double>();
}

bool JsonField::flag(std::string_view key) const {
  if (!has(key)) return false;
  const JsonField member = (*this)[key];
  member.require(member.value_->is_boolean(), "true or false");
  return member.value_->get<bool>();
}

const std::string& JsonField::text(std::size_t most_bytes) const {
  require(value_->is_string(), "a string");
  const auto& found = value_->get_ref<const std::string&>();
  if (found.size() > most_bytes) refuse(fmt::format("it is longer than {} bytes", most_bytes));
  return found;
}

DType JsonField::dtype() const {
  for (int i = 0; i <= static_cast<int>(DType::F64); ++i) {
    const auto dtype = static_cast<DType>(i);
    if (name(dtype) == text()) return dtype;
  }
  refuse(fmt::format("there is no type {}", in_quotes(text())));
}

Shape JsonField::shape() const {
  Shape shape;
  std::int64_t room = max_elements;
  for (const JsonField& item : items(Dims::capacity)) {
    shape.push_back(item.integer(0, max_elements));
    room /= std::max<std::int64_t>(shape[-1], 1);
  }
  if (room == 0) refuse("it has more than 2^56 elements");
  return shape;
}

void JsonField::check_version(std::string_view format, int newest) const {
  if (!has("format") || (*this)["format"].text() != format)
    refuse(fmt::format("its format is not {}", in_quotes(format)));
  const JsonField field = (*this)["version"];
  const std::int64_t found = field.integer(1, std::numeric_limits<int>::max());
  if (found > newest)
    field.refuse(fmt::format("version {} needs a newer ingot: this one reads up to {}", found, newest));
}

std::string to_text(const Json& value) {
  std::string text;
  append_text(text, value, 0);
  return text + '\n';
}

std::string in_quotes(std::string_view text) {
  return compact(std::string(text.substr(0, max_quoted_bytes)) + (text.size() > max_quoted_bytes ? "..." : ""));
}

bool is_utf8(const std::string& text) {
  return compact(text) == Json(text).dump(-1, ' ', false, Json::error_handler_t::ignore);
}

Json shape_json(const Dims& dims) { return std::vector(dims.begin(), dims.end()); }

}  // namespace ingot::ir
