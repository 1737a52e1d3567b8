// The part of CUDA that an export uses, on the CPU.
#pragma once
#include <algorithm>
#include <cstring>
#include <tuple>

#include "scheduler.h"

#define RS_EMULATED
#define RS_YIELD emulation::yield
#define RS_ENTRY(kernel) kernel
#define rs_shared_memory emulation::block->shared.data()
#define __global__
#define __device__
#define __host__
#define __launch_bounds__(threads)

enum cudaError_t { cudaSuccess, cudaErrorInvalidValue, cudaErrorInvalidConfiguration, cudaErrorLaunchFailure };
enum { cudaMemcpyHostToDevice, cudaMemcpyDeviceToHost, cudaStreamNonBlocking, cudaEventDisableTiming, cudaFuncAttributeMaxDynamicSharedMemorySize };
using cudaStream_t = emulation::Stream *;
using cudaEvent_t = std::shared_ptr<bool>;

inline const char *cudaGetErrorString(cudaError_t error) { return error == cudaErrorLaunchFailure ? "a kernel has failed" : "an argument is invalid"; }
inline int cudaGetDeviceCount(int *count) { return *count = 1, cudaSuccess; }
inline int cudaSetDevice(int) { return cudaSuccess; }
inline int cudaMalloc(void **memory, size_t bytes) { return (*memory = std::malloc(bytes)) ? cudaSuccess : cudaErrorInvalidValue; }
template <class T> int cudaMemcpyToSymbol(T &symbol, const void *from, size_t bytes) { return std::memcpy(&symbol, from, bytes), cudaSuccess; }

// A block gets 48 KiB of shared memory, or on an H100 up to 227 KiB if its kernel has asked.
inline std::map<void *, size_t> granted_bytes;
template <class Kernel> int cudaFuncSetAttribute(Kernel kernel, int, int bytes) {
    return bytes <= 227 << 10 ? (granted_bytes[reinterpret_cast<void *>(kernel)] = bytes, cudaSuccess) : cudaErrorInvalidValue;
}

inline int cudaStreamCreateWithFlags(cudaStream_t *stream, int) { return *stream = &emulation::streams.emplace_back(), cudaSuccess; }
inline int cudaEventCreateWithFlags(cudaEvent_t *event, int) { return *event = std::make_shared<bool>(), cudaSuccess; }
inline int cudaEventRecord(cudaEvent_t event, cudaStream_t stream) { return stream->push_back([=] { return *event = true; }), cudaSuccess; }
inline int cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, int) { return stream->push_back([=] { return *event; }), cudaSuccess; }
inline int cudaMemsetAsync(void *to, int byte, size_t bytes, cudaStream_t stream) {
    return stream->push_back([=] { return std::memset(to, byte, bytes), true; }), cudaSuccess;
}
inline int cudaMemcpyAsync(void *to, const void *from, size_t bytes, int, cudaStream_t stream) {
    return stream->push_back([=] { return std::memcpy(to, from, bytes), true; }), cudaSuccess;
}

inline int cudaStreamQuery(cudaStream_t) { return emulation::run_once(), cudaSuccess; }
inline int cudaStreamSynchronize(cudaStream_t stream) { return emulation::run_until([=] { return stream->empty(); }) ? cudaSuccess : cudaErrorLaunchFailure; }
inline int cudaEventSynchronize(cudaEvent_t event) { return emulation::run_until([=] { return *event; }) ? cudaSuccess : cudaErrorLaunchFailure; }

template <class... Parameters>
int cudaLaunchKernel(void (*kernel)(Parameters...), dim3 blocks, dim3 threads, void **pointers, size_t shared_bytes, cudaStream_t stream) {
    if (emulation::volume(threads) - 1 >= 1024 || emulation::volume(blocks) == 0) return cudaErrorInvalidConfiguration;
    if (shared_bytes > std::max<size_t>(granted_bytes[reinterpret_cast<void *>(kernel)], 48 << 10)) return cudaErrorInvalidValue;
    const std::tuple<Parameters...> arguments{*static_cast<Parameters *>(*pointers++)...};
    const emulation::Launch launch{[=] { std::apply(kernel, arguments); }, blocks, threads, shared_bytes, 0, {}};
    return stream->push_back([own = launch]() mutable { return emulation::advance(own); }), cudaSuccess;
}

[[noreturn]] inline void __trap() { emulation::trap(); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline void __threadfence_block() { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
inline void __threadfence_system() { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
inline void __syncthreads() { emulation::sync_block(); }
inline void __syncwarp(unsigned mask) { emulation::exchange(mask, 0); }
template <class T> T __shfl_sync(unsigned mask, T x, int lane) { return T(emulation::exchange(mask, x)[lane]); }

namespace emulation {

template <class T, class Combine> T fold(unsigned mask, T own, Combine combine) {
    const uint64_t *lanes = exchange(mask, own);
    T total = T(lanes[__builtin_ctz(mask)]);
    while (mask &= mask - 1) total = combine(total, T(lanes[__builtin_ctz(mask)]));
    return total;
}

// Other PEs' processes may be changing the word too.
template <class T, class Change> T update(T *word, Change change) {
    yield();
    for (T old = *word;;) {
        T next = change(old);
        if (__atomic_compare_exchange(word, &old, &next, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)) return old;
    }
}

}  // namespace emulation

inline unsigned __ballot_sync(unsigned mask, bool vote) { return emulation::fold(mask, unsigned(vote) << emulation::thread_id() % 32, std::bit_or<unsigned>()); }
inline int __all_sync(unsigned mask, bool vote) { return __ballot_sync(mask, vote) == mask; }
inline int __any_sync(unsigned mask, bool vote) { return __ballot_sync(mask, vote) != 0; }
template <class T> T __reduce_add_sync(unsigned mask, T x) { return T(emulation::fold(mask, unsigned(x), std::plus<unsigned>())); }
template <class T> T __reduce_min_sync(unsigned mask, T x) { return emulation::fold(mask, x, [](T a, T b) { return std::min(a, b); }); }
template <class T> T __reduce_max_sync(unsigned mask, T x) { return emulation::fold(mask, x, [](T a, T b) { return std::max(a, b); }); }

#define EMULATE_ATOMIC(name, next) \
    template <class T> T atomic##name##_system(T *word, T x) { return emulation::update(word, [=]([[maybe_unused]] T old) { return next; }); }
EMULATE_ATOMIC(Add, old + x)
EMULATE_ATOMIC(Min, std::min(old, x))
EMULATE_ATOMIC(Max, std::max(old, x))
EMULATE_ATOMIC(Exch, x)
EMULATE_ATOMIC(And, old & x)
EMULATE_ATOMIC(Or, old | x)
EMULATE_ATOMIC(Xor, old ^ x)
#undef EMULATE_ATOMIC
template <class T> T atomicCAS_system(T *word, T expected, T x) { return emulation::update(word, [=](T old) { return old == expected ? x : old; }); }
