// Switches of every shape, computed goto, setjmp, dynamic and over-aligned stack memory, and tail calls.

#include <setjmp.h>

#include "checksum.h"

#define CASE(value) case value: mix(__COUNTER__); break;

OPAQUE void dense(int value) {
    switch (value) {
        CASE(-3) CASE(-2) CASE(-1) CASE(0) CASE(2) CASE(3) CASE(5)
        case 6: mix(60); // Falls through.
        CASE(7) CASE(8)
        default: mix(99);
    }
}

OPAQUE void sparse(int64_t value) {
    switch (value) {
        CASE(INT64_MIN) CASE(-65536) CASE(-1) CASE(1) CASE(256) CASE(0x80000000) CASE(0xffffffff) CASE(1ll << 40)
        CASE(INT64_MAX)
    }
}

OPAQUE void clustered(uint32_t value) {
    switch (value) {
        CASE(0) CASE(1) CASE(2) CASE(3) CASE(4) CASE(100 ... 140) CASE(255) CASE(256) CASE(257) CASE(258) CASE(260)
        CASE(0xfffffffc) CASE(0xfffffffd) CASE(0xfffffffe) CASE(0xffffffff)
    }
}

OPAQUE void few_targets(signed char value) {
    switch (value) {
        case ' ': case '\t': case '\n': case '\r': case ',': mix(1); break;
        case -128: case -1: case 127: dense(value); break;
        case '0' ... '9': sparse(value - '0'); break;
    }
}

OPAQUE void exhaustive(unsigned value) {
    switch (value % 5) { CASE(0) CASE(1) CASE(2) CASE(3) CASE(4) default: __builtin_unreachable(); }
}

OPAQUE void wide(__int128 value) {
    switch (value) { CASE(0) CASE(1) CASE(2) CASE(-1) CASE((__int128)1 << 64) CASE((__int128)1 << 100) }
}

OPAQUE const char *lookup(unsigned value) {
    switch (value) {
        case 0: return "zero";
        case 1: return "one";
        case 2: return "two";
        case 4: return "four";
        default: return "many";
    }
}

// Enters a loop in the middle.
OPAQUE void irreducible(int count) {
    switch (count % 4) {
        do {
            case 0: mix(count--);
            case 3: mix(2 * count--);
            case 2: mix(3 * count--);
            case 1: mix(4 * count--);
        } while (count > 0);
    }
}

OPAQUE uint64_t interpret(const unsigned char *code) {
    static void *const handlers[] = {&&stop, &&add, &&twist, &&exchange, &&call};
    static const int distances[] = {&&add - &&add, &&twist - &&add};
    uint64_t a = 1, b = 2;
    goto *handlers[*code++];
add: a += b; goto *handlers[*code++];
twist: b = b * 33 ^ a >> 3; goto *handlers[*code++];
exchange: { uint64_t old = a; a = b; b = old; } goto *(&&add + distances[a & 1]);
call: mix(a); goto *handlers[*code++];
stop: return a ^ b;
}

// All handlers meet in one block before the dispatch, which the start also leads to.
OPAQUE uint64_t interpret_gathered(const unsigned char *code) {
    static void *const handlers[] = {&&stop, &&h1, &&h2, &&h3, &&h4, &&h5, &&h6, &&h7, &&h8, &&h9};
    uint64_t a = 1, b = 2;
    goto *handlers[*code++];
h1: a += b; goto next;
h2: b ^= a >> 3; goto next;
h3: { uint64_t old = a; a = b; b = old; } goto next;
h4: mix(a); goto next;
h5: a *= 5; goto next;
h6: b -= a; goto next;
h7: a = ~a; goto next;
h8: b += random_word(); goto next;
h9: a >>= 1;
next: b++; goto *handlers[*code++];
stop: return a ^ b;
}

static jmp_buf escape;

OPAQUE void descend(int depth, int code) {
    if (depth == 0) longjmp(escape, code);
    descend(depth - 1, code);
    mix(depth);
}

OPAQUE void jumps(uint64_t kept, double kept_float) {
    volatile int attempts = 0;
    switch (setjmp(escape)) {
        case 0: mix(kept); break;
        case 2: mix(kept * 3); break;
        default: MIX_FLOAT(kept_float);
    }
    if (++attempts < 5) descend(random_below(10), attempts);
}

OPAQUE void use_memory(void *place, size_t size, size_t alignment) {
    mix((uintptr_t)place % alignment);
    fill_lanes(place, 1, size);
}

// The last parameters are on the stack, and are read after it has been realigned and has grown.
OPAQUE void frames(int count, long b, long c, long d, long e, long f, long g, long h, long i, long j) {
    _Alignas(128) char aligned[40];
    use_memory(aligned, sizeof aligned, 128);
    char *lasting = __builtin_alloca_with_align(count + 1, 512);
    use_memory(lasting, count + 1, 64);
    REPEAT(count) {
        long varying[round + 1];
        use_memory(varying, sizeof varying, 8);
        if (round == count - 1) frames(count / 2, c, d, e, f, g, h, i, j, b);
        mix(varying[round]);
    }
    mix_bytes(aligned, sizeof aligned); mix_bytes(lasting, count + 1); mix(b + c + d + e + f + g + h + 2 * i + 3 * j);
}

OPAQUE void large_frame(void) {
    char large[70000];
    use_memory(large, sizeof large, 1);
    mix(large[random_below(sizeof large)]); mix(large[sizeof large - 1]);
}

// These would overflow the stack if they were not jumps.
struct pair { long first, second; };
OPAQUE struct pair pong(long count, long a, long b, long c, long d, long e, long f, long g, long h, double x);
OPAQUE struct pair ping(long count, long a, long b, long c, long d, long e, long f, long g, long h, double x) {
    if (count == 0) return (struct pair){a + 2 * b + 3 * g + 4 * h, x};
    __attribute__((musttail)) return pong(count - 1, b, c, d, e, f, g, h, a + 1, x + 1);
}
OPAQUE struct pair pong(long count, long a, long b, long c, long d, long e, long f, long g, long h, double x) {
    static __typeof__(ping) *volatile next = ping;
    __attribute__((musttail)) return next(count, a, b, c, d, e, f, h, g, x);
}

int main(void) {
    for (int value = -300; value < 300; value++) {
        dense(value); clustered(value); few_targets(value); exhaustive(value); mix(lookup(value)[1]);
    }
    REPEAT(3000) {
        __int128 value;
        fill_integer(&value, sizeof value);
        wide(value);
        fill_integer(&value, 8);
        sparse(value);
    }
    REPEAT(12) irreducible(round + 1);
    report("control", "switches");
    unsigned char code[200] = {0};
    REPEAT(199) code[round] = 1 + random_below(4);
    mix(interpret(code));
    REPEAT(199) code[round] = 1 + random_below(9);
    mix(interpret_gathered(code));
    report("control", "goto");
    jumps(random_word(), random_below(100));
    report("control", "setjmp");
    frames(9 + random_below(2), random_below(9), 3, 4, 5, 6, 7, 8, 9, random_below(99));
    large_frame();
    report("control", "frames");
    struct pair result = ping(1000000 + random_below(9), 1, 2, 3, 4, 5, 6, 7, 8, 0);
    mix(result.first); mix(result.second);
    report("control", "tail-calls");
}
