// `println!` and `panic!`, with Rust's formats. A message is put together first, so that those of two threads do not mix.
#pragma once
#include "digits.h"
#include "memory.h"

// Keeps a long function from being copied into each caller.
#ifndef RS_OUTLINED
#define RS_OUTLINED
#endif

namespace rs {

// The parts of a placeholder, by the names that Rust's `std::fmt` gives them. A space or -1 stands for none.
struct Format {
    char style = ' ';
    int precision = -1, width = 0;
    bool zero = false, plus = false, alternate = false;
    char align = ' ';
    const char *fill = " ";
};

class Message {
public:
    RS_FN Message &text(const char *text) {
        for (; *text; text++) put(*text);
        return *this;
    }

    // Hides what follows, up to `end`, unless the condition holds.
    RS_FN Message &when(bool condition) { return hidden += hidden > 0 || !condition, *this; }
    RS_FN Message &end() { return hidden -= hidden > 0, *this; }

    template <class T> RS_OUTLINED RS_FN Message &value(T x, Format format = {}) {
        constexpr bool is_number = (is_integer<T> && !std::is_same<T, bool>::value) || is_float<T>;
        is_counting = true, counted = 0, sign(x, format), digits(x, format), is_counting = false;
        const int padding = max(format.width - counted, 0), zeros = is_number && format.zero ? padding : 0;
        const char align = format.align == ' ' && is_number ? '>' : format.align;
        const int before = zeros ? 0 : align == '>' ? padding : align == '^' ? padding / 2 : 0;
        repeat(format.fill, before), sign(x, format), repeat("0", zeros), digits(x, format);
        return repeat(format.fill, padding - zeros - before), *this;
    }

    // Of a long buffer, only the first and the last few elements.
    template <class T, bool in_ub> RS_FN Message &list(Span<T, in_ub> buffer, Format format = {}) {
        text("[");
        for (size_t n = 0; n < buffer.len; n++) {
            if (n > 0) text(", ");
            if (buffer.len > 1024 && n == 4) text("..., "), n = buffer.len - 4;
            value(T(buffer[n]), format);
        }
        return text("]");
    }

    RS_FN void print() {
        line[len] = 0, len = 0;
        RS_PRINT("%s", line);
    }

    RS_FN void panic() {
        text("\n").print();
        RS_TRAP();
    }

private:
    char line[256];
    int len = 0, hidden = 0, counted = 0;
    bool is_counting = false;

    RS_FN void put(char c) {
        if (is_counting) counted++;
        else if (hidden == 0) line[len++] = c;
        if (len + 1 == sizeof line) print();
    }

    RS_FN void repeat(const char *piece, int count) {
        for (; count > 0; count--) text(piece);
    }

    RS_STATIC_FN unsigned radix(char style) { return style == 'x' || style == 'X' ? 16 : style == 'o' ? 8 : style == 'b' ? 2 : 10; }

    template <class T> RS_FN void sign(T x, Format format) {
        if constexpr (is_float<T>) {
            if (cast<float>(x) == cast<float>(x)) text(bits_of(x) & sign_bits<T> ? "-" : format.plus ? "+" : "");
        } else if constexpr (is_integer<T> && !std::is_same<T, bool>::value) {
            const unsigned base = radix(format.style);
            text(base == 10 && is_signed<T> && int64_t(x) < 0 ? "-" : format.plus ? "+" : "");
            if (format.alternate) text(base == 16 ? "0x" : base == 8 ? "0o" : base == 2 ? "0b" : "");
        }
    }

    template <class T> RS_FN void digits(T x, Format format) {
        const bool is_scientific = format.style == 'e' || format.style == 'E';
        if constexpr (std::is_same<T, bool>::value) {
            for (int n = 0; n < 5 - x && n != format.precision; n++) put((x ? "true" : "false")[n]);
        } else if constexpr (is_integer<T>) {
            if (is_scientific) return decimal(magnitude_of(x), format);
            whole(radix(format.style) == 10 ? magnitude_of(x) : bits_of(x), radix(format.style), format.style == 'X' ? 'A' : 'a');
        } else if constexpr (is_float<T>) {
            if constexpr (sizeof(T) == 8) real(abs(x), format);
            else real(abs(cast<float>(x)), format);
        } else if constexpr (is_pair<T>) {
            both(cast<float>(x.x), cast<float>(x.y), format);
        } else if constexpr (std::is_same<T, f4e2m1x2>::value || std::is_same<T, f4e1m2x2>::value || std::is_same<T, i4x2>::value) {
            both(decode(x), decode(T{uint8_t(x.bits >> 4)}), format);
        } else {
            sign(decode(x), {}), digits(decode(x), format);
        }
    }

    RS_FN void both(float x, float y, Format format) {
        text("("), sign(x, {}), real(abs(x), format), text(", "), sign(y, {}), real(abs(y), format), text(")");
    }

    RS_FN void whole(uint64_t x, unsigned base, char ten = 'a') {
        uint64_t place = 1;
        while (x / place >= base) place *= base;
        for (; place > 0; place /= base) put(char(x / place % base + (x / place % base < 10 ? '0' : ten - 10)));
    }

    template <class T> RS_FN void real(T x, Format format) {
        if (x != x || x - x != 0) return void(text(x != x ? "NaN" : "inf"));
        if (format.style == '?' && format.precision < 0 && x != 0 && (x < T(1e-4) || x >= T(1e16))) format.style = 'e';
        decimal(x, format);
    }

    template <class T> RS_OUTLINED RS_FN void decimal(T x, Format format) {
        const bool is_scientific = format.style == 'e' || format.style == 'E';
        const Digits<T> all(x, format.precision, is_scientific);
        const int units = is_scientific ? all.top : 0;
        const int lowest = format.precision >= 0 ? units - format.precision : min(all.lowest(), format.style == '?' ? -1 : units);
        for (int place = max(all.top, units); place >= lowest; place--) {
            if (place == units - 1) put('.');
            put(char('0' + all.at(place)));
        }
        if (is_scientific) put(format.style), text(all.top < 0 ? "-" : ""), whole(magnitude_of(all.top), 10);
    }
};

}  // namespace rs
