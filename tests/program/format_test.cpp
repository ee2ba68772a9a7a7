// Program files: what must load, and what must be refused.
#include <locale>
#include <sstream>

#include "ir/constant_text.hpp"
#include "ir/json.hpp"
#include "tests/operations/table.hpp"
#include "tests/tensor/files.hpp"

namespace ingot::test {
namespace {

namespace fs = std::filesystem;
using Floats = std::vector<float>;
using Kind = Error::Kind;

const fs::path samples = INGOT_SOURCE_DIR "/tests/program/samples";

bool lacks_samples() {
  if (!exists(samples)) say_skipped("the sources are not on this machine");
  return !exists(samples);
}

std::string replaced(std::string text, const std::string& part, const std::string& replacement) {
  REQUIRE_MESSAGE(text.find(part) != std::string::npos, part);
  for (std::size_t at = 0; (at = text.find(part, at)) != std::string::npos; at += replacement.size()) {
    text.replace(at, part.size(), replacement);
  }
  return text;
}

/// The sample of version 1, to be changed.
struct SampleCopy : OneFile {
  SampleCopy() { fs::copy(samples / "version1.safetensors", folder.path()); }

  Program load(const std::string& changed) const {
    fs::remove(path);  // some file systems wait for the disk when a file is written over
    return Program::load(holding(changed));
  }
  void check_refused(const std::string& part, const std::string& replacement, const std::string& message) const {
    check_fails(Kind::File, message, [&] { load(replaced(text, part, replacement)); });
  }

