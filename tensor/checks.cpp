#include "tensor/checks.hpp"

#include "runtime/capture.hpp"
#include "runtime/context.hpp"

namespace ingot {
namespace {

int checked_position(const Call& call, const Tensor& x, std::int64_t axis, int count) {
  if (axis < -count || axis >= count) call.refuse("axis {} is out of range for {}", axis, describe(x));
  return static_cast<int>(axis < 0 ? axis + count : axis);
}

}  // namespace

int checked_axis(const Call& call, const Tensor& x, std::int64_t axis) {
  return checked_position(call, x, axis, x.rank());
}

int checked_new_axis(const Call& call, const Tensor& x, std::int64_t axis) {
  check_rank(call, x.rank() + 1);
  return checked_position(call, x, axis, x.rank() + 1);
}

AxisSet checked_axes(const Call& call, const Tensor& x, const Dims& axes) {
  AxisSet set = 0;
  for (const std::int64_t given : axes) {
    const int axis = checked_axis(call, x, given);
    if (contains(set, axis))
      call.refuse("the axes {} name axis {} of {} twice", ir::to_string(axes), axis, describe(x));
    set |= only_axis(axis);
  }
  return set;
}

const char* shape_problem(const Shape& shape) {
  // Extents of 0 are left out, so that the strides and reductions of an empty tensor cannot overflow either.
  std::int64_t count = 1;
  for (const std::int64_t extent : shape) {
    if (extent < 0) return "has a negative extent";
    if (extent == 0) continue;
    if (__builtin_mul_overflow(count, extent, &count) || count > ir::max_elements) {
      static_assert(ir::max_elements == std::int64_t{1} << 56);
      return "is too large: a tensor has at most 2^56 elements";
    }
  }
  return nullptr;
}

void check_shape(const Call& call, const Shape& shape) {
  if (const char* problem = shape_problem(shape)) call.refuse("the shape {} {}", ir::to_string(shape), problem);
}

void check_rank(const Call& call, std::int64_t rank) {
  if (std::cmp_greater(rank, Dims::capacity)) {
    call.refuse("the result would have {} axes, and a tensor has at most {}", rank, Dims::capacity);
  }
}

DType checked_type(const Call& call, DType dtype) {
  if (dtype > DType::F64) call.refuse("{} is not a DType", static_cast<int>(dtype));
  return dtype;
}

bool is_captured(const Tensor& x) { return runtime::is_captured(*x.value()); }

bool are_one_device(Device a, Device b) {
  return &a.context().card() == &b.context().card() || runtime::Capture::active() != nullptr;
}

void check_same_device(const Call& call, const Tensor& a, const Tensor& b) {
  if (are_one_device(a.device(), b.device())) return;
  call.refuse("the devices differ: {} is on {} and {} is on {}; move one with to()", describe(a), a.device().name(),
              describe(b), b.device().name());
}

}  // namespace ingot
