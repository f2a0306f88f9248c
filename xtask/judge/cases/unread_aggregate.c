/* The optimiser sees that a large by-value parameter is never read, so its caller does not fill it in. */
#include "probe.h"

typedef struct { i64 x, y, z, w; } Quad;
__attribute__((noinline)) void ignore(Quad quad) {
  probe(1);
  sink(0);
}
int main(void) {
  ignore((Quad){input(), 2, 3, 4});
  return 0;
}
