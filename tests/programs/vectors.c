// Vectors that are shorter than a register, fill one, or take several.

#include "checksum.h"

#define VECTOR(Element, lanes) Element __attribute__((ext_vector_type(lanes)))
#define FILL(vector) fill_lanes(&vector, sizeof vector[0], LANES)
#define CONVERT(vector, Element) __builtin_convertvector(vector, VECTOR(Element, LANES))
#define MIX(expression)                                                  \
    do {                                                                 \
        __typeof__((expression)) mixed = (expression);                   \
        mix_bytes(&mixed, sizeof mixed[0] * __builtin_vectorelements(mixed)); \
    } while (0)
#define MIX_FLOATS(expression)                                           \
    do {                                                                 \
        __typeof__((expression)) floats = (expression);                  \
        for (int lane = 0; lane < LANES; lane++) MIX_FLOAT(+floats[lane]); \
    } while (0)

// The index of each lane of a shuffle is `pattern` of that lane.
#define LANES_2(pattern, start) pattern(start), pattern(start + 1)
#define LANES_3(pattern, start) LANES_2(pattern, start), pattern(start + 2)
#define LANES_4(pattern, start) LANES_2(pattern, start), LANES_2(pattern, start + 2)
#define LANES_8(pattern, start) LANES_4(pattern, start), LANES_4(pattern, start + 4)
#define LANES_16(pattern, start) LANES_8(pattern, start), LANES_8(pattern, start + 8)
#define LANES_32(pattern, start) LANES_16(pattern, start), LANES_16(pattern, start + 16)
#define SAME(lane) (lane)
#define SPLAT(lane) 1
#define REVERSE(lane) (LANES - 1 - (lane))
#define EVEN(lane) (2 * (lane))
#define ODD(lane) (2 * (lane) + 1)
#define SLIDE(lane) ((lane) + 1)
#define INTERLEAVE(lane) ((lane) / 2 + (lane) % 2 * LANES)
#define BLEND(lane) ((lane) + ((lane) % 3 == 0) * LANES)
#define SCATTER(lane) (((lane) * (lane) * 5 + (lane) * 2 + 3) % (2 * LANES))
#define SHUFFLE(lanes, pattern) MIX(__builtin_shufflevector(a, b, LANES_##lanes(pattern, 0)))

