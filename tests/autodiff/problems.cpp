#include "tests/autodiff/problems.hpp"

#include <algorithm>
#include <stdexcept>

#include "ingot/ingot.hpp"
#include "ir/types.hpp"
#include "tests/support/dice.hpp"

namespace ingot::test {
namespace {

struct Domain {
  double low, high;  ///< of the magnitudes
  bool is_signed;
};

/// A row gets the first of these on which it is finite.
constexpr std::array<Domain, 5> domains{
    {{0.1, 1.9, true}, {0.1, 0.9, true}, {0.1, 1.9, false}, {0.1, 0.9, false}, {1.1, 1.9, false}}};

double draw(Points points, const Domain& domain, Dice& dice) {
  const double size = points == Points::Round ? dice.pick({0.0, 0.5, 1.0, 2.0}) : dice.uniform(domain.low, domain.high);
  return domain.is_signed && size != 0 && dice.one_in(2) ? -size : size;
}

Arrays make_inputs(const Row& row, DType dtype, Points points, const Domain& domain) {
  Arrays arrays;
  for (const Input& input : row.inputs) {
    Array array = make_array(input.dtype.value_or(dtype), input.shape, Values::Whole, arrays.size());
    if (ir::is_float(array.dtype)) {
      Dice dice(arrays.size());
      for (ir::Bits& element : array.elements) element = ir::from_double(draw(points, domain, dice), array.dtype);
    }
    arrays.push_back(std::move(array));
  }
  return arrays;
}

Problem make_problem(const Row& row, DType dtype, Points points) {
  const auto function = [evaluate = row.expression.evaluate, dtype, result = row.gives.value_or(dtype)](Tensors x) {
    x.resize(3);
    return evaluate({x[0], x[1], x[2], dtype, result});
  };
  Problem problem{row.expression.text, function, {}, {}};
  for (const Domain& domain : domains) {
    problem.inputs = make_inputs(row, dtype, points, domain);
    const Tensor result = function(upload_all(problem.inputs));
    problem.seed = make_array(result.dtype(), result.shape(), Values::Plain, row.inputs.size());
    if (points == Points::Round || all(isfinite(result)).item<bool>()) return problem;
  }
  throw std::logic_error(std::string(row.expression.text) + " is finite on none of the `domains` of problems.cpp");
}

bool takes_floats(const Row& row) {
  if (row.expression.text.starts_with("bitcast")) return false;  // it takes one width only
  return !row.inputs.empty() && std::ranges::any_of(row.dtypes, [](DType dtype) { return ir::is_float(dtype); });
}

void set_elementwise_shapes(Row& row, Points points) {
  const std::array<Shape, 3> unlike{Shape{5, 1, 7}, Shape{3, 1}, Shape{7}};
  for (std::size_t i = 0; i < row.inputs.size(); ++i) {
    row.inputs[i].shape = points == Points::Broadcast ? unlike[i] : Shape{13, 11};
  }
}

}  // namespace

std::vector<Problem> problems(DType dtype, Points points) {
  const DeviceScope scope("host");
  std::vector<Problem> found;
  for (const Section section : all_sections()) {
    for (Row& row : rows(section)) {
      if (!takes_floats(row)) continue;
      if (is_elementwise(section)) set_elementwise_shapes(row, points);
      found.push_back(make_problem(row, dtype, points));
    }
  }
  return found;
}

Tensors gradients_of(const Tensor& result, const Tensors& leaves, const Tensor& seed, bool create_graph) {
  const Gradients found =
      requires_grad(result) ? backward(result, {.seed = seed, .create_graph = create_graph}) : Gradients();
  Tensors gradients;
  for (const Tensor& leaf : leaves) {
    gradients.push_back(requires_grad(leaf) ? found.find(leaf).value_or(zeros_like(leaf)) : Tensor());
  }
  return gradients;
}

Tensors as_leaves(Tensors inputs) {
  for (Tensor& input : inputs) {
    if (ir::is_float(input.dtype())) input = require_grad(input);
  }
  return inputs;
}

Tensors upload_all(const Arrays& arrays) {
  Tensors tensors;
  for (const Array& array : arrays) tensors.push_back(upload(array));
  return tensors;
}

}  // namespace ingot::test
