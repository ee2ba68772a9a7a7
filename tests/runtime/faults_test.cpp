// Makes each call to a driver, and each write to the disk cache, fail in turn.
#include <doctest/doctest.h>
#include <sys/resource.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <map>
#include <mutex>

#include "codegen/kir/hash.hpp"
#include "ingot/ingot.hpp"
#include "tests/support/fresh_device.hpp"
#include "tests/support/process.hpp"
#include "tests/support/sample.hpp"
#include "tests/support/values.hpp"

namespace ingot::test {
namespace {

enum class Site : std::uint8_t {
  Allocate,
  Flags,
  Upload,
  Download,
  Wait,
  Compile,
  Load,
  Launch,
  Record,
  Replay,
  CacheWrite
};
constexpr std::array site_names{"allocate", "flags",  "upload", "download", "wait",       "compile",
                                "load",     "launch", "record", "replay",   "cache write"};

/// Counts the calls at one site, and picks those that fail.
struct Fault {
  Site site = Site::Allocate;
  int first = -1;  ///< none if negative
  bool lasts = false;
  std::atomic<int> calls = 0;

  bool strikes(Site at) {
    if (at != site || first < 0) return false;
    const int call = calls++;
    return lasts ? call >= first : call == first;
  }

  void pass(Site at) {
    if (strikes(at)) throw Error(Error::Kind::Device, "an injected fault");
  }
};

/// With few bytes allowed, a write to a file gets part of the way and then fails.
void limit_files(rlim_t bytes) {
  const rlimit limit{bytes, RLIM_INFINITY};
  std::fflush(nullptr);  // this process's own output goes to a file too
  std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &limit);
}

class FaultyKernel final : public runtime::LoadedKernel {
 public:
  FaultyKernel(std::shared_ptr<runtime::LoadedKernel> kernel, Fault& fault) : real_(std::move(kernel)), fault_(fault) {}
  void launch(std::int64_t workgroups, std::span<const std::uint64_t> arguments) const override {
    fault_.pass(Site::Launch);
    real_->launch(workgroups, arguments);
  }

 private:
  std::shared_ptr<runtime::LoadedKernel> real_;
  Fault& fault_;
};

/// Launches in turn, so that plans are replayed on every device.
class FaultyReplay final : public runtime::Replay {
 public:
  FaultyReplay(std::span<const runtime::Dispatch> dispatches, Fault& fault)
      : dispatches_(dispatches.begin(), dispatches.end()), fault_(fault) {
    for (const runtime::Dispatch& each : dispatches)
      arguments_.emplace_back(each.arguments.begin(), each.arguments.end());
  }

  void rebind(std::size_t place, std::span<const std::uint64_t> arguments) override {
    fault_.pass(Site::Replay);
    arguments_[place].assign(arguments.begin(), arguments.end());
  }

  void run() override {
    fault_.pass(Site::Replay);
    for (std::size_t i = 0; const runtime::Dispatch& each : dispatches_)
      each.kernel->launch(each.workgroups, arguments_[i++]);
  }

 private:
  std::vector<runtime::Dispatch> dispatches_;
  std::vector<std::vector<std::uint64_t>> arguments_;
  Fault& fault_;
};

class FaultyDriver final : public ForwardingDriver {
 public:
  void* allocate(std::size_t bytes) override {
    void* memory = fault.strikes(Site::Allocate) ? nullptr : real.allocate(bytes);
    if (memory != nullptr) ++buffers;
    return memory;
  }
  void release(void* memory) noexcept override {
    --buffers;
    real.release(memory);
  }
  std::uint32_t* allocate_flags(std::size_t count) override {
    fault.pass(Site::Flags);
    return real.allocate_flags(count);
  }
  void upload(void* to, std::span<const std::byte> from) override {
    fault.pass(Site::Upload);
    real.upload(to, from);
  }
  void download(std::span<std::byte> to, const void* from) override {
    fault.pass(Site::Download);
    real.download(to, from);
  }
  void wait() override {
    fault.pass(Site::Wait);
    real.wait();
  }

  // Hundreds of devices compile and load the same few kernels, so they share the results.
  runtime::Binary compile(const kir::Kernel& kernel, bool with_listings) override {
    fault.pass(Site::Compile);
    static std::map<std::pair<ir::Hash, std::string>, runtime::Binary> binaries;
    const std::scoped_lock lock(mutex_);
    runtime::Binary& binary = binaries[{kir::hash(kernel), kernel.name}];
    if (binary.code.empty()) binary = real.compile(kernel, with_listings);
    return binary;
  }

  // A kernel is written to the cache after it is loaded.
  std::unique_ptr<runtime::LoadedKernel> load(const kir::Kernel& kernel, const runtime::Binary& binary) override {
    fault.pass(Site::Load);
    static auto& kernels = *new std::map<ir::Hash, std::shared_ptr<runtime::LoadedKernel>>;
    const std::scoped_lock lock(mutex_);
    std::shared_ptr<runtime::LoadedKernel>& loaded = kernels[kir::hash(kernel)];
    if (loaded == nullptr || real.checks_sizes()) loaded = real.load(kernel, binary);
    if (fault.site == Site::CacheWrite) limit_files(fault.strikes(Site::CacheWrite) ? 48 : RLIM_INFINITY);
    return std::make_unique<FaultyKernel>(loaded, fault);
  }

