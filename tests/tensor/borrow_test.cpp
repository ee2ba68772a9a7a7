// Memory that is shared with the host program: borrow, eval_into and DLPack.
#include <numeric>

#include "runtime/context.hpp"
#include "tensor/exchange/dlpack.hpp"
#include "tests/support/capabilities.hpp"
#include "tests/support/values.hpp"
#include "tests/tensor/refusals.hpp"

namespace ingot::test {
namespace {

using Floats = std::vector<float>;

runtime::Hardware& hardware() { return default_device().context().hardware(); }

bool shares_memory() {
  if (hardware().addresses() != runtime::Hardware::Addresses::Opaque) return true;
  say_skipped("this device's memory has no addresses");
  return false;
}

Floats counting(std::size_t count, float first = 0) {
  Floats values(count);
  std::iota(values.begin(), values.end(), first);
  return values;
}

/// Memory on the default device that ingot does not own.
class Theirs {
 public:
  explicit Theirs(const Floats& values)
      : size_(values.size()), data_(static_cast<float*>(hardware().allocate(size_ * sizeof(float)))) {
    fill(values);
  }
  ~Theirs() {
    hardware().wait();
    hardware().release(data_);
  }
  Theirs(const Theirs&) = delete;
  Theirs& operator=(const Theirs&) = delete;

  void fill(const Floats& values) const { hardware().upload(data_, std::as_bytes(std::span(values))); }
  Floats read() const {
    default_device().sync();
    Floats values(size_);
    hardware().download(std::as_writable_bytes(std::span(values)), data_);
    return values;
  }
  float* at(std::int64_t offset) const { return data_ + offset; }
  Buffer as(const Shape& shape, const Dims& strides = {}, std::int64_t offset = 0) const {
    return {at(offset), shape, DType::F32, default_device(), strides};
  }

 private:
  std::size_t size_;
  float* data_;
};

struct Strides {
  Shape shape;
  Dims strides;
  std::int64_t offset = 0;

