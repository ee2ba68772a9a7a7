#include "codegen/schedule/cpu/registers.hpp"

#include <algorithm>
#include <bit>

namespace ingot::codegen::cpu {

using kir::Value;
using kir::Values;

// SSE has none, and the C library would stand in for it. Arm's vectors are as narrow, but more.
Value multiply_add(kir::Builder& b, const ir::Target& target, Value left, Value right, Value sum) {
  const bool fuses = ir::is_float(b.type(sum).dtype) && (target.vector_bytes > 16 || target.vector_registers > 16);
  return fuses ? b.apply(ir::Op::Fma, {left, right, sum}) : b.add(b.mul(left, right), sum);
}

// Interleaves them once for each bit of a row's number. Rounds that are written out run no faster, and LLVM spends
// a long time on trying to merge their shuffles.
Values transpose(kir::Builder& b, const Values& rows) {
  const int half = static_cast<int>(rows.size()) / 2, width = b.type(rows[0]).lanes;
  if (half == 0) return rows;
  const Value rounds = b.constant(DType::I32, std::countr_zero(rows.size()));
  return b.loop(b.like(rounds, 0), rounds, b.like(rounds, 1), rows, [&](Value /*round*/, const Values& so_far) {
    Values next;
    for (int row = 0; row < 2 * half; ++row) {
      Values lanes;
      for (int lane = 0; lane < width; ++lane) {
        lanes.push_back(b.extract(so_far[row / 2 + lane % 2 * half], row % 2 * (width / 2) + lane / 2));
      }
      next.push_back(b.pack(lanes));
    }
    return next;
  });
}

// Each round adds neighbouring lanes, and puts the halves that are left of two vectors into one.
Value sum_lanes(kir::Builder& b, Values vectors) {
  const int count = static_cast<int>(vectors.size()), lanes = b.type(vectors[0]).lanes;
  if (lanes == 1) return b.pack(vectors);
  const auto alternate = [&](Value low, Value high, int parity) {
    Values picked;
    for (int lane = parity; lane < 2 * lanes; lane += 2) {
      picked.push_back(b.extract(lane < lanes ? low : high, lane % lanes));
    }
    return b.pack(picked);
  };
  for (int terms = lanes; terms > 1; terms /= 2) {
    Values halved;
    for (std::size_t i = 0; i < vectors.size(); i += 2) {
      const Value low = vectors[i], high = vectors[std::min(i + 1, vectors.size() - 1)];
      halved.push_back(b.add(alternate(low, high, 0), alternate(low, high, 1)));
    }
    vectors = std::move(halved);
  }
  Values totals;
  for (int i = 0; i < count; ++i) totals.push_back(b.extract(vectors[i / lanes], i % lanes));
  return b.pack(totals);
}

}  // namespace ingot::codegen::cpu
