/* Floating-point kernels, and loops that the optimiser vectorises. Usage: numeric SIZE
 *
 * Sums are printed to few digits, since a backend may or may not fuse a multiplication and an addition. */
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define KERNEL __attribute__((noinline))
#define FOR(index, limit) for (int index = 0; index < (limit); index++)

enum { SIDE = 96, POINTS = 4096, BODIES = 48 };

static unsigned next_random(void) {
  static unsigned state = 2463534242u;
  state ^= state << 13;
  state ^= state >> 17;
  return state ^= state << 5;
}

static double fraction(void) { return next_random() % 1024 / 1024.0; }

KERNEL void multiply(int side, float *restrict product, const float *left, const float *right) {
  FOR(row, side) {
    FOR(column, side) product[row * side + column] = 0;
    FOR(step, side) FOR(column, side) product[row * side + column] += left[row * side + step] * right[step * side + column];
  }
}

KERNEL void relax(int side, double *restrict next, const double *grid) {
  for (int row = 1; row < side - 1; row++)
    for (int at = row * side + 1; at < (row + 1) * side - 1; at++)
      next[at] = 0.2 * (grid[at] + grid[at - 1] + grid[at + 1] + grid[at - side] + grid[at + side]);
}

/* Leaves its result in bit-reversed order. */
KERNEL void fourier(int count, double *real, double *imaginary, const double *cosines, const double *sines) {
  for (int half = count / 2, stride = 1; half; half /= 2, stride *= 2)
    for (int start = 0; start < count; start += 2 * half) FOR(index, half) {
        int low = start + index, high = low + half;
        double x = real[low] - real[high], y = imaginary[low] - imaginary[high];
        real[low] += real[high];
        imaginary[low] += imaginary[high];
        real[high] = x * cosines[index * stride] + y * sines[index * stride];
        imaginary[high] = y * cosines[index * stride] - x * sines[index * stride];
      }
}

struct body {
  double place[3], speed[3], mass;
};

KERNEL void attract(int count, struct body *bodies, double time) {
  FOR(one, count) FOR(other, one) {
    double gap[3], square = 0.05;
    FOR(axis, 3) gap[axis] = bodies[one].place[axis] - bodies[other].place[axis];
    FOR(axis, 3) square += gap[axis] * gap[axis];
    double pull = time / (square * sqrt(square));
    FOR(axis, 3) {
      bodies[one].speed[axis] -= gap[axis] * bodies[other].mass * pull;
      bodies[other].speed[axis] += gap[axis] * bodies[one].mass * pull;
    }
  }
  FOR(one, count) FOR(axis, 3) bodies[one].place[axis] += bodies[one].speed[axis] * time;
}

KERNEL void blend(int count, uint8_t *restrict under, const uint8_t *over, const uint8_t *alpha) {
  FOR(at, count) under[at] = (over[at] * alpha[at] + under[at] * (255 - alpha[at]) + 128) >> 8;
}

KERNEL int difference(int count, const uint8_t *left, const uint8_t *right) {
  int sum = 0;
  FOR(at, count) sum += abs(left[at] - right[at]);
  return sum;
}

KERNEL void quantise(int count, int16_t *restrict samples, const float *signal, float gain) {
  FOR(at, count) {
    int sample = (int)(signal[at] * gain) - 20000;
    samples[at] = sample > 32767 ? 32767 : sample < -32768 ? -32768 : sample;
  }
}

KERNEL unsigned correlate(int count, const int16_t *left, const int16_t *right) {
  unsigned sum = 0;
  FOR(at, count) sum += left[at] * right[at];
  return sum;
}

static float matrices[3][SIDE * SIDE];
static double grids[2][SIDE * SIDE], real[POINTS], imaginary[POINTS], cosines[POINTS / 2], sines[POINTS / 2];
static uint8_t images[3][SIDE * SIDE];
static int16_t samples[SIDE * SIDE];
static struct body bodies[BODIES];

static void one_round(void) {
  FOR(at, SIDE * SIDE) {
    FOR(which, 2) matrices[which][at] = next_random() % 64 / 64.0f, grids[which][at] = fraction();
    FOR(which, 3) images[which][at] = next_random();
  }
  FOR(at, POINTS) real[at] = fraction(), imaginary[at] = 0;
  FOR(one, BODIES) bodies[one] = (struct body){.mass = 1};
  FOR(one, BODIES) FOR(axis, 3) bodies[one].place[axis] = 8 * fraction();
  unsigned integers = 0;
  FOR(step, 6) multiply(SIDE, matrices[2], matrices[0], matrices[1]);
  FOR(step, 120) relax(SIDE, grids[~step & 1], grids[step & 1]);
  FOR(step, 16) fourier(POINTS, real, imaginary, cosines, sines);
  FOR(step, 150) attract(BODIES, bodies, 1e-3);
  FOR(step, 150) {
    blend(SIDE * SIDE, images[step % 3], images[(step + 1) % 3], images[(step + 2) % 3]);
    quantise(SIDE * SIDE, samples, matrices[2], 1 << step % 12);
    integers += difference(SIDE * SIDE, images[0], images[1]) + correlate(SIDE * SIDE - step, samples, samples + step);
  }
  double heat = 0, power = 0, motion = 0;
  FOR(at, SIDE * SIDE) heat += grids[0][at];
  FOR(at, POINTS) power += real[at] * real[at] + imaginary[at] * imaginary[at];
  FOR(one, BODIES) FOR(axis, 3) motion += fabs(bodies[one].speed[axis]);
  printf("%08x %.6g %.6g %.6g\n", integers, heat, power, motion);
}

int main(int count, char **arguments) {
  FOR(at, POINTS / 2) cosines[at] = cos(2 * M_PI * at / POINTS), sines[at] = sin(2 * M_PI * at / POINTS);
  for (int size = count > 1 ? atoi(arguments[1]) : 1; size--;) one_round();
}
