// Edge-case inputs that the optimiser cannot predict, and a checksum of results.
//
// A program prints one line for each group of operations, so a difference between two builds names its group.

#include <stdint.h>
#include <stdio.h>
#include <string.h>

// Whether a multiplication and an addition are fused is the backend's choice.
#pragma STDC FP_CONTRACT OFF

#define OPAQUE static __attribute__((noinline, unused))
#define REPEAT(count) for (int round = 0; round < (count); round++)

static volatile uint64_t random_state = 0x9e3779b97f4a7c15;
static uint64_t checksum;

OPAQUE uint64_t random_word(void) {
    uint64_t state = random_state;
    state ^= state << 13;
    state ^= state >> 7;
    state ^= state << 17;
    return random_state = state;
}

OPAQUE unsigned random_below(unsigned limit) { return (random_word() >> 20) % limit; }

// Fills an integer of any size with zero, an extreme, a power of two or its neighbour, or something short or long.
OPAQUE void fill_integer(void *place, size_t size) {
    unsigned char *bytes = place;
    unsigned kind = random_below(8), bit = kind == 1 ? 8 * size - 1 : random_below(8 * size);
    unsigned char inversion = random_below(3) == 0 ? 0xff : 0;
    for (size_t index = 0; index < size; index++) {
        unsigned char single = index == bit / 8 ? 1 << bit % 8 : 0;
        unsigned char below = index < bit / 8 ? 0xff : single ? single - 1 : 0;
        unsigned char any = random_word() >> 32;
        unsigned char choices[] = {0, single, single, below, index == 0 ? any % 4 : 0, any & below, any, any};
        bytes[index] = choices[kind] ^ inversion;
    }
}

OPAQUE void fill_lanes(void *place, size_t lane_size, size_t count) {
    for (size_t lane = 0; lane < count; lane++) fill_integer((char *)place + lane * lane_size, lane_size);
}

// May be a zero, a tie, a power of two, tiny, infinite or not a number.
OPAQUE double random_double(void) {
    static const double special[] = {
        0, 0.5, 1, 1.5, 2.5, 255, 65504, 0x1p31, 0x1p32, 0x1p63, 1e-7, 1e-40, 1e-310, 1e300,
        __builtin_inf(), __builtin_nan(""),
    };
    double magnitude = (double)(int64_t)(random_word() >> 11) / (double)(1ll << (20 + random_below(40)));
    if (random_below(3) == 0) magnitude = special[random_below(sizeof special / sizeof *special)];
    return random_below(2) ? magnitude : -magnitude;
}

OPAQUE void mix(uint64_t word) {
    checksum = (checksum ^ word) * 0x100000001b3 + 1;
    checksum ^= checksum >> 29;
}

OPAQUE void mix_bytes(const void *place, size_t size) {
    for (size_t index = 0; index < size; index++) mix(((const unsigned char *)place)[index]);
}

// The sign and payload of a NaN are not specified, and an x87 number has six bytes of padding.
#define MIX_FLOAT(expression)                                                                        \
    do {                                                                                             \
        __typeof__((expression)) mixed = (expression);                                               \
        size_t size = _Generic(mixed, long double: __LDBL_MANT_DIG__ == 64 ? 10 : 16, default: sizeof mixed); \
        if (mixed != mixed) mix(1); else mix_bytes(&mixed, size);                                    \
    } while (0)

OPAQUE void report(const char *subject, const char *group) {
    printf("%s %s %016llx\n", subject, group, (unsigned long long)checksum);
    checksum = 0;
}
