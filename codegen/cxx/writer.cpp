#include "codegen/cxx/writer.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

namespace ingot::codegen::cxx {
namespace {

constexpr std::size_t line_width = 120;

Registers named(const std::string& name, kir::Type type) {
  const int count = register_count(type);
  return {type, generate(count, [&](int i) { return count == 1 ? name : fmt::format("{}_{}", name, i); })};
}

/// On one line if they fit, else one on each.
std::string list(const std::string& head, const Expressions& items, std::size_t indent) {
  std::string text = head + join(items, ", ") + ";";
  if (indent + text.size() <= line_width) return text;
  return head + join(items, ",\n" + std::string(indent + head.size(), ' ')) + ";";
}

Expressions assignments(const Registers& variables, const Expressions& expressions) {
  Expressions items;
  for (std::size_t i = 0; i < expressions.size(); ++i) items.push_back(variables.names[i] + " = " + expressions[i]);
  return items;
}

std::string constants_of(kir::Type type) { return fmt::format("const {} ", register_type(type)); }

}  // namespace

Registers Writer::define(const std::string& name, kir::Type type, const Expressions& expressions) {
  Registers result = named(name, type);
  std::map<std::string_view, std::string> known;
  Expressions items;
  for (std::size_t i = 0; i < expressions.size(); ++i) {
    const std::string& expression = expressions[i];
    const bool is_name = expression.find_first_of(" (-~!") == std::string::npos;
    const auto [entry, is_new] = known.emplace(expression, is_name ? expression : result.names[i]);
    if (is_new && !is_name) items.push_back(result.names[i] + " = " + expression);
    result.names[i] = entry->second;
  }
  if (!items.empty()) line(list(constants_of(type), items, indent()));
  return result;
}

Registers Writer::declare(const std::string& name, kir::Type type) {
  Registers result = named(name, type);
  line(fmt::format("{} {};", register_type(type), join(result.names, ", ")));
  return result;
}

void Writer::assign(const Registers& variables, const Expressions& expressions) {
  line(list("", assignments(variables, expressions), indent()));
}

Registers Writer::snapshot(const std::string& name, const Registers& variables) {
  Registers result = named(name, variables.type);
  line(list(constants_of(result.type), assignments(result, variables.names), indent()));
  return result;
}

}  // namespace ingot::codegen::cxx
