// NVSHMEM's device calls, over OpenSHMEM 1.4. A transfer lands when that library has it land, which is usually at once.
#pragma once
#include "cuda_bf16.h"
#include "cuda_fp16.h"
#include "nvshmem_host.h"

enum { NVSHMEM_CMP_GE, NVSHMEM_SIGNAL_SET, NVSHMEM_SIGNAL_ADD };

inline int nvshmem_my_pe() { return shmem_my_pe(); }
inline int nvshmem_n_pes() { return shmem_n_pes(); }
inline void nvshmem_fence() { shmem_quiet(); }
inline void nvshmem_quiet() { shmem_quiet(); }
// Only the PE's own memory is mapped, so that both ways to a peer's are tried.
inline void *nvshmem_ptr(void *address, int pe) { return pe == shmem_my_pe() ? address : nullptr; }
inline int nvshmem_uint32_test(uint32_t *word, int, uint32_t least) { return *word >= least; }

inline void nvshmemx_signal_op(uint64_t *signal, uint64_t x, int how, int pe) {
    how == NVSHMEM_SIGNAL_ADD ? shmem_ulong_atomic_add(signal, x, pe) : shmem_ulong_atomic_set(signal, x, pe);
}

namespace emulation {

// The first thread of a group acts for it, between two of its barriers.
template <class Action> void as_thread(Action act) { yield(), act(); }

template <class Action> void as_warp(Action act) {
    const uint32_t mask = ~0u >> (32 - std::min<size_t>(volume(blockDim), 32));
    __syncwarp(mask);
    if (thread_id() % 32 == 0) act();
    __syncwarp(mask);
}

template <class Action> void as_block(Action act) {
    __syncthreads();
    if (thread_id() == 0) act();
    __syncthreads();
}

// `count` units of `size` bytes, which lie so many units apart on each side.
inline void copy(bool puts, size_t size, void *to, const void *from, ptrdiff_t to_stride, ptrdiff_t from_stride, size_t count, int pe) {
    if (to_stride == 1 && from_stride == 1) size *= count, count = count > 0;
    for (size_t n = 0; n < count; n++)
        (puts ? shmem_putmem : shmem_getmem)(static_cast<char *>(to) + n * to_stride * size, static_cast<const char *>(from) + n * from_stride * size, size, pe);
}

inline uint64_t compare_swap(uint64_t *word, uint64_t expected, uint64_t x, int pe) { return shmem_ulong_atomic_compare_swap(word, expected, x, pe); }

// The form for 32 bits overruns its own stack in Open MPI 4.1, so this swaps the 64 bits around the word.
inline uint32_t compare_swap(uint32_t *word, uint32_t expected, uint32_t x, int pe) {
    uint64_t *const pair = reinterpret_cast<uint64_t *>(uintptr_t(word) / 8 * 8);
    const unsigned shift = 8 * (uintptr_t(word) % 8);
    for (;;) {
        const uint64_t old = shmem_ulong_atomic_fetch(pair, pe);
        if (uint32_t(old >> shift) != expected || compare_swap(pair, old, old ^ uint64_t(expected ^ x) << shift, pe) == old) return old >> shift;
    }
}

inline void meet(nvshmem_team_t handle, bool completes) {
    Team &team = teams.at(handle);
    if (completes) shmem_quiet();
    for (int rank = 0; rank < team.size; rank++) shmem_ulong_atomic_inc(team.arrivals, team.first + rank * team.stride);
    for (team.meetings++; shmem_ulong_atomic_fetch(team.arrivals, shmem_my_pe()) < team.meetings * team.size;) yield();
}

}  // namespace emulation

// A call in its forms for a thread, a warp and a block.
#define EMULATE(name, parameters, ...)                                                             \
    inline void nvshmem_##name parameters { emulation::as_thread([=] { __VA_ARGS__; }); }          \
    inline void nvshmemx_##name##_warp parameters { emulation::as_warp([=] { __VA_ARGS__; }); }    \
    inline void nvshmemx_##name##_block parameters { emulation::as_block([=] { __VA_ARGS__; }); }

EMULATE(barrier_all, (), emulation::meet(NVSHMEM_TEAM_WORLD, true))
EMULATE(sync_all, (), emulation::meet(NVSHMEM_TEAM_WORLD, false))
EMULATE(barrier, (nvshmem_team_t team), emulation::meet(team, true))
EMULATE(team_sync, (nvshmem_team_t team), emulation::meet(team, false))

