#include <algorithm>
#include <map>
#include <span>

#include "codegen/shader/access.hpp"
#include "codegen/shader/scalar.hpp"
#include "ir/fail.hpp"
#include "ir/types.hpp"

namespace ingot::codegen::shader {
namespace {

using kir::Code;
using kir::Instruction;
using kir::Value;

constexpr int word_bytes = 4;

class Printer {
 public:
  Printer(Text& out, const kir::Kernel& kernel, const Dialect& dialect)
      : out_(out), kernel_(kernel), dialect_(dialect), values_(kernel.types.size()) {}

  /// The block's yields go to the variables of `results`.
  void print(const kir::Block& block, std::span<const Value> results) {
    for (const Instruction& instruction : block.instructions) print(instruction);
    for (std::size_t i = 0; i < results.size(); ++i) assign(results[i], block.yields[i]);
  }

 private:
  using Generator = std::function<std::string(int lane)>;

  Lanes& at(Value value) { return values_[static_cast<std::size_t>(value.id)]; }
  DType dtype(Value value) const { return kernel_.type(value).dtype; }

  bool is_fragment(Value value) const { return kernel_.type(value).fragment != kir::Fragment::None; }
  /// A fragment is one variable.
  int lanes_of(Value value) const { return is_fragment(value) ? 1 : kernel_.type(value).lanes; }

  const Fragments& fragments() const {
    if (const Fragments* found = dialect_.fragments()) return *found;
    fail(Error::Kind::Unsupported, "{} needs matrix instructions, which this device's shaders lack", kernel_.name);
  }

  std::string type_of(Value value) const {
    return is_fragment(value) ? fragments().type(kernel_.type(value)) : dialect_.type(register_type(dtype(value)));
  }

  std::string name_of(Value value, int lane) const {
    return lanes_of(value) == 1 ? fmt::format("v{}", value.id) : fmt::format("v{}_{}", value.id, lane);
  }

  Lane constant(DType type, ir::Bits bits) const { return {dialect_.literal(register_type(type), bits), bits}; }

  std::string define(const std::string& type, const std::string& name, const std::string& expression,
                     bool is_variable = false) {
    out_.line(dialect_.define(type, name, expression, is_variable) + ";");
    return name;
  }

  /// Lanes with equal expressions share one name.
  Lanes define(Value result, const Generator& expression) {
    std::map<std::string, std::string> names;
    Lanes lanes;
    for (int lane = 0; lane < lanes_of(result); ++lane) {
      const auto [entry, is_new] = names.try_emplace(expression(lane), name_of(result, lane));
      if (is_new) define(type_of(result), entry->second, entry->first);
      lanes.push_back({entry->second});
    }
    return lanes;
  }

  /// Narrow lanes share a register where they fill it.
  int lanes_in_register(Value value) const {
    const int fitting = dtype(value) == DType::Bool ? 1 : std::max(1, word_bytes / ir::size_of(dtype(value)));
    return lanes_of(value) < fitting ? 1 : fitting;
  }

  Texts registers_of(Value value) {
    const std::span<const Lane> lanes = at(value);
    const auto count = static_cast<std::size_t>(lanes_in_register(value));
    Texts texts;
    for (std::size_t i = 0; i < lanes.size(); i += count) {
      texts.push_back(count == 1 ? lanes[i].text : pack_fields(dialect_, dtype(value), lanes.subspan(i, count)));
    }
    return texts;
  }

  void define_registers(Value value, const Texts& expressions, bool are_variables) {
    const int count = lanes_in_register(value);
    for (int number = 0; const std::string& expression : expressions) {
      const std::string name = define(type_of(value), name_of(value, number++), expression, are_variables);
      for (int field = 0; field < count; ++field)
        at(value).push_back(count == 1 ? Lane{name} : field_of(name, dtype(value), field));
    }
  }

  void declare(std::span<const Value> results) {
    for (const Value result : results) {
      const std::string zero = is_fragment(result) ? type_of(result) + "(0.0)" : constant(dtype(result), 0).text;
      define_registers(result, Texts(lanes_of(result) / lanes_in_register(result), zero), true);
    }
  }

