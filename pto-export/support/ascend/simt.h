// What SIMT code calls, where that differs from scalar code.
#pragma once
#include <simt_api/asc_simt.h>

#include "device.h"

namespace rs::threads {

RS_FN uint32_t n_pes() { return simt::aclshmem_n_pes(); }

#include "team.h"

template <class T> RS_FN Peer<T> on(Sym<T> buffer, Index number) {
    const int owner = threads::pe(number);
    return {{(__gm__ T *)simt::aclshmem_ptr(buffer.data, owner), buffer.len}, owner};
}

// These pass the core's cache by, which is not coherent with global memory.
template <class T> RS_FN T load_volatile(Gm<T> buffer, Index index) { return bit_cast<T>(asc_ldcg((__gm__ Bits<T> *)&buffer[index])); }
template <class T> RS_FN void store_volatile(Gm<T> buffer, Index index, T value) { asc_stwt((__gm__ Bits<T> *)&buffer[index], bit_cast<Bits<T>>(value)); }
template <class T> RS_FN T load_volatile(Ub<T> buffer, Index index) { return rs::load(buffer, index); }
template <class T> RS_FN void store_volatile(Ub<T> buffer, Index index, T value) { rs::store(buffer, index, value); }

template <class T> RS_FN T load(Peer<T> buffer, Index index) { return threads::load_volatile(buffer, index); }
template <class T> RS_FN void store(Peer<T> buffer, Index index, T value) { threads::store_volatile(buffer, index, value); }

// An argument of an atomic or a shuffle, with the vendor's type for a pair.
template <class T> using NativePair = std::conditional_t<std::is_same<T, f16>::value, ::half2, bfloat16x2_t>;
template <class T> RS_FN NativePair<T> native(Pair<T> pair) { return bit_cast<NativePair<T>>(pair); }
template <class T> RS_FN auto native(__gm__ Pair<T> *pair) { return (__gm__ NativePair<T> *)pair; }
#ifndef RS_DECLARATIONS_ONLY
template <class T> RS_FN auto native(__ubuf__ Pair<T> *pair) { return (__ubuf__ NativePair<T> *)pair; }
#endif
RS_FN uint32_t native(uint32_t number) { return number; }

}  // namespace rs::threads
