// Quantized tensors in safetensors files.
#include "tests/quantized/schemes.hpp"
#include "tests/support/python.hpp"

namespace ingot::test {
namespace {

// Version 1 of the format. Every later ingot must read this.
constexpr std::string_view sample_header =
    R"({"__metadata__":{"by":"hand","ingot.quantized":"{\"format\":\"ingot-quantized\",\"version\":1,\"tensors\":[)"
    R"({\"name\":\"w\",\"dtype\":\"bf16\",\"shape\":[2,4],\"values\":\"i4\",\"scales\":\"e8m0\",)"
    R"(\"granularity\":\"block\",\"axis\":1,\"block_size\":2,\"zero_point\":true,\"order\":[1,0]}]}"},)"
    R"("w.values":{"dtype":"U32","shape":[2,1],"data_offsets":[0,8]},)"
    R"("w.scales":{"dtype":"U8","shape":[2,2],"data_offsets":[8,12]},)"
    R"("w.zero_points":{"dtype":"U8","shape":[2,2],"data_offsets":[12,16]},)"
    R"("b":{"dtype":"U8","shape":[],"data_offsets":[16,17]}})";

std::string sample(std::string_view old = "", std::string_view replacement = "") {
  std::string header(sample_header);
  header.replace(header.find(old), old.size(), replacement);
  const std::string values = little_endian(0x4321, 4) + little_endian(0xf08a, 4);
  return little_endian(header.size(), 8) + header + values + "\x7f\x80\x7e\x7f" + little_endian(0x01080500, 4) + '\7';
}

NamedTensors one_of_each_scheme() {
  NamedTensors tensors;
  for (const Scheme& scheme : schemes_to_test()) tensors[text_of(scheme)] = stored_quantized(shape_for_schemes, scheme);
  tensors["turned"] = permute(tensors.begin()->second, {1, 2, 0});
  return tensors;
}

TEST_SUITE("host: quantized files") {
  TEST_CASE_FIXTURE(OneFile, "another program reads every scheme from the specification") {
    if (!can_run_python()) return;
    const NamedTensors saved = one_of_each_scheme();
    save(path, saved);
    run_python("tests/quantized/reference.py", {"read", path, folder.path() / "answers"});
    const NamedTensors expected = load(folder.path() / "answers");
    for (const auto& [name, tensor] : saved) check_same(tensor, expected.at(name), name);
  }

  TEST_CASE_FIXTURE(OneFile, "a damaged description is refused with its cause") {
    const auto check_damaged = [&](std::string_view old, std::string_view replacement, std::string_view cause) {
      check_fails(Error::Kind::File, cause, [&] { load(holding(sample(old, replacement))); });
    };
    check_damaged(R"(version\":1)", R"(version\":2)", "version 2 needs a newer ingot");
    check_damaged("ingot-quantized", "other", "its format is not");
    check_damaged("]}]}", "]}", "its metadata ingot.quantized");
    check_damaged("i4", "i3", R"(tensors[0].values: "i3" is not known)");
    check_damaged("block_size", "blocksize", "blocksize");
    check_damaged(R"(size\":2)", R"(size\":3)", "the block size 3 does not divide the 4 elements");
    check_damaged("[2,4]", "[2,16]", R"(in "w", the values must be u32[2, 2], but are u32[2, 1])");
    check_damaged("e8m0", "f16", "the scales must be f16[2, 2], but are u8[2, 2]");
    check_damaged("bf16", "i32", "is not f16, bf16, f32 or f64");
    check_damaged("[1,0]", "[1,2]", "does not name each axis");
    check_damaged("w.scales", "w.others", R"(the file has no tensor "w.scales")");
    check_damaged(R"("b":)", R"("w":)", R"("w" is also an ordinary tensor)");
    holding(sample());
    CHECK(refusals_of_changed_bytes([&] { download(load(path).begin()->second); }) > 0);
  }
}

TEST_SUITE("quantized: files") {
  TEST_CASE_FIXTURE(OneFile, "the sample of version 1 loads") {
    const NamedTensors loaded = load(holding(sample()));
    REQUIRE(loaded.size() == 2);
    const Tensor& w = loaded.at("w");
    CHECK(scheme_of(w) == Scheme{Format::I4, per_block(2, 0), true, ScaleType::E8M0});
    CHECK(w.dtype() == DType::BF16);
    CHECK(w.shape() == Shape{4, 2});
    CHECK(w.to_vector<float>() == std::vector<float>{1, 1, 2, 0, -4, -1, -2, 14});
    CHECK(load_metadata(path) == Metadata{{"by", "hand"}});
  }

  TEST_CASE_FIXTURE(OneFile, "each scheme comes back, beside ordinary tensors") {
    NamedTensors saved = one_of_each_scheme();
    saved["plain"] = stored({3});
    save(path, saved, {{"format", "pt"}});
    const NamedTensors loaded = load(path, "host");
    REQUIRE(loaded.size() == saved.size());
    for (const auto& [name, expected] : saved) {
      CHECK(scheme_of(loaded.at(name)) == scheme_of(expected));
      check_same(loaded.at(name), to(expected, "host"), name);
    }
    CHECK(load_metadata(path) == Metadata{{"format", "pt"}});
  }

  TEST_CASE_FIXTURE(OneFile, "saving refuses the names that it needs, and leaves the old file") {
    const Tensor w = stored_quantized({4}, {});
    holding("old");
    check_fails(Error::Kind::Argument, R"(the name "w.scales" is needed for a part of a quantized tensor)",
                [&] { save(path, {{"w", w}, {"w.scales", zeros({1})}}); });
    check_fails(Error::Kind::Argument, "is kept for quantized tensors",
                [&] { save(path, {}, {{"ingot.quantized", ""}}); });
    CHECK(read_file(path) == "old");
  }
}

}  // namespace
}  // namespace ingot::test
