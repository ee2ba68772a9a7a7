// Symbolic integer expressions with ranges, simplified as they compose.
//
// An index is a constant plus multiples of atoms. Equal expressions are one Index, so comparing them is cheap, and what
// is left after simplification tells which accesses are contiguous, aligned or the same.
#pragma once
#include <compare>
#include <cstdint>
#include <map>
#include <unordered_map>
#include <vector>

namespace ingot::ir {

struct Index {
  std::int32_t id = -1;
  auto operator<=>(const Index&) const = default;
};

/// How a value differs between the lanes of a vector.
enum class Lanes : std::uint8_t { Uniform, Consecutive, Arbitrary };

/// A value in [0, extent).
struct Atom {
  enum class Kind : std::uint8_t {
    Variable,
    Digit,  ///< of / divisor % modulus, where a modulus of 0 is none
    Clamp,  ///< `of`, brought into range
  };
  Kind kind = Kind::Variable;
  Index of = {};
  std::int64_t divisor = 1, modulus = 0, extent = 0;
  Lanes lanes = Lanes::Uniform;
  auto operator<=>(const Atom&) const = default;
};

struct Term {
  std::int32_t atom;
  std::int64_t coefficient;
  auto operator<=>(const Term&) const = default;
};

struct Sum {
  std::vector<Term> terms;  ///< by ascending atom
  std::int64_t constant = 0;
  bool operator==(const Sum&) const = default;
};

/// The condition `index < bound`.
struct Below {
  Index index;
  std::int64_t bound;
};

/// Owns a family of index expressions. Divisors are positive, and what is divided is never negative.
class Indices {
 public:
  Index constant(std::int64_t value) { return make(Sum{{}, value}); }
  /// A new unknown in [0, extent). With one possible value, it is the constant 0.
  Index variable(std::int64_t extent, Lanes lanes = Lanes::Uniform);

  Index add(Index a, std::int64_t b);
  /// a * scale + b
  Index multiply_add(Index a, std::int64_t scale, Index b);
  Index divide(Index a, std::int64_t divisor);
  Index modulo(Index a, std::int64_t modulus);
  /// a / divisor % modulus
  Index divide_and_wrap(Index a, std::int64_t divisor, std::int64_t modulus);
  /// `a` where that lies in [0, extent), and some value in that range elsewhere.
  Index confine(Index a, std::int64_t extent);
  /// `a < bound`, without the terms that cannot decide it.
  Below below(Index a, std::int64_t bound);
  Index substitute(Index a, Index variable, Index replacement);

  const Sum& sum(Index a) const { return entry(a).sum; }
  const Atom& atom(const Term& term) const { return atoms_[static_cast<std::size_t>(term.atom)]; }
  std::int64_t lowest(Index a) const { return entry(a).lowest; }
  std::int64_t highest(Index a) const { return entry(a).highest; }
  Lanes lanes(Index a) const { return entry(a).lanes; }

 private:
  struct Entry {
    Sum sum;
    std::int64_t lowest, highest;
    Lanes lanes;
  };
  /// An index as `quotient * factor + rest`, with `rest` never negative.
  struct Split {
    Index quotient, rest;
    std::int64_t factor;
  };

  const Entry& entry(Index a) const { return entries_[static_cast<std::size_t>(a.id)]; }
  Entry measure(Sum sum) const;
  Sum copy_of(Index a);
  Index make(Sum sum);
  Index make(Atom atom);
  Index digit(Index of, std::int64_t divisor, std::int64_t modulus);
  const Atom* as_digit(Index a) const;
  bool join_digits(Sum& sum);
  Split split(Index a, std::int64_t factor);
  Split split_cleanly(Index a, std::int64_t multiple);

  std::vector<Entry> entries_;
  std::vector<Atom> atoms_;
  std::unordered_multimap<std::uint64_t, Index> known_sums_;  // by a hash
  std::map<std::pair<Index, std::int64_t>, Split> known_splits_;
  std::map<Atom, std::int32_t> known_atoms_;
  Sum spare_;  // most sums turn out to be known, and leave their memory for the next
};

}  // namespace ingot::ir
