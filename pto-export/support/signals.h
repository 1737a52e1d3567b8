// Waits and tests. They are loops of our own, because the libraries' `_any` need not give the least index, and their waits
// do not say which value they saw.
#pragma once
#include "memory.h"

namespace rs {

enum class Cmp { Eq, Ne, Lt, Le, Gt, Ge };

template <class T> RS_FN bool holds(T x, Cmp cmp, T y) {
    if constexpr (is_half<T>) return holds(widen(x), cmp, widen(y));
    else return cmp == Cmp::Eq ? x == y : cmp == Cmp::Ne ? x != y : cmp == Cmp::Lt ? x < y : cmp == Cmp::Le ? x <= y : cmp == Cmp::Gt ? x > y : x >= y;
}

// A signal is compared with one value for all, or with its own element of a buffer.
template <class T> RS_FN T wanted(T value, size_t) { return value; }
template <class T, bool in_ub> RS_FN T wanted(Span<T, in_ub> values, size_t n) { return load(values, n); }

// A signal counts unless its element of the mask is set.
struct NoMask {};
RS_FN bool counts(NoMask, size_t) { return true; }
template <bool in_ub> RS_FN bool counts(Span<int32_t, in_ub> mask, size_t n) { return load(mask, n) == 0; }

template <class Mask> RS_FN bool has_any(Mask mask, size_t len) {
    for (size_t n = 0; n < len; n++)
        if (counts(mask, n)) return true;
    return false;
}

template <class Signals, class Value> RS_FN bool test(Signals signals, Cmp cmp, Value value, size_t n = 0) {
    const bool is_met = holds(load_volatile(signals, n), cmp, wanted(value, n));
    if (is_met) acquire(signals.data + n);
    return is_met;
}

template <class Signals, class Value> RS_FN auto wait_until(Signals signals, Cmp cmp, Value value, size_t n = 0) {
    for (;;) {
        const auto seen = load_volatile(signals, n);
        if (holds(seen, cmp, wanted(value, n))) return acquire(signals.data + n), seen;
    }
}

template <class Signals, class Value, class Mask = NoMask> RS_FN bool test_all(Signals signals, Cmp cmp, Value value, Mask mask = {}) {
    for (size_t n = 0; n < signals.len; n++)
        if (counts(mask, n) && !test(signals, cmp, value, n)) return false;
    return true;
}

template <class Signals, class Value, class Mask = NoMask> RS_FN void wait_until_all(Signals signals, Cmp cmp, Value value, Mask mask = {}) {
    for (size_t n = 0; n < signals.len; n++)
        if (counts(mask, n)) wait_until(signals, cmp, value, n);
}

template <class Signals, class Value, class Mask = NoMask> RS_FN size_t test_any(Signals signals, Cmp cmp, Value value, Mask mask = {}) {
    for (size_t n = 0; n < signals.len; n++)
        if (counts(mask, n) && test(signals, cmp, value, n)) return n;
    return SIZE_MAX;
}

template <class Signals, class Value, class Mask = NoMask> RS_FN size_t wait_until_any(Signals signals, Cmp cmp, Value value, Mask mask = {}) {
    size_t found = SIZE_MAX;
    while (found == SIZE_MAX && has_any(mask, signals.len)) found = test_any(signals, cmp, value, mask);
    return found;
}

template <class Signals, class Value, class Indices, class Mask = NoMask>
RS_FN size_t test_some(Signals signals, Cmp cmp, Value value, Indices indices, Mask mask = {}) {
    size_t found = 0;
    for (size_t n = 0; n < signals.len; n++)
        if (counts(mask, n) && test(signals, cmp, value, n)) store(indices, found++, n);
    return found;
}

template <class Signals, class Value, class Indices, class Mask = NoMask>
RS_FN size_t wait_until_some(Signals signals, Cmp cmp, Value value, Indices indices, Mask mask = {}) {
    size_t found = 0;
    while (found == 0 && has_any(mask, signals.len)) found = test_some(signals, cmp, value, indices, mask);
    return found;
}

}  // namespace rs
