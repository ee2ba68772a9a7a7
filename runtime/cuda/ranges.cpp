#include "runtime/cuda/ranges.hpp"

#include <nvtx3/nvToolsExt.h>

namespace ingot::runtime::cuda {
namespace {

nvtxDomainHandle_t domain() {
  static nvtxDomainHandle_t created = nvtxDomainCreateA("ingot");
  return created;
}

}  // namespace

Range::Range(const char* name) {
  nvtxEventAttributes_t attributes{};
  attributes.version = NVTX_VERSION;
  attributes.size = sizeof attributes;
  attributes.messageType = NVTX_MESSAGE_TYPE_ASCII;
  attributes.message.ascii = name;
  nvtxDomainRangePushEx(domain(), &attributes);
}

Range::~Range() { nvtxDomainRangePop(domain()); }

}  // namespace ingot::runtime::cuda
