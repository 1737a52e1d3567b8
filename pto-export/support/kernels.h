// A launcher for each kernel. It queues the kernel on a stream, and returns 0 or the vendor's error code.
// A struct or a tuple of the Rust kernel has a parameter for each of its parts.
#pragma once
#include "support/buffer.h"

namespace kernels {

@LAUNCHERS@

}  // namespace kernels
