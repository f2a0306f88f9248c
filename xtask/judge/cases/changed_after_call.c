/* Dead parameters whose arguments came from memory that the callee then changes, or from registers that it overwrites. */
#include "probe.h"
#define OPAQUE __attribute__((weak)) /* not inlined, signature kept */

u64 shared = 40;

OPAQUE void change(u64 loaded, u64 sum, double fraction) {
  shared = input();
  probe(1);
  sink(0);
}
void (*volatile indirectly)(u64, u64, double) = change;

OPAQUE void pass(u64 number, u64 *pointer) {
  double kept = (double)(number & 255);
  change(shared, number + *pointer * 2, kept);
  indirectly(*pointer, input() + 1, kept);
  sinkf(kept);
}
int main(void) {
  pass(input(), &shared);
  return 0;
}
