// JSON that people can read and ingot need not trust: every mistake is a File error with its place and its cause.
// docs/programs.md specifies how a graph is written.
#pragma once
#include <cstdint>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "ir/graph.hpp"

namespace ingot::ir {

/// Keeps members in the order in which they were added.
using Json = nlohmann::ordered_json;

inline constexpr std::int64_t max_json_bytes = std::int64_t{128} << 20;
inline constexpr std::int64_t max_json_values = 8'000'000;
inline constexpr std::size_t max_json_depth = 16, max_json_members = 64;
inline constexpr std::size_t max_text_bytes = 1024;  ///< of a name, or of a place in the source
inline constexpr NodeId max_json_nodes = 250'000;

class JsonDocument;

/// A value in a document, which must outlive it. Each method refuses a value of another kind.
class JsonField {
 public:
  JsonField(const JsonDocument& document, const Json& value) : document_(&document), value_(&value) {}

  bool has(std::string_view key) const;
  JsonField operator[](std::string_view key) const;
  /// Refuses any other member, so that a misspelt one is not ignored.
  void allow_only(const std::vector<std::string_view>& keys) const;
  std::vector<JsonField> items(std::int64_t most = max_json_values) const;

  std::int64_t integer(std::int64_t lowest, std::int64_t highest) const;
  double number() const;
  /// An optional member, which is false if it is absent.
  bool flag(std::string_view key) const;
  const std::string& text(std::size_t most_bytes = max_text_bytes) const;
  DType dtype() const;
  /// Of at most `max_elements`. An extent may be 0.
  Shape shape() const;

  /// Checks the members "format" and "version".
  void check_version(std::string_view format, int newest) const;

  /// Throws "model.json: nodes[3].shape: CAUSE".
  [[noreturn]] void refuse(std::string_view cause) const;

 private:
  void require(bool holds, const char* kind) const;

  const JsonDocument* document_;
  const Json* value_;
};

class JsonDocument {
 public:
  /// `name` starts each error. Refuses bad syntax, a repeated key, and whatever is past the limits above.
  JsonDocument(std::string name, std::string_view text);
  ~JsonDocument();
  JsonDocument(const JsonDocument&) = delete;
  JsonDocument& operator=(const JsonDocument&) = delete;

  JsonField root() const { return {*this, *root_}; }
  [[noreturn]] void refuse(const Json& value, std::string_view cause) const;

 private:
  std::string name_;
  std::unique_ptr<Json> root_;
};

/// Indented, but an object or a list that holds no object takes one line. Bytes that are not UTF-8 become U+FFFD.
std::string to_text(const Json& value);

/// Someone's text for a message: quoted, escaped, and cut short if it is long.
std::string in_quotes(std::string_view text);

bool is_utf8(const std::string& text);

Json shape_json(const Dims& dims);
Json to_json(const Graph& graph);
/// Node ids are kept. The result passes verify().
Graph graph_from_json(const JsonField& field);

// The same for the list of nodes alone, with no outputs.
Json nodes_json(const Graph& graph);
Graph graph_from_nodes(const JsonField& nodes);

}  // namespace ingot::ir