#define EMULATE_COPY(name, T, size, puts)                                                                                    \
    EMULATE(name, (T * to, const T *from, size_t count, int pe), emulation::copy(puts, size, to, from, 1, 1, count, pe))     \
    EMULATE(name##_nbi, (T * to, const T *from, size_t count, int pe), emulation::copy(puts, size, to, from, 1, 1, count, pe))
#define EMULATE_STRIDED(name, T, size, puts)                                                                  \
    EMULATE(name, (T * to, const T *from, ptrdiff_t to_stride, ptrdiff_t from_stride, size_t count, int pe),  \
            emulation::copy(puts, size, to, from, to_stride, from_stride, count, pe))
#define EMULATE_SIGNALLED(name, T, size)                                                                       \
    EMULATE(name, (T * to, const T *from, size_t count, uint64_t *signal, uint64_t x, int how, int pe),        \
            emulation::copy(true, size, to, from, 1, 1, count, pe), shmem_quiet(), nvshmemx_signal_op(signal, x, how, pe))

#define EMULATE_TYPE(name, T)                                                                       \
    EMULATE_COPY(name##_put, T, sizeof(T), true)                                                    \
    EMULATE_COPY(name##_get, T, sizeof(T), false)                                                   \
    EMULATE_STRIDED(name##_iput, T, sizeof(T), true)                                                \
    EMULATE_STRIDED(name##_iget, T, sizeof(T), false)                                               \
    EMULATE_SIGNALLED(name##_put_signal, T, sizeof(T))                                              \
    EMULATE_SIGNALLED(name##_put_signal_nbi, T, sizeof(T))                                          \
    inline void nvshmem_##name##_p(T *to, T x, int pe) { nvshmem_##name##_put(to, &x, 1, pe); }     \
    inline T nvshmem_##name##_g(const T *from, int pe) {                                            \
        T x;                                                                                        \
        return nvshmem_##name##_get(&x, from, 1, pe), x;                                            \
    }
#define EMULATE_WIDTH(bits)                              \
    EMULATE_COPY(put##bits, void, bits / 8, true)        \
    EMULATE_COPY(get##bits, void, bits / 8, false)       \
    EMULATE_STRIDED(iput##bits, void, bits / 8, true)    \
    EMULATE_STRIDED(iget##bits, void, bits / 8, false)
#define EMULATE_INTEGERS(bits) EMULATE_TYPE(int##bits, int##bits##_t) EMULATE_TYPE(uint##bits, uint##bits##_t) EMULATE_WIDTH(bits)

EMULATE_INTEGERS(8)
EMULATE_INTEGERS(16)
EMULATE_INTEGERS(32)
EMULATE_INTEGERS(64)
EMULATE_WIDTH(128)
EMULATE_TYPE(half, __half)
EMULATE_TYPE(bfloat16, __nv_bfloat16)
EMULATE_TYPE(float, float)
EMULATE_COPY(putmem, void, 1, true)
EMULATE_COPY(getmem, void, 1, false)
EMULATE_SIGNALLED(putmem_signal, void, 1)
EMULATE_SIGNALLED(putmem_signal_nbi, void, 1)

// Each works on the bits, as OpenSHMEM's `word` of the type `W`.
#define EMULATE_ATOMIC(name, T, word, W, fetching, plain)                                                              \
    inline T nvshmem_##name##_atomic_##fetching(T *to, T x, int pe) {                                                  \
        return emulation::yield(), __builtin_bit_cast(T, shmem_##word##_atomic_##fetching((W *)to, __builtin_bit_cast(W, x), pe)); \
    }                                                                                                                  \
    inline void nvshmem_##name##_atomic_##plain(T *to, T x, int pe) { nvshmem_##name##_atomic_##fetching(to, x, pe); }
#define EMULATE_EXCHANGES(name, T, word, W)                                                                            \
    EMULATE_ATOMIC(name, T, word, W, swap, set)                                                                        \
    inline T nvshmem_##name##_atomic_fetch(const T *from, int pe) {                                                    \
        return emulation::yield(), __builtin_bit_cast(T, shmem_##word##_atomic_fetch((const W *)from, pe));            \
    }
// Open MPI's own bitwise atomics do nothing in some of its builds.
#define EMULATE_BITWISE(name, T, W, verb, op)                                                                          \
    inline T nvshmem_##name##_atomic_fetch_##verb(T *to, T x, int pe) {                                                \
        emulation::yield();                                                                                            \
        for (W old = 0, found;; old = found)                                                                           \
            if ((found = emulation::compare_swap((W *)to, old, old op W(x), pe)) == old) return T(old);                \
    }                                                                                                                  \
    inline void nvshmem_##name##_atomic_##verb(T *to, T x, int pe) { nvshmem_##name##_atomic_fetch_##verb(to, x, pe); }
#define EMULATE_ATOMICS(name, T, word, W)                                                                              \
    EMULATE_EXCHANGES(name, T, word, W)                                                                                \
    EMULATE_ATOMIC(name, T, word, W, fetch_add, add)                                                                   \
    EMULATE_BITWISE(name, T, W, and, &)                                                                                \
    EMULATE_BITWISE(name, T, W, or, |)                                                                                 \
    EMULATE_BITWISE(name, T, W, xor, ^)                                                                                \
    inline T nvshmem_##name##_atomic_compare_swap(T *to, T expected, T x, int pe) {                                    \
        return emulation::yield(), T(emulation::compare_swap((W *)to, W(expected), W(x), pe));                         \
    }

EMULATE_ATOMICS(int32, int32_t, uint, unsigned)
EMULATE_ATOMICS(uint32, uint32_t, uint, unsigned)
EMULATE_ATOMICS(int64, int64_t, ulong, uint64_t)
EMULATE_ATOMICS(uint64, uint64_t, ulong, uint64_t)
EMULATE_EXCHANGES(float, float, uint, unsigned)
EMULATE_EXCHANGES(double, double, ulong, uint64_t)
