#include "runtime/cuda/event.hpp"

namespace ingot::runtime::cuda {

CudaEvent::CudaEvent(const Queue& queue, Timing timing) : context_(queue.context), timing_(timing) { advance(queue); }

void CudaEvent::advance(const Queue& queue) {
  const ContextScope scope(context_);
  if (handle_.use_count() != 1) {
    CUevent created = nullptr;
    check(api().cuEventCreate(&created, timing_ == Timing::On ? CU_EVENT_DEFAULT : CU_EVENT_DISABLE_TIMING),
          "create an event");
    handle_.reset(created, api().cuEventDestroy);
  }
  check(api().cuEventRecord(handle_.get(), queue.stream()), "record an event");
}

void CudaEvent::precede(const Queue& queue) const {
  const ContextScope scope(queue.context);
  check(api().cuStreamWaitEvent(queue.stream(), handle_.get(), 0), "order two streams");
}

// After a failure nothing runs any more, so nothing is left to wait for.
bool CudaEvent::is_reached() const {
  const RelaxedScope scope(context_);
  return api().cuEventQuery(handle_.get()) != CUDA_ERROR_NOT_READY;
}

void CudaEvent::wait() const {
  const RelaxedScope scope(context_);
  check(api().cuEventSynchronize(handle_.get()), "finish the queued work");
}

double CudaEvent::seconds_since(const Stamp& earlier) const {
  const RelaxedScope scope(context_);
  float milliseconds = 0;
  check(api().cuEventElapsedTime(&milliseconds, dynamic_cast<const CudaEvent&>(earlier).handle_.get(), handle_.get()),
        "time the queued work");
  return 1e-3 * milliseconds;
}

}  // namespace ingot::runtime::cuda
