// What libFuzzer calls.
#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include "ingot/error.hpp"
#include "tests/fuzz/target.hpp"
#include "tests/fuzz/words.hpp"

using namespace ingot;
namespace fs = std::filesystem;

namespace {

fuzz::WordMutator mutator;

/// A seed that a change of format has made invalid throws here. Otherwise the fuzzer would never get past its start.
fs::path write_seeds() {
  fs::path folder = fuzz::scratch() / "seeds";
  fs::create_directory(folder);
  for (int number = 0; const std::string& seed : fuzz::seeds()) {
    fuzz::read(seed);
    mutator.learn(seed);
    fuzz::write_file(folder / std::to_string(number++), seed);
  }
  return folder;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): libFuzzer gives the names
extern "C" {

std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t capacity);

/// Adds the seeds to the corpora on the command line, unless that names a file to replay.
int LLVMFuzzerInitialize(int* count, char*** arguments) {
  setenv("INGOT_DEVICE", "host", 1);
  static std::string seeds = write_seeds();
  static std::vector<char*> words(*arguments, *arguments + *count);
  const auto is_file = [](const char* word) { return fs::is_regular_file(word); };
  if (std::any_of(words.begin() + 1, words.end(), is_file)) return 0;
  words.push_back(seeds.data());
  *arguments = words.data();
  ++*count;
  return 0;
}

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    fuzz::read({reinterpret_cast<const char*>(data), size});
  } catch (const Error& error) {
    if (error.kind() == Error::Kind::Internal) throw;
  }
  return 0;
}

std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t capacity, unsigned seed) {
  if (seed % 2 == 0) return LLVMFuzzerMutate(data, size, capacity);
  char* text = reinterpret_cast<char*>(data);
  return mutator.mutate({text, size}, seed).copy(text, capacity);
}
}
// NOLINTEND(readability-identifier-naming)
