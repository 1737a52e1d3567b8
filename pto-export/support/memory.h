// Buffers: a pointer with a length. Every access is checked, unless RS_BOUNDS_CHECKS is 0.
#pragma once
#include "scalar.h"

#ifndef RS_BOUNDS_CHECKS
#define RS_BOUNDS_CHECKS 1
#endif

namespace rs {

// An index or a count of any integer type, and where it stands. A negative one becomes too large for any buffer.
struct Index {
    size_t value;
    const char *file;
    int line;

    template <class I>
    RS_FN Index(I index, const char *file = __builtin_FILE(), int line = __builtin_LINE()) : value(size_t(index)), file(file), line(line) {}

    RS_FN size_t checked(bool is_within, size_t len) const {
        if (RS_BOUNDS_CHECKS && !is_within) {
            RS_PRINT("%s:%d: %lld is out of bounds, since the length is %llu\n", file, line, (long long)value, (unsigned long long)len);
            RS_TRAP();
        }
        return value;
    }
    RS_FN size_t below(size_t len) const { return checked(value < len, len); }
    RS_FN size_t up_to(size_t len) const { return checked(value <= len, len); }
};

RS_FN size_t check_index(Index index, size_t len) { return index.below(len); }

// The elements from the first of a strided transfer to its last.
RS_FN size_t reach(size_t count, size_t stride) {
    return count == 0 ? 0 : saturating_add(saturating_mul(count - 1, stride), size_t(1));
}

template <class T, bool in_ub> struct Address { using Type = RS_GM T *; };
template <class T> struct Address<T, true> { using Type = RS_UB T *; };

template <class T, bool in_ub> struct Span {
    using Element = T;
    using Pointer = typename Address<T, in_ub>::Type;
    Pointer data;
    size_t len;

    RS_FN auto &operator[](Index index) const { return data[index.below(len)]; }
    RS_FN Span at(Index start) const { return {data + start.up_to(len), len - start.value}; }
    RS_FN Span slice(Index start, Index count) const { return {at(start).first(count), count.value}; }

    // The pointer, for a call that reaches so many elements, or so many words of `size` bytes.
    RS_FN Pointer first(Index count) const { return count.up_to(len), data; }
    template <size_t size> RS_FN auto words(Index count) const {
        return count.up_to(len * sizeof(T) / size), (typename Address<void, in_ub>::Type)data;
    }

    template <class U> RS_FN Span<U, in_ub> cast() const {
        if (RS_BOUNDS_CHECKS && uint64_t(data) % sizeof(U) != 0) fail("a buffer is not aligned for the type that it is cast to");
        return {(typename Address<U, in_ub>::Type)data, len * sizeof(T) / sizeof(U)};
    }
};

template <class T> using Gm = Span<T, false>;
template <class T> using Sym = Span<T, false>;
template <class T> using Ub = Span<T, true>;

// A symmetric buffer on a given PE.
template <class T> struct Peer : Sym<T> {
    int pe;

    RS_FN Peer at(Index start) const { return {Sym<T>::at(start), pe}; }
    RS_FN Peer slice(Index start, Index count) const { return {Sym<T>::slice(start, count), pe}; }
    template <class U> RS_FN Peer<U> cast() const { return {Sym<T>::template cast<U>(), pe}; }
};

}  // namespace rs
