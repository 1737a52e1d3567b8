// The decimal digits of a number, exactly as Rust prints them. They come from a long division of whole numbers.
#pragma once
#include "scalar.h"

namespace rs {

// A whole number of so many words, from the least to the most significant.
template <int len> struct Natural {
    uint32_t words[len] = {};

    RS_FN Natural(uint64_t x, int doublings) {
        words[0] = uint32_t(x), words[1] = uint32_t(x >> 32);
        for (; doublings > 0; doublings -= 16) multiply(1u << min(doublings, 16));
    }

    RS_FN void multiply(uint32_t factor) {
        uint64_t carry = 0;
        for (int n = 0; n < len; n++, carry >>= 32) words[n] = uint32_t(carry += uint64_t(words[n]) * factor);
    }

    // This number and `factor` times the other. The result must not be negative.
    RS_FN Natural plus(int factor, const Natural &other) const {
        Natural sum = *this;
        int64_t carry = 0;
        for (int n = 0; n < len; n++, carry >>= 32) sum.words[n] = uint32_t(carry += words[n] + int64_t(other.words[n]) * factor);
        return sum;
    }

    // Whether it is greater than the other, or else `if_equal` if the two are the same.
    RS_FN bool exceeds(const Natural &other, bool if_equal) const {
        for (int n = len - 1; n >= 0; n--)
            if (words[n] != other.words[n]) return words[n] > other.words[n];
        return if_equal;
    }
};

// Of a `uint64_t`, or of a `float` or a `double` that is finite and not negative.
template <class T> class Digits {
    static constexpr bool is_double = !is_integer<T> && sizeof(T) == 8;
    using Number = Natural<is_double ? 35 : 6>;
    // No number of the type has more digits that count.
    uint8_t digits[is_double ? 768 : 113];
    int count = 0;

public:
    // The power of ten that the first digit stands for.
    int top = 0;

    RS_FN int lowest() const { return top + 1 - max(count, 1); }
    RS_FN int at(int place) const { return place <= top && top - place < count ? digits[top - place] : 0; }

    // `precision` digits follow the point, or in scientific form the first digit. If it is negative, there are just enough to read back as `x`.
    RS_FN Digits(T x, int precision, bool is_scientific) {
        if (x == 0) return;
        constexpr int fraction_bits = is_double ? 52 : 23, least_exponent = is_double ? -1074 : -149;
        uint64_t significand = bits_of(x);
        int exponent = 0;
        if constexpr (!is_integer<T>) {
            const int steps = max(int(significand >> fraction_bits) - 1, 0);
            significand -= uint64_t(steps) << fraction_bits, exponent = least_exponent + steps;
        }
        // `x` is `rest / unit`. The margins reach half-way to the neighbouring floats, if they are wanted.
        const bool has_margins = precision < 0 && !is_integer<T>, is_even = significand % 2 == 0;
        const int up = max(exponent, 0);
        Number rest(significand, up + 2), unit(4, up - exponent), above(has_margins ? 2 : 0, up);
        Number below(!has_margins ? 0 : significand == uint64_t(1) << fraction_bits ? 1 : 2, up);
        const bool is_fixed = precision >= 0 && !is_scientific;
        for (; rest.exceeds(unit.plus(9, unit), true); top++) unit.multiply(10);
        for (; unit.exceeds(rest, false) && !(is_fixed && top == -precision); top--) rest.multiply(10), above.multiply(10), below.multiply(10);
        for (;; rest.multiply(10), above.multiply(10), below.multiply(10)) {
            uint8_t &digit = digits[count++];
            for (digit = 0; rest.exceeds(unit, true); digit++) rest = rest.plus(-1, unit);
            const bool may_fall = below.exceeds(rest, is_even || !has_margins), may_rise = rest.plus(1, above).exceeds(unit, is_even);
            if (!may_fall && !may_rise && (precision < 0 || count <= (is_fixed ? top : 0) + precision)) continue;
            if (may_fall != may_rise ? may_rise : rest.plus(1, rest).exceeds(unit, has_margins || digit % 2 == 1)) round_up();
            return;
        }
    }

private:
    RS_FN void round_up() {
        while (count > 0 && digits[count - 1] == 9) count--;
        if (count == 0) digits[count++] = 0, top++;
        digits[count - 1]++;
    }
};

}  // namespace rs
