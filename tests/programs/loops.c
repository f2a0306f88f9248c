// Loops that the optimiser vectorises.

#include "checksum.h"

enum { LENGTH = 203 };

// `out[i] = expression`, over two arrays `a` and `b` that are four times as long, for the strided loops.
#define MAP(name, In, Out, expression)                                                            \
    OPAQUE void loop_##name(Out *restrict out, const In *restrict a, const In *restrict b, int n) { \
        for (int i = 0; i < n; i++) out[i] = (expression);                                        \
    }                                                                                             \
    __attribute__((constructor)) static void run_##name(void) {                                   \
        static In a[4 * LENGTH], b[4 * LENGTH];                                                   \
        static Out out[LENGTH];                                                                   \
        REPEAT(4) {                                                                               \
            FILL(a); FILL(b);                                                                     \
            loop_##name(out, a, b, LENGTH - random_below(40));                                    \
            mix_bytes(out, sizeof out);                                                           \
        }                                                                                         \
        report("loop", #name);                                                                    \
    }

// `total = expression` for each element.
#define FOLD(name, In, Total, expression)                                                         \
    OPAQUE Total fold_##name(const In *a, const In *b, int n) {                                   \
        Total total = 1;                                                                          \
        for (int i = 0; i < n; i++) total = (expression);                                         \
        return total;                                                                             \
    }                                                                                             \
    MAP(name, In, Total, fold_##name(a + i, b, i))

#define FILL(array)                                                                               \
    if ((__typeof__(*array))0.5 == 0) fill_lanes(array, sizeof *array, 4 * LENGTH);               \
    else for (int i = 0; i < 4 * LENGTH; i++) array[i] = ((int)random_below(20001) - 10000) / 7.0

MAP(average, uint8_t, uint8_t, (a[i] + b[i] + 1) >> 1)
MAP(saturate, uint8_t, uint8_t, a[i] + b[i] > 255 ? 255 : a[i] + b[i])
MAP(blend, uint8_t, uint8_t, (a[i] * b[i] + 127) / 255)
MAP(upper_case, uint8_t, uint8_t, a[i] >= 'a' && a[i] <= 'z' ? a[i] - 32 : a[i])
MAP(reverse_bytes, uint8_t, uint8_t, a[n - i])
MAP(grey, uint8_t, uint8_t, (77 * a[3 * i] + 150 * a[3 * i + 1] + 29 * a[3 * i + 2]) >> 8)
MAP(widen, int8_t, int64_t, a[i] - b[i])
MAP(high_product, int16_t, int16_t, a[i] * b[i] >> 16)
MAP(pairs, int16_t, int32_t, a[2 * i] * b[2 * i] / 2 + a[2 * i + 1])
MAP(reverse_halves, uint16_t, uint16_t, __builtin_bswap16(a[n - i]))
MAP(slide, uint16_t, uint16_t, a[i] >= 300 ? a[i] - 300 : 0)
MAP(clamp, int32_t, int16_t, a[i] < -32768 ? -32768 : a[i] > 32767 ? 32767 : a[i])
MAP(flags, int32_t, _Bool, a[i] < b[i])
MAP(digits, uint32_t, uint32_t, a[i] % 10 + b[i] / 7 + i)
MAP(rotate, uint32_t, uint32_t, (a[i] << 7 | a[i] >> 25) ^ b[i] >> (a[i] & 31))
MAP(columns, uint32_t, uint32_t, a[4 * i] + a[4 * i + 1] * a[4 * i + 2] - a[4 * i + 3])
MAP(hash, uint64_t, uint64_t, (a[i] ^ a[i] >> 33) * 0xff51afd7ed558ccd)
MAP(narrow, int64_t, int8_t, a[i] > b[i] ? a[i] >> 9 : b[i])
MAP(to_float, uint32_t, float, a[i])
MAP(to_double, int32_t, double, a[i] * 0.25)
MAP(scale, float, float, a[i] * 3 + __builtin_fabsf(b[i]))
MAP(quantise, float, int16_t, a[i] > 0 ? a[i] : b[i] / 2)
MAP(promote, float, double, (double)a[i] * b[i])
MAP(demote, double, float, a[i] < b[i] ? a[i] : -b[i])
FOLD(distance, uint8_t, uint32_t, total + __builtin_abs(a[i] - b[i]))
FOLD(matches, uint8_t, uint64_t, total + (a[i] == b[i]))
FOLD(largest_byte, uint8_t, uint8_t, a[i] % 199 > total ? a[i] % 199 : total)
FOLD(dot, int16_t, uint32_t, total + a[i] * b[i])
FOLD(smallest, int32_t, int32_t, a[i] / 2 < total ? a[i] / 2 : total)
FOLD(any, int32_t, int32_t, a[i] == 2 ? 5 : total)
FOLD(ones, uint64_t, uint64_t, total + __builtin_popcountll(a[i]))

int main(void) {}
