// Ascend's names for what the host and the kernels share.
#pragma once
#include <acl/acl.h>

#include <cstdint>
#include <map>

#define RS_ANYWHERE constexpr

// `make check` has a compiler without the triple chevrons, and defines this itself.
#ifndef RS_LAUNCH
#define RS_LAUNCH(kernel, blocks, ub_bytes, stream) kernel<<<blocks, ub_bytes, stream>>>
#endif

namespace rs {

using f16 = half;
using bf16 = bfloat16_t;
using Stream = aclrtStream;

struct Dim3 {
    uint32_t x, y, z;
    Dim3(uint32_t x = 1, uint32_t y = 1, uint32_t z = 1) : x(x), y(y), z(z) {}
};

// What a launcher returns if it has launched nothing.
constexpr int INVALID_GRID = -1, NO_WORKSPACE = -2;

// The memory that CANN has set up for background transfers.
// The host fills in those that a kernel's sessions use, before it launches that kernel.
inline uint8_t *sdma_workspace, *urma_workspace;

// Global memory for the FIFOs of a mixed kernel. The launches of one stream never overlap, so they share it.
inline uint8_t *ring_memory(Stream stream, size_t bytes) {
    static std::map<Stream, std::pair<void *, size_t>> kept;
    auto &[memory, size] = kept[stream];
    // An earlier launch may still be using the smaller one, so that is not freed.
    if (size < bytes) size = aclrtMalloc(&memory, bytes, ACL_MEM_MALLOC_HUGE_FIRST) == 0 ? bytes : 0;
    return size < bytes ? nullptr : static_cast<uint8_t *>(memory);
}

}  // namespace rs
