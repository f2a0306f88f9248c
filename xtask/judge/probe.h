/* What a judged program may call. The optimiser cannot see into any of it. Each use counts as one event or more. */
typedef signed char i8;
typedef short i16;
typedef int i32;
typedef long i64;
typedef __int128 i128;
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned u32;
typedef unsigned long u64;
typedef unsigned __int128 u128;

/* The debugger reads the frames of all callers. */
void probe(int id);

/* A store that faults, at which the debugger reads every frame. The program then goes on. */
extern volatile int *volatile judge_trap;
#define fault(id) (*judge_trap = (id))

/* Returns the next number of a fixed sequence. */
u64 input(void);

/* Use a value. */
void sink(u64 value);
void sinkf(double value);

/* Uses and changes every byte of an object made of integers. */
void touch(void *object, u64 size);

/* Names a local object, so that pointers into it can be compared between builds. */
void expose(const void *object, u64 size);
