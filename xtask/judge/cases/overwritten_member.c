/* A callee writes a member of its by-value parameter before it reads it, so the caller does not fill that in. */
#include "probe.h"

typedef struct { u64 x, y, z; } Triple;
__attribute__((noinline)) void replace(Triple triple) {
  probe(1);
  triple.x = input();
  sink(((u64 *)&triple)[input() % 3]);
}
int main(void) {
  replace((Triple){input(), input(), 3});
  return 0;
}
