// Buffers over memory that is not the pool's.
#pragma once
#include <functional>

#include "runtime/buffer.hpp"

namespace ingot::runtime {

class Context;

/// Memory that kernels only read, and that no recipe may go on reading. `released`, if any, is called once the buffer
/// is gone and the device's queue has passed its last use. The address has the hardware's alignment.
BufferRef borrow_memory(Context& context, void* memory, std::int64_t bytes, std::function<void()> released);
/// Memory that one flush may write.
BufferRef destination_memory(void* memory, std::int64_t bytes);

/// For the last reference to a buffer that has no pool.
void end_loan(Buffer* buffer) noexcept;
/// Releases what was waiting for work that is now done.
void settle_loans() noexcept;

}  // namespace ingot::runtime
