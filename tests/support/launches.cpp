#include "tests/support/launches.hpp"

#include <doctest/doctest.h>

#include "tests/support/device.hpp"
#include "tests/support/values.hpp"

namespace ingot::test {
namespace {

/// A formula with half-type intermediates may round either way at each of them.
Tolerance tolerance_for(DType dtype) { return dtype == DType::F32 ? Tolerance{32, 1} : Tolerance{1, 1}; }

}  // namespace

Tensors evaluated(const Tensors& outputs) {
  eval(outputs);
  return outputs;
}

void check_launches(Counts counts, const Formula& formula, const std::vector<Shape>& shapes, DType dtype) {
  Arrays arrays;
  Tensors inputs;
  for (const Shape& shape : shapes) {
    arrays.push_back(make_array(dtype, shape, Values::Plain, arrays.size()));
    inputs.push_back(upload(arrays.back()));
  }
  const Sample sample{"the formula", arrays, formula, tolerance_for(dtype)};
  const Arrays expected = run({sample}, "host").front();

  const Counter counter;
  const Tensors outputs = formula(inputs);
  INFO(dtype, shapes.front());
  CHECK(counter.launches() == counts.launches);
  CHECK(counter.allocations() == std::ssize(outputs) + counts.temporaries);
  CHECK(counter.fallbacks() == 0);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    check_none(difference(download(outputs[i]), expected[i], sample.tolerance), "output " + std::to_string(i));
  }
  CHECK(counter.launches() == counts.launches);
}

}  // namespace ingot::test
