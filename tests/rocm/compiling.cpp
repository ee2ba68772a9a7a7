// What hiprtc makes of the emitter's HIP, and compiling for a target by name.
#include <doctest/doctest.h>

#include <fstream>
#include <map>

#include "codegen/targets.hpp"
#include "ingot/ingot.hpp"
#include "runtime/plug_in.hpp"
#include "tests/codegen/coverage.hpp"
#include "tests/rocm/code_object.hpp"
#include "tests/support/device.hpp"
#include "tests/support/process.hpp"

namespace ingot::test {
namespace {

using ir::Op;
using kir::Builder;
using kir::Value;

constexpr std::array amd_targets{"gfx90a", "gfx942", "gfx1100", "gfx1201"};

const ir::Target& named(const char* name) { return codegen::find_target(name).target; }

std::string hsaco_of(const kir::Kernel& kernel, const ir::Target& target) {
  return runtime::open_cross_compiler("rocm")(kernel, target).listings.at(1).text;
}

std::vector<codegen::NamedTarget> targets_with_compilers() {
  std::vector<codegen::NamedTarget> targets;
  for (const codegen::NamedTarget& target : codegen::named_targets()) {
    try {
      runtime::open_cross_compiler(target.device);
      targets.push_back(target);
    } catch (const Error& error) {
      if (variable("CI") == "true") throw;
      say_skipped(target.target.architecture + ": " + error.what());
    }
  }
  return targets;
}

bool lacks_objdump() {
  if (!std::string_view(INGOT_OBJDUMP).empty()) return false;
  say_skipped("llvm-objdump was not found");
  return true;
}

std::string assembly_of(const kir::Kernel& kernel, const char* target) {
  const TemporaryFolder folder;
  const std::string file = folder.path() / "kernel.hsaco";
  std::ofstream(file) << hsaco_of(kernel, named(target));
  const Outcome outcome = run_program({INGOT_OBJDUMP, "--disassemble", file});
  REQUIRE_MESSAGE(outcome.status == 0, outcome.output);
  return outcome.output;
}

void check_compiles_everywhere(const kir::Kernel& kernel) {
  kir::verify(kernel);
  for (const char* name : amd_targets) {
    const CodeObject object = read_code_object(hsaco_of(kernel, named(name)).data());
    CHECK(object.architecture == name);
    CHECK(object.wavefront_size == named(name).subgroup_size);
  }
}

void write_accesses(Builder& b, DType dtype) {
  const kir::Memory global = add_output(b, dtype, 1024), shared = b.add_workgroup_array(dtype, 1024);
  for (int lanes = 1; lanes * ir::size_of(dtype) <= 16; lanes *= 2) {
    const Value first = b.mul(b.thread_id(), lanes), mask = b.less(b.thread_id(), 9);
    b.store(shared, first, b.load(global, first, lanes, lanes, mask), lanes);
    b.barrier();
    b.store(global, first, b.shuffle_xor(b.load(shared, first, lanes, lanes, mask), 1), lanes, mask);
  }
}

void write_atomic_add(Builder& b, kir::Memory memory, int lanes) {
  const Value ones = b.splat(b.cast(b.thread_id(), b.kernel().dtype(memory)), lanes);
  b.append({.code = kir::Code::AtomicAdd,
            .memory = memory,
            .immediate = static_cast<std::uint64_t>(lanes),
            .operands = {ones, b.mul(b.thread_id(), lanes)}});
}

TEST_CASE("run a softmax" * doctest::test_suite("child") * doctest::skip()) {
  CHECK(softmax(tensor({3.F, 3.F})).to_vector<float>() == std::vector{0.5F, 0.5F});
}

// One at a time, so that they are no siblings.
TEST_CASE("run some products" * doctest::test_suite("child") * doctest::skip()) {
  const auto check = [](DType dtype, std::int64_t rows, bool tf32) {
    const Tensor left = ones({rows, 128}, {.dtype = dtype}), right = ones({128, 128}, {.dtype = dtype});
    eval({left, right});
    CHECK(matmul(left, right, {.out = DType::F32, .tf32 = tf32}).to_vector<float>().back() == 128);
  };
  check(DType::F16, 128, false);
  check(DType::F16, 2, false);
  check(DType::F32, 128, true);
}

TEST_CASE("run some attention" * doctest::test_suite("child") * doctest::skip()) {
  for (const std::int64_t rows : {1, 32}) {
    const Tensor q = ones({rows, 16}, {.dtype = DType::F16}), k = ones({32, 16}, {.dtype = DType::F16});
    eval({q, k});
    CHECK(attention(q, k, k, {.causal = true}).to_vector<float>().back() == 1);
  }
}

Outcome dump_for(const std::string& targets, const std::string& folder, const std::string& rocm_path = "",
                 const char* program = "run a softmax") {
  return run_child(program, {"INGOT_DEVICE=host", "INGOT_DUMP=" + folder, "INGOT_DUMP_TARGETS=" + targets,
                             "ROCM_PATH=" + (rocm_path.empty() ? variable("ROCM_PATH") : rocm_path)});
}

void check_refused(const Outcome& outcome, const std::string& expected) {
  CHECK_MESSAGE((!outcome.passed() && occurrences(outcome.output, expected) > 0), outcome.output);
}

TEST_SUITE("rocm: compiling") {
  TEST_CASE("every scalar operation compiles for each AMD target") {
    check_compiles_everywhere(basic_operations());
    check_compiles_everywhere(float_functions());
  }

  TEST_CASE("every width of access, exchange and atomic addition compiles for each AMD target") {
    check_compiles_everywhere(make_kernel(64, [](Builder& b) {
      using enum DType;
      for (const DType dtype : {Bool, I16, U32, I64, F16, F32, F64}) write_accesses(b, dtype);
      for (const DType dtype : {I32, U64, F32, F64}) write_atomic_add(b, add_output(b, dtype, 1024), 4);
      write_atomic_add(b, b.add_workgroup_array(U32, 64), 1);
    }));
  }

  TEST_CASE("the code object takes each parameter as the next 64 bits") {
    kir::Kernel kernel = make_kernel(256, [](Builder& b) {
      for (const DType dtype : {DType::Bool, DType::F16, DType::F32, DType::I64}) {
        const Value number = b.argument(b.add_parameter({.dtype = dtype}));
        b.store(add_output(b, dtype, 256), b.thread_id(), number);
      }
    });
    kernel.resident_workgroups = 3;
    for (const char* name : amd_targets) {
      const CodeObject object = read_code_object(hsaco_of(kernel, named(name)).data());
      CHECK(object.name == "ingot_example");
      CHECK(object.max_workgroup_size == 256);
      REQUIRE(object.arguments.size() == 8);
      for (std::size_t i = 0; i < 8; ++i) {
        CHECK(object.arguments[i].offset == 8 * i);
        CHECK(object.arguments[i].size == 8);
        CHECK(object.arguments[i].kind == (i % 2 == 0 ? "by_value" : "global_buffer"));
      }
    }
  }

  TEST_CASE("HIP moves 16 bytes at once, and does not contract a product and a sum") {
    if (lacks_objdump()) return;
    const std::string code =
        assembly_of(map(DType::F32, [](Builder& b, Value x) { return b.add(b.mul(x, x), x); }), "gfx942");
    CHECK(occurrences(code, "global_load") == 1);
    CHECK(occurrences(code, "global_load_dwordx4") == 1);
    CHECK(occurrences(code, "global_store_dwordx4") == 1);
    CHECK(occurrences(code, "_mul_f32") > 0);
    CHECK(occurrences(code, "_fma") == 0);
  }

  TEST_CASE("HIP keeps f16 packed, and divides it in f32") {
    if (lacks_objdump()) return;
    const auto formula = [](Builder& b, Value x) { return b.apply(Op::Div, {x, b.add(x, b.mul(x, x))}); };
    const std::string code = assembly_of(map(DType::F16, formula), "gfx1100");
    CHECK(occurrences(code, "v_pk_mul_f16") == 4);
    CHECK(occurrences(code, "v_pk_add_f16") == 4);
    CHECK(occurrences(code, "v_div_fixup_f32") == 8);
    CHECK(occurrences(code, "scratch_") == 0);
  }

  TEST_CASE("an unknown architecture is refused") {
    const auto copy = [](DType dtype) { return map(dtype, [](Builder&, Value x) { return x; }); };
    for (const std::string name : {"gfx9999", "gfx", "", "sm_80", "gfx942 -O0"}) {
      check_fails(Error::Kind::Device, "cannot compile for \"" + name + '"',
                  [&] { hsaco_of(copy(DType::F32), {.architecture = name}); });
    }
  }
}

TEST_SUITE("named targets") {
  TEST_CASE("INGOT_DUMP_TARGETS writes a program's kernel for every target") {
    const std::map<std::string_view, std::pair<const char*, const char*>> compiled{
        {"cuda", {".ptx", ".entry ingot_"}},
        {"rocm", {".hsaco", "amdhsa.kernels"}},
        {"vulkan", {".spvasm", "OpEntryPoint"}},
        {"wgpu", {".wgsl", "@compute"}}};
    const std::vector<codegen::NamedTarget> targets = targets_with_compilers();
    std::string names;
    for (const auto& [device, target] : targets) {
      names += (names.empty() ? "" : ",") + target.architecture;
    }
    const TemporaryFolder folder;
    const Outcome outcome = dump_for(names, folder.path());
    REQUIRE_MESSAGE(outcome.passed(), outcome.output);
    std::map<std::string, std::string> texts;  // by what follows "NNN_name."
    for (const auto& file : std::filesystem::directory_iterator(folder.path())) {
      const std::string name = file.path().filename();
      texts[name.substr(name.find('.') + 1)] = read_file(file);
    }
    for (const auto& [device, target] : targets) {
      const auto& [extension, sign] = compiled.at(device);
      CHECK_MESSAGE(occurrences(texts[target.architecture + ".kir"], "exp") > 0, target.architecture);
      CHECK_MESSAGE(occurrences(texts[target.architecture + extension], sign) > 0, target.architecture);
    }
  }

  TEST_CASE("products compile for every target, and use its matrix unit") {
    const std::map<std::string, const char*> instructions{
        {"sm_80", "mma.sync"},         {"sm_90a", "wgmma.mma_async"},
        {"sm_120", "mma.sync"},        {"gfx90a", "amdgcn_mfma"},
        {"gfx942", "amdgcn_mfma"},     {"gfx1100", "f16_w32("},
        {"gfx1201", "f16_w32_gfx12("}, {"spirv", "OpCooperativeMatrixMulAdd"},
        {"wgsl", "matmul_tiles"}};
    for (const auto& [device, target] : targets_with_compilers()) {
      const TemporaryFolder folder;
      const Outcome outcome = dump_for(target.architecture, folder.path(), "", "run some products");
      CHECK_MESSAGE((outcome.passed() && occurrences(outcome.output, "ingot: ") == 0), outcome.output);
      std::string texts;
      for (const auto& file : std::filesystem::directory_iterator(folder.path())) texts += read_file(file);
      CHECK_MESSAGE(occurrences(texts, instructions.at(target.architecture)) > 0, target.architecture);
      CHECK_MESSAGE(occurrences(texts, "skinny") > 0, target.architecture);
    }
  }

  TEST_CASE("attention compiles for every target") {
    for (const auto& [device, target] : targets_with_compilers()) {
      const TemporaryFolder folder;
      const Outcome outcome = dump_for(target.architecture, folder.path(), "", "run some attention");
      CHECK_MESSAGE((outcome.passed() && occurrences(outcome.output, "ingot: ") == 0), outcome.output);
      std::string names;
      for (const auto& file : std::filesystem::directory_iterator(folder.path())) names += file.path().filename();
      CHECK_MESSAGE(occurrences(names, "decoding." + target.architecture) > 0, names);
      CHECK_MESSAGE((target.has_warpgroups || occurrences(names, "tiles." + target.architecture) > 0), names);
    }
  }

  TEST_CASE("INGOT_DUMP_TARGETS needs known names, a folder and the compilers") {
    const TemporaryFolder folder;
    check_refused(dump_for("gfx942,gfx9999", folder.path()), R"(there is no target "gfx9999": the names are sm_80, )");
    check_refused(dump_for("gfx942", ""), "INGOT_DUMP must name the folder");
    check_refused(dump_for("gfx942", folder.path(), folder.path()), "libhiprtc.so.6 was found");
  }
}

}  // namespace
}  // namespace ingot::test
