// Values that go from one device to another.
#pragma once
#include "runtime/reference.hpp"

namespace ingot::runtime {

/// For data that is copied in. If the memory is not there, flushes to free what only pending work holds.
BufferRef allocate_for_upload(Context& context, std::int64_t bytes);

/// A stored value like `source` on another device of its card, over the same memory and ordered after its work.
Reference alias(Value& source, Context& context);

/// A stored copy on a device of another card, by the shortest way. Null if there is none but through a copy on the
/// host.
Reference copy_directly(Value& source, Context& context);

}  // namespace ingot::runtime
