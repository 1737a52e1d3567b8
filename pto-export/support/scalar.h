// Arithmetic and conversions with Rust's meaning. Integers wrap, casts saturate, and 16-bit floats compute in `float`.
#pragma once
#include <type_traits>

#include "buffer.h"

namespace rs {

template <class T> constexpr bool is_integer = std::is_integral<T>::value;
template <class T> constexpr bool is_signed = is_integer<T> && std::is_signed<T>::value;
template <class T> constexpr bool is_half = std::is_same<T, f16>::value || std::is_same<T, bf16>::value;
template <class T> constexpr bool is_pair = std::is_same<T, half2>::value || std::is_same<T, bf16x2>::value;
template <class T> constexpr bool is_float = std::is_floating_point<T>::value || is_half<T>;
template <class T> constexpr bool is_narrow = sizeof(T) == 1 && !is_integer<T>;
template <class T> constexpr unsigned width = 8 * sizeof(T);

// The unsigned integer of the same size.
template <class T>
using Bits = std::conditional_t<sizeof(T) == 1, uint8_t,
                                std::conditional_t<sizeof(T) == 2, uint16_t, std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>>>;
// An unsigned integer that holds those bits, and that C++ does not promote to a signed one.
template <class T> using Word = std::conditional_t<sizeof(T) <= 4, uint32_t, uint64_t>;

template <class T> constexpr T greatest = T(Bits<T>(-1) >> int(is_signed<T>));
template <class T> constexpr T least = is_signed<T> ? T(-greatest<T> - 1) : T(0);

template <class To, class From> RS_FN To bit_cast(From from) {
    static_assert(sizeof(To) == sizeof(From), "only the type changes");
    To to;
    __builtin_memcpy(static_cast<void *>(&to), &from, sizeof to);
    return to;
}

template <class T> RS_FN Word<T> bits_of(T x) { return bit_cast<Bits<T>>(x); }

template <class T> RS_FN uint64_t magnitude_of(T x) {
    if constexpr (is_signed<T>) return x < 0 ? 0 - uint64_t(x) : uint64_t(x);
    else return x;
}

// Stops the kernel.
RS_FN void fail(const char *why) {
    RS_PRINT("a kernel has failed: %s\n", why);
    RS_TRAP();
}

// An inexact result takes the neighbour with an odd last bit, so that rounding it again to 16 bits is right.
template <class T> RS_FN float round_to_odd(T x) {
    if constexpr (is_integer<T>) {
        uint64_t digits = magnitude_of(x);
        float scale = 1;
        for (; digits >> 24; scale *= 2) digits = digits >> 1 | (digits & 1);
        return float(digits) * (is_signed<T> && int64_t(x) < 0 ? -scale : scale);
    } else {
        const float nearest = float(x);
        if (T(nearest) == x || x != x || bits_of(nearest) % 2 == 1) return nearest;
        return bit_cast<float>(bits_of(nearest) + ((x < 0 ? x < T(nearest) : x > T(nearest)) ? 1u : ~0u));
    }
}

template <class T> RS_FN float decode(T narrow);
template <class T> RS_FN T encode(float x);

// Rust's `as`.
template <class To, class From> RS_FN To cast(From x) {
    if constexpr (std::is_same<To, From>::value) return x;
    else if constexpr (is_narrow<From>) return decode(x);
    else if constexpr (is_narrow<To>) return encode<To>(x);
    else if constexpr (is_half<From>) return cast<To>(widen(x));
    else if constexpr (std::is_same<To, f16>::value) return to_f16(round_to_odd(x));
    else if constexpr (std::is_same<To, bf16>::value) return to_bf16(round_to_odd(x));
    else if constexpr (is_float<From> && is_integer<To>)
        return x != x ? To(0) : x <= From(least<To>) ? least<To> : x >= From(greatest<To>) ? greatest<To> : To(x);
    else return To(x);
}

// `name` takes every kind of number, and each of these expressions of `x` and `y` serves one kind.
#define RS_ARITHMETIC(name, of_integers, of_floats)                                          \
    template <class T> RS_FN T name(T x, T y) {                                              \
        if constexpr (is_pair<T>) return {name(x.x, y.x), name(x.y, y.y)};                   \
        else if constexpr (is_half<T>) return cast<T>(name(cast<float>(x), cast<float>(y))); \
        else if constexpr (is_integer<T>) return T(of_integers);                             \
        else return of_floats;                                                               \
    }

template <class T> RS_FN T divisor(T x, T y) {
    if (y == 0 || (is_signed<T> && x == least<T> && y == T(-1))) fail("a division is by zero, or overflows");
    return y;
}

RS_ARITHMETIC(add, bits_of(x) + bits_of(y), x + y)
RS_ARITHMETIC(sub, bits_of(x) - bits_of(y), x - y)
RS_ARITHMETIC(mul, bits_of(x) * bits_of(y), x * y)
RS_ARITHMETIC(div, x / divisor(x, y), x / y)
RS_ARITHMETIC(min, y < x ? y : x, y < x || x != x ? y : x)
RS_ARITHMETIC(max, y > x ? y : x, y > x || x != x ? y : x)
#undef RS_ARITHMETIC

template <class T> RS_FN T rem(T x, T y) { return T(x % divisor(x, y)); }

template <class T> constexpr Word<T> sign_bits = is_pair<T> ? 0x80008000 : Word<T>(1) << (width<T> - 1);

template <class T> RS_FN T neg(T x) {
    return bit_cast<T>(Bits<T>(is_integer<T> ? 0 - bits_of(x) : bits_of(x) ^ sign_bits<T>));
}

template <class T> RS_FN T abs(T x) {
    if constexpr (is_integer<T>) return T(magnitude_of(x));
    else return bit_cast<T>(Bits<T>(bits_of(x) & ~sign_bits<T>));
}

template <class T> RS_FN T mul_add(T x, T y, T z) {
    if constexpr (is_pair<T>) return {mul_add(x.x, y.x, z.x), mul_add(x.y, y.y, z.y)};
    else if constexpr (sizeof(T) == 8) return ::fma(x, y, z);
    else return cast<T>(::fmaf(cast<float>(x), cast<float>(y), cast<float>(z)));
}

template <class T> RS_FN bool equal(Pair<T> a, Pair<T> b) { return widen(a.x) == widen(b.x) && widen(a.y) == widen(b.y); }

template <class T> RS_FN T pow(T base, uint32_t exponent) {
    T power = 1;
    for (; exponent > 0; exponent /= 2, base = mul(base, base))
        if (exponent % 2 == 1) power = mul(power, base);
    return power;
}

template <class T> RS_FN T powi(T base, int32_t exponent) {
    if constexpr (is_half<T>) return cast<T>(powi(widen(base), exponent));
    else return exponent < 0 ? 1 / pow(base, uint32_t(magnitude_of(exponent))) : pow(base, exponent);
}

template <class T> RS_FN T saturating_add(T x, T y) {
    if (y > 0) return x > greatest<T> - y ? greatest<T> : T(x + y);
    return x < least<T> - y ? least<T> : T(x + y);
}

template <class T> RS_FN T saturating_sub(T x, T y) {
    if (y > 0) return x < least<T> + y ? least<T> : T(x - y);
    return x > greatest<T> + y ? greatest<T> : T(x - y);
}

template <class T> RS_FN T saturating_mul(T x, T y) {
    const T limit = (x > 0) == (y > 0) ? greatest<T> : least<T>;
    return x != 0 && y != 0 && magnitude_of(x) > magnitude_of(limit) / magnitude_of(y) ? limit : mul(x, y);
}

template <class T, class N> RS_FN T shl(T x, N count) { return T(bits_of(x) << uint32_t(count) % width<T>); }
template <class T, class N> RS_FN T shr(T x, N count) { return T(x >> uint32_t(count) % width<T>); }

template <class T, class N> RS_FN T rotate_left(T x, N count) {
    return T(shl(Bits<T>(x), count) | shr(Bits<T>(x), 0 - uint32_t(count)));
}
template <class T, class N> RS_FN T rotate_right(T x, N count) { return rotate_left(x, 0 - uint32_t(count)); }

template <class T> RS_FN T count_ones(T x) { return T(RS_COUNT_ONES(uint64_t(bits_of(x)))); }
template <class T> RS_FN T trailing_zeros(T x) { return count_ones(T(~bits_of(x) & (bits_of(x) - 1))); }

template <class T> RS_FN T leading_zeros(T x) {
    Word<T> below = bits_of(x);
    for (unsigned distance = 1; distance < width<T>; distance *= 2) below |= below >> distance;
    return count_ones(T(~below));
}

// Reverses the order of groups of `size` bits.
template <unsigned size, class T> RS_FN T reverse(T x) {
    Word<T> reversed = 0;
    for (unsigned n = 0; n < width<T>; n += size) reversed = reversed << size | (bits_of(x) >> n & ((1u << size) - 1));
    return T(reversed);
}
template <class T> RS_FN T swap_bytes(T x) { return reverse<8>(x); }
template <class T> RS_FN T reverse_bits(T x) { return reverse<1>(x); }

template <class T> RS_FN T isqrt(T x) {
    Word<T> root = 0;
    for (Word<T> bit = Word<T>(1) << (width<T> / 2 - 1); bit > 0; bit /= 2)
        if ((root + bit) * (root + bit) <= bits_of(x)) root += bit;
    return T(root);
}

}  // namespace rs

#include "narrow.h"