  void assign(Value variable, Value value) {
    const Texts variables = registers_of(variable), values = registers_of(value);
    for (std::size_t i = 0; i < values.size(); ++i) out_.line(fmt::format("{} = {};", variables[i], values[i]));
  }

  void print(const Instruction& instruction) {
    switch (instruction.code) {
      case Code::If: return print_if(instruction);
      case Code::For: return print_for(instruction);
      case Code::Barrier: return out_.line(dialect_.barrier());
      case Code::ClusterBarrier:
      case Code::ClusterLoad: fail(Error::Kind::Unsupported, "{} needs clusters, which shaders lack", kernel_.name);
      case Code::Prefetch: return;
      case Code::Store:
      case Code::AtomicAdd: {
        const Value data = instruction.operands[0];
        const auto write = instruction.code == Code::Store ? store : atomic_add;
        return write(out_, dialect_, access(instruction, data, std::span(instruction.operands).subspan(1)), at(data));
      }
      case Code::FragmentStore:
        return out_.line(fragments().store(at(instruction.operands[0])[0].text, matrix(instruction, 1)) + ";");
      default: break;
    }
    if (instruction.results.empty()) refuse();
    const Value result = instruction.results[0];
    at(result) = is_fragment(result) ? fragment(instruction, result) : evaluate(instruction, result);
  }

  [[noreturn]] void refuse() const {
    fail(Error::Kind::Unsupported, "{} has an instruction that shaders lack", kernel_.name);
  }

  Matrix matrix(const Instruction& access, std::size_t index) {
    return {access.memory, at(access.operands[index])[0].text, at(access.operands[index + 1])[0].text,
            access.immediate == 1};
  }

  Lanes fragment(const Instruction& instruction, Value result) {
    const auto operand = [&](int number) { return at(instruction.operands[number])[0].text; };
    if (instruction.code == Code::Splat) {
      return define(result, [&](int) { return fmt::format("{}({})", type_of(result), operand(0)); });
    }
    if (instruction.code == Code::FragmentMultiply) {
      return define(result, [&](int) { return fragments().multiply(operand(0), operand(1), operand(2)); });
    }
    const std::string name = name_of(result, 0);
    out_.line(fmt::format("{} {}; {};", type_of(result), name, fragments().load(name, matrix(instruction, 0))));
    return {{name}};
  }

  Access access(const Instruction& instruction, Value data, std::span<const Value> operands) {
    return {instruction.memory, kernel_.type(data), static_cast<int>(instruction.immediate),
            dtype(operands[0]), at(operands[0]),    operands.size() > 1 ? at(operands[1]) : Lanes{}};
  }

  Lanes evaluate(const Instruction& instruction, Value result) {
    const kir::Type type = kernel_.type(result);
    const auto number = static_cast<int>(instruction.immediate);
    Lanes lanes;
    switch (instruction.code) {
      case Code::Constant: return {constant(type.dtype, instruction.immediate)};
      case Code::Argument: return define(result, [&](int) { return argument(type.dtype, number); });
      case Code::ThreadId: return {{"thread"}};
      case Code::WorkgroupId: return {{"workgroup"}};
      case Code::Scalar: return scalar(instruction, result);
      case Code::Splat: lanes.assign(type.lanes, at(instruction.operands[0])[0]); return lanes;
      case Code::Pack:
        for (const Value operand : instruction.operands) lanes.push_back(at(operand)[0]);
        return lanes;
      case Code::Ramp:
        for (int lane = 0; lane < type.lanes; ++lane) lanes.push_back(constant(type.dtype, lane));
        return lanes;
      case Code::Extract: {
        const auto first = at(instruction.operands[0]).begin() + number;
        return {first, first + type.lanes};
      }
      case Code::ShuffleXor:
        return define(result, [&](int lane) { return shuffle(type.dtype, at(instruction.operands[0])[lane], number); });
      case Code::Load:
        return load(out_, dialect_, fmt::format("v{}", result.id), access(instruction, result, instruction.operands));
      default: refuse();
    }
  }

  std::string argument(DType type, int parameter) const {
    Texts words{dialect_.argument(parameter, 0)};
    if (ir::size_of(type) == 8) words.push_back(dialect_.argument(parameter, 1));
    return from_words(dialect_, type, words);
  }

