// Integer operations at the standard widths, and at odd and very large ones.

#include "checksum.h"

#define MIX(expression)                                                  \
    do {                                                                 \
        U mixed = (U)(expression);                                       \
        mix((uint64_t)mixed);                                            \
        if (BITS > 64) mix_wide(&mixed, BITS);                           \
    } while (0)

// The bits above an odd width are padding.
OPAQUE void mix_wide(const void *place, unsigned bits) {
    mix_bytes(place, bits / 8);
    if (bits % 8) mix(((const unsigned char *)place)[bits / 8] & ((1 << bits % 8) - 1));
}

// `Storage` has no padding, and `Wide` is a type that does not overflow where `U` is promoted.
#define TEST(name, Signed, Unsigned, Storage, Wide, width, rounds)                                  \
    OPAQUE Unsigned input_##name(void) {                                                            \
        Storage value;                                                                              \
        fill_integer(&value, sizeof value);                                                         \
        return random_below(2) ? value : value >> (8 * sizeof value - width);                       \
    }                                                                                               \
    OPAQUE void test_##name(void) {                                                                 \
        typedef Signed S;                                                                           \
        typedef Unsigned U;                                                                         \
        enum { BITS = width };                                                                      \
        REPEAT(rounds) {                                                                            \
            U a = input_##name(), b = input_##name();                                               \
            MIX(a + b); MIX(a - b); MIX((Wide)a * b); MIX(a & b); MIX(a | ~b); MIX(a ^ b); MIX(-a); \
        }                                                                                           \
        report(#name, "arithmetic");                                                                \
        REPEAT(rounds) {                                                                            \
            U a = input_##name(), b = input_##name();                                               \
            if (b == 0) continue;                                                                   \
            MIX(a / b); MIX(a % b);                                                                 \
            if ((S)b != -1) { MIX((S)a / (S)b); MIX((S)a % (S)b); }                                 \
        }                                                                                           \
        report(#name, "division");                                                                  \
        REPEAT(rounds) {                                                                            \
            U a = input_##name();                                                                   \
            unsigned amount = random_below(BITS);                                                   \
            MIX((Wide)a << amount); MIX(a >> amount); MIX((S)a >> amount);                          \
            MIX((Wide)a << (BITS / 2)); MIX(a >> (BITS - 1)); MIX((S)a >> (BITS / 3));              \
            MIX((Wide)a << amount | a >> (BITS - amount) % BITS); MIX(a >> 1 | (Wide)a << (BITS - 1)); \
        }                                                                                           \
        report(#name, "shifts");                                                                    \
        REPEAT(rounds) {                                                                            \
            U a = input_##name(), b = random_below(4) ? input_##name() : a ^ (U)random_below(2);    \
            mix(a == b); mix(a < b); mix(a >= b); mix((S)a <= (S)b); mix((S)a > (S)b); mix((S)a < 0); \
            mix((a > b) - (a < b)); mix(((S)a > (S)b) - ((S)a < (S)b));                             \
            MIX(a < b ? a : b); MIX((S)a > (S)b ? a : b); MIX((S)a < 0 ? -a : a);                   \
        }                                                                                           \
        report(#name, "comparisons");                                                               \
        REPEAT(rounds) {                                                                            \
            U a = input_##name();                                                                   \
            mix(__builtin_popcountg(a)); mix(__builtin_clzg(a, BITS)); mix(__builtin_ctzg(a, BITS)); \
            MIX(__builtin_elementwise_bitreverse(a));                                               \
        }                                                                                           \
        report(#name, "bits");                                                                      \
        REPEAT(rounds) {                                                                            \
            U a = input_##name(), b = input_##name(), u;                                            \
            S s;                                                                                    \
            mix(__builtin_add_overflow(a, b, &u)); MIX(u);                                          \
            mix(__builtin_sub_overflow(a, b, &u)); MIX(u);                                          \
            mix(__builtin_mul_overflow(a, b, &u)); MIX(u);                                          \
            mix(__builtin_add_overflow((S)a, (S)b, &s)); MIX(s);                                    \
            mix(__builtin_sub_overflow((S)a, (S)b, &s)); MIX(s);                                    \
            MIX(__builtin_elementwise_add_sat(a, b)); MIX(__builtin_elementwise_sub_sat(a, b));     \
            MIX(__builtin_elementwise_add_sat((S)a, (S)b)); MIX(__builtin_elementwise_sub_sat((S)a, (S)b)); \
        }                                                                                           \
        report(#name, "overflow");                                                                  \
        REPEAT(rounds) {                                                                            \
            U a = input_##name();                                                                   \
            mix((S)a); mix((int8_t)a); mix((__int128)(S)a >> 64); MIX((int16_t)random_word());      \
            MIX_FLOAT((double)a); MIX_FLOAT((double)(S)a);                                          \
            if (BITS <= 128) { MIX_FLOAT((float)(S)a); MIX_FLOAT((long double)a); }                 \
            MIX((U)(double)(a >> 1)); MIX((S)(double)((S)a >> 1)); MIX((U)(long double)(a >> 1));   \
        }                                                                                           \
        report(#name, "conversions");                                                               \
    }

#define TEST_BITS(width, storage, rounds)                                                           \
    TEST(b##width, _BitInt(width), unsigned _BitInt(width), unsigned _BitInt(storage), unsigned _BitInt(width), width, rounds)

TEST(i8, int8_t, uint8_t, uint8_t, uint32_t, 8, 500)
TEST(i16, int16_t, uint16_t, uint16_t, uint32_t, 16, 500)
TEST(i32, int32_t, uint32_t, uint32_t, uint32_t, 32, 500)
TEST(i64, int64_t, uint64_t, uint64_t, uint64_t, 64, 500)
TEST(i128, __int128, unsigned __int128, unsigned __int128, unsigned __int128, 128, 500)
TEST_BITS(3, 8, 200)
TEST_BITS(13, 16, 200)
TEST_BITS(24, 32, 200)
TEST_BITS(33, 64, 200)
TEST_BITS(56, 64, 200)
TEST_BITS(65, 128, 200)
TEST_BITS(100, 128, 200)
#if __BITINT_MAXWIDTH__ >= 384
TEST_BITS(129, 256, 100)
TEST_BITS(256, 256, 100)
TEST_BITS(333, 384, 50)
#endif

OPAQUE void test_standard_widths(void) {
    REPEAT(500) {
        uint64_t a = input_i64(), b = input_i64();
        int8_t byte;
        int32_t word;
        int64_t product;
        mix(__builtin_bswap16(a)); mix(__builtin_bswap32(a)); mix(__builtin_bswap64(a));
        mix(__builtin_rotateleft8(a, b)); mix(__builtin_rotateright16(a, b));
        mix(__builtin_rotateleft32(a, b)); mix(__builtin_rotateright64(a, b));
        mix(__builtin_ffsll(a)); mix(__builtin_clrsbll(a)); mix(__builtin_parityll(a));
        mix(31 - __builtin_clz(a | 1)); mix(63 - __builtin_clzll(b | 1)); mix(31 - __builtin_clzll(a | 1));
        mix((b & 0xffffffff) == 0xffffffff); mix((b >> 3 & 0xffffffff) > 0x80000000); mix((a >> 1 & 0xff) < 0x81);
        mix(__builtin_mul_overflow((int8_t)a, (int8_t)b, &byte)); mix(byte);
        mix(__builtin_mul_overflow((int32_t)a, (int32_t)b, &word)); mix(word);
        mix(__builtin_mul_overflow((int64_t)a, (int64_t)b, &product)); mix(product);
        mix(__builtin_mul_overflow(a, (int64_t)b, &product)); mix(product);
        mix((unsigned __int128)a * b >> 64); mix((__int128)(int64_t)a * (int64_t)b >> 64);
        unsigned long long carry;
        mix(__builtin_addcll(a, b, a & 1, &carry)); mix(carry);
        mix(__builtin_subcll(a, b, b & 1, &carry)); mix(carry);
    }
    report("standard", "builtins");
}

int main(void) {
    test_i8(); test_i16(); test_i32(); test_i64(); test_i128(); test_standard_widths();
    test_b3(); test_b13(); test_b24(); test_b33(); test_b56(); test_b65(); test_b100();
#if __BITINT_MAXWIDTH__ >= 384
    test_b129(); test_b256(); test_b333();
#endif
}
