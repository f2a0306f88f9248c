// Atomic operations at every size, alone and under contention.

#include <pthread.h>

#include "checksum.h"

#pragma clang diagnostic ignored "-Watomic-alignment"

#define MIX(expression) do { T mixed = (expression); mix_bytes(&mixed, sizeof mixed); } while (0)
#define UPDATE(operation, order) fill_integer(&operand, sizeof operand); MIX(operation(&cells[1], operand, order));

// The cells on either side must not change.
#define TEST(name, Type)                                                                              \
    OPAQUE void test_##name(void) {                                                                   \
        typedef Type T;                                                                               \
        static T cells[3];                                                                            \
        T operand, expected;                                                                          \
        REPEAT(100) {                                                                                 \
            UPDATE(__atomic_exchange_n, __ATOMIC_ACQ_REL) UPDATE(__atomic_fetch_add, __ATOMIC_RELAXED) \
            UPDATE(__atomic_sub_fetch, __ATOMIC_RELEASE) UPDATE(__atomic_fetch_and, __ATOMIC_ACQUIRE) \
            UPDATE(__atomic_fetch_xor, __ATOMIC_SEQ_CST) UPDATE(__atomic_fetch_nand, __ATOMIC_SEQ_CST) \
            UPDATE(__atomic_or_fetch, __ATOMIC_RELAXED) UPDATE(__atomic_fetch_min, __ATOMIC_SEQ_CST)  \
            UPDATE(__atomic_fetch_max, __ATOMIC_RELAXED)                                              \
            expected = random_below(2) ? __atomic_load_n(&cells[1], __ATOMIC_ACQUIRE) : operand;      \
            mix(__atomic_compare_exchange_n(&cells[1], &expected, ~operand, 0, __ATOMIC_SEQ_CST, __ATOMIC_RELAXED)); \
            MIX(expected); mix_bytes(cells, sizeof cells);                                            \
            __atomic_store_n(&cells[1], operand, __ATOMIC_SEQ_CST);                                   \
            __atomic_thread_fence(__ATOMIC_SEQ_CST);                                                  \
            MIX(__atomic_load_n(&cells[1], __ATOMIC_RELAXED));                                        \
        }                                                                                             \
        report(#name, "atomics");                                                                     \
    }

TEST(i8, int8_t) TEST(u8, uint8_t) TEST(i16, int16_t) TEST(u16, uint16_t) TEST(i32, int32_t) TEST(u32, uint32_t)
TEST(i64, int64_t) TEST(u64, uint64_t) TEST(i128, __int128)

struct triple { uint64_t words[3]; };

static _Atomic uint8_t bytes[2];
static _Atomic uint32_t toggled;
static _Atomic unsigned __int128 wide;
static _Atomic float single;
static _Atomic double total;
static char area[8];
static char *_Atomic cursor;
static _Atomic struct triple triple;
static _Bool lock;
static long guarded;

static void *contend(void *argument) {
    REPEAT(20001) {
        bytes[(long)argument % 2]++;
        toggled ^= 1u << (long)argument;
        wide += 0xffffffffffffffff;
        single += 1;
        total -= 0.5;
        while (__atomic_test_and_set(&lock, __ATOMIC_ACQUIRE)) sched_yield();
        guarded++;
        __atomic_clear(&lock, __ATOMIC_RELEASE);
    }
    cursor++;
    return 0;
}

int main(void) {
    test_i8(); test_u8(); test_i16(); test_u16(); test_i32(); test_u32(); test_i64(); test_u64(); test_i128();
    pthread_t threads[3];
    cursor = area;
    for (long index = 0; index < 3; index++) pthread_create(&threads[index], 0, contend, (void *)index);
    for (long index = 0; index < 3; index++) pthread_join(threads[index], 0);
    triple = (struct triple){{1, guarded, 3}};
    struct triple copy = triple;
    printf("%u %u %u %llu %.1f %.1f %td %llu\n", bytes[0], bytes[1], toggled, (unsigned long long)(wide >> 64),
           (double)single, (double)total, cursor - area, (unsigned long long)copy.words[1]);
}
