// A vendor's shared library, opened at run time so that ingot loads where it is missing.
#pragma once
#include <dlfcn.h>

#include <initializer_list>
#include <string>
#include <vector>

#include "ir/fail.hpp"

namespace ingot::runtime {

/// Never closed: these libraries have threads and exit handlers of their own.
struct Library {
  void* handle;
  std::string name;
  const char* device = "cuda";  ///< that needs it

  void* find(const char* symbol) const {
    void* address = dlsym(handle, symbol);
    if (address != nullptr) return address;
    fail(Error::Kind::Device, "{} is not available: {} is too old: it lacks {}", device, name, symbol);
  }
};

/// The first of these files that loads. Otherwise throws a Device error that ends in the advice.
inline Library open_library(const char* device, std::initializer_list<const char*> files, const char* advice) {
  std::string causes;
  for (const char* file : files) {
    if (void* handle = dlopen(file, RTLD_NOW | RTLD_LOCAL)) return {handle, file, device};
    causes += fmt::format("{}. ", dlerror());
  }
  fail(Error::Kind::Device, "{} is not available: {}{}", device, causes, advice);
}

/// Names each file of this name on the loader's path or in these folders, with its size and date. So it changes with
/// the library's version, and nothing is loaded.
std::string stamp_of_library(const std::string& name, const std::vector<std::string>& folders);

}  // namespace ingot::runtime

#define INGOT_QUOTE(symbol) #symbol
/// A member with a function's name and type, found in the member `library`. The name is expanded before it is quoted,
/// because cuda.h maps names to versions with macros: cuMemAlloc is cuMemAlloc_v2.
#define INGOT_IMPORT(function) \
  decltype(&::function) function = reinterpret_cast<decltype(&::function)>(library.find(INGOT_QUOTE(function)))
