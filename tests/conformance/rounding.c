// Compiled with -frounding-math: each operation obeys the mode in which it stands.

#include <fenv.h>

#include "check.h"

#ifdef __x86_64__
__attribute__((target("sse4.1")))
#endif
OPAQUE double nearest_whole(double value) { return __builtin_round(value); }

OPAQUE double negated_after_a_change(double left, double right) {
    fesetround(FE_UPWARD);
    double product = left * right;
    fesetround(FE_DOWNWARD);
    return -product;
}

OPAQUE double product_with_negated(double left, double right) { return left * -right; }
OPAQUE double from_unsigned(uint64_t value) { return value; }

int main(void) {
    const double ABOVE_ONE = 0x1.0000000000001p0;
    CHECK(negated_after_a_change(ABOVE_ONE, ABOVE_ONE) == -0x1.0000000000003p0);
    CHECK(product_with_negated(ABOVE_ONE, ABOVE_ONE) == -0x1.0000000000003p0);
    CHECK(from_unsigned(UINT64_MAX) == 0x1.fffffffffffffp63 && !__builtin_signbit(from_unsigned(0)));
    CHECK(nearest_whole(0.5) == 1 && nearest_whole(-2.5) == -3 && nearest_whole(-0x1p52 - 1) == -0x1p52 - 1);
    CHECK(!__builtin_signbit(nearest_whole(0.25)) && __builtin_signbit(nearest_whole(-0.25)));
    fesetround(FE_UPWARD);
    CHECK(nearest_whole(-0.5) == -1 && nearest_whole(0x1p52) == 0x1p52);
    return finish();
}
