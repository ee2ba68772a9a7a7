// Formulas checked against the host, with sizes compiled in and with sizes as arguments.
#pragma once
#include "tests/support/sample.hpp"
#include "tests/support/values.hpp"

// A Formula of the tensors `a` and `b`, with its own text.
#define OF(...)                                          \
  Formula {                                              \
    #__VA_ARGS__, [](const Tensors& inputs) -> Tensors { \
      [[maybe_unused]] const Tensor& a = inputs.front(); \
      [[maybe_unused]] const Tensor& b = inputs.back();  \
      return {__VA_ARGS__};                              \
    }                                                    \
  }

namespace ingot::test {

struct Formula {
  const char* text;
  Tensors (*compute)(const Tensors&);
};

/// Sums are of whole numbers wherever they can be: those are exact, so one element missed in a million shows.
struct Data {
  DType dtype;
  Values values = Values::Whole;
  Tolerance tolerance = exact;
  Layout layout = Layout::Dense;
};

class Batch {
 public:
  void add(const Formula& formula, const Data& data, const std::vector<Shape>& shapes) {
    Arrays inputs;
    for (const Shape& shape : shapes) inputs.push_back(make_array(data.dtype, shape, data.values, inputs.size()));
    const bool reorders = data.tolerance.ulps > 0;
    samples_.push_back({formula.text, inputs, formula.compute, data.tolerance, reorders, data.layout});
  }

  const Samples& samples() const { return samples_; }
  void check() const { check_against_host(samples_, {Mode::Exact, Mode::Generic}); }

 private:
  Samples samples_;
};

}  // namespace ingot::test
