#include "tests/support/process.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <fstream>
#include <future>
#include <iterator>
#include <mutex>
#include <system_error>

namespace ingot::test {
namespace {

/// What a shell adds to the number of the signal that ended a program.
constexpr int signal_status = 128;

void throw_if_error(int error, const char* action) {
  if (error != 0) throw std::system_error(error, std::generic_category(), action);
}

pid_t spawn(std::vector<std::string> words, const std::filesystem::path& output) {
  std::vector<char*> arguments;
  arguments.reserve(words.size());
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, output.c_str(), O_WRONLY | O_CREAT, S_IRUSR | S_IWUSR);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  // One at a time, for the sake of compute-sanitizer: see "On a GPU" in docs/testing.md.
  static std::mutex starting;
  const std::scoped_lock lock(starting);
  pid_t child = 0;
  const int error = posix_spawnp(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  throw_if_error(error, arguments[0]);
  return child;
}

}  // namespace

TemporaryFolder::TemporaryFolder() {
  std::string pattern = std::filesystem::temp_directory_path() / "ingot-test-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) throw_if_error(errno, "mkdtemp");
  path_ = pattern;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string read_file(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw_if_error(errno, path.c_str());
  return {std::istreambuf_iterator<char>(file), {}};
}

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

Outcome run_program(const std::vector<std::string>& command, const std::vector<std::string>& settings) {
  std::vector<std::string> words{"env"};
  words.insert(words.end(), settings.begin(), settings.end());
  words.insert(words.end(), command.begin(), command.end());
  const TemporaryFolder folder;
  const std::filesystem::path output = folder.path() / "output";
  int status = 0;
  if (waitpid(spawn(words, output), &status, 0) < 0) throw_if_error(errno, "waitpid");
  return {WIFEXITED(status) ? WEXITSTATUS(status) : signal_status + WTERMSIG(status), read_file(output)};
}

Outcome run_child(const std::string& test_case, const std::vector<std::string>& settings) {
  const std::string program = std::filesystem::read_symlink("/proc/self/exe");
  return run_program({program, "--no-skip", "--test-suite=child", "--test-case=" + test_case}, settings);
}

void in_parallel(std::size_t count, std::size_t threads, const std::function<void(std::size_t)>& task) {
  std::atomic<std::size_t> next = 0;
  std::vector<std::future<void>> workers(std::min(count, threads));
  for (std::future<void>& worker : workers) {
    worker = std::async(std::launch::async, [&] {
      for (std::size_t i = next++; i < count; i = next++) task(i);
    });
  }
  for (std::future<void>& worker : workers) worker.get();
}

}  // namespace ingot::test
