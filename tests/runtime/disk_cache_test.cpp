// The disk cache: between processes, under damage, and within its limit.
#include "runtime/jit/disk_cache.hpp"

#include <doctest/doctest.h>
#include <sys/resource.h>

#include <csignal>
#include <fstream>
#include <iostream>
#include <sstream>

#include "runtime/jit/saving/files.hpp"
#include "tests/runtime/models.hpp"
#include "tests/support/fresh_device.hpp"
#include "tests/support/process.hpp"

namespace ingot::test {
namespace {

namespace fs = std::filesystem;
using runtime::DiskCache;

bool contains(const std::string& text, const std::string& part) { return text.find(part) != std::string::npos; }

struct Cache {
  TemporaryFolder folder;
  VariableScope named{"INGOT_CACHE", folder.path()};
  fs::path entries = folder.path() / "v1";

  std::vector<fs::path> files() const { return runtime::files_named_by_hash(entries); }
};

Outcome run_with_cache(const std::string& test_case) {
  return run_child(test_case, {"INGOT_TEST_CACHE=1", "INGOT_TUNING_SECONDS=1000"});
}

template <class Driver = ForwardingDriver>
Stats run_afresh(const Model& model) {
  const FreshDevice<Driver> fresh;
  model.run();
  CHECK(fresh.counter.fallbacks() == 0);
  return fresh.device.stats();
}

/// A write past this size fails, or ends the process unless it ignores SIGXFSZ.
void limit_files(rlim_t bytes) {
  std::cout.flush();  // it goes to a file too
  rlimit limit{};
  setrlimit(RLIMIT_CORE, &limit);
  getrlimit(RLIMIT_FSIZE, &limit);
  limit.rlim_cur = std::min(bytes, limit.rlim_max);
  setrlimit(RLIMIT_FSIZE, &limit);
}

constexpr rlim_t less_than_an_entry = 40;

TEST_SUITE("child") {
  TEST_CASE("run two models until they are hot" * doctest::skip()) {
    small_model().run();
    tunable_layer().run(hot_runs);
    const std::string mapped = read_file("/proc/self/maps");
    for (const char* compiler : {"libnvrtc", "libhiprtc", "libshaderc", "libingot-cpu-compiler"}) {
      if (contains(mapped, compiler)) MESSAGE("a compiler is loaded");
    }
  }

  TEST_CASE("run a small model" * doctest::skip()) { small_model().run(); }

  TEST_CASE("die while writing" * doctest::skip()) {
    limit_files(less_than_an_entry);
    DiskCache("kernel", {}).store({}, "more than the limit lets through");
  }

  TEST_CASE("use a full disk, and one that cannot be written" * doctest::skip()) {
    const std::ostringstream warnings;
    std::streambuf* const usual = std::cerr.rdbuf(warnings.rdbuf());
    std::signal(SIGXFSZ, SIG_IGN);
    limit_files(less_than_an_entry);
    for (const std::uint64_t key : {1, 2}) DiskCache("kernel", {}).store({key}, "more than the limit lets through");
    limit_files(RLIM_INFINITY);
    const VariableScope unwritable("INGOT_CACHE", "/dev/null/cache");
    run_afresh(small_model());
    std::cerr.rdbuf(usual);
    CHECK(std::ranges::count(warnings.str(), '\n') == 1);
    CHECK(contains(warnings.str(), "File too large"));
  }
}

TEST_SUITE("kernels here: disk cache") {
  TEST_CASE_FIXTURE(Cache, "a second process compiles and tunes nothing, and loads no compiler") {
    const Outcome first = run_with_cache("run two models until they are hot");
    CHECK_MESSAGE((first.passed() && contains(first.output, "cache loads 0,") && contains(first.output, "tunings 1,")),
                  first.output);
    const auto check_warm = [&] {
      const Outcome warm = run_with_cache("run two models until they are hot");
      INFO(warm.output);
      CHECK((warm.passed() && contains(warm.output, "compiles 0,") && contains(warm.output, "tunings 0,")));
      if (!device_is("sim")) CHECK(!contains(warm.output, "a compiler is loaded"));  // sim opens NVRTC at once
    };
    check_warm();
    INFO("with the tuning, but not its plan");
    for (const fs::path& file : files()) {
      if (file.extension() == ".plan") fs::remove(file);
    }
    check_warm();
  }

  TEST_CASE_FIXTURE(Cache, "eight processes share a cache, while three of them die in the middle of a write") {
    constexpr int killed_status = 128 + SIGXFSZ;
    std::array<Outcome, 8> outcomes;
    const auto dies = [](std::size_t i) { return i % 3 == 1; };
    in_parallel(outcomes.size(), outcomes.size(), [&](std::size_t i) {
      outcomes[i] = run_with_cache(dies(i) ? "die while writing" : "run a small model");
    });
    for (std::size_t i = 0; i < outcomes.size(); ++i) {
      CHECK_MESSAGE((dies(i) ? outcomes[i].status == killed_status : outcomes[i].passed()), outcomes[i].output);
    }
    CHECK(!DiskCache("kernel", {}).find({}));
    CHECK(run_afresh(small_model()).compiles == 0);
  }

  TEST_CASE_FIXTURE(Cache, "a damaged entry is a miss, and is mended") {
    const Model model = small_model();
    const std::int64_t kernels = run_afresh(model).compiles;
    std::string previous;
    for (int i = 0; const fs::path& file : files()) {
      std::string bytes = read_file(file);
      const std::string whole = bytes;
      if (i % 3 == 0) bytes.pop_back();
      if (i % 3 == 1) bytes = previous;
      if (i++ % 3 == 2) bytes.back() ^= 1;
      std::ofstream(file, std::ios::binary) << bytes;
      previous = whole;
    }
    CHECK(run_afresh(model).compiles == kernels);
    CHECK(run_afresh(model).cache_loads == kernels);
  }

  TEST_CASE_FIXTURE(Cache, "what another compiler left is compiled again") {
    struct NewerCompiler : ForwardingDriver {
      std::string compiler_version() const override { return "newer"; }
    };
    const Model model = small_model();
    run_afresh(model);
    CHECK(run_afresh<NewerCompiler>(model).cache_loads == 0);
  }

  TEST_CASE_FIXTURE(Cache, "a kernel that is found under another name runs") {
    const auto loads = [](Tensor (*formula)(const Tensor&)) {
      const FreshDevice fresh;
      CHECK(formula(tensor({2, 3})).to_vector<int>() == std::vector{4, 9});
      return fresh.device.stats().cache_loads;
    };
    CHECK(loads([](const Tensor& x) { return x * x; }) == 0);
    CHECK(loads([](const Tensor& x) { return square(x); }) == 1);
  }

  TEST_CASE_FIXTURE(Cache, "a full or unwritable disk costs one warning") {
    const Outcome outcome = run_with_cache("use a full disk*");
    CHECK_MESSAGE(outcome.passed(), outcome.output);
    CHECK(files().empty());
  }
}

TEST_SUITE("runtime: disk cache") {
  TEST_CASE_FIXTURE(Cache, "every cut and every flipped bit of an entry is a miss") {
    const DiskCache cache("test", {});
    cache.store({}, "payload");
    const fs::path file = files().at(0);
    const std::string whole = read_file(file);
    const auto is_found = [&](const std::string& bytes) {
      std::ofstream(file, std::ios::binary) << bytes;
      return cache.find({}).has_value();
    };
    int found = 0;
    for (std::size_t bit = 0; bit < 8 * whole.size(); ++bit) {
      std::string flipped = whole;
      flipped[bit / 8] = static_cast<char>(flipped[bit / 8] ^ 1 << bit % 8);
      found += int{is_found(flipped)} + int{is_found(whole.substr(0, bit / 8))};
    }
    CHECK(found == 0);
    CHECK(is_found(whole));
  }

  TEST_CASE_FIXTURE(Cache, "past the limit, the entries that went unused longest leave") {
    constexpr std::int64_t limit = 10 * 4096;
    const VariableScope limited("INGOT_CACHE_BYTES", std::to_string(limit));
    const DiskCache cache("test", {});
    for (std::uint64_t key = 0; key < 30; ++key) {
      for (const fs::path& file : files()) fs::last_write_time(file, fs::last_write_time(file) - std::chrono::hours(1));
      cache.store({key}, std::string(4000, 'x'));
      CHECK(cache.find({0}));
      CHECK(runtime::cache_info().bytes <= limit);
    }
    CHECK((cache.find({29}) && cache.find({25}) && !cache.find({1}) && !cache.find({19})));
    cache.store({30}, std::string(limit, 'x'));
    CHECK((!cache.find({30}) && cache.find({29})));
  }

  TEST_CASE_FIXTURE(Cache, "the cache is private, and believes nothing that others could have written") {
    const DiskCache cache("test", {});
    cache.store({}, "code");
    const fs::path file = files().at(0);
    CHECK(fs::status(entries).permissions() == fs::perms::owner_all);
    CHECK(fs::status(file).permissions() == (fs::perms::owner_read | fs::perms::owner_write));
    fs::permissions(file, fs::perms::others_write, fs::perm_options::add);
    CHECK(!cache.find({}));
  }

  TEST_CASE_FIXTURE(Cache, "clearing removes the entries and nothing else") {
    DiskCache("test", {}).store({}, "code");
    std::ofstream(entries / "notes.txt") << "mine";
    CHECK(runtime::cache_info().entries == 1);
    runtime::clear_cache();
    CHECK(runtime::cache_info().entries == 0);
    CHECK(read_file(entries / "notes.txt") == "mine");
  }

  TEST_CASE("the cache lies under XDG_CACHE_HOME, or else under HOME, unless it is off") {
    CHECK(!DiskCache("test", {}).is_on());
    const VariableScope unnamed("INGOT_CACHE", ""), home("HOME", "/home/a"), relative("XDG_CACHE_HOME", "caches");
    CHECK(runtime::cache_info().folder == "/home/a/.cache/ingot");
    const VariableScope absolute("XDG_CACHE_HOME", "/caches");
    CHECK(runtime::cache_info().folder == "/caches/ingot");
    const VariableScope zero("INGOT_CACHE", "0");
    CHECK(runtime::cache_info().folder.empty());
  }
}

}  // namespace
}  // namespace ingot::test
