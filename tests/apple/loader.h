// What the parts of the loader share.

#include <stdint.h>

struct span { uint8_t *start; uint64_t size; };

// Where the program's header is in memory, and how far it reaches from there.
extern uint8_t *image;
extern uint64_t image_size;

_Noreturn void fail(const char *problem, const char *subject);
struct span find_section(const char *name);
// The replacement for a function of Apple's libraries, if the host's will not do.
void *find_adapter(const char *name);
// Gives this thread's variables their initial values.
void start_thread_locals(void);
