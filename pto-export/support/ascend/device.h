// What the scalar code of every kernel calls.
#pragma once
#include <kernel_operator.h>
#include <shmem.h>

#include "buffer.h"

// The arithmetic and the buffers serve both scalar and SIMT code.
#ifdef RS_SIMT
#define RS_FN __simt_callee__ __aicore__ inline
#else
#define RS_FN __aicore__ inline
#endif
#define RS_STATIC_FN static RS_FN
#define RS_GM __gm__
#define RS_UB __ubuf__
#define RS_PRINT printf
#define RS_TRAP __trap
#define RS_COUNT_ONES __builtin_popcountll

#ifndef AICORE
#define AICORE __aicore__
#endif

namespace rs {

// The widest float, in which messages work out their digits.
using Real = float;

RS_FN float widen(f16 x) { return float(x); }
RS_FN f16 to_f16(float x) { return f16(x); }
// A `bf16` is the upper half of a `float`. The scalar unit cannot convert one.
RS_FN float widen(bf16 x) { return __builtin_bit_cast(float, uint32_t(__builtin_bit_cast(uint16_t, x)) << 16); }
RS_FN bf16 to_bf16(float x) {
    const uint32_t bits = __builtin_bit_cast(uint32_t, x);
    return __builtin_bit_cast(bf16, uint16_t(x != x ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16));
}

}  // namespace rs

#include "message.h"

namespace rs {

RS_FN uint32_t my_pe() { return aclshmem_my_pe(); }
RS_FN uint32_t n_pes() { return aclshmem_n_pes(); }

#include "team.h"

// A peer's memory is mapped, so its buffers are like any other.
template <class T> RS_FN Peer<T> on(Sym<T> buffer, Index number) { return {{(__gm__ T *)aclshmem_ptr(buffer.data, pe(number)), buffer.len}, pe(number)}; }
template <class T> RS_FN Ub<T> in_ub(size_t offset, size_t len) { return {(__ubuf__ T *)offset, len}; }

// The scalar unit's cache knows nothing of tile transfers or of other cores, so each access renews its line.
template <class T> RS_FN T load(Gm<T> buffer, Index index) {
    __gm__ Bits<T> *const element = (__gm__ Bits<T> *)&buffer[index];
    dcci(element, SINGLE_CACHE_LINE);
    return bit_cast<T, Bits<T>>(*(volatile __gm__ Bits<T> *)element);
}
template <class T> RS_FN void store(Gm<T> buffer, Index index, T value) {
    __gm__ Bits<T> *const element = (__gm__ Bits<T> *)&buffer[index];
    dcci(element, SINGLE_CACHE_LINE);
    *(volatile __gm__ Bits<T> *)element = bit_cast<Bits<T>>(value);
    dcci(element, SINGLE_CACHE_LINE);
}
template <class T> RS_FN T load(Ub<T> buffer, Index index) { return bit_cast<T, Bits<T>>(*(volatile __ubuf__ Bits<T> *)&buffer[index]); }
template <class T> RS_FN void store(Ub<T> buffer, Index index, T value) { *(volatile __ubuf__ Bits<T> *)&buffer[index] = bit_cast<Bits<T>>(value); }

template <class T, bool on_chip> RS_FN T load_volatile(Span<T, on_chip> buffer, Index index) { return load(buffer, index); }
template <class T, bool on_chip> RS_FN void store_volatile(Span<T, on_chip> buffer, Index index, T value) { store(buffer, index, value); }

// A signal has been seen, so no later access may come before that.
template <class Pointer> RS_FN void acquire(Pointer) { dsb(DSB_DDR); }

RS_FN void quiet() {
    aclshmem_quiet();
    dsb(DSB_DDR);
}

}  // namespace rs

#include "signals.h"
