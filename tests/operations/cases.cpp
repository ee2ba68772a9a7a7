// Expands the table's rows over types, shapes and layouts.
#include "ir/types.hpp"
#include "tests/operations/table.hpp"

namespace ingot::test {
namespace {

bool reorders(Section section) { return section >= Section::Reductions; }

Case make_case(const Row& row, DType dtype, Layout layout = Layout::Dense) {
  Sample sample{.name = row.expression.text + " at " + std::string(ir::name(dtype)),
                .inputs = {},
                .compute = {},
                .tolerance = row.tolerance,
                .layout = layout};
  for (const Input& input : row.inputs) {
    sample.inputs.push_back(make_array(input.dtype.value_or(dtype), input.shape, input.values, sample.inputs.size()));
  }
  sample.compute = [evaluate = row.expression.evaluate, dtype, result = row.gives.value_or(dtype)](Tensors x) {
    x.resize(3);
    return Tensors{evaluate({x[0], x[1], x[2], dtype, result})};
  };
  return {row, dtype, sample};
}

Row with_shapes(Row row, const std::array<Shape, 3>& shapes) {
  for (std::size_t i = 0; i < row.inputs.size(); ++i) {
    row.inputs[i].shape = shapes[i];
    row.inputs[i].values = Values::Plain;
  }
  return row;
}

void add_elementwise_layouts(std::vector<Case>& all, const Row& row) {
  const DType dtype = row.dtypes.front();
  all.push_back(make_case(row, dtype, Layout::Shifted));
  all.push_back(make_case(with_shapes(row, {Shape{}, Shape{}, Shape{}}), dtype));
  all.push_back(make_case(with_shapes(row, {Shape{0, 3}, Shape{3}, Shape{0, 1}}), dtype));
  if (row.inputs.size() == 1) return;
  all.push_back(make_case(with_shapes(row, {Shape{5, 1}, Shape{2, 1, 7}, Shape{7}}), dtype));
}

}  // namespace

std::vector<Section> all_sections() {
  using enum Section;
  return {Operators, Functions,  Activations, Casts, Creation, Views,  Manipulation, Searches,     Updates,
          Sorts,     Reductions, Scans,       Norms, Windows,  Losses, Products,     Convolutions, Attention};
}

std::vector<Case> cases(Section section) {
  std::vector<Case> all;
  for (const Row& row : rows(section)) {
    for (const DType dtype : row.dtypes) all.push_back(make_case(row, dtype));
    if (!row.inputs.empty()) all.push_back(make_case(row, row.dtypes.front(), Layout::Transposed));
    if (is_elementwise(section)) add_elementwise_layouts(all, row);
  }
  for (Case& each : all) each.sample.reorders = reorders(section);
  return all;
}

Samples samples_of(const std::vector<Case>& cases) {
  Samples samples;
  for (const Case& each : cases) samples.push_back(each.sample);
  return samples;
}

}  // namespace ingot::test
