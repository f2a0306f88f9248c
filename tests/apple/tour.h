// What `tour.cpp` and `library.cpp` share. They need no other header.

extern "C" int printf(const char *, ...);

struct Failure {
  int code;
  virtual ~Failure() {}
};

struct Noisy {
  const char *name;
  ~Noisy() { printf("left %s\n", name); }
};

struct Three { float x, y, z; };

// Both files define this function and its variable, and the linker must keep one of each.
[[gnu::noinline]] inline int next_ticket() {
  static int ticket;
  return ++ticket;
}

extern __thread int plain_local;
extern thread_local long constructed_local;
extern int table[1000];

long packed(long, long, long, long, long, long, long, __int128, signed char, bool, short, unsigned char, int, char);
float packed_floats(double, double, double, double, double, double, Three, _Float16, float, Three);
double unnamed(int tag, ...);
_Float16 halve(_Float16, double);
// Each calls `action` from another kind of frame.
extern void (*const frames[6])(void (*action)(int), int);
