#include <doctest/doctest.h>

#include "ingot/ingot.hpp"
#include "tests/support/device.hpp"
#include "tests/support/sample.hpp"
#include "tests/support/values.hpp"

namespace ingot::test {
namespace {

const Shape shape{64, 64};

void check_says(const std::string& text, const std::string& part) {
  CHECK_MESSAGE(text.find(part) != std::string::npos, part, " is not in:\n", text);
}

std::string line(int number) { return "explain_test.cpp:" + std::to_string(number); }

TEST_SUITE("kernels: explain") {
  TEST_CASE("it gives each kernel's lines, bytes and schedule, and changes nothing") {
    const Tensor x = stored(shape);
    const Counter counter;
    const int first = __LINE__ + 1;
    const Tensor h = x * x;
    const Tensor y = softmax(h, 0) - sum(softmax(h, 0), {1}, keepdims);
    const std::string text = explain({y});
    check_says(text, "2 kernels on " + default_device().name());
    check_says(text, line(first));
    check_says(text, line(first + 1) + "  softmax: reduce_max");
    check_says(text, "16 KiB in");
    check_says(text, "schedule");
    check_says(text, "for kernel 2");
    CHECK(explain({y}) == text);
    CHECK(counter.launches() + counter.allocations() + counter.plans() + counter.compiles() + counter.ops() == 0);
    eval(y);
    CHECK(counter.launches() == 2);
    check_says(explain({y}), "nothing is left to compute");
    check_says(explain({h}), "1 kernel on");
  }

  TEST_CASE("it says why work did not fuse") {
    const Tensor x = stored(shape);
    check_says(explain({x - sum(x, {0}, keepdims) - sum(x, {1}, keepdims)}), "a reduction's result");
    check_says(explain({sum(cumsum(x, 1), {0})}), "a scan or a sort takes in only");
    check_says(explain({sum(matmul(x, x), {0})}), "a product takes in only");
    check_says(explain({slice_update(x, 0, 1, ones({1, 64})) + 1}), "an update may write any element");
    check_says(explain({sum(x, {0}), cumsum(x, 0)}), "kernel 2 reads none of that");
    const ModeScope unfused(Mode::Unfused);
    check_says(explain({exp(exp(x))}), "fusion is off");
  }

  TEST_CASE("it names the holder that forces an update to copy") {
    const Tensor row = stored({1, 64}), at = tensor(std::array{3}, {});
    const auto explain_update = [&](Tensor cache) {
      cache = slice_update(cache, 0, at, row);
      return explain({cache});
    };
    check_says(explain_update(stored(shape)), "in place");
    check_says(explain_update(stored(shape)), "256 B out");

    Tensor cache = stored(shape);
    check_says(explain_update(cache), "because a tensor still holds the old value");
    const int view_line = __LINE__ + 1;
    const Tensor view = transpose(cache);
    check_says(explain_update(std::move(cache)), "a tensor holds f32[64, 64] from transpose (" + line(view_line));

    cache = stored(shape);
    const Tensor loss = sum(require_grad(row) * cache);
    eval(loss);
    check_says(explain_update(std::move(cache)), "a gradient tape still holds");
  }

  TEST_CASE("a backward pass cites the user's lines, and none of the library's") {
    const Tensor x = require_grad(stored(shape));
    const std::string text = explain({backward(sum(silu(x) * x))[x]});
    for (std::size_t at = 0; (at = text.find(".cpp:", at + 1)) != std::string::npos;) {
      CHECK_MESSAGE(text.substr(0, at).ends_with("explain_test"), text);
    }
  }

  TEST_CASE("a program is explained as a run with its inputs moved in") {
    Recording recording;
    const Tensor cache =
        slice_update(recording.input("cache", shape), 0, recording.input("at", {}, DType::I32), ones({1, 64}));
    const Program program = recording.finish({{"cache", cache}});
    check_says(program.explain(), "in place");
    check_says(program.explain("host"), "no kernels on host");
  }
}

}  // namespace
}  // namespace ingot::test
