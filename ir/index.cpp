#include "ir/index.hpp"

#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>

#include "ir/hash.hpp"

namespace ingot::ir {
namespace {

std::int64_t floor_div(std::int64_t a, std::int64_t b) { return a / b - (a % b < 0 ? 1 : 0); }

void add_scaled(Sum& to, const Sum& from, std::int64_t scale) {
  for (const Term& term : from.terms) to.terms.push_back({term.atom, term.coefficient * scale});
  to.constant += from.constant * scale;
}

void collect_terms(std::vector<Term>& terms) {
  if (!std::ranges::is_sorted(terms)) std::ranges::sort(terms);
  for (std::size_t i = 1; i < terms.size(); ++i) {
    if (terms[i].atom != terms[i - 1].atom) continue;
    terms[i].coefficient += terms[i - 1].coefficient;
    terms[i - 1].coefficient = 0;
  }
  std::erase_if(terms, [](const Term& term) { return term.coefficient == 0; });
}

// Of the first few terms, which nearly always are all.
std::uint64_t hash_of(const Sum& sum) {
  constexpr std::size_t most_terms = 8;
  std::array<std::uint64_t, 1 + 2 * most_terms> words{static_cast<std::uint64_t>(sum.constant)};
  std::size_t count = 1;
  for (const Term& term : std::span(sum.terms).first(std::min(sum.terms.size(), most_terms))) {
    words[count++] = term.atom;
    words[count++] = term.coefficient;
  }
  return hash(std::span(words).first(count)).low;
}

// Whether the terms that `factor` does not divide stay between two of its multiples. Then this many lie below them.
std::optional<std::int64_t> clean_quotient(const Indices& indices, const Sum& sum, std::int64_t factor) {
  std::int64_t lowest = sum.constant, highest = sum.constant;
  for (const Term& term : sum.terms) {
    if (term.coefficient % factor == 0) continue;
    (term.coefficient < 0 ? lowest : highest) += term.coefficient * (indices.atom(term).extent - 1);
  }
  const std::int64_t quotient = floor_div(lowest, factor);
  return highest - quotient * factor < factor ? std::optional(quotient) : std::nullopt;
}

// These two change nothing unless the sum splits cleanly.
bool try_divide(const Indices& indices, Sum& sum, std::int64_t divisor) {
  const std::optional<std::int64_t> quotient = clean_quotient(indices, sum, divisor);
  if (!quotient) return false;
  for (Term& term : sum.terms) term.coefficient = term.coefficient % divisor == 0 ? term.coefficient / divisor : 0;
  sum.constant = *quotient;
  return true;
}

bool try_wrap(const Indices& indices, Sum& sum, std::int64_t modulus) {
  const std::optional<std::int64_t> quotient = clean_quotient(indices, sum, modulus);
  if (!quotient) return false;
  std::erase_if(sum.terms, [&](const Term& term) { return term.coefficient % modulus == 0; });
  sum.constant -= *quotient * modulus;
  return true;
}

}  // namespace

Index Indices::variable(std::int64_t extent, Lanes lanes) {
  if (extent <= 1) return constant(0);
  atoms_.push_back({.extent = extent, .lanes = lanes});
  return make(Sum{{{static_cast<std::int32_t>(atoms_.size()) - 1, 1}}});
}

Index Indices::add(Index a, std::int64_t b) {
  if (b == 0) return a;
  Sum result = copy_of(a);
  result.constant += b;
  return make(std::move(result));
}

Index Indices::multiply_add(Index a, std::int64_t scale, Index b) {
  if (lowest(a) == 0 && highest(a) == 0) return b;
  Sum result = copy_of(b);
  add_scaled(result, sum(a), scale);
  return make(std::move(result));
}

Index Indices::divide(Index a, std::int64_t divisor) {
  if (divisor == 1) return a;
  if (Sum quotient = copy_of(a); try_divide(*this, quotient, divisor)) return make(std::move(quotient));
  const auto [whole, rest, factor] = split(a, divisor);
  if (const Split part = split_cleanly(rest, divisor); part.factor > 1) {
    return multiply_add(divide(part.quotient, divisor / part.factor), 1, whole);
  }
  if (const Atom* found = as_digit(rest); found != nullptr && found->modulus % divisor == 0) {
    const Atom inner = *found;
    const Index quotient = divide(inner.of, inner.divisor * divisor);
    return multiply_add(inner.modulus == 0 ? quotient : modulo(quotient, inner.modulus / divisor), 1, whole);
  }
  return multiply_add(digit(rest, divisor, 0), 1, whole);
}

Index Indices::modulo(Index a, std::int64_t modulus) {
  if (lowest(a) >= 0 && highest(a) < modulus) return a;
  if (Sum rest = copy_of(a); try_wrap(*this, rest, modulus)) return make(std::move(rest));
  const Index rest = split(a, modulus).rest;
  if (const Split part = split_cleanly(rest, modulus); part.factor > 1) {
    return multiply_add(modulo(part.quotient, modulus / part.factor), part.factor, part.rest);
  }
  if (const Atom* inner = as_digit(rest); inner != nullptr && inner->modulus % modulus == 0) {
    return inner->divisor == 1 ? modulo(inner->of, modulus) : digit(inner->of, inner->divisor, modulus);
  }
  return digit(rest, 1, modulus);
}

// Every coordinate is found this way, so the usual case makes no index for the quotient.
Index Indices::divide_and_wrap(Index a, std::int64_t divisor, std::int64_t modulus) {
  Sum result = copy_of(a);
  if (!try_divide(*this, result, divisor)) return modulo(divide(a, divisor), modulus);
  return try_wrap(*this, result, modulus) ? make(std::move(result)) : modulo(make(std::move(result)), modulus);
}

Index Indices::confine(Index a, std::int64_t extent) {
  if (lowest(a) >= 0 && highest(a) < extent) return a;
  if (highest(a) <= 0) return constant(0);
  if (lowest(a) >= extent - 1 || extent == 1) return constant(extent - 1);
  if (const Split part = split_cleanly(a, extent); part.factor > 1) {
    return multiply_add(confine(part.quotient, extent / part.factor), part.factor, part.rest);
  }
  return make(Atom{.kind = Atom::Kind::Clamp, .of = a, .extent = extent});
}

Below Indices::below(Index a, std::int64_t bound) {
  const Split part = split_cleanly(a, bound);
  return {part.quotient, bound / part.factor};
}

Index Indices::substitute(Index a, Index variable, Index replacement) {
  const Sum original = sum(a);
  Index result = constant(original.constant);
  for (const Term& term : original.terms) {
    const Atom old = atom(term);
    Index value = make(Sum{{{term.atom, 1}}});
    if (value == variable) {
      value = replacement;
    } else if (old.kind == Atom::Kind::Clamp) {
      value = confine(substitute(old.of, variable, replacement), old.extent);
    } else if (old.kind == Atom::Kind::Digit) {
      value = divide(substitute(old.of, variable, replacement), old.divisor);
      if (old.modulus != 0) value = modulo(value, old.modulus);
    }
    result = multiply_add(value, term.coefficient, result);
  }
  return result;
}

Indices::Entry Indices::measure(Sum sum) const {
  Entry result{{}, sum.constant, sum.constant, Lanes::Uniform};
  for (const Term& term : sum.terms) {
    (term.coefficient < 0 ? result.lowest : result.highest) += term.coefficient * (atom(term).extent - 1);
    if (atom(term).lanes == Lanes::Uniform) continue;
    result.lanes = result.lanes == Lanes::Uniform && term.coefficient == 1 ? atom(term).lanes : Lanes::Arbitrary;
  }
  result.sum = std::move(sum);
  return result;
}

Sum Indices::copy_of(Index a) {
  constexpr std::size_t usual_terms = 8;
  Sum copy = std::exchange(spare_, {});
  copy.terms.reserve(usual_terms);
  copy = sum(a);
  return copy;
}

Index Indices::make(Sum sum) {
  collect_terms(sum.terms);
  while (join_digits(sum)) collect_terms(sum.terms);
  const std::uint64_t key = hash_of(sum);
  for (auto [known, end] = known_sums_.equal_range(key); known != end; ++known) {
    if (this->sum(known->second) != sum) continue;
    if (sum.terms.capacity() > spare_.terms.capacity()) spare_ = std::move(sum);
    return known->second;
  }
  entries_.push_back(measure(std::move(sum)));
  return known_sums_.emplace(key, Index{static_cast<std::int32_t>(entries_.size()) - 1})->second;
}

Index Indices::make(Atom atom) {
  atom.lanes = lanes(atom.of) == Lanes::Uniform ? Lanes::Uniform : Lanes::Arbitrary;
  const auto [at, is_new] = known_atoms_.try_emplace(atom, static_cast<std::int32_t>(atoms_.size()));
  if (is_new) atoms_.push_back(atom);
  return make(Sum{{{at->second, 1}}});
}

Index Indices::digit(Index of, std::int64_t divisor, std::int64_t modulus) {
  const std::int64_t extent = modulus != 0 ? modulus : highest(of) / divisor + 1;
  return make(Atom{.kind = Atom::Kind::Digit, .of = of, .divisor = divisor, .modulus = modulus, .extent = extent});
}

const Atom* Indices::as_digit(Index a) const {
  const Sum& whole = sum(a);
  if (whole.constant != 0 || whole.terms.size() != 1 || whole.terms[0].coefficient != 1) return nullptr;
  const Atom& only = atom(whole.terms[0]);
  return only.kind == Atom::Kind::Digit ? &only : nullptr;
}

// Two neighbouring digits of one number, each at its place value, are one wider digit: x / 4 * 4 + x % 4 is x.
bool Indices::join_digits(Sum& sum) {
  for (Term& low_term : sum.terms) {
    if (atom(low_term).modulus == 0) continue;
    const Atom low = atom(low_term);
    for (Term& high_term : sum.terms) {
      const Atom high = atom(high_term);
      if (high.kind != Atom::Kind::Digit || high.of != low.of || high.divisor != low.divisor * low.modulus) continue;
      if (high_term.coefficient % low.modulus != 0 || high_term.coefficient / low.modulus != low_term.coefficient)
        continue;
      Index joined = divide(low.of, low.divisor);
      if (high.modulus != 0) joined = modulo(joined, low.modulus * high.modulus);
      const std::int64_t scale = low_term.coefficient;
      low_term.coefficient = high_term.coefficient = 0;
      add_scaled(sum, this->sum(joined), scale);
      return true;
    }
  }
  return false;
}

Indices::Split Indices::split(Index a, std::int64_t factor) {
  if (const auto known = known_splits_.find({a, factor}); known != known_splits_.end()) return known->second;
  Sum quotient;
  Sum rest{{}, sum(a).constant};
  for (const Term& term : sum(a).terms) {
    if (term.coefficient % factor == 0) {
      quotient.terms.push_back({term.atom, term.coefficient / factor});
    } else {
      rest.terms.push_back(term);
    }
  }
  quotient.constant = floor_div(measure(rest).lowest, factor);
  rest.constant -= quotient.constant * factor;
  return known_splits_[{a, factor}] = {make(std::move(quotient)), make(std::move(rest)), factor};
}

// Splits by the largest divisor of `multiple` whose rest never carries into the quotient.
Indices::Split Indices::split_cleanly(Index a, std::int64_t multiple) {
  std::int64_t best = 1;
  for (const Term& term : sum(a).terms) {
    const std::int64_t factor = std::gcd(term.coefficient, multiple);
    if (factor > best && clean_quotient(*this, sum(a), factor)) best = factor;
  }
  return best > 1 ? split(a, best) : Split{a, constant(0), 1};
}

}  // namespace ingot::ir
