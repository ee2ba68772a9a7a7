#include "tests/programs/term.hpp"

#include <fmt/core.h>

#include "ingot/ingot.hpp"
#include "ir/types.hpp"
#include "runtime/capture.hpp"

namespace ingot::test {
namespace {

using enum DType;

bool is_word_character(char c) { return std::isalnum(c) != 0 || c == '_'; }

/// Puts the operands in place of the words `x` and `y`.
std::string substituted(const std::string& pattern, const std::string& x, const std::string& y = "") {
  const std::string padded = " " + pattern + " ";
  std::string text;
  for (std::size_t i = 1; i <= pattern.size(); ++i) {
    const bool alone = !is_word_character(padded[i - 1]) && !is_word_character(padded[i + 1]);
    if (alone && (padded[i] == 'x' || padded[i] == 'y')) {
      text += padded[i] == 'x' ? x : y;
    } else {
      text += padded[i];
    }
  }
  return text.ends_with(')') ? text : "(" + text + ")";
}

std::string spelled(DType dtype) {
  std::string text(ir::name(dtype));
  for (char& c : text) c = static_cast<char>(std::toupper(c));
  return text;
}

}  // namespace

Term applied(const Unary& operation, const Term& x, Agreement agreement) {
  return {substituted(operation.text, x.text),
          [function = operation.function, operand = x.evaluate](const Tensors& v) { return function(operand(v)); },
          operation.function(x.value), agreement | x.agreement};
}

Term applied(const Binary& operation, const Term& x, const Term& y, Agreement agreement) {
  return {substituted(operation.text, x.text, y.text),
          [function = operation.function, first = x.evaluate, second = y.evaluate](const Tensors& v) {
            return function(first(v), second(v));
          },
          operation.function(x.value, y.value), agreement | x.agreement | y.agreement};
}

std::string braced(const Dims& dims) {
  const std::string text = ir::to_string(dims);
  return "{" + text.substr(1, text.size() - 2) + "}";
}

Term input(DType dtype, const Shape& shape, Values values, std::uint64_t seed) {
  constexpr std::array names{"Plain", "Whole", "Spiked", "Edges"};
  const Array array = make_array(dtype, shape, values, seed);
  return {fmt::format("upload(make_array({}, {}, {}, {}))", spelled(dtype), braced(shape),
                      names[static_cast<std::size_t>(values)], seed),
          [array](const Tensors&) { return upload(array); }, upload(array)};
}

Term cast(const Term& x, DType dtype) {
  if (x.value.dtype() == dtype) return x;
  return applied({"astype(x, " + spelled(dtype) + ")", [=](const Tensor& v) { return astype(v, dtype); }}, x);
}

Term digits(const Term& of) {
  const DType dtype = ir::is_float(of.value.dtype()) ? of.value.dtype() : F32;
  return cast(applied(UNARY(astype(x * 4, I32) & 15), of), dtype);
}

Term reshaped(const Term& x, const Shape& shape) {
  return applied({"reshape(x, " + braced(shape) + ")", [=](const Tensor& v) { return reshape(v, shape); }}, x);
}

Term generated(const Shape& shape, bool is_ramp, std::uint64_t seed) {
  const auto ramp = [=] { return reshape(arange(ir::element_count(shape)), shape) % 7; };
  const auto draw = [=] {
    Generator generator(seed);
    return rand(shape, {.generator = &generator});
  };
  const auto make = is_ramp ? std::function<Tensor()>(ramp) : draw;
  // A recording takes no Generator, so a file gets the draws as data.
  const Array data = download(make());
  return {is_ramp ? fmt::format("(reshape(arange({}), {}) % 7)", ir::element_count(shape), braced(shape))
                  : fmt::format("rand({}, {{.generator = new Generator({})}})", braced(shape), seed),
          [=](const Tensors&) { return is_ramp || runtime::Capture::active() == nullptr ? make() : upload(data); },
          upload(data)};
}

Term leaf_for(const Term& x) {
  return {"leaf", [](const Tensors& variables) { return variables.back(); }, x.value, x.agreement};
}

Term gradient(const Term& function, const Term& x, const Term& seed, bool is_recomputed) {
  const auto evaluate = [=, body = function.evaluate, point = x.evaluate, upstream = seed.evaluate](const Tensors& v) {
    const Function call = [&](const Tensors& leaves) {
      Tensors variables = v;
      variables.push_back(leaves[0]);
      return Tensors{body(variables)};
    };
    const Tensor leaf = require_grad(point(v));
    return backward((is_recomputed ? checkpoint(call, {leaf}) : call({leaf}))[0], {.seed = upstream(v)})[leaf];
  };
  const std::string result = is_recomputed
                                 ? "checkpoint([&](const Tensors&) { return Tensors{" + function.text + "}; }, {})[0]"
                                 : function.text;
  return {fmt::format("[&](const Tensor& leaf) {{ return backward({}, {{.seed = {}}})[leaf]; }}(require_grad({}))",
                      result, seed.text, x.text),
          evaluate,
          {},
          function.agreement | seed.agreement};
}

}  // namespace ingot::test
