#include "tensor/files/file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <system_error>

namespace ingot {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t longest_excerpt = 120;
constexpr mode_t new_file_mode = 0666;  // less the umask

std::string temporary_name() {
  static std::atomic<std::uint64_t> count = 0;
  return fmt::format(".ingot-{}-{}.tmp", getpid(), count++);
}

}  // namespace

std::string excerpt(std::string_view text) {
  return fmt::format("{:?}{}", text.substr(0, longest_excerpt), text.size() > longest_excerpt ? "..." : "");
}

File::File(const Call& call, fs::path path) : call_(call), path_(std::move(path)) {
  // The system would take the part before it for the whole path.
  if (path_.native().find('\0') != std::string::npos) {
    call.fail(Error::Kind::File, "the path {} holds a null character", excerpt(path_.native()));
  }
  if (path_.empty()) call.fail(Error::Kind::File, "the path is empty");
}

File::~File() {
  if (descriptor_ >= 0) close(descriptor_);
}

void File::throw_problem(Error::Kind kind, const std::string& problem) const {
  call_.fail(kind, "{}: {}", path_.native(), problem);
}

void File::fail_to(const char* action) const {
  refuse("cannot {} it: {}", action, std::generic_category().message(errno));
}

InputFile::InputFile(const Call& call, const fs::path& path) : File(call, path) {
  // Opening a pipe would otherwise wait for a writer.
  descriptor_ = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  struct stat status{};
  if (descriptor_ < 0 || fstat(descriptor_, &status) != 0) fail_to("open");
  if (!S_ISREG(status.st_mode)) refuse("it is {}", S_ISDIR(status.st_mode) ? "a directory" : "not a regular file");
  size_ = static_cast<std::uint64_t>(status.st_size);
}

HostBytes InputFile::read(std::uint64_t offset, std::uint64_t count, std::string_view what) const {
  if (offset > size_ || count > size_ - offset) {
    refuse("it is cut short: it has {} bytes, but {} takes {} from byte {} on", size_, what, count, offset);
  }
  HostBytes data(call(), count);
  for (std::uint64_t done = 0; done < count;) {
    const ssize_t got = pread(descriptor_, &data.span()[done], count - done, static_cast<off_t>(offset + done));
    if (got == 0) refuse("it was cut short while {} was read", what);
    if (got < 0 && errno != EINTR) fail_to("read");
    if (got > 0) done += static_cast<std::uint64_t>(got);
  }
  return data;
}

std::string InputFile::read_text(std::uint64_t offset, std::uint64_t count, std::string_view what) const {
  return {reinterpret_cast<const char*>(read(offset, count, what).span().data()), count};
}

std::uint64_t InputFile::read_number(std::uint64_t offset, DType dtype, std::string_view what) const {
  return element_at(read(offset, byte_count(dtype, {}), what).span(), dtype, 0);
}

fs::path behind_links(fs::path path) {
  constexpr int most_links = 40;  // as many as the system follows
  for (int link = 0; link < most_links; ++link) {
    std::error_code is_no_link;
    const fs::path next = fs::read_symlink(path, is_no_link);
    if (is_no_link) break;
    path = path.parent_path() / next;
  }
  return path;
}

OutputFile::OutputFile(const Call& call, const fs::path& path) : File(call, path), target_(behind_links(path)) {
  // What is replaced is the file that a link leads to, and its successor is no more readable than it was.
  struct stat old{};
  const bool exists = stat(path.c_str(), &old) == 0;
  if (!exists && errno == ELOOP) fail_to("find");
  if (exists && !S_ISREG(old.st_mode)) refuse("it is {}", S_ISDIR(old.st_mode) ? "a directory" : "not a regular file");
  const mode_t mode = exists ? old.st_mode & new_file_mode : new_file_mode;
  while (descriptor_ < 0) {
    temporary_ = target_.parent_path() / temporary_name();
    descriptor_ = open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (descriptor_ < 0 && errno != EEXIST) fail_to("create");
  }
}

OutputFile::~OutputFile() {
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void OutputFile::write(std::span<const std::byte> data) const {
  while (!data.empty()) {
    const ssize_t written = ::write(descriptor_, data.data(), data.size());
    if (written < 0 && errno != EINTR) fail_to("write");
    if (written > 0) data = data.subspan(static_cast<std::size_t>(written));
  }
}

void OutputFile::write_number(std::uint64_t number, DType dtype) const {
  write(std::as_bytes(std::span(&number, 1)).first(byte_count(dtype, {})));
}

void OutputFile::commit() {
  // Without the sync, a crash could leave the new name on data that never reached the disk.
  if (fsync(descriptor_) != 0) fail_to("write");
  if (rename(temporary_.c_str(), target_.c_str()) != 0) fail_to("replace");
  temporary_.clear();
}

}  // namespace ingot