#define TEST_INTEGERS(bits, lanes)                                                                      \
    OPAQUE VECTOR(uint##bits##_t, lanes) pass_i##bits##x##lanes(int which, VECTOR(uint##bits##_t, lanes) a, \
                                                                VECTOR(uint##bits##_t, lanes) b) {      \
        return which ? a : b;                                                                           \
    }                                                                                                   \
    OPAQUE void test_i##bits##x##lanes(void) {                                                          \
        enum { LANES = lanes };                                                                         \
        typedef VECTOR(uint##bits##_t, lanes) U;                                                        \
        typedef VECTOR(int##bits##_t, lanes) S;                                                         \
        const char *name = "i" #bits "x" #lanes;                                                        \
        U a, b;                                                                                         \
        REPEAT(60) {                                                                                    \
            FILL(a); FILL(b);                                                                           \
            MIX(a + b); MIX(a - b); MIX(a * b); MIX(a & ~b); MIX(a / (b | 1)); MIX((S)a % (S)(b >> 1 | 1)); \
            MIX(a / 7); MIX(a % 10); MIX((S)a / 4); MIX((S)a / 3); MIX(pass_i##bits##x##lanes(round & 1, a, b)); \
            MIX(__builtin_elementwise_add_sat(a, b)); MIX(__builtin_elementwise_sub_sat((S)a, (S)b));   \
            MIX(__builtin_elementwise_abs((S)(a | 1)));                                                 \
        }                                                                                               \
        report(name, "arithmetic");                                                                     \
        REPEAT(60) {                                                                                    \
            FILL(a); FILL(b);                                                                           \
            U amounts = b % bits;                                                                       \
            MIX(a << amounts); MIX(a >> amounts); MIX((S)a >> (S)amounts); MIX(a >> amounts[0]);        \
            MIX(a << 3); MIX(a >> 5); MIX((S)a >> 2); MIX((S)a >> (bits - 1)); MIX(a << 3 | a >> (bits - 3)); \
            MIX(a << (U){LANES_##lanes(SAME, 0)} % bits);                                               \
            MIX(__builtin_elementwise_popcount(a)); MIX(__builtin_elementwise_bitreverse(a));           \
        }                                                                                               \
        report(name, "bits");                                                                           \
        REPEAT(60) {                                                                                    \
            FILL(a); FILL(b);                                                                           \
            MIX(a == b); MIX(a != b); MIX(a < b); MIX(a >= b); MIX((S)a > (S)b); MIX((S)a <= (S)b);     \
            MIX(__builtin_elementwise_min(a, b)); MIX(__builtin_elementwise_max((S)a, (S)b));           \
            MIX(((U)(a > b) & (a + 1)) | ((U)(a <= b) & b));                                            \
        }                                                                                               \
        report(name, "comparisons");                                                                    \
        REPEAT(60) {                                                                                    \
            FILL(a);                                                                                    \
            MIX(CONVERT(a, uint8_t)); MIX(CONVERT(a, uint16_t)); MIX(CONVERT(a, uint64_t));             \
            MIX(CONVERT((S)a, int32_t)); MIX(CONVERT((S)a, int64_t));                                   \
            MIX(CONVERT(a, float)); MIX(CONVERT((S)a, float)); MIX(CONVERT(a, double)); MIX(CONVERT((S)a, double)); \
        }                                                                                               \
        report(name, "conversions");                                                                    \
        REPEAT(20) {                                                                                    \
            FILL(a); FILL(b);                                                                           \
            SHUFFLE(lanes, SPLAT); SHUFFLE(lanes, REVERSE); SHUFFLE(lanes, EVEN); SHUFFLE(lanes, ODD);  \
            SHUFFLE(lanes, SLIDE); SHUFFLE(lanes, INTERLEAVE); SHUFFLE(lanes, BLEND); SHUFFLE(lanes, SCATTER); \
            SHUFFLE(2, SCATTER); SHUFFLE(8, SCATTER);                                                   \
            U changed = a + b;                                                                          \
            changed[random_below(LANES)] = (a ^ b)[random_below(LANES)];                                \
            MIX(changed);                                                                               \
            mix(__builtin_reduce_add(a)); mix(__builtin_reduce_mul(a | 1)); mix(__builtin_reduce_xor(a)); \
            mix(__builtin_reduce_min(a)); mix(__builtin_reduce_max((S)a)); mix(__builtin_reduce_or(a == b)); \
        }                                                                                               \
        report(name, "lanes");                                                                          \
    }

#define TEST_FLOATS(Element, lanes)                                                                     \
    OPAQUE void test_##Element##x##lanes(void) {                                                        \
        enum { LANES = lanes };                                                                         \
        const char *name = #Element "x" #lanes;                                                         \
        VECTOR(Element, lanes) a = 0, b = 0, small = 0, positive = 0;                                   \
        REPEAT(100) {                                                                                   \
            for (int lane = 0; lane < LANES; lane++) { a[lane] = random_double(); b[lane] = random_double(); } \
            MIX_FLOATS(a + b); MIX_FLOATS(a - b); MIX_FLOATS(a * b); MIX_FLOATS(a / b); MIX_FLOATS(-a); \
            MIX_FLOATS(__builtin_elementwise_abs(a)); MIX_FLOATS(__builtin_elementwise_sqrt(a));        \
            MIX_FLOATS(__builtin_elementwise_floor(a)); MIX_FLOATS(__builtin_elementwise_minimum(a, b)); \
            MIX_FLOATS(CONVERT(a, float)); MIX_FLOATS(CONVERT(a, double));                              \
            MIX(a == b); MIX(a != b); MIX(a < b); MIX(a >= b); MIX((a < b) | (a > b)); MIX(~(a <= b));  \
        }                                                                                               \
        report(name, "arithmetic");                                                                     \
        REPEAT(100) {                                                                                   \
            for (int lane = 0; lane < LANES; lane++) {                                                  \
                small[lane] = (int)random_below(2000) / 8.0 - 125;                                      \
                positive[lane] = random_below(60000) * (sizeof(Element) > 2 ? 70000.5 : 1);             \
            }                                                                                           \
            MIX(CONVERT(small, int8_t)); MIX(CONVERT(small, int32_t)); MIX(CONVERT(small, int64_t));    \
            MIX(CONVERT(positive, uint32_t)); MIX(CONVERT(positive, uint64_t));                         \
            MIX_FLOATS(__builtin_elementwise_copysign(positive, small));                                \
        }                                                                                               \
        report(name, "conversions");                                                                    \
    }

#define SHAPES(INTEGERS, FLOATS)                                                                        \
    INTEGERS(8, 2) INTEGERS(8, 8) INTEGERS(8, 16) INTEGERS(8, 32) INTEGERS(16, 3) INTEGERS(16, 8) INTEGERS(16, 16) \
    INTEGERS(32, 2) INTEGERS(32, 4) INTEGERS(32, 8) INTEGERS(64, 2) INTEGERS(64, 3)                     \
    FLOATS(float, 2) FLOATS(float, 3) FLOATS(float, 4) FLOATS(float, 8) FLOATS(double, 2) FLOATS(double, 4) \
    FLOATS(_Float16, 4)
#define RUN_INTEGERS(bits, lanes) test_i##bits##x##lanes();
#define RUN_FLOATS(Element, lanes) test_##Element##x##lanes();

SHAPES(TEST_INTEGERS, TEST_FLOATS)

int main(void) { SHAPES(RUN_INTEGERS, RUN_FLOATS) }
