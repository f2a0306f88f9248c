// Variables live across a throw, and are read in destructors that run while it unwinds and in the handlers.
extern "C" {
#include "probe.h"
}
#define OPAQUE __attribute__((weak))

struct Error {
  u64 code;
};

struct Guard {
  u64 id;
  ~Guard() {
    probe(1);
    sink(id);
  }
};

OPAQUE u64 risky(u64 value, double weight) {
  Guard guard{value * 3};
  u64 doubled = value * 2;
  sinkf(weight);
  if (value % 3 == 0) throw Error{doubled};
  probe(2);
  return doubled + 1;
}

OPAQUE u64 relay(u64 value) {
  i32 before = input();
  Guard outer{value ^ 5};
  u64 first = risky(value, before / 4.0);
  {
    Guard inner{first};
    return risky(value + 1, 0.5) + first + before;
  }
}

int main() {
  u64 total = input();
  double scale = input() % 100 / 8.0;
  for (u32 round = 0; round < 3; round++) {
    u64 attempt = total % 1000 * 3 + round;
    try {
      attempt = relay(attempt);
      probe(3);
    } catch (const Error &error) {
      u64 code = error.code;
      probe(4);
      fault(1);
      total += code;
    }
    total += attempt;
    scale *= 1.5;
    sinkf(scale);
  }
  sink(total);
}
