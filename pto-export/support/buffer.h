// The types that the host and the kernels share.
#pragma once
#include <cstddef>
#include <cstdint>

#include "platform.h"

namespace rs {

// Two 16-bit floats in one word.
template <class T> struct alignas(4) Pair {
    T x, y;
};
using half2 = Pair<f16>;
using bf16x2 = Pair<bf16>;

// The types of 8 bits, and the pairs of 4 bits. They are stored, moved and converted.
struct f8e4m3 { uint8_t bits; };
struct f8e5m2 { uint8_t bits; };
struct f8e8m0 { uint8_t bits; };
struct hif8 { uint8_t bits; };
struct f4e2m1x2 { uint8_t bits; };
struct f4e1m2x2 { uint8_t bits; };
struct i4x2 { uint8_t bits; };

// Device memory, as the host passes it to a launcher. A `Sym` parameter needs symmetric memory.
template <class T> struct Buffer {
    T *data;
    size_t len;

    Buffer slice(size_t start, size_t count) const { return {data + start, count}; }
    template <class U> Buffer<U> cast() const { return {reinterpret_cast<U *>(data), len * sizeof(T) / sizeof(U)}; }
};

// A team is passed as one word, which has these fields of 15 bits and then a serial number. 0 stands for all PEs.
constexpr unsigned TEAM_FIELD_BITS = 15;
enum class TeamField { size, stride, first };

// The PEs `first`, `first + stride`, and so on. Teams with the same members need different serial numbers.
inline uint64_t team_word(uint64_t first, uint64_t stride, uint64_t size, uint64_t serial = 0) {
    return ((serial << TEAM_FIELD_BITS | first) << TEAM_FIELD_BITS | stride) << TEAM_FIELD_BITS | size;
}

RS_ANYWHERE uint32_t team_field(uint64_t team, TeamField field, uint32_t pes) {
    if (team == 0) return field == TeamField::size ? pes : field == TeamField::stride ? 1 : 0;
    return team >> unsigned(field) * TEAM_FIELD_BITS & ((1u << TEAM_FIELD_BITS) - 1);
}

}  // namespace rs
