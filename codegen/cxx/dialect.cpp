#include "codegen/cxx/dialect.hpp"

#include <algorithm>
#include <set>

namespace ingot::codegen::cxx {
namespace {

constexpr std::string_view header = R"(typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned u32;
typedef unsigned long long u64;
typedef signed char i8;
typedef short i16;
typedef int i32;
typedef long long i64;
template <int> struct Constant {};
#define INLINE static __device__ __forceinline__
#define OUTLINE static __device__ __noinline__

)";

constexpr bool is_identifier_character(char c) {
  return c == '_' || (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

void define_callees(std::string_view code, const Dialect& dialect, std::set<std::string_view>& seen,
                    std::string& text) {
  for (const std::string_view name : called_names(code)) {
    if (!seen.insert(name).second) continue;
    const auto [first, last] = dialect.helpers.equal_range(name);
    const auto found =
        std::find_if(first, last, [&](const auto& row) { return row.second.min_capability <= dialect.capability; });
    if (found == last) continue;
    define_callees(found->second.definition, dialect, seen, text);
    text += found->second.definition + '\n';
  }
}

}  // namespace

std::vector<std::string_view> called_names(std::string_view code) {
  std::vector<std::string_view> names;
  for (std::size_t start = 0, at = 0; at < code.size(); ++at) {
    if (is_identifier_character(code[at])) continue;
    if (code[at] == '(' && at > start) names.push_back(code.substr(start, at - start));
    start = at + 1;
  }
  return names;
}

void add(Table& table, const std::string& definition, int min_capability) {
  table.emplace(called_names(definition).front(), Helper{definition, min_capability});
}

std::string prelude(std::string_view code, const Dialect& dialect) {
  std::string text(header);
  std::set<std::string_view> seen;
  define_callees(code, dialect, seen, text);
  return text;
}

}  // namespace ingot::codegen::cxx
