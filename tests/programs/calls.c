// Structures as arguments and results, arguments that spill to the stack, and variable arguments.

#include <stdarg.h>

#include "checksum.h"

typedef float floats2 __attribute__((vector_size(8)));
typedef int ints4 __attribute__((vector_size(16)));

// None of these has padding, so every byte must arrive.
#define RECORDS(X)                                                                                   \
    X(byte, char a;) X(three, char a[3];) X(six, short a[3];) X(seven, char a[7];) X(eleven, char a[11];) \
    X(words, long a, b;) X(mixed, int a; float b; double c;) X(other_way, double a; long b;)         \
    X(floats2, float a, b;) X(floats3, float a[3];) X(doubles4, double a[4];) X(halves, _Float16 a[3];) \
    X(wide, __int128 a;) X(short_vector, floats2 a;) X(vectors, ints4 a, b;) X(large, long a[9];)    \
    X(bits, unsigned long a : 13, b : 27, c : 24;) X(aligned, _Alignas(32) long a[4];)

#define DEFINE(name, ...)                                                                            \
    struct name { __VA_ARGS__ };                                                                     \
    __attribute__((noinline)) struct name choose_##name(int which, struct name a, double between, struct name b, \
                                                        struct name c, long last, struct name d, struct name e) { \
        mix(last); MIX_FLOAT(between);                                                               \
        return which == 0 ? a : which == 1 ? b : which == 2 ? c : which == 3 ? d : e;                \
    }                                                                                                \
    __attribute__((noinline)) void list_##name(int count, ...) {                                     \
        va_list list;                                                                                \
        va_start(list, count);                                                                       \
        REPEAT(count) {                                                                              \
            struct name record = va_arg(list, struct name);                                          \
            mix_bytes(&record, sizeof record); mix(va_arg(list, int));                               \
        }                                                                                            \
        va_end(list);                                                                                \
    }                                                                                                \
    OPAQUE void test_##name(void) {                                                                  \
        struct name r[5];                                                                            \
        REPEAT(10) {                                                                                 \
            fill_lanes(r, 1, sizeof r);                                                              \
            struct name chosen = choose_##name(round % 5, r[0], round / 4.0, r[1], r[2], -round, r[3], r[4]); \
            mix_bytes(&chosen, sizeof chosen);                                                       \
        }                                                                                            \
        report(#name, "passed");                                                                     \
        list_##name(5, r[0], 1, r[1], 2, r[2], 3, r[3], 4, r[4], 5);                                 \
        report(#name, "listed");                                                                     \
    }
#define RUN(name, ...) test_##name();

RECORDS(DEFINE)

__attribute__((noinline)) long double many(signed char a, unsigned short b, _Bool c, long d, int e, __int128 f, short g,
                                           __int128 h, float i, double j, long double k, float l, double m, double n,
                                           double o, double p, double q, float r, char s, long double t) {
    mix(a); mix(b); mix(c); mix(d); mix(e); mix(f >> 60); mix(g); mix(h >> 60); mix(s);
    return i + 2 * j + 3 * k + 4 * l + 5 * m + 6 * n + 7 * o + 8 * p + 9 * q + 10 * r + 11 * t;
}

OPAQUE void read_list(const char *kinds, va_list list) {
    for (; *kinds; kinds++) {
        if (*kinds == 'i') mix(va_arg(list, int));
        if (*kinds == 'w') mix(va_arg(list, __int128) >> 40);
        if (*kinds == 's') mix(*va_arg(list, const char *));
        if (*kinds == 'd') { double value = va_arg(list, double); MIX_FLOAT(value); }
        if (*kinds == 'l') { long double value = va_arg(list, long double); MIX_FLOAT(value); }
    }
}

__attribute__((noinline)) void read_twice(const char *kinds, ...) {
    va_list list, copy;
    va_start(list, kinds);
    va_copy(copy, list);
    read_list(kinds, list);
    read_list(kinds, copy);
    va_end(copy);
    va_end(list);
}

int main(void) {
    RECORDS(RUN)
    REPEAT(20) {
        long x = random_word();
        __int128 wide = (__int128)x * x;
        double y = random_below(1000) / 8.0;
        long double sum = many(x, x >> 3, x & 1, x, x >> 5, wide, x >> 7, -wide, y, y + 1, y + 2, y + 3, y + 4, y + 5,
                               y + 6, y + 7, y + 8, y + 9, x & 63, y + 10);
        MIX_FLOAT(sum);
        read_twice("idwlsdddiwdddddils", (int)x, y, wide, (long double)y, "a", y + 1, y + 2, y + 3, round, -wide, y + 4,
                   y + 5, y + 6, y + 7, y + 8, -round, sum, "b");
    }
    report("scalars", "spilled");
}
