// Shapes that reach each schedule of updates, scans and sorts, and each of its edges.
#include <doctest/doctest.h>

#include <algorithm>
#include <limits>
#include <numeric>

#include "ingot/ingot.hpp"
#include "tests/schedules/batch.hpp"
#include "tests/support/capabilities.hpp"
#include "tests/support/device.hpp"

namespace ingot::test {
namespace {

using enum DType;
using enum Values;

/// Indices from -4 to 4, so they repeat and wrap.
Tensor whole(const Tensor& x) { return astype(x, I32); }
/// Each of an axis's indices once, out of order.
Tensor shuffled(std::int64_t extent) { return arange(extent) * 7919 % extent; }
Tensor column(const Tensor& x) { return squeeze(slice(x, 1, {0, 1}), 1); }

Tensor backwards(Tensor (*scan)(Operand, int), const Tensor& x) { return flip(scan(flip(x, -1), -1), -1); }

Tensors both(const TopK& top) { return {top.values, top.indices}; }
template <int k, int axis = -1>
constexpr Formula top{"topk", [](const Tensors& inputs) { return both(topk(inputs[0], k, axis)); }};

TEST_SUITE("kernels: schedules") {
  TEST_CASE("updates of whole rows") {
    for (const std::int64_t width : {2, 37, 512}) {
      const std::int64_t rows = 20'000 / width;
      Batch batch;
      batch.add(OF(index_add(a, whole(column(b)), b * 2)), {F32}, {{9, width}, {rows, width}});
      batch.add(OF(index_add(zeros_like(a), whole(column(b)), b)), {BF16}, {{9, width}, {rows, width}});
      batch.add(OF(slice_update(a + 1, 1, 3, b)), {F16, Plain}, {{2, rows + 5, width}, {2, rows, width}});
      batch.add(OF(slice_assign(a, 0, {.step = -2}, b)), {U8}, {{2 * rows, width}, {width}});
      batch.check();
    }
  }

  TEST_CASE("updates whose indices are repeated through several views") {
    const auto added = [](const Tensors& in) -> Tensors {
      const Tensor &base = in[0], &values = in[1];
      const std::int64_t rows = values.shape()[0], width = values.shape()[1];
      const Tensor indices = whole(column(values));
      const Tensor along = broadcast_to(reshape(indices, {2, 1, rows / 2}), {2, width, rows / 2});
      // The second repeats them across the ends of rows.
      const Tensor across = broadcast_to(reshape(indices, {rows / 2, 1, 2}), {rows / 2, width, 2});
      return {scatter_add(base, reshape(transpose(along), values.shape()), values, 0),
              scatter_add(base, reshape(across, values.shape()), values, 0)};
    };
    for (const std::int64_t width : {37, 512}) {
      Batch batch;
      batch.add({"scatter_add", added}, {F32}, {{9, width}, {140'000 / width * 2, width}});
      batch.check();
    }
  }

  TEST_CASE("updates of single elements") {
    Batch batch;
    for (const DType dtype : {F32, F64, I64, I8}) {
      if (dtype == F64 && runs_wgsl()) continue;
      batch.add(OF(scatter_add(a, whole(b), b, 0)), {dtype}, {{5, 33}, {301, 33}});
    }
    batch.add(OF(scatter_add(a, whole(b), 1, 1)), {I32}, {{3, 5}, {3, 7001}});
    batch.add(OF(scatter(a, whole(b), b, 0)), {F32}, {{9}, {3}});
    batch.add(OF(scatter(a, abs(whole(b)), abs(b), 1)), {F32}, {{70, 5}, {70, 300}});
    batch.add(OF(scatter(a, shuffled(a.size()), b, 0)), {F64, Plain}, {{10007}, {10007}});
    batch.add(OF(slice_assign(a, {{1, 8, 3}, {}, {2, -1}}, b)), {Bool}, {{9, 4, 11}, {4, 8}});
    batch.add(OF(slice_assign(transpose(a), 1, {1, 40}, b)), {F32, Plain}, {{70, 90}, {39}});
    batch.add(OF(index_add(a, zeros({40}, {.dtype = I64}), b)), {F32}, {{1, 64}, {40, 64}});
    batch.check();
  }

  TEST_CASE("many values that are added in few places") {
    constexpr std::int64_t many = 290'003;
    Batch batch;
    batch.add(OF(index_add(a, whole(b), 1)), {I32}, {{9}, {many}});
    batch.add(OF(index_add(-abs(a) * 0, abs(whole(b)) * 2, b)), {F32}, {{11}, {many}});  // every other place stays -0
    batch.add(OF(index_add(a, whole(column(b)), b)), {F32}, {{9, 32}, {many / 32, 32}});
    batch.add(OF(scatter_add(a, whole(b), b, 1)), {I8}, {{7, 5}, {7, many / 7}});
    batch.check();
  }

  TEST_CASE("scans among other scans and reductions of their rows") {
    for (const Shape& shape : {Shape{301, 2}, {77, 7}, {2, 17, 128}, {19, 1000}, {3, 4097}, {2, 8192}, {2, 8193}}) {
      Batch batch;
      batch.add(OF(max(cummax(cumsum(a, -1), -1) - cumsum(a, -1), {-1})), {F32}, {shape});
      batch.add(OF(cumsum(a - max(a, {-1}, keepdims), -1), argmin(cumsum(a * b, -1), -1)), {I32}, {shape, {shape[-1]}});
      batch.add(OF(backwards(cumsum, cummin(a, -1) * b) - sum(a, {-1}, keepdims)), {F32}, {shape, shape});
      batch.check();
    }
  }

  TEST_CASE("scans that are read from their ends") {
    for (const Shape& shape : {Shape{77, 7}, {5, 1000}, {4096}}) {
      Batch batch;
      batch.add(OF(backwards(cummax, a)), {BF16, Spiked}, {shape});
      batch.add(OF(flip(cumsum(cummax(a, -1), -1), -1) + a), {I8}, {shape});
      batch.add(OF(flip(cumsum(a, -1), -1), cumsum(a, -1)), {F32}, {shape});
      batch.add(OF(flip(cumsum(a, -1), -1) * cumsum(a, -1)), {F32}, {shape});
      batch.add(OF(flip(cumsum(a - max(a, {-1}, keepdims), -1), -1)), {F32}, {shape});
      batch.check();
    }
  }

  TEST_CASE("a scan beside sums of rows and of columns") {
    Batch batch;
    batch.add(OF(sum(cumsum(a, 1), {0}), sum(cumsum(a, 1), {1})), {F32}, {{2200, 12}});
    batch.add(OF(sum(a, {0}), cumsum(a, 1) - sum(a, {1}, keepdims)), {F32}, {{2200, 12}});
    batch.check();
  }

  TEST_CASE("scans along rows") {
    for (const Shape& shape : {Shape{301, 2}, {77, 7}, {33, 64}, {19, 1000}, {9, 4097}, {2, 50257}, {1, 131072}}) {
      Batch batch;
      batch.add(OF(cumsum(a * b, -1) + a), {F32}, {shape, {shape[1]}});
      batch.add(OF(cummax(a, -1)), {BF16, Spiked}, {shape});
      batch.check();
    }
  }

  TEST_CASE("scans along other axes") {
    for (const Shape& shape : {Shape{5, 3, 7}, {1, 2, 9001}, {3, 70, 100}, {1, 3001, 33}, {2, 9000, 2}}) {
      Batch batch;
      batch.add(OF(cumsum(a, 1)), {I32}, {shape});
      batch.add(OF(cummin(a, 1) - a, -a), {F64, Spiked}, {shape});
      batch.check();
    }
  }

  TEST_CASE("scans of lines that are shorter or fewer than a vector's lanes") {
    Batch batch;
    for (const Shape& shape : {Shape{301, 3, 1}, {40, 10, 1}, {9, 50, 3}})
      batch.add(OF(cumsum(a, 1) + 1), {F32}, {shape});
    batch.check();
  }

  TEST_CASE("scans of very many short lines") {
    const std::int64_t processors = gpu_target() == nullptr ? 1 : gpu_target()->processors;
    Batch batch;
    batch.add(OF(cumsum(a, 1)), {I32}, {{processors * 2051, 5}});
    batch.add(OF(cummax(a, 1) - a), {F16}, {{processors * 515, 33}});
    batch.check();
  }

  TEST_CASE("scans of every kind") {
    Batch batch;
    batch.add(OF(cumprod(a | 1, 1)), {I8}, {{3, 700}});
    batch.add(OF(cummax(a, 1), cummin(a, 0)), {Bool}, {{3, 700}});
    batch.add(OF(cummin(a, 1)), {U8, Edges}, {{3, 700}});
    batch.add(OF(cumsum(-abs(a) * 0, 1)), {F32}, {{3, 700}});
    batch.add(OF(flip(cumsum(flip(a, 1), 1), 1)), {F32, Whole, exact, Layout::Transposed}, {{3, 700}});
    batch.add(OF(cumsum(broadcast_to(a, {3, 700}), 1)), {F32}, {{3, 1}});
    batch.check();
  }

  TEST_CASE("sorts of any length") {
    for (const Shape& shape : {Shape{301, 2}, {41, 7}, {9, 64}, {5, 65}, {5, 1000}, {1, 4352}, {2, 9001}}) {
      Batch batch;
      batch.add(OF(sort(a), argsort(a)), {F32, Edges}, {shape});
      batch.add(OF(argsort(a, -1, true)), {BF16}, {shape});
      batch.check();
    }
  }

  TEST_CASE("sorts of other types and along other axes") {
    Batch batch;
    batch.add(OF(argsort(a, 1)), {U8}, {{2, 20, 3}});
    batch.add(OF(sort(a + 1, 0) * 2), {F64, Plain}, {{300, 3}});
    batch.add(OF(argsort(a, 0)), {I64, Edges}, {{3000, 2}});
    batch.add(OF(argsort(a)), {U8, Edges}, {{200'000}});
    batch.check();
  }

  TEST_CASE("a long line's values, which come from its keys, are those at its sorted positions") {
    for (const DType dtype : {F32, I64}) {
      const Tensor x = upload(make_array(dtype, {66'000}, Edges));
      for (const bool descending : {false, true}) {
        const Tensor values = sort(x, 0, descending), positions = argsort(x, 0, descending);
        eval({values, positions});
        check_none(difference(download(values), download(take(x, positions))), "the values");
      }
    }
  }

  TEST_CASE("the top few of short rows") {
    Batch batch;
    batch.add(top<2>, {F32, Spiked}, {{300, 4}});
    batch.add(top<3>, {U8, Edges}, {{131, 21}});
    batch.add(top<16>, {F16, Edges}, {{5, 512}});
    batch.add(top<4, 0>, {I32, Edges}, {{160, 7}});
    batch.add(top<5>, {BF16}, {{2, 20'000}});
    batch.add(OF(topk(a * 0, 6).indices), {I16}, {{3, 100}});
    batch.add(OF(topk(a * 0, 6).indices, topk(~(a * 0), 9).indices), {U32}, {{3, 3001}});  // the first and last keys
    batch.add(top<7>, {F64, Edges}, {{3, 1500}});
    batch.check();
  }

  // The host records the same formula, so this is set against the standard library.
  TEST_CASE("the top of long lines, which are taken in pieces") {
    if (device_is("sim") || is_described_as("llvmpipe")) return say_skipped("this device is too slow for so many keys");
    constexpr std::int64_t kept = 7, length = 50'257, lines = 84;
    // Some equal maxima fall into one piece, and some into the ragged end.
    std::vector<float> values(lines * length);
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = static_cast<float>(i * i / 3 % 15'013);
    std::fill_n(values.begin() + length - 3, 5, 20'000.F);
    std::vector<std::int64_t> expected;
    for (auto line = values.begin(); line != values.end(); line += length) {
      std::vector<std::int64_t> places(length);
      std::iota(places.begin(), places.end(), 0);
      std::ranges::partial_sort(places, places.begin() + kept, {},
                                [&](std::int64_t i) { return std::pair(-line[i], i); });
      expected.insert(expected.end(), places.begin(), places.begin() + kept);
    }
    values[length - 2] = std::numeric_limits<float>::quiet_NaN();
    std::swap(expected[0], expected[1]);
    const Tensor x = tensor(values, {lines, length});
    CHECK(topk(x, kept).indices.to_vector<std::int64_t>() == expected);
    CHECK(transpose(topk(transpose(x), kept, 0).indices).to_vector<std::int64_t>() == expected);
  }

  TEST_CASE("the top of rows of any length") {
    Batch batch;
    batch.add(top<1>, {F32, Spiked}, {{7, 100}});
    batch.add(OF(a - topk(a, 1).values), {F32}, {{5}});
    batch.add(top<8>, {F32, Edges}, {{33, 64}});
    batch.add(top<8>, {BF16}, {{9, 257}});
    batch.add(top<50>, {F32, Plain}, {{2, 50257}});
    batch.add(top<1024>, {F32, Edges}, {{1, 17500}});
    batch.add(top<3000>, {U8}, {{1, 4400}});
    batch.add(top<4000>, {I16, Edges}, {{1, 9000}});
    batch.add(top<70, 0>, {F64, Spiked}, {{3000, 3}});
    batch.check();
  }
}

}  // namespace
}  // namespace ingot::test
