// A program here knows its right answers, since LLVM gets some of them wrong. It prints each wrong one, and a count.

#include <stdint.h>
#include <stdio.h>

// Not inlined, and nothing is assumed about it.
#define OPAQUE __attribute__((weak))
#define CHECK(condition) (checks++, (condition) || printf("line %d: %s\n", __LINE__, #condition))

static int checks;

static int finish(void) {
    printf("%d checks\n", checks);
    return 0;
}
