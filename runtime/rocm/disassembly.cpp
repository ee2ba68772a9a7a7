#include "runtime/rocm/disassembly.hpp"

#include <elf.h>

#include <algorithm>
#include <cstring>
#include <vector>

// As amd_comgr.h declares them. Its handles are structures of one 64-bit word, and a status of 0 is success.
extern "C" {
int amd_comgr_create_disassembly_info(const char* isa,
                                      std::uint64_t (*read)(std::uint64_t, char*, std::uint64_t, void*),
                                      void (*print)(const char*, void*), void (*annotate)(std::uint64_t, void*),
                                      std::uint64_t* info);
int amd_comgr_disassemble_instruction(std::uint64_t info, std::uint64_t address, void* user, std::uint64_t* size);
int amd_comgr_destroy_disassembly_info(std::uint64_t info);
int amd_comgr_create_data(int kind, std::uint64_t* data);
int amd_comgr_set_data(std::uint64_t data, std::size_t size, const char* bytes);
int amd_comgr_release_data(std::uint64_t data);
int amd_comgr_get_data_metadata(std::uint64_t data, std::uint64_t* node);
int amd_comgr_metadata_lookup(std::uint64_t map, const char* key, std::uint64_t* node);
int amd_comgr_index_list_metadata(std::uint64_t list, std::size_t index, std::uint64_t* node);
int amd_comgr_get_metadata_string(std::uint64_t node, std::size_t* size, char* text);
int amd_comgr_destroy_metadata(std::uint64_t node);
}

namespace ingot::runtime::rocm {
namespace {

constexpr int executable_kind = 8;

struct Comgr {
  Library library;
  INGOT_IMPORT(amd_comgr_create_disassembly_info);
  INGOT_IMPORT(amd_comgr_disassemble_instruction);
  INGOT_IMPORT(amd_comgr_destroy_disassembly_info);
  INGOT_IMPORT(amd_comgr_create_data);
  INGOT_IMPORT(amd_comgr_set_data);
  INGOT_IMPORT(amd_comgr_release_data);
  INGOT_IMPORT(amd_comgr_get_data_metadata);
  INGOT_IMPORT(amd_comgr_metadata_lookup);
  INGOT_IMPORT(amd_comgr_index_list_metadata);
  INGOT_IMPORT(amd_comgr_get_metadata_string);
  INGOT_IMPORT(amd_comgr_destroy_metadata);
};

void check(int status) {
  if (status != 0) fail(Error::Kind::Device, "rocm: comgr could not read a code object: status {}", status);
}

class Handle {
 public:
  /// `create` takes the arguments, and then where to put the handle.
  Handle(int (*destroy)(std::uint64_t), auto create, auto... arguments) : destroy_(destroy) {
    check(create(arguments..., &word_));
  }
  ~Handle() { destroy_(word_); }
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;

  std::uint64_t operator*() const { return word_; }

 private:
  int (*destroy_)(std::uint64_t);
  std::uint64_t word_ = 0;
};

template <class T>
T read_at(std::string_view bytes, std::size_t offset) {
  T value{};
  bytes.copy(reinterpret_cast<char*>(&value), sizeof(T), offset);
  return value;
}

std::string_view instructions_of(std::string_view elf) {
  const auto header = read_at<Elf64_Ehdr>(elf, 0);
  for (std::size_t i = 0; i < header.e_shnum; ++i) {
    const auto section = read_at<Elf64_Shdr>(elf, header.e_shoff + i * header.e_shentsize);
    if ((section.sh_flags & SHF_EXECINSTR) != 0) return elf.substr(section.sh_offset, section.sh_size);
  }
  return {};
}

struct Cursor {
  std::string_view code;
  std::string instruction = {};

  static std::uint64_t read(std::uint64_t from, char* to, std::uint64_t size, void* self) {
    const std::string_view code = static_cast<Cursor*>(self)->code;
    return code.copy(to, size, std::min(from, code.size()));
  }
  static void print(const char* text, void* self) {
    static_cast<Cursor*>(self)->instruction = text + std::strspn(text, " \t");
  }
  static void annotate(std::uint64_t /*address*/, void* /*self*/) {}
};

}  // namespace

std::string disassemble(const Library& comgr, const std::string& architecture, std::string_view code_object) {
  const Comgr api{comgr};
  const std::string isa = "amdgcn-amd-amdhsa--" + architecture;
  const Handle info(api.amd_comgr_destroy_disassembly_info, api.amd_comgr_create_disassembly_info, isa.c_str(),
                    Cursor::read, Cursor::print, Cursor::annotate);
  Cursor cursor{instructions_of(code_object)};
  std::string text;
  std::size_t padding_start = 0;
  for (std::uint64_t at = 0, size = 0; at < cursor.code.size(); at += size) {
    if (api.amd_comgr_disassemble_instruction(*info, at, &cursor, &size) != 0) break;
    text += fmt::format("{:<60} ; {:#x}\n", cursor.instruction, at);
    if (!cursor.instruction.starts_with("s_nop") && !cursor.instruction.starts_with("s_code_end"))
      padding_start = text.size();
  }
  return text.substr(0, padding_start);
}

std::string describe_usage(const Library& comgr, std::string_view code_object) {
  const Comgr api{comgr};
  const Handle data(api.amd_comgr_release_data, api.amd_comgr_create_data, executable_kind);
  check(api.amd_comgr_set_data(*data, code_object.size(), code_object.data()));
  const Handle root(api.amd_comgr_destroy_metadata, api.amd_comgr_get_data_metadata, *data);
  const Handle kernels(api.amd_comgr_destroy_metadata, api.amd_comgr_metadata_lookup, *root, "amdhsa.kernels");
  const Handle kernel(api.amd_comgr_destroy_metadata, api.amd_comgr_index_list_metadata, *kernels, std::size_t{0});
  const auto value_of = [&](const char* key) {
    const Handle node(api.amd_comgr_destroy_metadata, api.amd_comgr_metadata_lookup, *kernel, key);
    std::size_t size = 0;
    check(api.amd_comgr_get_metadata_string(*node, &size, nullptr));
    std::vector<char> text(size + 1);
    check(api.amd_comgr_get_metadata_string(*node, &size, text.data()));
    return std::string(text.data());
  };
  return fmt::format("{} vector registers, {} scalar registers, {} bytes of scratch memory\n", value_of(".vgpr_count"),
                     value_of(".sgpr_count"), value_of(".private_segment_fixed_size"));
}

}  // namespace ingot::runtime::rocm
