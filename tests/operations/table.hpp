// The table of operations. A new operation needs one row in table.cpp, and is then tested on every device.
#pragma once
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "tests/support/sample.hpp"
#include "tests/support/values.hpp"

namespace ingot::test {

/// What a row's expression can name. Its NumPy expression has the same names.
struct Arguments {
  Tensor a, b, c;
  DType dtype;   ///< the type being tested
  DType result;  ///< the row's `gives`, or else `dtype`
};

struct Expression {
  std::string text;
  Tensor (*evaluate)(const Arguments&);
};

struct Input {
  Shape shape;
  Values values = Values::Plain;
  std::optional<DType> dtype = {};  ///< else the type being tested
};

struct Row {
  Expression expression;
  std::string numpy;          ///< the same in NumPy, with floats as F64. Empty where NumPy has no such thing
  std::vector<DType> dtypes;  ///< each is tested dense; the first also in other layouts
  std::vector<Input> inputs;
  Tolerance tolerance = exact;
  /// Without this, the result has NumPy's type, but for floats: those have the type being tested, or else F32.
  std::optional<DType> gives = {};
};

enum class Section : std::uint8_t {
  Operators,
  Functions,
  Activations,
  Casts,
  Creation,
  Views,
  Manipulation,
  Searches,
  Updates,
  Sorts,
  Reductions,
  Scans,
  Norms,
  Windows,
  Losses,
  Products,
  Convolutions,
  Attention
};

std::vector<Row> rows(Section section);
std::vector<Section> all_sections();

inline bool is_elementwise(Section section) { return section <= Section::Casts; }

/// One row at one type, with one set of shapes and one layout.
struct Case {
  Row row;
  DType dtype;
  Sample sample;
};

std::vector<Case> cases(Section section);
Samples samples_of(const std::vector<Case>& cases);

}  // namespace ingot::test
