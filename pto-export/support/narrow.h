// Conversions between `float` and the types of 8 and 4 bits. Those to a narrow type saturate.
#pragma once

namespace rs {

// A float with a sign, an exponent and a mantissa of fixed widths.
template <unsigned magnitude_bits, unsigned mantissa_bits, unsigned bias, unsigned largest_code> struct Minifloat {
    static constexpr unsigned dropped = 23 - mantissa_bits, all_set = (1u << magnitude_bits) - 1;
    // The bits of the `float` that equals its least normal number, and of the one whose last place is worth its least number.
    static constexpr uint32_t least_normal = (128 - bias) << 23, grid = least_normal + (dropped << 23);

    RS_STATIC_FN float decode(unsigned code) {
        const unsigned magnitude = code & all_set;
        const float value = magnitude >> mantissa_bits ? bit_cast<float>(least_normal + ((magnitude - (1u << mantissa_bits)) << dropped))
                                                       : bit_cast<float>(grid + magnitude) - bit_cast<float>(uint32_t(grid));
        return code >> magnitude_bits & 1 ? -value : value;
    }

    // To the nearest, and ties to even. An addition of floats rounds the part below the least normal number.
    RS_STATIC_FN uint8_t encode(float x) {
        const uint32_t magnitude = min(bits_of(abs(x)), bits_of(decode(largest_code)));
        const uint32_t below = bits_of(bit_cast<float>(min(magnitude, uint32_t(least_normal))) + bit_cast<float>(uint32_t(grid))) - grid;
        const uint32_t rest = max(magnitude, uint32_t(least_normal)) - least_normal;
        const uint32_t above = (rest + (1u << (dropped - 1)) - 1 + (rest >> dropped & 1)) >> dropped;
        return uint8_t((x != x ? uint32_t(all_set) : below + above) | bits_of(x) >> 31 << magnitude_bits);
    }
};

template <class T>
using FormatOf = std::conditional_t<
    std::is_same<T, f8e4m3>::value, Minifloat<7, 3, 7, 0x7e>,
    std::conditional_t<std::is_same<T, f8e5m2>::value, Minifloat<7, 2, 15, 0x7b>,
                       std::conditional_t<std::is_same<T, f4e2m1x2>::value, Minifloat<3, 1, 1, 7>, Minifloat<3, 2, 1, 7>>>>;

constexpr uint32_t NAN_BITS = 0x7fc00000, INFINITY_BITS = 0x7f800000;
constexpr unsigned HIF8_NAN = 0x80, HIF8_INFINITY = 0x6f;

RS_FN float power_of_two(int exponent) { return bit_cast<float>(exponent == -127 ? 1u << 22 : uint32_t(127 + exponent) << 23); }

// After the sign, a prefix says how the other bits are shared between exponent and mantissa.
RS_FN float decode_hif8(unsigned code) {
    const unsigned rest = code & 0x7f;
    const int exponent_bits = rest >= 0x60 ? 4 : rest >= 0x40 ? 3 : rest >= 0x20 ? 2 : rest >= 0x10 ? 1 : 0;
    const int mantissa_bits = min(3, 5 - exponent_bits), mantissa = rest % (1 << mantissa_bits);
    const int field = (rest >> mantissa_bits) % (1 << exponent_bits), sign = 1 << exponent_bits >> 1;
    float value = power_of_two(field >= sign ? -field : sign + field) * (1 + float(mantissa) / float(1 << mantissa_bits));
    if (rest < 8) value = rest == 0 ? 0 : power_of_two(mantissa - 23);
    if (rest == HIF8_INFINITY) value = bit_cast<float>(uint32_t(INFINITY_BITS));
    return code == HIF8_NAN ? bit_cast<float>(uint32_t(NAN_BITS)) : code > HIF8_NAN ? -value : value;
}

// To the nearest, and ties away from zero. Its codes are not in order, so all are tried.
RS_FN uint8_t encode_hif8(float x) {
    if (x != x) return HIF8_NAN;
    const float magnitude = min(abs(x), 32768.0f);
    unsigned below = 0, above = HIF8_INFINITY;
    for (unsigned code = 1; code < HIF8_NAN; code++) {
        const float value = decode_hif8(code);
        if (value <= magnitude && value > decode_hif8(below)) below = code;
        if (value > magnitude && value < decode_hif8(above)) above = code;
    }
    const unsigned code = 2 * magnitude < decode_hif8(below) + decode_hif8(above) ? below : above;
    return uint8_t(code > 0 && x < 0 ? code | 0x80 : code);
}

// Of a pair, the first number.
template <class T> RS_FN float decode(T narrow) {
    const unsigned code = narrow.bits;
    const float nan = bit_cast<float>(uint32_t(NAN_BITS));
    if constexpr (std::is_same<T, hif8>::value) return decode_hif8(code);
    else if constexpr (std::is_same<T, i4x2>::value) return float(int8_t(code << 4) >> 4);
    else if constexpr (std::is_same<T, f8e8m0>::value) return code == 0xff ? nan : power_of_two(int(code) - 127);
    else if constexpr (std::is_same<T, f8e5m2>::value) return widen(bit_cast<f16>(uint16_t(code << 8)));
    else return std::is_same<T, f8e4m3>::value && (code & 0x7f) == 0x7f ? nan : FormatOf<T>::decode(code);
}

template <class T> RS_FN T encode(float x) {
    if constexpr (std::is_same<T, hif8>::value) return {encode_hif8(x)};
    else if constexpr (std::is_same<T, i4x2>::value) return {uint8_t(min(max(cast<int32_t>(::rintf(x)), -8), 7) & 0xf)};
    else return {FormatOf<T>::encode(x)};
}

}  // namespace rs
