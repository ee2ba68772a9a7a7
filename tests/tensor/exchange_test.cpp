// Files go to the formats' own libraries, and come back as those write them.
#include "tests/support/python.hpp"
#include "tests/tensor/files.hpp"

namespace ingot::test {
namespace {

TEST_SUITE("tensor: exchange") {
  TEST_CASE("NumPy and safetensors read our files, and we read theirs") {
    if (!device_is("host")) return say_skipped("this runs with INGOT_DEVICE=host");
    if (!can_run_python()) return;
    const TemporaryFolder temporary;
    const std::filesystem::path& folder = temporary.path();
    const NamedTensors ours = one_of_each_type();
    const Metadata metadata{{"note", "é \"quoted\"\n"}};
    save(folder / "ours.safetensors", ours, metadata);
    for (const auto& [name, x] : ours) {
      if (x.dtype() != DType::BF16) save_npy(folder / (name + ".npy"), x);
    }

    run_python("tests/tensor/exchange.py", {folder});

    const NamedTensors theirs = load(folder / "theirs.safetensors");
    CHECK(load_metadata(folder / "theirs.safetensors") == metadata);
    for (const auto& [name, x] : ours) {
      check_same(theirs.at(name), x, name);
      if (x.dtype() == DType::BF16) continue;
      for (const char* form : {".plain.npy", ".big.npy", ".fortran.npy", ".second.npy", ".appended.npy"}) {
        check_same(load_npy(folder / (name + form)), x, name + form);
      }
    }
    check_same(load_npy(folder / "counting.npy"), tensor({{0, 3}, {1, 4}, {2, 5}}, {DType::F16}), "counting");
  }

  TEST_CASE("paths may have spaces and accents") {
    const TemporaryFolder temporary;
    const std::filesystem::path folder = temporary.path() / "mes modèles (été) 日本";
    std::filesystem::create_directory(folder);
    const Tensor x = tensor({{1, 2}, {3, 4}});
    save_npy(folder / "à b.npy", x);
    check_same(load_npy(folder / "à b.npy"), x, ".npy");
    save(folder / "à b.safetensors", {{"x", x}});
    check_same(load(folder / "à b.safetensors").at("x"), x, "safetensors");
    Recording recording;
    recording.finish({{"y", recording.input("scale", {}, DType::I32) * x}}).save(folder / "à b.json");
    check_same(Program::load(folder / "à b.json")({{"scale", full({}, 1, {DType::I32})}}).at("y"), x, "a program");
  }
}

}  // namespace
}  // namespace ingot::test
