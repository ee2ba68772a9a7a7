#include "codegen/shader/access.hpp"

#include <algorithm>
#include <span>

#include "codegen/shader/scalar.hpp"
#include "ir/types.hpp"

namespace ingot::codegen::shader {
namespace {

constexpr int word_bytes = 4;
constexpr int vector_bytes = 16;

std::string component(const std::string& vector, int word, int words) {
  return words == 1 ? vector : fmt::format("{}.{}", vector, "xyzw"[word]);
}

/// An access, cut into pieces of `lanes_` elements that are each moved at once.
class Pieces {
 public:
  Pieces(Text& out, const Dialect& dialect, const Access& access)
      : out_(out),
        dialect_(dialect),
        access_(access),
        dtype_(access.type.dtype),
        size_(ir::size_of(dtype_)),
        lanes_(access.index.size() > 1 ? 1 : std::min(access.alignment, dialect.widest_access(access.memory) / size_)) {
  }

  Lanes load(const std::string& name) {
    Lanes result;
    for (int first = 0; first < access_.type.lanes; first += lanes_) {
      const std::string piece = fmt::format("{}_at{}", name, first);
      const Place whole = place(first, lanes_);
      const std::string type = dialect_.words_type(whole.words());
      const bool is_masked = !access_.mask.empty();
      out_.line(dialect_.define(type, piece, is_masked ? type + "(0u)" : dialect_.load(whole), is_masked) + ";");
      if (is_masked) {
        under_mask(first, fmt::format("{} = {};", piece, dialect_.load(whole)),
                   [&](int lane) { return load_into(piece, first, lane); });
      }
      for (int lane = 0; lane < lanes_; ++lane) result.push_back(lane_of(piece, lane));
    }
    return result;
  }

  void store(std::span<const Lane> value) {
    const auto statement = [&](int first, int count) {
      return dialect_.store(place(first, count), words_of(value.subspan(first, count))) + ";";
    };
    for (int first = 0; first < access_.type.lanes; first += lanes_) {
      under_mask(first, statement(first, lanes_), [&](int lane) { return statement(first + lane, 1); });
    }
  }

  void atomic_add(const Lanes& value) {
    for (int lane = 0; lane < access_.type.lanes; ++lane) {
      const std::string head = access_.mask.empty() ? "" : fmt::format("if ({})", condition(lane));
      out_.block(head, [&] { add_to(place(lane, 1), value[lane].text); });
    }
  }

 private:
  const std::string& condition(int lane) const { return access_.mask[access_.mask.size() == 1 ? 0 : lane].text; }

  // Nothing reads a sum before all have added to it, so the two halves of a wide integer need not change at once.
  void add_to(const Place& element, const std::string& addend) {
    if (ir::is_float(dtype_)) return dialect_.add_float(out_, element, addend);
    const Texts words = to_words(dialect_, dtype_, addend);
    if (words.size() == 1) return out_.line(dialect_.fetch_add(element, 0, addend) + ";");
    out_.line(dialect_.define(dialect_.type(DType::U32), "before", dialect_.fetch_add(element, 0, words[0]), false) +
              ";");
    const std::string carry = dialect_.convert(fmt::format("before > ~{}", words[0]), DType::U32);
    out_.line(dialect_.fetch_add(element, 1, words[1] + " + " + carry) + ";");
  }

  int words() const { return (lanes_ * size_ + word_bytes - 1) / word_bytes; }

  Place place(int first, int count) const {
    const bool is_consecutive = access_.index.size() == 1;
    return {access_.memory, access_.index[is_consecutive ? 0 : first].text, access_.index_type,
            is_consecutive ? first : 0, count * size_};
  }

  /// Moves the whole piece where all of its lanes are on, and single lanes elsewhere.
  void under_mask(int first, const std::string& whole, const std::function<std::string(int)>& single) {
    if (access_.mask.empty()) return out_.line(whole);
    Texts conditions;
    for (int lane = 0; lane < lanes_; ++lane) conditions.push_back(condition(first + lane));
    const bool is_uniform = std::ranges::count(conditions, conditions[0]) == lanes_;
    out_.line(fmt::format("if ({}) {{ {} }}", is_uniform ? conditions[0] : join(conditions, " && "), whole));
    if (is_uniform) return;
    out_.block("else", [&] {
      for (int lane = 0; lane < lanes_; ++lane)
        out_.line(fmt::format("if ({}) {{ {} }}", conditions[lane], single(lane)));
    });
  }

