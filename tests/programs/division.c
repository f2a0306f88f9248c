// Division and remainder by constants, which become shifts and multiplications.

#include "checksum.h"

#define BY(divisor)                                                            \
    if ((T)(divisor) != 0) {                                                   \
        T safe = (T)(divisor) != 0 ? (T)(divisor) : 1;                         \
        mix(value / safe); mix(value % safe); mix(value / safe >> (4 * sizeof(T))); \
    }

#define TEST(name, Type)                                                       \
    OPAQUE void test_##name(void) {                                            \
        typedef Type T;                                                        \
        REPEAT(400) {                                                          \
            T value;                                                           \
            fill_integer(&value, sizeof value);                                \
            BY(1) BY(2) BY(8) BY(-2) BY(-64) BY(1ull << 31) BY(1ull << 63)     \
            BY(3) BY(5) BY(6) BY(7) BY(10) BY(14) BY(19) BY(100) BY(-3) BY(-7) \
            BY(641) BY(1000) BY(86400) BY(1000000007) BY(0x7ffffffe) BY(0x80000001) \
            BY(10000000000000000000ull) BY(0x7ffffffffffffffd)                 \
        }                                                                      \
        report(#name, "constants");                                            \
    }

TEST(i8, int8_t) TEST(u8, uint8_t) TEST(i16, int16_t) TEST(u16, uint16_t) TEST(i32, int32_t) TEST(u32, uint32_t)
TEST(i64, int64_t) TEST(u64, uint64_t) TEST(i128, __int128) TEST(u128, unsigned __int128)

// A difference of pointers is an exact division.
#define EXACT(size)                                                            \
    do {                                                                       \
        static char array[50][size];                                           \
        char (*volatile first)[size] = array + random_below(50), (*volatile second)[size] = array + random_below(50); \
        mix(first - second);                                                   \
    } while (0)

int main(void) {
    test_i8(); test_u8(); test_i16(); test_u16(); test_i32(); test_u32(); test_i64(); test_u64();
    test_i128(); test_u128();
    REPEAT(100) { EXACT(3); EXACT(8); EXACT(24); EXACT(56); EXACT(1000); }
    report("pointers", "exact");
}
