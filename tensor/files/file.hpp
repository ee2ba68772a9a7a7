// Reading and replacing files. Every failure is a File error that names the call and the path.
#pragma once
#include <filesystem>
#include <string>
#include <string_view>

#include "tensor/host_data.hpp"

namespace ingot {

/// Text from a file, fit for a message: in quotes, escaped, and cut short if it is long.
std::string excerpt(std::string_view text);

/// Owns a descriptor.
class File {
 public:
  File(const File&) = delete;
  File& operator=(const File&) = delete;

  const Call& call() const { return call_; }

  template <class... Arguments>
  [[noreturn]] void refuse(fmt::format_string<Arguments...> format, Arguments&&... arguments) const {
    throw_problem(Error::Kind::File, fmt::vformat(format, fmt::make_format_args(arguments...)));
  }
  [[noreturn]] void throw_problem(Error::Kind kind, const std::string& problem) const;

 protected:
  File(const Call& call, std::filesystem::path path);
  ~File();
  /// Gives the reason in `errno`.
  [[noreturn]] void fail_to(const char* action) const;

  int descriptor_ = -1;

 private:
  Call call_;
  std::filesystem::path path_;
};

/// Reads rather than maps, since a mapped file that another program truncates would kill this one.
class InputFile : public File {
 public:
  InputFile(const Call& call, const std::filesystem::path& path);

  std::uint64_t size() const { return size_; }

  // These refuse, before making room for it, a part that the file does not hold. `what` names it in the message.
  HostBytes read(std::uint64_t offset, std::uint64_t count, std::string_view what) const;
  std::string read_text(std::uint64_t offset, std::uint64_t count, std::string_view what) const;
  /// A little-endian unsigned integer.
  std::uint64_t read_number(std::uint64_t offset, DType dtype, std::string_view what) const;

 private:
  std::uint64_t size_ = 0;
};

/// Written beside its path, which it takes over at `commit`. Until then, and if that never comes, an old file stays.
class OutputFile : public File {
 public:
  OutputFile(const Call& call, const std::filesystem::path& path);
  ~OutputFile();

  void write(std::span<const std::byte> data) const;
  void write_text(std::string_view text) const { write(std::as_bytes(std::span(text))); }
  /// A little-endian unsigned integer.
  void write_number(std::uint64_t number, DType dtype) const;
  void commit();

 private:
  std::filesystem::path target_, temporary_;
};

/// Where a symbolic link leads, whether or not a file is there yet. Any other path is itself.
std::filesystem::path behind_links(std::filesystem::path path);

}  // namespace ingot
