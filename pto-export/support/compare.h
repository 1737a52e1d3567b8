// How a replay compares what it reads with what the simulator read.
#pragma once
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <string>
#include <type_traits>
#include <vector>

#include "host.h"

namespace rs {

using Bytes = std::vector<uint8_t>;

// Neighbouring numbers of one type, within a buffer's element.
struct Field {
    size_t size, count;
    // 0 if the bits must be equal.
    double tolerance;
    long double (*value)(const uint8_t *);
};
using Layout = std::vector<Field>;

template <class T> long double value_at(const uint8_t *bytes) {
    T x;
    std::memcpy(static_cast<void *>(&x), bytes, sizeof x);
    if constexpr (std::is_arithmetic<T>::value) return x;
    else if constexpr (sizeof(T) == 1) return x.bits;
    else return half_value(x);
}

template <class T> Field field(size_t count) {
    const double tolerance = std::is_same<T, double>::value  ? 1e-12
                             : std::is_same<T, float>::value ? 1e-5
                             : std::is_same<T, f16>::value   ? 1.0 / 256
                             : std::is_same<T, bf16>::value  ? 1.0 / 32
                                                             : 0;
    return {sizeof(T), count, tolerance, value_at<T>};
}

inline size_t element_size(const Layout &layout) {
    size_t size = 0;
    for (const Field &field : layout) size += field.size * field.count;
    return size;
}

// Puts the elements in the order of their numbers.
inline void sort_elements(Bytes &bytes, const Layout &layout) {
    const size_t size = element_size(layout);
    std::vector<std::pair<std::vector<long double>, Bytes>> elements;
    for (const uint8_t *at = bytes.data(); at < bytes.data() + bytes.size();) {
        elements.push_back({{}, Bytes(at, at + size)});
        for (const Field &field : layout)
            for (size_t n = 0; n < field.count; n++, at += field.size)
                elements.back().first.push_back(std::isnan(field.value(at)) ? INFINITY : field.value(at));
    }
    std::sort(elements.begin(), elements.end());
    for (size_t n = 0; n < elements.size(); n++) std::memcpy(&bytes[n * size], elements[n].second.data(), size);
}

// The first difference, or "" if there is none. A float may be off by `slack` times its type's tolerance, times its own
// magnitude or the median one of its field, whichever is greater. A sum that nearly cancels needs the second.
// It is the lesser of two medians: of all magnitudes, and of the distinct ones. So neither a few large values nor a large
// filler hide the errors of the other elements.
inline std::string difference(const Bytes &found, const Bytes &expected, const Layout &layout, double slack) {
    if (found == expected) return "";
    const size_t size = element_size(layout);
    size_t first = expected.size(), start = 0;
    char text[200] = "";
    for (const Field &field : layout) {
        const auto each = [&](auto visit) {
            for (size_t element = 0; element < expected.size(); element += size)
                for (size_t n = 0; n < field.count; n++) visit(element + start + n * field.size);
        };
        std::vector<double> magnitudes{0};
        each([&](size_t at) {
            if (field.tolerance > 0 && std::isfinite(field.value(&expected[at]))) magnitudes.push_back(std::fabs(field.value(&expected[at])));
        });
        std::sort(magnitudes.begin(), magnitudes.end());
        const double of_all = magnitudes[(magnitudes.size() - 1) / 2];
        magnitudes.erase(std::unique(magnitudes.begin(), magnitudes.end()), magnitudes.end());
        const long double median = std::min(of_all, magnitudes[(magnitudes.size() - 1) / 2]);
        each([&](size_t at) {
            const long double x = field.value(&found[at]), y = field.value(&expected[at]);
            const bool is_close = std::isfinite(y) && std::fabs(x - y) <= slack * field.tolerance * std::max(std::fabs(y), median);
            if (at >= first || x == y || is_close || (std::isnan(x) && std::isnan(y))) return;
            const std::string part = size > field.size ? ", at its byte " + std::to_string(at % size) + "," : "";
            const int digits = field.tolerance > 0 && field.size < 8 ? 9 : 20;
            std::snprintf(text, sizeof text, "element %zu%s is %.*Lg, expected %.*Lg", at / size, part.c_str(), digits, x, digits, y);
            first = at;
        });
        start += field.size * field.count;
    }
    return text;
}

}  // namespace rs
