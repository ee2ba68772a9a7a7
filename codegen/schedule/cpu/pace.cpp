// Beside each step runs a chain of products, each of which waits for the last. After a round, the chain's length moves
// towards a little less than the time that a step took. So it shortens until memory holds the steps up, and no further.
#include "codegen/schedule/cpu/pace.hpp"

namespace ingot::codegen::cpu {
namespace {

using ir::Op;
using kir::Value;
using kir::Values;

// At first: about the most that a core gets in the three cycles of a product.
constexpr double bytes_per_product = 35;
// A lower share of a step's time lets requests pile up, and a higher one leaves memory idle.
constexpr double share_of_a_step = 0.88;
// How far the length moves in a round, and how much of a round that was interrupted counts.
constexpr double gain = 0.0625, most_growth = 1.5;
// Times the first length. Steps that are slow for other reasons must not be held back more and more.
constexpr double most_slowdown = 3;
// More than a processor runs ahead by.
constexpr std::int64_t timed_products = 512;

Value ticks(kir::Builder& b) { return b.emit({.code = kir::Code::Ticks}, {DType::I64}); }
Value ticks_between(kir::Builder& b, Value earlier, Value later) { return b.cast(b.sub(later, earlier), DType::F32); }

Value lengthen(kir::Builder& b, Value chain, Value products) {
  return b.loop(b.like(products, 0), products, b.like(products, 1), {chain},
                [&](Value /*number*/, const Values& last) { return Values{b.mul(last[0], last[0])}; })[0];
}

}  // namespace

void paced_loop(KernelWriter& writer, const Range& rounds, std::int64_t steps_in_a_round, std::int64_t step_bytes,
                const std::function<void(Value)>& body) {
  kir::Builder& b = writer.builder();
  const auto real = [&](double number) { return b.real(DType::F32, number); };
  const double first_length = static_cast<double>(step_bytes) / bytes_per_product;

  // Both readings come early by as much, since each follows a chain.
  Value chain = lengthen(b, b.cast(rounds.begin, DType::U32), writer.integer(timed_products));
  const Value before = ticks(b);
  chain = lengthen(b, chain, writer.integer(timed_products));
  const Value after = ticks(b), timed = b.apply(Op::Max, {ticks_between(b, before, after), real(1)});
  const Value length_per_tick =
      b.apply(Op::Div, {real(share_of_a_step * timed_products / static_cast<double>(steps_in_a_round)), timed});

  const auto run_round = [&](Value round, const Values& carried) {
    const Value length = carried[1], products = b.cast(b.add(length, real(0.5)), writer.index_type());
    const Value first = b.mul(round, steps_in_a_round);
    const auto run_step = [&](Value step, const Values& so_far) {
      const Value longer = lengthen(b, so_far[0], products);
      body(step);
      return Values{longer};
    };
    const Value longer = b.loop(first, b.add(first, steps_in_a_round), writer.integer(1), {carried[0]}, run_step)[0];
    const Value now = ticks(b), taken = b.apply(Op::Max, {ticks_between(b, carried[2], now), real(0)});
    const Value most = b.apply(Op::Min, {b.mul(length, real(most_growth)), real(first_length * most_slowdown)});
    const Value wanted = b.apply(Op::Min, {b.mul(taken, length_per_tick), most});
    return Values{longer, b.add(length, b.mul(b.sub(wanted, length), real(gain))), now};
  };
  chain = loop(writer, rounds, {chain, real(first_length), after}, run_round)[0];
  b.store(b.add_workgroup_array(DType::U32, 1), writer.integer(0), chain);  // or it would be removed
}

}  // namespace ingot::codegen::cpu
