// Every format here holds text, which changes to single bytes nearly always break. Changes to whole words get further.
#pragma once
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace ingot::fuzz {

class WordMutator {
 public:
  /// Notes which words follow which, so that a type is replaced by a type, and an operation by an operation.
  void learn(std::string_view text);
  /// Replaces one word, in one place or in all. That can give a whole graph another type or extent.
  std::string mutate(std::string_view text, unsigned seed) const;

 private:
  std::map<std::string, std::vector<std::string>, std::less<>> followers_;
};

}  // namespace ingot::fuzz
