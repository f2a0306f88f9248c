/* Pointers into a local array and a global one, read in the innermost frame while they walk. */
#include "probe.h"

u16 weights[6] = {3, 1, 4, 1, 5, 9};

__attribute__((weak)) void weigh(const u32 *values, i32 count) {
  const u16 *weight = weights + 1;
  u64 total = 0;
  for (const u32 *value = values; value < values + count; value++) {
    total += (u64)*value * *weight++;
    fault(1);
  }
  probe(2);
  sink(total);
}

int main(void) {
  u32 values[4] = {input(), 7, input(), 0};
  expose(values, sizeof values);
  void (*action)(const u32 *, i32) = weigh;
  u32 *nothing = 0;
  action(values, 3);
  fault(3);
  return nothing != 0;
}
