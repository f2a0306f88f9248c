// Small objects that are split over registers, inlined methods, lambdas, templates, bases and virtual calls.
extern "C" {
#include "probe.h"
}
#define OPAQUE __attribute__((weak))

namespace shapes {
template <class T> struct Pair {
  T first, second;
  Pair swapped() const {
    probe(1);
    return {second, first};
  }
};

struct Counted {
  u32 count;
};

struct Weighted : Counted {
  float weight;
  u64 tag;
};

struct Scaler {
  i64 factor = 3;
  OPAQUE virtual i64 apply(i64 value) {
    i64 product = value % 1000 * factor;
    probe(2);
    return product;
  }
};

template <class Function> u64 fold(u32 count, Function function) {
  u64 total = 0;
  for (u32 index = 0; index < count; index++) total += function(index);
  return total;
}
}

using namespace shapes;

OPAQUE Pair<u64> mix(Pair<u64> pair, Pair<double> reals, Weighted item) {
  Pair<u64> other = pair.swapped();
  sinkf(reals.first + item.weight);
  probe(3);
  sink(item.tag + item.count);
  fault(1);
  return {other.first + item.count, other.second};
}

Scaler scaler;
Scaler *chosen = &scaler;

int main() {
  u64 seed = input();
  Weighted item{{u32(seed >> 7)}, 2.5f, input()};
  Pair<u64> result = mix({seed, input()}, {seed % 64 / 4.0, 1.25}, item);
  i16 bias = input();
  u64 total = fold(3, [bias, seed](u32 index) {
    i64 scaled = chosen->apply(seed / 2 + index);
    probe(4);
    return scaled + bias;
  });
  probe(5);
  sink(total + result.first + result.second);
}