  std::unique_ptr<runtime::Replay> record(std::span<const runtime::Dispatch> dispatches) override {
    fault.pass(Site::Record);
    return std::make_unique<FaultyReplay>(dispatches, fault);
  }

  Fault fault;
  std::atomic<int> buffers = 0;

 private:
  std::mutex mutex_;
};

constexpr int steps = 4;

/// Of whole numbers, so that every path gives the same bits. The result takes the state's buffer.
Tensor stepped(const Tensor& state, int step) {
  const Tensor scores = matmul(take(state, tensor({3, 0, 3})), transpose(state));
  const Tensor change = cumsum(sum(scores - max(scores, {1}, keepdims), {0}), 0);
  return fmod(state + expand_dims(change, 1) + step, 5);
}

struct Training {
  Tensor state;
  int step = 0;

  /// Gives each state, from the first on.
  Arrays run() {
    Arrays states{make_array(DType::F32, {4, 6}, Values::Whole)};
    step = 0;
    state = upload(states[0]);
    while (step < steps) {
      state = stepped(state, step);
      ++step;
      states.push_back(download(state));
    }
    return states;
  }
};

void check_all(const Arrays& actual, const Arrays& expected) {
  for (std::size_t i = 0; i < expected.size(); ++i) check_none(difference(actual[i], expected[i]), "a state");
}

void check_names_the_fault(const Error& error, Site site) {
  const std::string message = error.what();
  INFO(message);
  CHECK(error.kind() == (site == Site::Allocate ? Error::Kind::OutOfMemory : Error::Kind::Device));
  CHECK(message.find(site == Site::Allocate ? "out of memory" : "an injected fault") != std::string::npos);
}

/// Only a launch may have overwritten an input. After any other failure, the read can be tried again.
void check_retry(const Training& training, Site site, const Arrays& expected) try {
  if (training.state.defined()) check_none(difference(download(training.state), expected[training.step]), "the retry");
} catch (const Error& error) {
  CHECK((site == Site::Launch || site == Site::Replay));
  check_names_the_fault(error, site);
}

/// Tells whether the work got as far as the fault.
bool survives(Site site, int call, bool lasts, const Arrays& expected) {
  INFO(std::string(site_names[static_cast<std::size_t>(site)]), " number ", call,
       std::string(lasts ? " and later" : ""));
  const TemporaryFolder cache;
  const VariableScope setting("INGOT_CACHE", site == Site::CacheWrite ? cache.path().string() : "off");
  const FreshDevice<FaultyDriver> fresh;
  Fault& fault = fresh.driver.fault;
  fault.site = site;
  fault.first = call;
  fault.lasts = lasts;
  Training training;
  try {
    const Arrays states = training.run();
    limit_files(RLIM_INFINITY);
    check_all(states, expected);
  } catch (const Error& error) {
    fault.first = -1;
    constexpr std::array with_fallback{Site::Compile, Site::Load, Site::Record, Site::CacheWrite};
    CHECK(std::ranges::count(with_fallback, site) == 0);
    check_names_the_fault(error, site);
    check_retry(training, site, expected);
  }

  fault.first = -1;
  check_all(training.run(), expected);
  training = {};
  fresh.device.sync();
  fresh.device.trim_memory();
  CHECK(fresh.driver.buffers == 0);
  if (site == Site::CacheWrite) {
    for (const auto& file : std::filesystem::directory_iterator(cache.path() / "v1")) {
      CHECK_MESSAGE(!file.path().stem().has_extension(), "a draft is left: ", file.path());
    }
    const FreshDevice<FaultyDriver> later;
    check_all(Training().run(), expected);
  }
  return fault.calls > call;
}

TEST_CASE("fail at every call" * doctest::test_suite("child") * doctest::skip()) {
  const Arrays expected = [] {
    const DeviceScope scope("host");
    return Training().run();
  }();
  for (std::size_t site = 0; site < site_names.size(); ++site) {
    for (const bool lasts : {false, true}) {
      int call = 0;
      while (survives(static_cast<Site>(site), call, lasts, expected)) ++call;
      CHECK_MESSAGE(call > 0, "the work never reaches ", std::string(site_names[site]));
      if (lasts) MESSAGE(std::string(site_names[site]), ": ", call, " calls");
    }
  }
}

TEST_SUITE("kernels here: failures") {
  // In a child, since a process explains only its first fallback.
  TEST_CASE("a fault at any call gives the right result or a clear error, and leaks nothing") {
    const Outcome outcome = run_child("fail at every call");
    CHECK_MESSAGE(outcome.passed(), outcome.output);
  }
}

}  // namespace
}  // namespace ingot::test
