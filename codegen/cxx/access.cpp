#include "codegen/cxx/access.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "ir/types.hpp"

namespace ingot::codegen::cxx {
namespace {

constexpr int widest_access = 16;  // bytes

/// What one instruction moves: `lanes` elements, in `words` registers. Elements below 32 bits share their words.
struct Piece {
  Piece(DType element, int count)
      : dtype(element), size(ir::size_of(element)), lanes(count), words(size >= 4 ? count : (size * count + 3) / 4) {}

  int lanes_per_word() const { return lanes / words; }
  /// Whether the words are already the value's registers.
  bool is_native() const { return size >= 4 || (ir::is_half(dtype) && lanes > 1); }
  /// "f32x4", "u16"
  std::string suffix() const {
    const char kind = size >= 4 && ir::is_float(dtype) ? 'f' : 'u';
    return fmt::format("{}{}{}", kind, 8 * size * lanes_per_word(), words == 1 ? "" : fmt::format("x{}", words));
  }

  DType dtype;
  int size, lanes, words;
};

Piece widest_piece(const Access& access) {
  const int most = widest_access / ir::size_of(access.type.dtype);
  return {access.type.dtype, access.index.type.lanes > 1 ? 1 : std::min(access.alignment, most)};
}

std::string function(const char* verb, const Access& access, const Piece& piece) {
  const char* space = access.rank ? "cluster" : access.memory.space == kir::Memory::Space::Global ? "global" : "shared";
  return fmt::format("{}_{}_{}", verb, space, piece.suffix());
}

std::string address(const Access& access, int lane) {
  const bool consecutive = access.index.type.lanes == 1;
  const int index_lane = consecutive ? 0 : lane;
  const std::string offset = consecutive && lane > 0 ? fmt::format(" + {}", lane) : "";
  std::string base = name_of(access.memory);
  if (access.memory.space == kir::Memory::Space::Global) return base + " + " + access.index.number(index_lane) + offset;
  if (access.rank) base = fmt::format("in_member({}, {})", base, (*access.rank)[0]);
  return fmt::format("{} + ({}{}) * {}", base, access.index[index_lane], offset, ir::size_of(access.type.dtype));
}

std::string address_and_pitch(const MatrixAccess& matrix) {
  return fmt::format("{}, {} * {}", address(matrix.first, 0), matrix.pitch[0], ir::size_of(matrix.first.type.dtype));
}

/// The last argument of an access, if it has a mask.
std::string predicate(const Access& access, int lane) {
  return access.mask ? ", " + (*access.mask)[access.mask->type.lanes == 1 ? 0 : lane] : "";
}

Expressions load_pieces(Writer& out, const std::string& name, const Access& access, const Piece& piece) {
  Expressions words;
  for (int lane = 0; lane < access.type.lanes; lane += piece.lanes) {
    const std::string loaded = fmt::format("{}_at{}", name, lane);
    out.line(fmt::format("const auto {} = {}({}{});", loaded, function("load", access, piece), address(access, lane),
                         predicate(access, lane)));
    for (int i = 0; i < piece.words; ++i) {
      words.push_back(piece.words == 1 ? loaded : fmt::format("{}.{}", loaded, "xyzw"[i]));
    }
  }
  if (piece.is_native()) return words;
  return from_bits(access.type, [&](int lane) {
    const std::string& word = words[static_cast<std::size_t>(lane / piece.lanes_per_word())];
    const int shift = lane % piece.lanes_per_word() * 8 * piece.size;
    return shift == 0 ? word : fmt::format("{} >> {}", word, shift);
  });
}

void store_pieces(Writer& out, const char* verb, const Access& access, const Piece& piece, const Registers& value) {
  const int sharing = piece.lanes_per_word();
  for (int lane = 0; lane < access.type.lanes; lane += piece.lanes) {
    const Expressions words = generate(piece.words, [&](int word) {
      if (piece.is_native()) return value[lane / sharing + word];
      const Expressions fields = generate(sharing, [&](int i) {
        const std::string bits = value.bits(lane + word * sharing + i);
        return i == 0 ? bits : fmt::format("u32({}) << {}", bits, i * 8 * piece.size);
      });
      return join(fields, " | ");
    });
    out.line(fmt::format("{}({}, {}{});", function(verb, access, piece), address(access, lane), join(words, ", "),
                         predicate(access, lane)));
  }
}

/// Whether the mask may be on for only a part of a piece.
bool has_ragged_mask(const Access& access) {
  return access.mask && !access.mask->is_uniform() && widest_piece(access).lanes > 1;
}

/// Moves whole pieces where every lane is on, and single lanes elsewhere.
void split_by_mask(Writer& out, const Access& access, const std::function<void(const Access&, const Piece&)>& move) {
  Access whole = access;
  whole.mask.reset();
  out.block(fmt::format("if ({})", join(access.mask->names, " & ")), [&] { move(whole, widest_piece(access)); });
  out.block("else", [&] { move(access, Piece(access.type.dtype, 1)); });
}

}  // namespace

Registers load(Writer& out, const std::string& name, const Access& access) {
  if (!has_ragged_mask(access)) {
    return out.define(name, access.type, load_pieces(out, name, access, widest_piece(access)));
  }
  Registers result = out.declare(name, access.type);
  split_by_mask(out, access, [&](const Access& part, const Piece& piece) {
    out.assign(result, load_pieces(out, name, part, piece));
  });
  return result;
}

void store(Writer& out, const Access& access, const Registers& value) {
  if (!has_ragged_mask(access)) return store_pieces(out, "store", access, widest_piece(access), value);
  split_by_mask(out, access,
                [&](const Access& part, const Piece& piece) { store_pieces(out, "store", part, piece, value); });
}

// Only F32 has a form for several lanes.
void atomic_add(Writer& out, const Access& access, const Registers& value) {
  const bool is_wide = access.type.dtype == DType::F32 && !has_ragged_mask(access);
  store_pieces(out, "add", access, is_wide ? widest_piece(access) : Piece(access.type.dtype, 1), value);
}

void copy_async(Writer& out, const Access& to, const Access& from) {
  out.line(fmt::format("copy_async_{}({}, {}{});", to.type.lanes * ir::size_of(to.type.dtype), address(to, 0),
                       address(from, 0), predicate(from, 0)));
}

std::string load_fragment(const MatrixAccess& from, bool is_transposed) {
  const kir::Type type = from.first.type;
  return fmt::format("load_{}{}{}_b{}({})", from.is_wide ? "wide_" : "", is_transposed ? "transposed_" : "",
                     type.fragment == kir::Fragment::Left ? "left" : "right", 8 * ir::size_of(type.dtype),
                     address_and_pitch(from));
}

void store_fragment(Writer& out, const MatrixAccess& to, const Registers& sum) {
  const std::string name = to.is_wide ? fmt::format("wide_sum_{}", ir::name(to.first.type.dtype)) : "sum";
  out.line(fmt::format("store_{}({}, {});", name, address_and_pitch(to), sum[0]));
}

}  // namespace ingot::codegen::cxx
