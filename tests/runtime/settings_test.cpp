// The environment variables, which are read once, so each test starts a process.
#include <doctest/doctest.h>

#include <fstream>
#include <map>

#include "ingot/ingot.hpp"
#include "tests/support/device.hpp"
#include "tests/support/process.hpp"

namespace ingot::test {
namespace {

bool contains(const std::string& text, const std::string& part) { return text.find(part) != std::string::npos; }

TEST_CASE("run three primitives" * doctest::test_suite("child") * doctest::skip()) {
  const Tensor x = tensor({1.F, 2.F, 3.F});
  CHECK(floor(x * x - x).to_vector<float>() == std::vector<float>{0, 2, 6});
  MESSAGE(default_device().stats());
}

void check_runs(const std::string& setting, const std::string& expected) {
  const Outcome outcome = run_child("run three primitives", {setting});
  CHECK_MESSAGE((outcome.passed() && contains(outcome.output, expected)), outcome.output);
}

void check_refused(const std::string& setting, const std::string& expected) {
  const Outcome outcome = run_child("run three primitives", {setting});
  CHECK_MESSAGE((!outcome.passed() && contains(outcome.output, expected)), outcome.output);
}

TEST_SUITE("runtime: settings") {
  TEST_CASE("INGOT_DEVICE chooses the default device") {
    check_runs("INGOT_DEVICE=host", "Testing host");
    check_refused("INGOT_DEVICE=abacus", "INGOT_DEVICE=abacus: there is no device");
  }

  TEST_CASE("ROCM_PATH says where ROCm's libraries must be") {
    const TemporaryFolder empty;
    const Outcome outcome =
        run_child("run three primitives", {"INGOT_DEVICE=rocm", "ROCM_PATH=" + empty.path().string()});
    if (variable("CI") != "true" && contains(outcome.output, "its plug-in")) {
      return say_skipped("the rocm plug-in is not built");
    }
    CHECK_MESSAGE(contains(outcome.output, "rocm is not available: neither libamdhip64.so.7 nor"), outcome.output);
  }

  TEST_CASE("INGOT_FUSION is 0 or 1") { check_refused("INGOT_FUSION=maybe", "must be 0 or 1"); }
}

TEST_SUITE("kernels here: settings") {
  TEST_CASE("INGOT_FUSION=0 launches each primitive") { check_runs("INGOT_FUSION=0", "launches 3,"); }

  TEST_CASE("INGOT_DUMP writes each form of a kernel") {
    const TemporaryFolder folder;
    const std::filesystem::path dump = folder.path() / "new folder";
    check_runs("INGOT_DUMP=" + dump.string(), "launches 1,");
    std::map<std::string, std::string> texts;
    for (const auto& file : std::filesystem::directory_iterator(dump)) {
      CHECK((file.path().filename().string().starts_with("001_") || file.path().filename() == "index.html"));
      texts[file.path().extension()] = read_file(file);
    }
    CHECK(contains(texts[".ops"], "floor (settings_test.cpp:"));
    CHECK(contains(texts[".kir"], "floor"));
    CHECK(contains(texts[".html"], R"("call":"floor","line":"settings_test.cpp:)"));
    if (device_is("cpu")) {
      CHECK(contains(texts[".mlir"], "func"));
      CHECK(contains(texts[".s"], "ret"));
    } else if (device_is("vulkan")) {
      CHECK(contains(texts[".comp"], "void main()"));
      CHECK(contains(texts[".spvasm"], "OpEntryPoint GLCompute"));
    } else if (device_is("wgpu") || device_is("metal")) {
      CHECK(contains(texts[".wgsl"], "@compute"));
    } else if (device_is("rocm")) {
      CHECK(contains(texts[".hip"], "__global__"));
    } else if (device_is("cuda") || device_is("sim")) {
      CHECK(contains(texts[".cu"], "__global__"));
      if (device_is("cuda")) CHECK(contains(texts[".ptx"], ".entry"));
    }
  }

  TEST_CASE("an INGOT_DUMP that cannot be a folder is refused") {
    const TemporaryFolder folder;
    std::ofstream(folder.path() / "file") << "in the way";
    check_refused("INGOT_DUMP=" + (folder.path() / "file").string(), "INGOT_DUMP: cannot create the folder");
  }
}

}  // namespace
}  // namespace ingot::test
