/* The variables of an inlined function of which only a call is left, and counters of unrolled loops. */
#include "probe.h"
#define OPAQUE __attribute__((weak)) /* not inlined, signature kept */

static void count(void) {
  i32 fixed = 11;
  i32 steps = 0;
  while (steps < 6) steps++;
  probe(1);
  sink(fixed + steps);
}
int main(void) {
  count();
  for (i32 row = 0; row < 2; row++)
    for (i32 column = 0; column < 3; column++) probe(2);
  return 0;
}
