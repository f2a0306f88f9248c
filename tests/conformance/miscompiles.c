// Kinds of miscompile that other backends have had. docs/conformance.md names the report for each function.

#include <setjmp.h>
#include <string.h>
#include <sys/mman.h>

#include "check.h"

#ifdef __x86_64__
#define WITH_ROUNDING __attribute__((target("sse4.1")))
#else
#define WITH_ROUNDING
#endif

OPAQUE double sign_from(double magnitude, double *sign) { return __builtin_copysign(magnitude, *sign); }
OPAQUE float negated(float *value) { return -*value; }
OPAQUE WITH_ROUNDING float floored(float *value) { return __builtin_floorf(*value); }
OPAQUE double chosen(int condition, double *value, double other) { return condition ? other : *(volatile double *)value; }
OPAQUE int has_top_bit(uint16_t *value) { return (*value & 0x8100) != 0; }

static void loads_keep_their_width(void) {
    enum { PAGE = 1 << 16 };
    char *end = (char *)mmap(0, 2 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + PAGE;
    CHECK(mprotect(end, PAGE, PROT_NONE) == 0);
    double *last_double = (double *)end - 1;
    float *last_float = (float *)end - 1;
    *last_double = -1;
    CHECK(sign_from(3, last_double) == -3 && chosen(0, last_double, 5) == -1 && has_top_bit((uint16_t *)end - 1));
    *last_float = 2.5;
    CHECK(negated(last_float) == -2.5 && floored(last_float) == 2);
}

OPAQUE void lower_byte(uint8_t *place, uint64_t wide) { __atomic_fetch_min(place, (uint8_t)wide, __ATOMIC_SEQ_CST); }
OPAQUE void raise_half(int16_t *place, uint64_t wide) { __atomic_fetch_max(place, (int16_t)wide, __ATOMIC_SEQ_CST); }
OPAQUE int replace_byte(int8_t *place, uint64_t wide) {
    int8_t expected = wide;
    return __atomic_compare_exchange_n(place, &expected, 1, 0, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
}

static void narrow_atomics_ignore_upper_bits(void) {
    uint8_t byte = 90;
    int16_t half = -5;
    int8_t negative = -2;
    lower_byte(&byte, 0x7707);
    raise_half(&half, 0x18000);
    CHECK(byte == 7 && half == -5 && replace_byte(&negative, 0x55fe) && negative == 1);
}

OPAQUE uint64_t byte_sum(uint64_t left, uint64_t right) { return (uint8_t)((uint8_t)left + (uint8_t)right); }
OPAQUE int at_wrapped_index(int *table, uint64_t left, uint64_t right) {
    return table[(uint32_t)((uint32_t)left + (uint32_t)right)];
}

static void narrow_sums_wrap_before_they_widen(void) {
    int table[] = {10, 11, 12, 13};
    CHECK(byte_sum(0x1f0, 0x320) == 0x10 && at_wrapped_index(table, 0x5ffffffff, 4) == 13);
}

typedef __int128 __attribute__((aligned(1))) Unaligned;
OPAQUE __int128 far_ahead(char *base) { return *(Unaligned *)(base + INT32_MAX - 3); }
OPAQUE void far_behind(char *base, __int128 value) { *(Unaligned *)(base + INT32_MIN - 4l) = value; }

static void halves_straddle_the_largest_offset(void) {
    __int128 value = (__int128)0x1122 << 64 | 0x3344, copy = 0;
    far_behind((char *)((uintptr_t)&copy - (INT32_MIN - 4l)), value);
    CHECK(far_ahead((char *)((uintptr_t)&copy - (INT32_MAX - 3))) == value);
}

static jmp_buf again;
static int *remembered;
OPAQUE void remember_and_leave(int *numbers) {
    (remembered = numbers)[20] = 77;
    longjmp(again, 1);
}
OPAQUE int fill_and_recall(int *numbers) {
    memset(numbers, 0, 64 * sizeof *numbers);
    return remembered[20];
}

OPAQUE void slots_outlive_longjmp(void) {
    int first[64];
    if (!setjmp(again)) {
        remember_and_leave(first);
    } else {
        int second[64];
        CHECK(fill_and_recall(second) == 77);
    }
}

OPAQUE float difference_of_squares(float left, float right) {
    left *= left;
    right *= right;
    return left - right;
}

static void statements_are_not_fused(void) { CHECK(difference_of_squares(0.7f, 0.7f) == 0); }

// Calls through the pointer last, and must keep nearly every register while it does.
typedef __attribute__((preserve_most)) void Careful(void);
static int visits;
OPAQUE __attribute__((preserve_most)) void visit(void) { visits++; }
static Careful *volatile next = visit;
OPAQUE __attribute__((preserve_most)) void pass_on(void) { next(); }

static void the_epilogue_spares_a_tail_callee(void) {
    pass_on();
    CHECK(visits == 1);
}

int main(void) {
    loads_keep_their_width();
    narrow_atomics_ignore_upper_bits();
    narrow_sums_wrap_before_they_widen();
    halves_straddle_the_largest_offset();
    slots_outlive_longjmp();
    statements_are_not_fused();
    the_epilogue_spares_a_tail_callee();
    return finish();
}
