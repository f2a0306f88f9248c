// Rows of every power of two, read and written in every width: few of them fit an addressing mode.

#include <stdio.h>

static union {
    _Alignas(16) unsigned char bytes[4 << 13];
    long words[4 << 10];
} table;

#define ACCESS(type, power)                                                                                           \
    __attribute__((noinline)) long type##_##power(type (*rows)[(1 << power) / sizeof(type)], long from, int to) {     \
        rows[to][0] = rows[from][0] + 1;                                                                              \
        return rows[(unsigned)from - 1][0];                                                                           \
    }
#define WIDTHS(F, power) F(char, power) F(short, power) F(int, power) F(long, power)
#define POWERS(F) WIDTHS(F, 3) WIDTHS(F, 4) WIDTHS(F, 7) WIDTHS(F, 8) WIDTHS(F, 9) WIDTHS(F, 10) WIDTHS(F, 11) WIDTHS(F, 12)
POWERS(ACCESS)

#define PRINT(type, power)                                                                                            \
    printf(#type " " #power ": %ld", type##_##power((void *)table.bytes, 3, 1));                                      \
    printf(" %ld\n", table.words[(1 << power) / sizeof(long)]);

int main(void) {
    for (unsigned index = 0; index < sizeof table.bytes; index++) table.bytes[index] = index * index / 7 % 101;
    POWERS(PRINT)
}