  std::string text = read_file(samples / "version1.json");
};

NamedTensors run_sample(const Program& program, int last_index = 0) {
  default_device().seed(0);
  return program(
      {{"x", tensor({{1.F, 2.F, 3.F}, {4.F, 5.F, 6.F}})}, {"at", tensor(std::array{2, last_index}, {2, 1})}});
}

void check_is_sample(const Program& program) {
  const NamedTensors outputs = run_sample(program);
  CHECK(outputs.at("joined").to_vector<float>() == Floats{7, 3, 8, 4});
  CHECK(outputs.at("windows").to_vector<float>() == Floats{3, 1, 6, 4});
  CHECK(outputs.at("large").to_vector<std::int64_t>() == std::vector{-INT64_MAX, -INT64_MAX + 1});
  // Philox4x32-10's published words for a key and a counter of zeros.
  CHECK(outputs.at("bits").to_vector<std::uint32_t>() == std::vector{0x6627e8d5U, 0xe169c58dU});
  CHECK(outputs.at("nothing").shape() == Shape{0});
}

std::vector<std::string> files_in(const fs::path& folder) {
  std::vector<std::string> names;
  for (const auto& entry : fs::directory_iterator(folder)) names.push_back(entry.path().filename());
  std::ranges::sort(names);
  return names;
}

Program adding(float amount) {
  Recording recording;
  return recording.finish({{"y", recording.input("x", {1}) + tensor({amount})}});
}

float added_to_one(const Program& program) { return program({{"x", ones({1})}}).at("y").item<float>(); }

/// The sample's results, from its formula recorded, saved and loaded.
Tensors through_a_file(const Sample& sample, const Tensors& given, const fs::path& path) {
  Recording recording;
  Tensors captured;
  NamedTensors inputs, outputs;
  for (const Tensor& input : given) {
    const std::string name = std::to_string(captured.size());
    captured.push_back(recording.input(name, input.shape(), input.dtype()));
    inputs[name] = input;
  }
  for (const Tensor& output : sample.compute(captured)) outputs[std::string(outputs.size(), '+')] = output;
  recording.finish(outputs).save(path);
  Tensors results;
  for (const auto& [name, result] : Program::load(path)(inputs)) results.push_back(result);
  return results;
}

/// False if the formula reads a value, or takes a Generator, as no program can.
bool check_through_a_file(const Sample& sample, const fs::path& path) {
  Tensors inputs, found;
  for (const Array& input : sample.inputs) inputs.push_back(upload(input));
  try {
    default_device().seed(1);
    found = through_a_file(sample, inputs, path);
  } catch (const Error& error) {
    const std::string message = error.what();
    CHECK_MESSAGE((message.find("no elements to read") != message.npos || message.find("Generator") != message.npos),
                  message);
    return false;
  }
  default_device().seed(1);
  for (std::size_t i = 0; const Tensor& expected : sample.compute(inputs))
    check_same(found.at(i++), expected, sample.name);
  return true;
}

TEST_SUITE("program files") {
  TEST_CASE("the sample of version 1 runs, and keeps its lines") {
    if (lacks_samples()) return;
    const Program program = Program::load(samples / "version1.json");
    check_is_sample(program);
    check_fails(Kind::Index, "take: an index is out of range for an axis of size 3 (model.cpp:14)",
                [&] { download(run_sample(program, 3).at("joined")); });
    const OneFile file;
    program.save(file.path);
    check_is_sample(Program::load(file.path));
    CHECK(read_file(file.path).find(R"("call": "linear", "line": "model.cpp:12")") != std::string::npos);
  }

  TEST_CASE("the operations of version 1 keep their names") {
    std::istringstream names(
        "input number literal iota random neg abs add sub mul min max eq ne lt le floor_div mod shl shr not and or xor "
        "div fmod fma sqrt floor ceil trunc round rsqrt exp expm1 log log1p sin cos tanh erf erfc pow atan2 select "
        "cast "
        "bitcast reshape broadcast permute slice unfold barrier concat gather scatter scatter_add cumsum cumprod "
        "cummin "
        "cummax argsort matmul sum prod reduce_min reduce_max argmin argmax");
    for (std::string name; names >> name;)
      CHECK_MESSAGE(std::ranges::count(ir::op_table, name, &ir::OpInfo::name) == 1, name);
  }

  TEST_CASE("saving replaces both files, or neither") {
    const DeviceScope host("host");
    const OneFile file;
    adding(1).save(file.path);
    const Program first = Program::load(file.path);
    adding(2).save(file.path);
    const std::vector<std::string> files = files_in(file.folder.path());
    CHECK(files.size() == 2);
    CHECK(added_to_one(first) == 2);

    Recording recording;
    const Program spoiled = recording.finish({{"y", recording.input("x", {1}) + [] {
                                                 const DeviceScope eager("host");
                                                 return take(ones({1}), tensor({5}));
                                               }()}});
    check_fails(Kind::Index, "out of range", [&] { spoiled.save(file.path); });
    check_fails(Kind::File, "cannot create it", [&] { first.save(file.path / "below"); });
    CHECK(files_in(file.folder.path()) == files);

    const TemporaryFolder elsewhere;
    fs::rename(file.folder.path(), elsewhere.path() / "moved");
    fs::create_directory(file.folder.path());
    CHECK(added_to_one(Program::load(elsewhere.path() / "moved/file")) == 3);
  }

  TEST_CASE("names stay text") {
    const std::string name = "\"'*/ </script><script>../\\\n\u00e9";
    const OneFile file;
    Recording recording;
    recording.finish({{name, recording.input(name, {1}) + tensor({1.F})}}).save(file.path);
    CHECK(Program::load(file.path)({{name, ones({1})}}).at(name).item<float>() == 2);
    CHECK(files_in(file.folder.path()).size() == 2);
  }
}

// These depend on no device, so they run with the host alone.
TEST_SUITE("host: program files") {
  TEST_CASE("every operation gives the same bits after a trip through a file") {
    const OneFile file;
    int kept = 0, refused = 0;
    for (const Section section : all_sections()) {
      std::string last_row;
      for (const Case& each : cases(section)) {
        if (std::exchange(last_row, each.row.expression.text) == each.row.expression.text) continue;
        ++(check_through_a_file(each.sample, file.path) ? kept : refused);
      }
    }
    CHECK(refused < kept / 20);
  }

  TEST_CASE("every number reads back to its bits") {
    using enum DType;
    for (const DType dtype : {Bool, I8, I16, I32, I64, U8, U16, U32, U64, F16, BF16, F32, F64}) {
      std::vector<ir::Bits> values = make_array(dtype, {2000}, Values::Edges).elements;
      for (ir::Bits bits = 0; ir::is_half(dtype) && bits <= 0xffff; ++bits) values.push_back(bits);
      const auto reads_back = [&](ir::Bits bits) {
        return ir::parse_constant(ir::constant_text(bits, dtype), dtype) == bits;
      };
      CHECK_MESSAGE(std::ranges::all_of(values, reads_back), dtype);
    }
    CHECK(ir::constant_text(0x80000000, F32) == "-0");
    CHECK(ir::constant_text(0x7fc00000, F32) == "nan");
    CHECK(ir::constant_text(0x7fc00001, F32) == "0x7fc00001");
    CHECK(ir::constant_text(0x3dcccccd, F32) == "0.1");
    CHECK(ir::constant_text(UINT64_MAX, U64) == "18446744073709551615");
  }

  TEST_CASE("a locale with decimal commas changes no file") {
    if (lacks_samples()) return;
    struct Commas : std::numpunct<char> {
      char do_decimal_point() const override { return ','; }
      std::string do_grouping() const override { return "\1"; }
    };
    const OneFile file;
    Program::load(samples / "version1.json").save(file.path);
    const std::string expected = read_file(file.path);
    const std::locale outer = std::locale::global({std::locale(), new Commas});
    Program::load(file.path).save(file.path);
    std::locale::global(outer);
    CHECK(read_file(file.path) == expected);
  }

  TEST_CASE("white space, order, CRLF and a byte-order mark do not matter") {
    if (lacks_samples()) return;
    const SampleCopy file;
    check_is_sample(file.load("\xef\xbb\xbf" + replaced(file.text, "\n", "\r\n")));
    check_is_sample(file.load(replaced(replaced(file.text, "\n", ""), ", ", "\t,\n")));
    check_is_sample(file.load(replaced(file.text, "[2, 3]", "[2.0, 3e0]")));
    const std::string version = R"("version": 1,)";
    check_is_sample(file.load(replaced(replaced(file.text, version, ""), R"("draws")", version + R"("draws")")));
    const std::string node = R"({"id": 1, "op": "input", "dtype": "i32", "shape": [2, 1]},)";
    const std::string shuffled = R"({"shape": [2, 1], "op": "input", "id": 1, "dtype": "i32"}, {"id": 16)";
    check_is_sample(file.load(replaced(replaced(file.text, node, ""), R"({"id": 16)", shuffled)));
  }

  TEST_CASE("a file that is cut short is refused, wherever the cut is") {
    if (lacks_samples()) return;
    const SampleCopy file;
    for (std::size_t length = 0; length < file.text.rfind('}'); length += 3) {
      check_fails(Kind::File, "parse error at line", [&] { file.load(file.text.substr(0, length)); });
    }
  }

  TEST_CASE("a file with any digit changed is refused, or runs") {
    if (lacks_samples()) return;
    const SampleCopy file;
    int refusals = 0, runs = 0;
    for (std::size_t at = 0; (at = file.text.find_first_of("0123456789", at + 1)) != std::string::npos;) {
      for (const char* number : {"0", "1", "3", "12", "-1", "72057594037927936", "9223372036854775807"}) {
        try {
          run_sample(file.load(std::string(file.text).replace(at, 1, number)));
          ++runs;
        } catch (const Error& error) {
          CHECK_MESSAGE(error.kind() != Kind::Internal, error.what());
          ++refusals;
        }
      }
    }
    CHECK((runs > 0 && refusals > runs));
  }

  TEST_CASE("a refusal gives the place and the cause") {
    if (lacks_samples()) return;
    const SampleCopy file;
    file.check_refused(R"("version": 1)", R"("version": 2, "new": 1)", "file: version: version 2 needs a newer ingot");
    file.check_refused("ingot program", "other", R"(its format is not "ingot program")");
    file.check_refused("[3, 4]", "[7, 4]", "nodes[5].operands[0]: node 5 cannot read node 7");
    file.check_refused("[3, 4]", "[5, 4]", "no cycle");
    file.check_refused("[3, 4]", "[3]", "nodes[5]: mul takes 2 operands, but has 1");
    file.check_refused("[3, 4]", "[1, 4]", "nodes[5]: mul f32[2, 2] is malformed: an operand has the wrong type");
    file.check_refused("[3, 4]", R"("3, 4")", "nodes[5].operands: it must be a list, but its type is string");
    file.check_refused(R"("mul")", R"("times")", R"(nodes[5].op: there is no operation "times")");
    file.check_refused("approximate", "aproximate", R"(nodes[5]: it takes no member "aproximate")");
    file.check_refused(R"("id": 16)", R"("id": 15)", "nodes[16].id: two nodes have the id 15");
    file.check_refused(R"("id": 16)", R"("id": 16, "id": 16)", R"(nodes[16]: it has the member "id" twice)");
    file.check_refused("0.5", "0,5", R"(nodes[4].value: "0,5" is no value of type f32)");
    file.check_refused("5807", "5809", "is no value of type i64");
    file.check_refused("[1, 0]", "[1, 1]", "nodes[6].axes[1]: it names an axis twice");
    file.check_refused(R"("step": -1)", R"("step": -9223372036854775808)",
                       "nodes[10]: slice f32[2, 3] is malformed: it reaches outside");
    file.check_refused(R"("dilation": 2)", R"("dilation": 9223372036854775807)", "it reaches outside its operand");
    file.check_refused(R"("draws": 1)", R"("draws": 0)", "nodes[14]: its draw must be below");
    file.check_refused("[12, 13]", "[13, 13]", "numbers that nothing else reads");
    file.check_refused(R"("name": "at")", R"("name": "x")", R"(inputs[1].name: two inputs are named "x")");
    file.check_refused(R"("node": 9)", R"("node": 8)", "outputs[1]: it is f32[2, 2], but node 8 is f32[2, 1]");
    file.check_refused(R"("op": "iota")", R"("op": "input")", "nodes[16]: it is neither an input nor a constant");
    file.check_refused("model.cpp:10", R"(\u001b[2J)", "nodes[0].line: it holds a control character");
    file.check_refused(R"("name": "w")", R"("name": "v")", R"(the constant "v" must be f32[3, 2], but is missing)");
    file.check_refused("version1.", "absent.", "absent.safetensors: cannot open it");
    file.check_refused("version1.", "../version1.", "constants_file: \"../version1.safetensors\" is not the name of");
  }

  TEST_CASE("a file past a limit is refused") {
    if (lacks_samples()) return;
    const SampleCopy file;
    file.check_refused("[0]}", "[4294967296, 4294967296]}", "outputs[3].shape: it has more than 2^56 elements");
    file.check_refused("[0]}", "[1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 0]}",
                       "it has 13 items, and at most 12 are allowed");
    file.check_refused("[0]", "[1e999]", "number overflow");
    file.check_refused("[0]", std::string(1'000'000, '['), "it nests more than 16 levels deep");
    file.check_refused("nothing", std::string(1025, 'n'), "outputs[3].name: it is longer than 1024 bytes");
    std::string nodes = R"("nodes": [)";
    for (int i = 0; i < ir::max_json_nodes; ++i) nodes += "0,";
    file.check_refused(R"("nodes": [)", nodes, "nodes: it has 250018 items, and at most 250000 are allowed");
    fs::resize_file(file.path, ir::max_json_bytes + 1);
    check_fails(Kind::File, "it is larger than 128 MiB", [&] { Program::load(file.path); });
  }
}

}  // namespace
}  // namespace ingot::test
