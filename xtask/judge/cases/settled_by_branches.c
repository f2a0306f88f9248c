/* Values that nothing keeps, and that only the branches taken still tell. */
#include "probe.h"
#define OPAQUE __attribute__((weak)) /* not inlined, signature kept */

OPAQUE i32 same(i32 value) { return value; }

OPAQUE void conditions(i32 way) {
  i32 status = same(way - 3);
  i32 flag = same(way) & 2;
  i16 left = same(way * way - 20);
  i16 right = same(-11);
  if (status == 0 && flag && left == right) {
    probe(1);
    sink(right);
  }
  probe(2);
}

OPAQUE void cases(i32 way) {
  i8 selector = same(way - 4);
  switch (selector) {
  case -4: probe(3); sink(1); break;
  case -3: sink(2); probe(4); break;
  case -2: case 0: probe(5); sinkf(3); break;
  case -1: probe(6); /* falls through */
  case 1: sinkf(4); probe(7); break;
  default: probe(8); input();
  }
}

/* Each trip has a value of its own, and what one learns says nothing about the next. */
OPAQUE void trips(void) {
  for (i32 trip = 0; trip < 4; trip++) {
    i32 found = same(trip);
    probe(9);
    if (same(0) == 0 && found == 1)
      probe(10);
  }
}

int main(void) {
  for (i32 way = 0; way < 7; way++) {
    conditions(way);
    cases(way);
  }
  trips();
  return 0;
}
