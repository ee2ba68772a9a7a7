#include "program/format.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "ir/json.hpp"
#include "tensor/files/file.hpp"

namespace ingot::program {
namespace {

using ir::Json;
using ir::JsonField;
using ir::NodeId;
using ir::Op;

constexpr const char* format_name = "ingot program";
constexpr int format_version = 1;

Json terminals_json(const std::vector<Terminal>& terminals) {
  Json list = Json::array();
  for (const auto& [port, node] : terminals) {
    list.push_back({{"name", port.name}, {"dtype", ir::name(port.dtype)}, {"shape", ir::shape_json(port.shape)}});
    if (node != ir::no_node) list.back()["node"] = node;
  }
  return list;
}

class Reader {
 public:
  explicit Reader(const JsonField& root) : root_(root) {}

  Document read() {
    root_.check_version(format_name, format_version);
    root_.allow_only({"format", "version", "inputs", "outputs", "constants", "constants_file", "draws", "nodes"});
    graph_ = ir::graph_from_nodes(root_["nodes"]);
    is_supplied_.resize(graph_.nodes.size());
    Definition definition;
    definition.inputs = read_terminals("inputs");
    definition.outputs = read_terminals("outputs");
    definition.constants = read_terminals("constants");
    definition.draws = root_["draws"].integer(0, max_draws);
    check_nodes(definition.draws);
    std::string constants_file = definition.constants.empty() ? "" : read_file_name(root_["constants_file"]);
    definition.graph = std::move(graph_);
    mark_outputs(definition);
    return {std::move(definition), std::move(constants_file)};
  }

 private:
  std::vector<Terminal> read_terminals(std::string_view key) {
    std::map<std::string, Terminal> by_name;
    for (const JsonField& field : root_[key].items(ir::max_json_nodes)) {
      const Terminal terminal = read_terminal(field);
      if (!by_name.emplace(terminal.port.name, terminal).second) {
        field["name"].refuse(fmt::format("two {} are named {}", key, ir::in_quotes(terminal.port.name)));
      }
      if (key == "constants" && terminal.node == ir::no_node) field.refuse("a constant cannot be empty");
      if (key != "outputs" && terminal.node != ir::no_node) supply(field["node"], terminal.node);
    }
    std::vector<Terminal> terminals;
    terminals.reserve(by_name.size());
    for (auto& [name, terminal] : by_name) terminals.push_back(std::move(terminal));
    return terminals;
  }

  Terminal read_terminal(const JsonField& field) const {
    Terminal terminal{{field["name"].text(), field["shape"].shape(), field["dtype"].dtype()}};
    auto& [port, node] = terminal;
    field.allow_only({"name", "dtype", "shape", "node"});
    if (ir::element_count(port.shape) == 0 && !field.has("node")) return terminal;
    node = static_cast<NodeId>(field["node"].integer(0, graph_.size() - 1));
    if (graph_[node].dtype != port.dtype || graph_[node].shape != port.shape) {
      field.refuse(fmt::format("it is {}, but node {} is {}", ir::to_string(port.dtype, port.shape), node,
                               ir::to_string(graph_[node].dtype, graph_[node].shape)));
    }
    return terminal;
  }

  void supply(const JsonField& field, NodeId node) {
    if (graph_[node].op != Op::Input) field.refuse(fmt::format("node {} is no input", node));
    if (is_supplied_[node]) field.refuse(fmt::format("node {} already has another input or constant", node));
    is_supplied_[node] = true;
  }

  void check_nodes(std::int64_t draws) const {
    std::vector<int> readers(graph_.nodes.size());
    for (const ir::Node& node : graph_.nodes) {
      for (const NodeId operand : node.operands()) ++readers[operand];
    }
    const auto is_own_number = [&](NodeId operand) {
      return graph_[operand].op == Op::Number && readers[operand] == 1;
    };
    for (NodeId id = 0; id < graph_.size(); ++id) {
      const ir::Node& node = graph_[id];
      if (node.held || node.disposable || node.is_apart) {
        refuse_node(id, R"(a program's nodes are neither "held" nor "disposable" nor "apart")");
      }
      if (node.op == Op::Input && !is_supplied_[id]) refuse_node(id, "it is neither an input nor a constant");
      if (node.op != Op::RandomBits) continue;
      if (!std::ranges::all_of(node.operands(), is_own_number))
        refuse_node(id, "its operands must be numbers that nothing else reads");
      if (std::cmp_greater_equal(graph_[node.operand_ids[1]].bits, draws)) {
        refuse_node(id, fmt::format("its draw must be below the program's count of {}", draws));
      }
    }
  }

  [[noreturn]] void refuse_node(NodeId id, std::string_view cause) const {
    const auto id_of = [](const JsonField& field) { return field["id"].integer(0, ir::max_json_nodes); };
    const std::vector<JsonField> fields = root_["nodes"].items();
    std::ranges::find(fields, id, id_of)->refuse(cause);
  }

  /// A file from elsewhere must not be able to name one outside its folder.
  static std::string read_file_name(const JsonField& field) {
    const std::string& name = field.text();
    const auto is_barred = [](unsigned char c) { return c == '/' || c < ' '; };
    if (std::ranges::any_of(name, is_barred) || !name.ends_with(".safetensors")) {
      field.refuse(fmt::format("{} is not the name of a .safetensors file in the same folder", ir::in_quotes(name)));
    }
    return name;
  }

  JsonField root_;
  ir::Graph graph_;
  std::vector<bool> is_supplied_;
};

}  // namespace

std::string document_text(const Definition& definition, const std::string& constants_file) {
  Json json{{"format", format_name}, {"version", format_version}};
  json["inputs"] = terminals_json(definition.inputs);
  json["outputs"] = terminals_json(definition.outputs);
  json["constants"] = terminals_json(definition.constants);
  if (!constants_file.empty()) json["constants_file"] = constants_file;
  json["draws"] = definition.draws;
  json["nodes"] = ir::nodes_json(definition.graph);
  return ir::to_text(json);
}

Document parse_document(std::string name, std::string_view text) {
  const ir::JsonDocument json(std::move(name), text);
  return Reader(json.root()).read();
}

Document read_document(const Call& call, const std::filesystem::path& path) {
  const InputFile file(call, path);
  if (std::cmp_greater(file.size(), ir::max_json_bytes))
    file.refuse("it is larger than {} MiB", ir::max_json_bytes >> 20);
  const std::string text = file.read_text(0, file.size(), "the program");
  try {
    return parse_document(path.native(), text);
  } catch (const Error& error) {
    call.fail(error.kind(), "{}", error.what());
  }
}

}  // namespace ingot::program
