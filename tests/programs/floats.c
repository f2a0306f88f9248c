// Every float format: arithmetic, comparisons, conversions, the builtins that become intrinsics, and complex numbers.

#include "checksum.h"

#ifdef __x86_64__
typedef __float128 quad;
#else
typedef long double quad;
#endif

// LLVM calls this to round to `__bf16`, and libgcc has it only from version 13.
__attribute__((weak)) __bf16 __truncsfbf2(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    uint16_t upper = value != value ? bits >> 16 | 0x40 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
    __bf16 result;
    memcpy(&result, &upper, sizeof result);
    return result;
}

OPAQUE float random_float(void) { return random_double(); }

// The second term gives the wider formats digits that `double` lacks.
#define TEST_BASICS(name, T)                                                                               \
    OPAQUE T input_##name(void) {                                                                          \
        T value = _Generic((T)0, __bf16: random_float, default: random_double)();                          \
        return sizeof(T) > 8 && random_below(2) ? value + value / (T)3e17 : value;                         \
    }                                                                                                      \
    OPAQUE void test_##name(void) {                                                                        \
        REPEAT(500) {                                                                                      \
            T a = input_##name(), b = input_##name();                                                      \
            MIX_FLOAT((T)(a + b)); MIX_FLOAT((T)(a - b)); MIX_FLOAT((T)(a * b)); MIX_FLOAT((T)(a / b));    \
            MIX_FLOAT((T)-a);                                                                              \
        }                                                                                                  \
        report(#name, "arithmetic");                                                                       \
        REPEAT(500) {                                                                                      \
            T a = input_##name(), b = random_below(4) ? input_##name() : a;                                \
            mix(a == b); mix(a != b); mix(a < b); mix(a <= b); mix(a > b); mix(a >= b); mix(!(a < b));     \
            mix(!(a >= b)); mix(__builtin_isunordered(a, b)); mix(__builtin_islessgreater(a, b));          \
            mix(!__builtin_islessgreater(a, b)); MIX_FLOAT(a < b ? a : b);                                 \
            mix(__builtin_isnan(a)); mix(__builtin_isinf(a)); mix(__builtin_isnormal(a));                  \
            mix(__builtin_isfpclass(a, 0x0f0)); mix(__builtin_isfpclass(a, 0x12c));                        \
        }                                                                                                  \
        report(#name, "comparisons");                                                                      \
        REPEAT(500) {                                                                                      \
            T a = input_##name();                                                                          \
            MIX_FLOAT((float)a); MIX_FLOAT((double)a);                                                     \
            volatile __typeof__(a + 0.0f) promoted = a;                                                    \
            MIX_FLOAT((long double)promoted); MIX_FLOAT((quad)promoted);                                   \
            double range = a;                                                                              \
            if (range > -128 && range < 127) mix((int8_t)a);                                               \
            if (range > -1 && range < 65535) mix((uint16_t)a);                                             \
            if (range > -2e9 && range < 2e9) mix((int32_t)a);                                              \
            if (range > -1 && range < 4e9) mix((uint32_t)a);                                               \
            if (range > -9e18 && range < 9e18) mix((int64_t)a);                                            \
            if (range > -1 && range < 1.8e19) mix((uint64_t)a);                                            \
        }                                                                                                  \
        report(#name, "conversions");                                                                      \
    }

TEST_BASICS(half, _Float16) TEST_BASICS(bfloat, __bf16) TEST_BASICS(float, float) TEST_BASICS(double, double)
TEST_BASICS(long_double, long double) TEST_BASICS(quad, quad)

#define TEST_INTEGERS(name, T)                                                                             \
    REPEAT(500) {                                                                                          \
        unsigned __int128 wide;                                                                            \
        uint64_t word;                                                                                     \
        fill_integer(&wide, sizeof wide);                                                                  \
        fill_integer(&word, sizeof word);                                                                  \
        MIX_FLOAT((T)(int8_t)word); MIX_FLOAT((T)(uint16_t)word); MIX_FLOAT((T)(int32_t)word);             \
        MIX_FLOAT((T)(uint32_t)word); MIX_FLOAT((T)(int64_t)word); MIX_FLOAT((T)word);                     \
        if (sizeof(T) > 2) {                                                                               \
            MIX_FLOAT((T)wide); MIX_FLOAT((T)(__int128)wide);                                              \
            mix((unsigned __int128)(T)(wide >> 1) >> 40); mix((__int128)(T)((__int128)wide >> 1) >> 40);   \
        }                                                                                                  \
        MIX_FLOAT((_Float16)input_##name());                                                               \
    }                                                                                                      \
    report(#name, "integers");

#define TEST_FUNCTIONS(name, T, suffix)                                                                    \
    REPEAT(300) {                                                                                          \
        T a = input_##name(), b = input_##name(), c = input_##name(), whole;                               \
        MIX_FLOAT(__builtin_elementwise_floor(a)); MIX_FLOAT(__builtin_elementwise_ceil(a));               \
        MIX_FLOAT(__builtin_elementwise_trunc(a)); MIX_FLOAT(__builtin_elementwise_round(a));              \
        MIX_FLOAT(__builtin_elementwise_roundeven(a)); MIX_FLOAT(__builtin_elementwise_rint(a));           \
        MIX_FLOAT(__builtin_elementwise_nearbyint(a)); MIX_FLOAT(__builtin_elementwise_sqrt(a));           \
        MIX_FLOAT(__builtin_elementwise_abs(a)); MIX_FLOAT(__builtin_elementwise_fma(a, b, c));            \
        MIX_FLOAT(__builtin_elementwise_sin(a)); MIX_FLOAT(__builtin_elementwise_exp2(a));                 \
        MIX_FLOAT(__builtin_elementwise_log10(a)); MIX_FLOAT(__builtin_elementwise_pow(a, b));             \
        MIX_FLOAT(__builtin_elementwise_atan2(a, b)); MIX_FLOAT(__builtin_elementwise_fmod(a, b));         \
        if (b == b) MIX_FLOAT(__builtin_elementwise_copysign(a, b));                                       \
        if (a != b) { MIX_FLOAT(__builtin_fmin##suffix(a, b)); MIX_FLOAT(__builtin_fmax##suffix(a, b)); }  \
        MIX_FLOAT(__builtin_modf##suffix(a, &whole)); MIX_FLOAT(whole);                                    \
        int exponent;                                                                                      \
        MIX_FLOAT(__builtin_frexp##suffix(a, &exponent));                                                  \
        if (__builtin_isfinite(a)) mix(exponent);                                                          \
        MIX_FLOAT(__builtin_ldexp##suffix(a, (int)random_below(40) - 20));                                 \
        MIX_FLOAT(__builtin_powi##suffix(a, (int)random_below(9) - 4));                                    \
    }                                                                                                      \
    report(#name, "functions");

#define TEST_COMPLEX(name, T)                                                                              \
    OPAQUE _Complex T combine_##name(_Complex T a, _Complex T b, int operation) {                          \
        return operation == 0 ? a + b : operation == 1 ? a * b : operation == 2 ? a / b : ~a - b;          \
    }                                                                                                      \
    OPAQUE void test_complex_##name(void) {                                                                \
        REPEAT(400) {                                                                                      \
            T parts[4];                                                                                    \
            for (int index = 0; index < 4; index++) parts[index] = input_##name();                         \
            _Complex T a = __builtin_complex(parts[0], parts[1]), b = __builtin_complex(parts[2], parts[3]); \
            _Complex T result = combine_##name(a, b, round % 4);                                           \
            MIX_FLOAT(__real__ result); MIX_FLOAT(__imag__ result); mix(result == a);                      \
        }                                                                                                  \
        report(#name, "complex");                                                                          \
    }

TEST_COMPLEX(float, float) TEST_COMPLEX(double, double) TEST_COMPLEX(long_double, long double)

// Small whole numbers give the same result whether or not the operations are fused.
OPAQUE void test_contraction(void) {
#pragma STDC FP_CONTRACT ON
    REPEAT(100) {
        int a = random_below(100), b = random_below(100), c = random_below(100) + 1;
        MIX_FLOAT((float)a * (float)b + (float)c); MIX_FLOAT((double)c - (double)a * (double)b);
        MIX_FLOAT((long double)a * (long double)b + (long double)c);
    }
    report("all", "contraction");
}

int main(void) {
    test_half(); test_bfloat(); test_float(); test_double(); test_long_double(); test_quad();
    TEST_INTEGERS(half, _Float16) TEST_INTEGERS(float, float) TEST_INTEGERS(double, double)
    TEST_INTEGERS(long_double, long double) TEST_INTEGERS(quad, quad)
    TEST_FUNCTIONS(float, float, f) TEST_FUNCTIONS(double, double, ) TEST_FUNCTIONS(long_double, long double, l)
    test_complex_float(); test_complex_double(); test_complex_long_double();
    test_contraction();
}
