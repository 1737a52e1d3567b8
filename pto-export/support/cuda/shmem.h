// Peers' buffers, and the signals and remote atomics that NVSHMEM lacks.
#pragma once
#include "atomics.h"
#include "memory.h"

namespace rs {

RS_FN uint32_t my_pe() { return nvshmem_my_pe(); }
RS_FN uint32_t n_pes() { return nvshmem_n_pes(); }

#include "team.h"

template <class T> RS_FN Peer<T> on(Sym<T> buffer, Index number) { return {buffer, pe(number)}; }

template <class T, bool in_ub> RS_FN T load(Span<T, in_ub> buffer, Index index) { return buffer[index]; }
template <class T, bool in_ub> RS_FN void store(Span<T, in_ub> buffer, Index index, T value) { buffer[index] = value; }

template <class T, bool in_ub> RS_FN T load_volatile(Span<T, in_ub> buffer, Index index) {
    RS_YIELD();
    return bit_cast<T, Bits<T>>(*reinterpret_cast<volatile Bits<T> *>(&buffer[index]));
}
template <class T, bool in_ub> RS_FN void store_volatile(Span<T, in_ub> buffer, Index index, T value) {
    *reinterpret_cast<volatile Bits<T> *>(&buffer[index]) = bit_cast<Bits<T>>(value);
}

// One element of any type, by its bits.
template <class T> RS_FN T remote_get(T *element, int pe) {
    Bits<T> *const bits = reinterpret_cast<Bits<T> *>(element);
    if constexpr (sizeof(T) == 1) return bit_cast<T>(nvshmem_uint8_g(bits, pe));
    else if constexpr (sizeof(T) == 2) return bit_cast<T>(nvshmem_uint16_g(bits, pe));
    else if constexpr (sizeof(T) == 4) return bit_cast<T>(nvshmem_uint32_g(bits, pe));
    else return bit_cast<T>(nvshmem_uint64_g(bits, pe));
}
template <class T> RS_FN void remote_put(T *element, T value, int pe) {
    Bits<T> *const bits = reinterpret_cast<Bits<T> *>(element), x = bit_cast<Bits<T>>(value);
    if constexpr (sizeof(T) == 1) nvshmem_uint8_p(bits, x, pe);
    else if constexpr (sizeof(T) == 2) nvshmem_uint16_p(bits, x, pe);
    else if constexpr (sizeof(T) == 4) nvshmem_uint32_p(bits, x, pe);
    else nvshmem_uint64_p(bits, x, pe);
}

// A peer that is mapped is reached directly, and any other through the library.
template <class T> RS_FN T load_volatile(Peer<T> buffer, Index index) {
    T *const element = &buffer[index], *const mapped = static_cast<T *>(nvshmem_ptr(element, buffer.pe));
    return mapped ? load_volatile(Gm<T>{mapped, 1}, 0) : remote_get(element, buffer.pe);
}
template <class T> RS_FN void store_volatile(Peer<T> buffer, Index index, T value) {
    T *const element = &buffer[index], *const mapped = static_cast<T *>(nvshmem_ptr(element, buffer.pe));
    mapped ? store_volatile(Gm<T>{mapped, 1}, 0, value) : remote_put(element, value, buffer.pe);
}
template <class T> RS_FN T load(Peer<T> buffer, Index index) { return load_volatile(buffer, index); }
template <class T> RS_FN void store(Peer<T> buffer, Index index, T value) { store_volatile(buffer, index, value); }

// A signal has been seen, so what it proves must be visible from now on. A test that succeeds does that for data from a network.
template <class T> RS_FN void acquire(T *signal) {
    nvshmem_uint32_test(word_of(reinterpret_cast<uint32_t *>(signal)), NVSHMEM_CMP_GE, 0);
    __threadfence_system();
}

template <class T> RS_FN T remote_compare_swap(T *element, T expected, T x, int pe) {
    Bits<T> *const word = reinterpret_cast<Bits<T> *>(element);
    if constexpr (sizeof(T) == 4) return bit_cast<T>(nvshmem_uint32_atomic_compare_swap(word, bits_of(expected), bits_of(x), pe));
    else return bit_cast<T>(nvshmem_uint64_atomic_compare_swap(word, bits_of(expected), bits_of(x), pe));
}

template <class T> RS_FN T remote_add(T *element, T x, int pe) {
    [[maybe_unused]] const auto swap = [=](Unsigned<T> *word, Unsigned<T> old, Unsigned<T> next) { return remote_compare_swap(word, old, next, pe); };
    if constexpr (std::is_same<T, int64_t>::value) return T(nvshmem_uint64_atomic_fetch_add(reinterpret_cast<uint64_t *>(element), x, pe));
    else return update(element, swap, [=](T old) { return add(old, x); });
}

// Updates a signal once the group's puts have arrived. Each member has copied a share, and must fence that.
template <class Group, bool adds, class T> RS_FN void signal(T *word, T x, Index number) {
    nvshmem_fence();
    Group::sync();
    if (Group::rank() == 0) {
        Bits<T> *const bits = reinterpret_cast<Bits<T> *>(word);
        if constexpr (sizeof(T) == 8) nvshmemx_signal_op(bits, x, adds ? NVSHMEM_SIGNAL_ADD : NVSHMEM_SIGNAL_SET, pe(number));
        else if constexpr (adds) nvshmem_uint32_atomic_add(bits, x, pe(number));
        else nvshmem_uint32_atomic_set(bits, x, pe(number));
    }
    Group::sync();
}
template <class Group, class T> RS_FN void signal_set(T *word, T x, Index number) { signal<Group, false>(word, x, number); }
template <class Group, class T> RS_FN void signal_add(T *word, T x, Index number) { signal<Group, true>(word, x, number); }

}  // namespace rs
