/* What `cargo xtask fuzz` links its programs with. */
#include <stdio.h>
#include <string.h>

/* What programs read their first values from. */
unsigned char noise[2048];
/* Entries of a number, a size and that many bytes, with no padding. */
unsigned char journal[1 << 20];

void run(void);

/* Prints the journal's first entries, each under the name that its value has in the IR. */
void report(int count) {
  for (const unsigned char *next = journal; count--;) {
    unsigned header[2];
    memcpy(header, next, sizeof header);
    next += sizeof header;
    printf("%%v%u ", header[0]);
    for (unsigned left = header[1]; left--; next++) printf("%02x", *next);
    putchar('\n');
  }
}

/* Overwrites what a suspended coroutine has left on the stack. */
void scribble(void) {
  volatile char stack[1 << 14];
  for (unsigned index = 0; index < sizeof stack; index++) stack[index] = 0x5a;
}

/* Resumes a coroutine of the switch form until it is done, and destroys it. */
void finish(void (**frame)(void *)) {
  for (; frame[0]; frame[0](frame)) scribble();
  frame[1](frame);
}

int main(void) {
  /* Runs of these bytes make the numbers at the ends of each range likely. */
  static const unsigned char extremes[] = {0, 0, 0xff, 0xff, 0x80, 0x7f, 1};
  unsigned long state = 1;
  for (unsigned index = 0; index < sizeof noise; index++) {
    state = state * 6364136223846793005 + 1442695040888963407;
    noise[index] = index / 64 % 3 ? state >> 56 : extremes[(state >> 40) % sizeof extremes];
  }
  run();
}
