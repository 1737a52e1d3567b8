// Starting a kernel, and its share of the memory on the chip.
#pragma once
#include "memory.h"

// NVSHMEM runs its collective launches one after another, even if they are on different streams.
#ifndef RS_COLLECTIVE_LAUNCH
#define RS_COLLECTIVE_LAUNCH 1
#endif

#ifndef RS_EMULATED
extern __shared__ __align__(32) unsigned char rs_shared_memory[];
#define RS_ENTRY(kernel) reinterpret_cast<const void *>(kernel)
#endif

namespace rs {

// A buffer of the Unified Buffer, which is the block's shared memory here.
template <class T> RS_FN Ub<T> shared(size_t offset, size_t len) { return {reinterpret_cast<T *>(rs_shared_memory + offset), len}; }

template <bool together, class... Parameters>
int start(void (*kernel)(Parameters...), Stream stream, Dim3 blocks, Dim3 threads, size_t shared_bytes, Parameters... arguments) {
    void *pointers[] = {&arguments..., nullptr};
    // A kernel gets more than 48 KiB only if it asks.
    if (shared_bytes > 48 << 10)
        if (const int error = cudaFuncSetAttribute(RS_ENTRY(kernel), cudaFuncAttributeMaxDynamicSharedMemorySize, int(shared_bytes))) return error;
    if (together) return nvshmemx_collective_launch(RS_ENTRY(kernel), blocks, threads, pointers, shared_bytes, stream);
    return cudaLaunchKernel(RS_ENTRY(kernel), blocks, threads, pointers, shared_bytes, stream);
}

template <class... Arguments> int launch(Arguments... arguments) { return start<false>(arguments...); }

// For a kernel that waits. All its blocks must fit the GPU at once.
template <class... Arguments> int launch_together(Arguments... arguments) { return start<RS_COLLECTIVE_LAUNCH != 0>(arguments...); }

}  // namespace rs
