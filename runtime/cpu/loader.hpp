// Links object code into this process, with LLVM's ORC.
#pragma once
#include <string>
#include <string_view>

namespace llvm::orc {
class JITDylib;
}

namespace ingot::runtime::cpu {

/// An object file in executable memory, with a namespace of its own. It may call the C library.
class LoadedObject {
 public:
  explicit LoadedObject(std::string_view object_code);
  ~LoadedObject();
  LoadedObject(const LoadedObject&) = delete;
  LoadedObject& operator=(const LoadedObject&) = delete;

  void* address_of(const std::string& symbol) const;

 private:
  llvm::orc::JITDylib& library_;
};

}  // namespace ingot::runtime::cpu