  std::string load_into(const std::string& piece, int first, int lane) const {
    const std::string loaded = dialect_.load(place(first + lane, 1));
    const int word = lane * size_ / word_bytes;
    const std::string low = component(piece, word, words());
    if (size_ <= word_bytes) return fmt::format("{} |= {} << {}u;", low, loaded, 8 * (lane * size_ % word_bytes));
    return fmt::format("{0} = {2}.x; {1} = {2}.y;", low, component(piece, word + 1, words()), loaded);
  }

  Lane lane_of(const std::string& piece, int lane) const {
    const int word = lane * size_ / word_bytes;
    Texts own{component(piece, word, words())};
    if (size_ < word_bytes) return field_of(own[0], dtype_, lane % (word_bytes / size_));
    if (size_ > word_bytes) own.push_back(component(piece, word + 1, words()));
    const std::string text = from_words(dialect_, dtype_, own);
    return {size_ > word_bytes ? "(" + text + ")" : text};
  }

  std::string words_of(std::span<const Lane> lanes) const {
    const auto per_word = std::clamp<std::size_t>(word_bytes / size_, 1, lanes.size());
    Texts all;
    for (std::size_t i = 0; i < lanes.size(); i += per_word) {
      const Texts own = size_ < word_bytes ? Texts{pack_fields(dialect_, dtype_, lanes.subspan(i, per_word))}
                                           : to_words(dialect_, dtype_, lanes[i].text);
      all.insert(all.end(), own.begin(), own.end());
    }
    if (all.size() == 1) return all[0];
    return fmt::format("{}({})", dialect_.words_type(static_cast<int>(all.size())), join(all, ", "));
  }

  Text& out_;
  const Dialect& dialect_;
  const Access& access_;
  DType dtype_;
  int size_, lanes_;
};

}  // namespace

std::string pack_fields(const Dialect& dialect, DType dtype, std::span<const Lane> lanes) {
  const int size = ir::size_of(dtype);
  bool is_intact = !lanes[0].word.empty() && size * std::ssize(lanes) == word_bytes;
  Texts fields;
  for (int i = 0; const Lane& lane : lanes) {
    is_intact = is_intact && lane.word == lanes[0].word && lane.field == i;
    const std::string bits = to_words(dialect, dtype, lane.text)[0];
    fields.push_back(i == 0 ? bits : fmt::format("({} << {}u)", bits, 8 * size * i));
    ++i;
  }
  return is_intact ? lanes[0].word : join(fields, " | ");
}

Lanes load(Text& out, const Dialect& dialect, const std::string& name, const Access& access) {
  return Pieces(out, dialect, access).load(name);
}

void store(Text& out, const Dialect& dialect, const Access& access, const Lanes& value) {
  Pieces(out, dialect, access).store(value);
}

void atomic_add(Text& out, const Dialect& dialect, const Access& access, const Lanes& value) {
  Pieces(out, dialect, access).atomic_add(value);
}

int narrowest_access(const kir::Kernel& kernel, kir::Memory memory) {
  const int size = ir::size_of(kernel.dtype(memory));
  int bytes = vector_bytes;
  contains(kernel.body, [&](const kir::Instruction& access) {
    const bool is_atomic = access.code == kir::Code::AtomicAdd;
    if (access.code != kir::Code::Load && access.code != kir::Code::Store && !is_atomic) return false;
    if (access.memory.space != memory.space || access.memory.index != memory.index) return false;
    const auto index_and_mask = std::span(access.operands).subspan(access.code == kir::Code::Load ? 0 : 1);
    const bool is_by_lane = std::ranges::any_of(index_and_mask, [&](kir::Value x) { return kernel.type(x).lanes > 1; });
    bytes = std::min(bytes, size * (is_by_lane || is_atomic ? 1 : static_cast<int>(access.immediate)));
    return bytes == size;
  });
  return bytes;
}

}  // namespace ingot::codegen::shader
