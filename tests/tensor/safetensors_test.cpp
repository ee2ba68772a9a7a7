#include <sys/stat.h>

#include "tests/tensor/files.hpp"

namespace ingot::test {
namespace {

namespace fs = std::filesystem;

std::string safetensors(const std::string& header, std::size_t data_bytes = 0) {
  return little_endian(header.size(), 8) + header + std::string(data_bytes, '\1');
}

/// One member of a header.
std::string entry(const std::string& name, const std::string& dtype, const std::string& shape,
                  const std::string& offsets) {
  return '"' + name + R"(":{"dtype":")" + dtype + R"(","shape":)" + shape + R"(,"data_offsets":)" + offsets + "}";
}

struct Safetensors : OneFile {
  void check_damaged(const std::string& cause, const std::string& contents) const {
    check_fails(Error::Kind::File, cause, [&] { load(holding(contents)); });
  }
  void check_damaged(const std::string& cause, const std::string& members, std::size_t data_bytes) const {
    check_damaged(cause, safetensors("{" + members + "}", data_bytes));
  }
  std::ptrdiff_t files_in_folder() const { return std::distance(fs::directory_iterator(folder.path()), {}); }
};

TEST_SUITE("tensor: safetensors") {
  TEST_CASE_FIXTURE(Safetensors, "every type, any name and the metadata come back") {
    NamedTensors saved = one_of_each_type();
    saved["\"quoted\"\\\n é 日本 {}"] = transpose(tensor({{1, 2}, {3, 4}})) + 1;
    saved[""] = saved["u8"];
    const Metadata metadata{{"format", "pt"}, {"a \"key\"", "two\nlines"}};
    save(path, saved, metadata);
    const NamedTensors loaded = load(path);
    REQUIRE(loaded.size() == saved.size());
    for (const auto& [name, expected] : saved) check_same(loaded.at(name), expected, name);
    CHECK(load_metadata(path) == metadata);
    CHECK(load(path, "host").at("f32").device() == Device("host"));

    save(path, {});
    CHECK(load(path).empty());
    CHECK(load_metadata(path).empty());
  }

  TEST_CASE_FIXTURE(Safetensors, "entries may come in any order, unaligned, with unknown fields and null metadata") {
    const std::string header =
        R"({"__metadata__":null,"b":{"new":[1],"dtype":"I16","shape":[],"data_offsets":[1,3]},)" +
        entry("a", "U8", "[1]", "[0,1]") + "}  ";
    const NamedTensors loaded = load(holding(safetensors(header, 3)));
    CHECK(loaded.at("a").item<int>() == 1);
    CHECK(loaded.at("b").item<int>() == 257);
  }

  TEST_CASE_FIXTURE(Safetensors, "a file cut short anywhere is refused") {
    save(path, {{"x", tensor({1, 2, 3})}});
    const std::string whole = read_file(path);
    for (std::size_t size = 0; size < whole.size(); ++size) check_damaged("it is cut short", whole.substr(0, size));
  }

  TEST_CASE_FIXTURE(Safetensors, "a changed byte gives a File error, or still a tensor") {
    save(path, {{"x", tensor({{1, 2, 3}})}}, {{"k", "v"}});
    CHECK(refusals_of_changed_bytes([&] { load(path); }) > 0);
  }

  TEST_CASE_FIXTURE(Safetensors, "a damaged header is refused with its cause") {
    check_damaged("not a safetensors file", "version https://git-lfs.github.com/spec/v1");
    check_damaged("the limit is 100000000", little_endian(~std::uint64_t{0}, 8) + "{}");
    check_damaged("not valid JSON", safetensors(""));
    check_damaged("not valid JSON", safetensors("{\"\xff\":1}"));
    check_damaged("not a JSON object", safetensors("[]"));
    check_damaged("not a JSON object", safetensors("7"));
    check_damaged("nests more than 8 levels", safetensors("{\"x\":" + std::string(1'000'000, '[')));
    check_damaged("a number that is too large", R"("x":1e999)", 0);
    check_damaged("its metadata is not an object", R"("__metadata__":[])", 0);
    check_damaged("its metadata \"n\" is not a string", R"("__metadata__":{"n":1})", 0);
    check_damaged("the tensor \"x\" is not described by an object", R"("x":3)", 0);
    check_damaged("has no dtype", R"("x":{})", 0);
    check_damaged("has no data_offsets", R"("x":{"dtype":"U8","shape":[]})", 1);
    check_damaged("unknown dtype \"F33\"", entry("x", "F33", "[1]", "[0,4]"), 4);
    for (const char* shape : {"[-1]", "[1.5]", "[\"1\"]", "1", "[18446744073709551615]"}) {
      check_damaged("field shape that is not a list of integers", entry("x", "U8", shape, "[0,1]"), 1);
    }
    check_damaged("has 13 axes", entry("x", "U8", "[1,1,1,1,1,1,1,1,1,1,1,1,1]", "[0,1]"), 1);
    check_damaged("is too large", entry("x", "U8", "[4294967296,4294967296]", "[0,0]"), 0);
  }

  TEST_CASE_FIXTURE(Safetensors, "the tensors must cover the data exactly") {
    const std::string first = entry("a", "U8", "[4]", "[0,4]") + ",";
    check_damaged("not a start and an end", entry("x", "U8", "[1]", "[1,0]"), 1);
    check_damaged("f32[2], which takes 8 bytes, but its data_offsets span 4", entry("x", "F32", "[2]", "[0,4]"), 4);
    check_damaged("\"b\" overlaps another", first + entry("b", "U8", "[4]", "[2,6]"), 6);
    check_damaged("a gap before the tensor \"b\"", first + entry("b", "U8", "[4]", "[5,9]"), 9);
    check_damaged("names \"a\" twice", first + entry("a", "U8", "[4]", "[4,8]"), 8);
    check_damaged("its last 3 bytes belong to no tensor", entry("x", "U8", "[1]", "[0,1]"), 4);
    check_damaged("it is cut short", entry("x", "U8", "[1000000000000]", "[0,1000000000000]"), 4);
  }

  TEST_CASE_FIXTURE(Safetensors, "8-bit floats have the names that other programs give them") {
    holding(safetensors(R"({"__metadata__":{"k":"v"},)" + entry("x", "F8_E4M3", "[1]", "[0,1]") + "}", 1));
    CHECK(load(path).at("x").item<float>() == 0x1p-9F);
    CHECK(load_metadata(path).at("k") == "v");
  }

  TEST_CASE_FIXTURE(Safetensors, "what is not a file is refused") {
    check_fails(Error::Kind::File, "load: " + path.string() + ": cannot open it", [&] { load(path); });
    check_fails(Error::Kind::File, "it is a directory", [&] { load(folder.path()); });
    check_fails(Error::Kind::File, "it is a directory", [&] { save(folder.path(), {}); });
    check_fails(Error::Kind::File, "cannot create it", [&] { save(path / "below", {}); });
    check_fails(Error::Kind::File, "the path is empty", [&] { save("", {}); });
    check_fails(Error::Kind::File, "null character", [&] { save(path.string() + '\0' + "x", {}); });
    REQUIRE(mkfifo(path.c_str(), S_IRUSR | S_IWUSR) == 0);
    check_fails(Error::Kind::File, "not a regular file", [&] { load(path); });
    check_fails(Error::Kind::File, "not a regular file", [&] { save(path, {}); });
  }

  TEST_CASE_FIXTURE(Safetensors, "a save that fails leaves the old file, and nothing else") {
    const Tensor x = tensor({1, 2});
    holding("old");
    check_fails(Error::Kind::Index, "take: ", [&] { save(path, {{"a", x}, {"b", take(x, 5)}}); });
    check_fails(Error::Kind::Argument, "\"b\" holds nothing", [&] { save(path, {{"a", x}, {"b", Tensor()}}); });
    check_fails(Error::Kind::Argument, "keeps the name", [&] { save(path, {{"__metadata__", x}}); });
    check_fails(Error::Kind::Argument, "UTF-8", [&] { save(path, {{"\xff", x}}); });
    CHECK(read_file(path) == "old");
    CHECK(files_in_folder() == 1);
  }

  TEST_CASE_FIXTURE(Safetensors, "saving follows a link, and keeps a private file private") {
    constexpr fs::perms owner_only = fs::perms::owner_read | fs::perms::owner_write;
    fs::permissions(holding("old"), owner_only);
    const fs::path link = folder.path() / "link";
    fs::create_symlink(path, link);
    save(link, {{"x", tensor({7})}});
    CHECK(fs::is_symlink(link));
    CHECK(load(path).at("x").item<int>() == 7);
    CHECK(fs::status(path).permissions() == owner_only);
    CHECK(files_in_folder() == 2);

    fs::remove(path);
    save(link, {{"x", tensor({8})}});
    CHECK(fs::is_symlink(link));
    CHECK(load(path).at("x").item<int>() == 8);

    fs::remove(path);
    fs::create_symlink(link, path);
    check_fails(Error::Kind::File, "symbolic links", [&] { save(link, {}); });
  }
}

}  // namespace
}  // namespace ingot::test
