// Atomics on this PE's memory. They take the `_system` forms, since a peer may share the word.
#pragma once
#include <cuda/atomic>

#include "scalar.h"

namespace rs {

// CUDA's atomics and volatile loads order no other access, but in the language a thread may read what the word's writer has published.
template <class T> RS_FN T acquired(T seen) { return cuda::atomic_thread_fence(cuda::memory_order_acquire, cuda::thread_scope_system), seen; }
template <class T> RS_FN T acquired_in_block(T seen) { return __threadfence_block(), seen; }

// Nor do NVSHMEM's signals and atomics, but in the language they publish all that their thread has done.
RS_FN void release() { cuda::atomic_thread_fence(cuda::memory_order_release, cuda::thread_scope_system); }

// The integer that CUDA's atomics take for one of ours.
template <class T> using Unsigned = std::conditional_t<sizeof(T) == 8, unsigned long long, unsigned>;
template <class T> using Ordered = std::conditional_t<is_signed<T>, std::make_signed_t<Unsigned<T>>, Unsigned<T>>;
template <class T> RS_FN Unsigned<T> *word_of(T *address) {
    return reinterpret_cast<Unsigned<T> *>(uintptr_t(address) / sizeof(Unsigned<T>) * sizeof(Unsigned<T>));
}

// Changes an element of any size with `swap`, a compare-and-swap of the word that has it. Returns the old element.
template <class T, class Swap, class Change> RS_FN T update(T *element, Swap swap, Change change) {
    const unsigned shift = 8 * (uintptr_t(element) % sizeof(Unsigned<T>));
    for (Unsigned<T> expected = 0;;) {
        const T old = bit_cast<T>(Bits<T>(expected >> shift));
        const Unsigned<T> found = swap(word_of(element), expected, expected ^ Unsigned<T>(bits_of(old) ^ bits_of(T(change(old)))) << shift);
        if (found == expected) return old;
        expected = found;
    }
}

template <class T, class Change> RS_FN T update(T *element, Change change) {
    return update(element, [](Unsigned<T> *word, Unsigned<T> x, Unsigned<T> y) { return atomicCAS_system(word, x, y); }, change);
}

template <class T> RS_FN T atomic_add(T *element, T x) {
    if constexpr (is_integer<T>) return T(atomicAdd_system(word_of(element), Unsigned<T>(x)));
    else if constexpr (std::is_same<T, float>::value) return atomicAdd_system(element, x);
    else return update(element, [=](T old) { return add(old, x); });
}
template <class T> RS_FN T atomic_sub(T *element, T x) { return atomic_add(element, neg(x)); }

template <class T> RS_FN T atomic_min(T *element, T x) {
    if constexpr (is_integer<T>) return T(atomicMin_system(reinterpret_cast<Ordered<T> *>(element), Ordered<T>(x)));
    else return update(element, [=](T old) { return min(old, x); });
}
template <class T> RS_FN T atomic_max(T *element, T x) {
    if constexpr (is_integer<T>) return T(atomicMax_system(reinterpret_cast<Ordered<T> *>(element), Ordered<T>(x)));
    else return update(element, [=](T old) { return max(old, x); });
}

template <class T> RS_FN T atomic_exch(T *element, T x) { return bit_cast<T>(atomicExch_system(word_of(element), bit_cast<Unsigned<T>>(x))); }
template <class T> RS_FN T atomic_cas(T *element, T expected, T x) {
    return bit_cast<T>(atomicCAS_system(word_of(element), bit_cast<Unsigned<T>>(expected), bit_cast<Unsigned<T>>(x)));
}

template <class T> RS_FN T atomic_and(T *element, T x) { return T(atomicAnd_system(word_of(element), Unsigned<T>(x))); }
template <class T> RS_FN T atomic_or(T *element, T x) { return T(atomicOr_system(word_of(element), Unsigned<T>(x))); }
template <class T> RS_FN T atomic_xor(T *element, T x) { return T(atomicXor_system(word_of(element), Unsigned<T>(x))); }

template <class T> RS_FN T atomic_inc(T *element, T limit) { return update(element, [=](T old) { return old < limit ? old + 1 : 0; }); }
template <class T> RS_FN T atomic_dec(T *element, T limit) { return update(element, [=](T old) { return min(T(old - 1), limit); }); }

}  // namespace rs
