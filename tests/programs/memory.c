// Copies, moves, fills and comparisons of constant and variable length, and fields of odd width.

#include "checksum.h"

static unsigned char first[400], second[400];

OPAQUE unsigned char *somewhere(unsigned char *buffer) { return buffer + random_below(20); }

OPAQUE void mix_and_refill(void) {
    mix_bytes(first, sizeof first);
    fill_lanes(first, 1, sizeof first);
    fill_lanes(second, 1, sizeof second);
}

#define EACH_LENGTH(X)                                                                                     \
    X(0) X(1) X(2) X(3) X(4) X(5) X(7) X(8) X(9) X(12) X(15) X(16) X(17) X(23) X(24) X(31) X(32) X(33) X(48) X(63) \
    X(64) X(100) X(128) X(129) X(256) X(301)
#define WITH_PLACES(buffer, statement) \
    { unsigned char *to = somewhere(first), *from = somewhere(buffer); statement; mix_and_refill(); }
#define COPY(length) WITH_PLACES(second, memcpy(to, from, length))
#define COPY_IN_LINE(length) WITH_PLACES(second, __builtin_memcpy_inline(to, from, length))
#define MOVE(length) WITH_PLACES(first, memmove(to, from, length))
#define FILL(length) WITH_PLACES(second, memset(to, *from, length)) WITH_PLACES(second, memset(to, 0xa5, length))
#define FILL_IN_LINE(length) WITH_PLACES(second, __builtin_memset_inline(to, *from, length))
#define COMPARE(length)                                                                                    \
    REPEAT(length + 2) {                                                                                   \
        unsigned char *left = somewhere(first), *right = somewhere(second);                                \
        memcpy(left, right, 330);                                                                          \
        left[round] ^= 1 << random_below(8);                                                               \
        mix(memcmp(left, right, length) == 0);                                                             \
        mix(memcmp(right, left, length) < 0);                                                              \
    }

#pragma clang diagnostic ignored "-Wmemset-transposed-args"

struct __attribute__((packed)) fields {
    unsigned a : 3;
    int b : 21;
    char gap;
    long c : 39;
    unsigned d : 1;
    char other_gap;
    unsigned long e : 60;
    long f : 44;
};

OPAQUE void change_fields(struct fields *fields, uint64_t value) {
    fields->a += value;
    fields->b ^= value >> 9;
    fields->c = fields->f >> 2;
    fields->d = !fields->d;
    fields->e -= value;
    fields->f = fields->b;
}

int main(void) {
    mix_and_refill();
    EACH_LENGTH(COPY) COPY(random_below(300)) report("memory", "copy");
    EACH_LENGTH(COPY_IN_LINE) report("memory", "copy-in-line");
    REPEAT(4) { EACH_LENGTH(MOVE) MOVE(random_below(300)) } report("memory", "move");
    EACH_LENGTH(FILL) FILL(random_below(300)) report("memory", "fill");
    EACH_LENGTH(FILL_IN_LINE) report("memory", "fill-in-line");
    EACH_LENGTH(COMPARE) report("memory", "compare");
    REPEAT(50) WITH_PLACES(second, change_fields((struct fields *)to, random_word()))
    report("memory", "fields");
}