  /// Of each element, in row-major order.
  std::vector<std::size_t> places() const {
    std::vector<std::size_t> found{static_cast<std::size_t>(offset)};
    for (int axis = 0; axis < std::ssize(shape); ++axis) {
      for (const std::size_t outer : std::exchange(found, {})) {
        for (std::int64_t i = 0; i < shape[axis]; ++i) found.push_back(outer + i * strides[axis]);
      }
    }
    return found;
  }
};

std::vector<Strides> distinct_layouts() {
  return {{{}, {}, 3},           {{70}, {1}, 1},
          {{5, 7}, {7, 1}, 2},   {{5, 7}, {1, 5}},
          {{5, 7}, {16, 2}, 5},  {{3, 4}, {-9, -1}, 40},
          {{1, 6}, {999, 3}},    {{2, 3, 4}, {1, 40, -8}, 30},
          {{4, 32}, {32, 1}, 0}, {{2, 1, 3}, {50, 0, 1}, 7}};
}

dlpack::Managed& fields(DLManagedTensorVersioned* tensor) { return *reinterpret_cast<dlpack::Managed*>(tensor); }
Tensor imported(dlpack::Managed& managed) { return from_dlpack(reinterpret_cast<DLManagedTensorVersioned*>(&managed)); }

TEST_SUITE("tensor: borrowing") {
  TEST_CASE("one launch goes from their memory to their memory, and allocates nothing") {
    if (!shares_memory()) return;
    const Theirs in(counting(1000)), out(Floats(1000));
    const Counter counter;
    eval_into(borrow(in.as({10, 100})) * 2 + 1, out.as({10, 100}));
    if (generates_kernels()) {
      CHECK(counter.launches() == 1);
      CHECK(counter.allocations() == 0);
    }
    Floats expected = counting(1000);
    for (float& value : expected) value = value * 2 + 1;
    CHECK(out.read() == expected);
    CHECK(in.read() == counting(1000));
  }

  TEST_CASE("any strides and offset can be read, overlapping and repeating ones too") {
    if (!shares_memory()) return;
    const Theirs memory(counting(128));
    std::vector<Strides> layouts = distinct_layouts();
    layouts.insert(layouts.end(), {{{4, 3}, {1, 1}}, {{3, 5}, {0, 2}, 1}, {{3, 3}, {3, 2}}, {{2, 2}, {0, 0}, 9}});
    fused_and_unfused([&] {
      std::vector<Tensor> results;
      results.reserve(layouts.size());
      for (const auto& [shape, strides, offset] : layouts)
        results.push_back(-borrow(memory.as(shape, strides, offset)));
      for (std::size_t i = 0; i < layouts.size(); ++i) {
        Floats expected;
        for (const std::size_t place : layouts[i].places()) expected.push_back(-static_cast<float>(place));
        CHECK_MESSAGE(results[i].to_vector<float>() == expected, "layout " << i);
      }
    });
  }

  TEST_CASE("any distinct strides can be written, and nothing between or around them changes") {
    if (!shares_memory()) return;
    for (const Strides& layout : distinct_layouts()) {
      const Theirs memory(Floats(128, -1));
      const std::vector<std::size_t> places = layout.places();
      eval_into(tensor(counting(places.size()), layout.shape) + 1,
                memory.as(layout.shape, layout.strides, layout.offset));
      Floats expected(128, -1);
      for (float value = 0; const std::size_t place : places) expected[place] = ++value;
      CHECK_MESSAGE(memory.read() == expected, layout.shape << " with the strides " << layout.strides);
    }
  }

  TEST_CASE("each kind of kernel reads and writes memory that is not aligned") {
    if (!shares_memory()) return;
    using Formula = Tensor (*)(const Tensor&);
    const Floats values = astype(astype(stored({64 * 64 + 1}) * 2, DType::I32), DType::F32).to_vector<float>();
    const Theirs in(values), out(Floats(values.size()));
    const Tensor on_host = tensor(std::span(values).subspan(1), {64, 64}, {.device = "host"});
    for (const Formula formula :
         {+[](const Tensor& x) { return x - sum(x, {1}, keepdims); }, +[](const Tensor& x) { return transpose(x) + x; },
          +[](const Tensor& x) { return matmul(x, x); }, +[](const Tensor& x) { return cumsum(x, 1); },
          +[](const Tensor& x) { return sort(x); }}) {
      eval_into(formula(borrow(in.as({64, 64}, {}, 1))), out.as({64, 64}, {}, 1));
      Floats expected = formula(on_host).to_vector<float>();
      expected.insert(expected.begin(), 0);
      CHECK(out.read() == expected);
    }
  }

  TEST_CASE("a result too large for the caches goes to an address that is not aligned") {
    if (!device_is("cpu") && !device_is("cuda")) return say_skipped("this is too large to interpret");
    if (!shares_memory()) return;
    constexpr std::int64_t size = 5 << 20;
    const Theirs memory(Floats(size + 1));
    const Tensor x = tensor(counting(size), {size});
    eval(x + 1);  // the same work, into aligned memory
    eval_into(x + 1, memory.as({size}, {}, 1));
    CHECK((memory.read() == counting(size + 1)));
  }

  TEST_CASE("after a sync the owner may refill its memory, and only views see that") {
    if (!shares_memory()) return;
    fused_and_unfused([] {
      const Theirs memory({1, 2, 3, 4});
      const Tensor x = borrow(memory.as({2, 2})), view = transpose(x);
      const Tensor doubled = x * 2, fused_away = x + 1, total = sum(fused_away);
      default_device().sync();
      memory.fill({5, 6, 7, 8});
      CHECK(doubled.to_vector<float>() == Floats{2, 4, 6, 8});
      CHECK(fused_away.to_vector<float>() == Floats{2, 3, 4, 5});
      CHECK(total.item<float>() == 14);
      CHECK(view.to_vector<float>() == Floats{5, 7, 6, 8});
    });
  }

  TEST_CASE("a sync also settles what an earlier read fused away") {
    if (!shares_memory()) return;
    const Theirs memory({1, 2});
    const Tensor x = borrow(memory.as({2})), next = x + 1, view = flip(x * 3, {0});
    CHECK(sum(next + view).item<float>() == 14);
    default_device().sync();
    memory.fill({0, 0});
    CHECK(next.to_vector<float>() == Floats{2, 3});
    CHECK(view.to_vector<float>() == Floats{6, 3});
  }

  TEST_CASE("borrowed weights are read anew by each product") {
    if (!shares_memory()) return;
    const Theirs memory(Floats(64 * 64, 1));
    const Tensor weights = borrow(memory.as({64, 64})), x = ones({64, 64});
    for (const float weight : {1.F, 2.F, 3.F}) {
      memory.fill(Floats(64 * 64, weight));
      CHECK(matmul(x, transpose(weights)).to_vector<float>() == Floats(64 * 64, 64 * weight));
    }
  }

  TEST_CASE("borrowed memory is never updated in place") {
    if (!shares_memory()) return;
    const Theirs memory({1, 2, 3, 4});
    Tensor x = borrow(memory.as({4}));
    x = x + 1;
    Tensor y = borrow(memory.as({4}));
    y = slice_assign(y, 0, {1, 3}, 0);
    CHECK(x.to_vector<float>() == Floats{2, 3, 4, 5});
    CHECK(y.to_vector<float>() == Floats{1, 0, 0, 4});
    Recording recording;
    const Program program = recording.finish({{"y", recording.input("x", {4}) + 1}});
    CHECK(program({{"x", borrow(memory.as({4}))}}).at("y").to_vector<float>() == Floats{2, 3, 4, 5});
    CHECK(memory.read() == Floats{1, 2, 3, 4});
  }

  TEST_CASE("a result may go into the memory that it is made from") {
    if (!shares_memory()) return;
    const Theirs memory(counting(100 * 100));
    eval_into(transpose(borrow(memory.as({100, 100}))) + 1, memory.as({100, 100}));
    Floats expected;
    for (const std::size_t place : Strides{{100, 100}, {1, 100}}.places())
      expected.push_back(static_cast<float>(place + 1));
    CHECK(memory.read() == expected);
  }

  TEST_CASE("a tensor that was written out does not change with that memory") {
    if (!shares_memory()) return;
    const Theirs memory(Floats(3));
    const Tensor given = tensor({1.F, 2.F, 3.F}), pending = given * 2;
    for (const Tensor& x : {given, pending}) eval_into(x, memory.as({3}));
    CHECK(memory.read() == Floats{2, 4, 6});
    memory.fill({0, 0, 0});
    CHECK(given.to_vector<float>() == Floats{1, 2, 3});
    CHECK(pending.to_vector<float>() == Floats{2, 4, 6});
  }

  TEST_CASE("a loop over changing addresses plans once") {
    if (!shares_memory()) return;
    const Theirs in(counting(64 * 20)), out(Floats(64 * 20));
    const Counter counter;
    for (std::int64_t i = 0; i < 20; ++i) eval_into(borrow(in.as({64}, {}, 64 * i)) + 1, out.as({64}, {}, 64 * i));
    CHECK(counter.plans() <= 2);  // the second is the hot one
    CHECK(out.read() == counting(64 * 20, 1));
  }

  TEST_CASE("memory is released once, after its last use") {
    if (!shares_memory()) return;
    const Theirs memory({1, 2});
    int releases = 0;
    Tensor view = flip(borrow(memory.as({2}), [&] { ++releases; }), {0});
    const Tensor result = view * 2;
    default_device().sync();
    CHECK(releases == 0);
    view = {};
    default_device().sync();
    CHECK(releases == 1);
    CHECK(result.to_vector<float>() == Floats{4, 2});
  }

  TEST_CASE("an index out of range behind eval_into is thrown by the next sync, once") {
    if (!shares_memory()) return;
    const Theirs memory(Floats(2));
    eval_into(take(tensor({1.F, 2.F}), tensor({0, 7})), memory.as({2}));
    check_fails(Error::Kind::Index, "take", [] { default_device().sync(); });
    default_device().sync();
  }

  TEST_CASE("empty buffers need no address") {
    if (!shares_memory()) return;
    const Buffer nothing{nullptr, {0, 3}, DType::F32, default_device()};
    CHECK(sum(borrow(nothing)).item<float>() == 0);
    eval_into(zeros({0, 3}), nothing);
  }

  TEST_CASE("bad buffers are refused") {
    const Device device = default_device();
    if (hardware().addresses() == runtime::Hardware::Addresses::Opaque) {
      float value = 0;
      const Buffer buffer{&value, {}, DType::F32, device};
      check_fails(Error::Kind::Unsupported, "cannot share memory", [&] { borrow(buffer); });
      check_fails(Error::Kind::Unsupported, "cannot share memory", [&] { eval_into(zeros({}), buffer); });
      return check_fails(Error::Kind::Unsupported, "cannot share memory", [] { to_dlpack(zeros({})); });
    }
    const Theirs memory(Floats(8));
    CHECK_REFUSED("borrow: the address of f32[2] is null",
                  borrow({nullptr, {2}, DType::F32, device}, [] { FAIL(""); }));
    CHECK_REFUSED("borrow: the strides [1] do not suit f32[2, 4]", borrow(memory.as({2, 4}, {1})));
    check_fails(Error::Kind::Argument, "reach too far", [&] { borrow(memory.as({3}, {INT64_MAX})); });
    check_fails(Error::Kind::Argument, "is not aligned for f64",
                [&] { borrow({memory.at(1), {1}, DType::F64, device}); });
    check_fails(Error::Kind::Argument, "does not go into f32[8]", [&] { eval_into(zeros({4}), memory.as({8})); });
    check_fails(Error::Kind::Argument, "may overlap", [&] { eval_into(zeros({2, 2}), memory.as({2, 2}, {1, 1})); });
    check_fails(Error::Kind::Argument, "holds nothing", [&] { eval_into(Tensor(), memory.as({8})); });
  }

  TEST_CASE("DLPack lends a view with its strides, and takes it back with no copy") {
    if (!shares_memory()) return;
    Tensor x = tensor(counting(24), {4, 6}) + 0;
    DLManagedTensorVersioned* const whole = to_dlpack(x);
    const Counter counter;
    DLManagedTensorVersioned* const view = to_dlpack(transpose(slice(x, 1, {1, 6, 2})));
    const dlpack::Array& array = fields(view).array;
    CHECK(fields(view).flags == dlpack::read_only);
    CHECK(array.data == static_cast<float*>(fields(whole).array.data) + 1);
    CHECK(std::vector(array.shape, array.shape + array.rank) == std::vector<std::int64_t>{3, 4});
    CHECK(std::vector(array.strides, array.strides + array.rank) == std::vector<std::int64_t>{2, 6});
    CHECK(counter.launches() + counter.allocations() == 0);

    x = x * 0;  // would reuse the buffer, if it were not lent
    eval(x);
    CHECK(from_dlpack(view).to_vector<float>() == Floats{1, 7, 13, 19, 3, 9, 15, 21, 5, 11, 17, 23});
    CHECK(from_dlpack(whole).to_vector<float>() == counting(24));
    default_device().sync();
    CHECK(counter.bytes_in_use() == 0);
  }

  TEST_CASE("DLPack carries each type, scalars, empty tensors and views that strides cannot say") {
    if (!shares_memory()) return;
    using enum DType;
    for (const DType dtype : {Bool, I8, I16, I32, I64, U8, U16, U32, U64, F16, BF16, F32, F64}) {
      const Tensor back = from_dlpack(to_dlpack(tensor({1, 0, 1}, {dtype})));
      CHECK(back.dtype() == dtype);
      CHECK(back.to_vector<int>() == std::vector{1, 0, 1});
    }
    CHECK(from_dlpack(to_dlpack(full({}, 3))).item<int>() == 3);
    CHECK(from_dlpack(to_dlpack(zeros({2, 0}))).shape() == Shape{2, 0});
    CHECK(from_dlpack(to_dlpack(flip(tensor({1, 2, 3}), {0}))).to_vector<int>() == std::vector{3, 2, 1});
    CHECK(from_dlpack(to_dlpack(pad(tensor({1}), {1}, {1}))).to_vector<int>() == std::vector{0, 1, 0});
  }

  TEST_CASE("a DLPack tensor that is refused is still deleted") {
    static int deletions = 0;
    const auto check_refused = [](const char* cause, void (*spoil)(dlpack::Managed&)) {
      float value = 0;
      dlpack::Managed managed{1, 0, nullptr, [](dlpack::Managed*) { ++deletions; }, 0, {}};
      managed.array = {&value, dlpack::Place::Cpu, 0, 0, dlpack::Code::Float, 32, 1, nullptr, nullptr, 0};
      spoil(managed);
      deletions = 0;
      check_fails(Error::Kind::Unsupported, cause, [&] { imported(managed); });
      CHECK(deletions == 1);
    };
    check_refused("version 2.0", [](dlpack::Managed& managed) { managed.major = 2; });
    check_refused("4 lanes", [](dlpack::Managed& managed) { managed.array.lanes = 4; });
    check_refused("memory of the type 8", [](dlpack::Managed& managed) { managed.array.place = dlpack::Place{8}; });
    CHECK_REFUSED("from_dlpack: the pointer is null", from_dlpack(nullptr));
  }
}

}  // namespace
}  // namespace ingot::test