  std::string shuffle(DType type, const Lane& x, int distance) const {
    Texts words = to_words(dialect_, type, x.text);
    for (std::string& word : words) word = dialect_.shuffle_xor(word, distance);
    return from_words(dialect_, type, words);
  }

  Lanes scalar(const Instruction& instruction, Value result) {
    const Value last = instruction.operands.back();
    const DType from = dtype(last);
    const DType to = dtype(result);
    const bool converts = instruction.op == ir::Op::Cast;
    const bool keeps_bits =
        instruction.op == ir::Op::Bitcast || (converts && ir::is_integer(from) && ir::is_integer(to));
    if (keeps_bits && ir::size_of(from) == ir::size_of(to) && register_type(from) == register_type(to)) return at(last);
    if (ir::is_half(to) && instruction.op != ir::Op::Select) return half_operation(instruction, result);
    return define(result, [&](int lane) {
      Lanes operands;
      for (const Value operand : instruction.operands) operands.push_back(at(operand)[lane]);
      return scalar_operation(dialect_, instruction.op, from, to, operands);
    });
  }

  // GPUs compute two values of a half type in one word, which is also how they are stored. A scalar fills both halves.
  Lanes define_pairs(Value result, const std::function<std::string(int low, int high)>& expression) {
    const int count = lanes_of(result);
    Lanes lanes;
    for (int lane = 0; lane < count; lane += 2) {
      const std::string word =
          define(dialect_.type(DType::U32), name_of(result, lane), expression(lane, std::min(lane + 1, count - 1)));
      for (const int field : {0, 1}) lanes.push_back(field_of(word, dtype(result), field));
    }
    lanes.resize(count);
    return lanes;
  }

  Lanes half_operation(const Instruction& instruction, Value result) {
    const Lanes &x = at(instruction.operands.front()), &y = at(instruction.operands.back());
    return define_pairs(result, [&](int low, int high) {
      if (instruction.op == ir::Op::Cast) return dialect_.narrow(x[low].text, x[high].text);
      return dialect_.f16_operation(instruction.op, pack_fields(dialect_, DType::F16, std::array{x[low], x[high]}),
                                    pack_fields(dialect_, DType::F16, std::array{y[low], y[high]}));
    });
  }

  void print_if(const Instruction& branch) {
    declare(branch.results);
    out_.block(fmt::format("if ({})", at(branch.operands[0])[0].text),
               [&] { print(branch.blocks[0], branch.results); });
    if (branch.blocks[1].instructions.empty() && branch.results.empty()) return;
    out_.block("else", [&] { print(branch.blocks[1], branch.results); });
  }

  // The body works on copies of the carried values, so that assigning one yield cannot change another.
  void print_for(const Instruction& loop) {
    const kir::Block& body = loop.blocks[0];
    declare(loop.results);
    for (std::size_t i = 0; i < loop.results.size(); ++i) assign(loop.results[i], loop.operands[3 + i]);
    const DType type = dtype(body.arguments[0]);
    const std::string counter = name_of(body.arguments[0], 0);
    const auto operand = [&](int number) { return at(loop.operands[number])[0].text; };
    at(body.arguments[0]) = {{counter}};
    const std::string head = fmt::format(
        "for ({}; {} < {}; {} += {})", dialect_.define(dialect_.type(register_type(type)), counter, operand(0), true),
        as_number(dialect_, type, counter), as_number(dialect_, type, operand(1)), counter, operand(2));
    out_.block(head, [&] {
      for (std::size_t i = 0; i < loop.results.size(); ++i) {
        const Value carried = body.arguments[1 + i];
        define_registers(carried, registers_of(loop.results[i]), false);
      }
      print(body, loop.results);
    });
  }

  Text& out_;
  const kir::Kernel& kernel_;
  const Dialect& dialect_;
  std::vector<Lanes> values_;
};

}  // namespace

void print_body(Text& out, const kir::Kernel& kernel, const Dialect& dialect) {
  Printer(out, kernel, dialect).print(kernel.body, {});
}

}  // namespace ingot::codegen::shader
